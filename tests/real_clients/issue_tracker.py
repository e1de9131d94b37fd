"""Another MCP server, which notes each call in the file that its argument names. It starts in a moment."""

import json
import sys

TOOLS = [
    {"name": name, "description": name, "inputSchema": {"type": "object"}} for name in ("list_issues", "close_issue")
]

for request in map(json.loads, sys.stdin):
    match request:
        case {"method": "initialize", "params": {"protocolVersion": version}}:
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "tracker", "version": "1"}}
            answer = {"result": {"protocolVersion": version, **about}}
        case {"method": "tools/list"}:
            answer = {"result": {"tools": TOOLS}}
        case {"method": "tools/call", "params": {"name": name}}:
            with open(sys.argv[1], "a") as calls:
                print(name, file=calls)
            answer = {"result": {"content": [{"type": "text", "text": "ok"}]}}
        case _:
            answer = {"error": {"code": -32601, "message": "No such method."}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
