"""The Python SDK on uvicorn, stateless, with JSON replies."""

import socket
import sys
import uuid
from datetime import UTC, datetime
from typing import Any

import uvicorn
from mcp.server import MCPServer

server = MCPServer("bench", log_level="ERROR")


@server.tool()
async def ping() -> dict[str, Any]:
    """Checks that the server answers."""
    now = datetime.now(UTC).isoformat()
    return {"ok": True, "tenantId": "default", "requestId": str(uuid.uuid4()), "serverTime": now}


listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
listener.bind(("127.0.0.1", 0))
listener.listen(1024)
print(f"Serving MCP at http://127.0.0.1:{listener.getsockname()[1]}/mcp", file=sys.stderr)
app = server.streamable_http_app(stateless_http=True, json_response=True)
uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_keep_alive=60)).run([listener])
