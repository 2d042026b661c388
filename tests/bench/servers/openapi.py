"""FastMCP's converter, on the document and the API that the arguments name. It is stateless, with JSON replies."""

import json
import socket
import sys
from pathlib import Path

import uvicorn
from fastmcp import FastMCP

document = json.loads(Path(sys.argv[1]).read_text())
server = FastMCP.from_openapi({**document, "servers": [{"url": sys.argv[2]}]})
listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
listener.bind(("127.0.0.1", 0))
listener.listen(1024)
print(f"Serving MCP at http://127.0.0.1:{listener.getsockname()[1]}/mcp", file=sys.stderr)
app = server.http_app(stateless_http=True, json_response=True)
uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_keep_alive=60)).run([listener])
