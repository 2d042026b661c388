"""Uses the host through the official Python client, and prints what came back.

Arguments: the client's mode (legacy or auto), and {url, key} or {command, args} as JSON.
"""

import asyncio
import json
import os
import sys

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client


async def answer(_context, _params):
    return types.ElicitResult(action="accept", content={"name": "tester"})


async def main(mode, target):
    if "url" in target:
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {target['key']}"}, timeout=300, trust_env=False)
        server = streamable_http_client(target["url"], http_client=http)
    else:
        server = StdioServerParameters(**target, env=dict(os.environ))
    async with Client(server, mode=mode, elicitation_callback=answer) as client:
        assert (client.protocol_version == "2026-07-28") == (mode == "auto"), client.protocol_version
        report = {"platform": "google", "dateRange": "last_7_days"}
        return {
            "tools": [tool.name for tool in (await client.list_tools()).tools],
            "pong": (await client.call_tool("ping")).structured_content,
            "greeting": (await client.call_tool("test_input_required_result_elicitation")).content[0].text,
            "isError": (await client.call_tool("get_account_health", report)).is_error,
            "prompt": (await client.get_prompt("test_simple_prompt")).messages[0].content.text,
            "resource": (await client.read_resource("test://template/7/data")).contents[0].text,
        }


print(json.dumps(asyncio.run(main(sys.argv[1], json.loads(sys.argv[2])))))
