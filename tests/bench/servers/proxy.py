"""FastMCP's proxy of the server that the argument names. It is stateless, with JSON replies."""

import socket
import sys

import uvicorn
from fastmcp.server import create_proxy

listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
listener.bind(("127.0.0.1", 0))
listener.listen(1024)
print(f"Serving MCP at http://127.0.0.1:{listener.getsockname()[1]}/mcp", file=sys.stderr)
app = create_proxy(sys.argv[1]).http_app(stateless_http=True, json_response=True)
uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_keep_alive=60)).run([listener])
