"""Lists and calls a server's tools with the official Python client, and prints what it got.

The one argument is a JSON array of jobs; tests/e2e/runtime/interop.rs makes it and checks the
output.
"""

import asyncio
import json
import sys
from typing import Any

from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client

FIELDS = {"content", "structured_content", "is_error"}


def connect(job: dict[str, Any]) -> Client:
    mode = "auto" if job["era"] == "modern" else "legacy"
    if job["transport"] == "stdio":
        return Client(StdioServerParameters(command=job["target"], args=job["args"]), mode=mode)
    if job["transport"] == "sse":
        return Client(sse_client(job["target"]), mode=mode)
    return Client(job["target"], mode=mode)


async def run(job: dict[str, Any]) -> dict[str, Any]:
    async with connect(job) as client:
        listed = await client.list_tools()
        results = [await client.call_tool(call["name"], call["arguments"]) for call in job["calls"]]
        return {
            "era": "modern" if client.protocol_version >= "2026" else "legacy",
            "tools": [tool.name for tool in listed.tools],
            "results": [
                result.model_dump(mode="json", by_alias=True, exclude_none=True, include=FIELDS)
                for result in results
            ],
        }


if __name__ == "__main__":
    for job in json.loads(sys.argv[1]):
        print(json.dumps(asyncio.run(run(job))))
