"""A program that carries MCP from standard input to our HTTP endpoint, for agents that cannot use HTTP themselves."""

import json
import os
import sys
import urllib.request

TOKEN_VARIABLE = "MONITOR_TOOL_TOKEN"


def relay(url: str) -> None:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    headers = {"Authorization": f"Bearer {os.environ[TOKEN_VARIABLE]}", "Content-Type": "application/json"}
    for line in filter(bytes.strip, sys.stdin.buffer):
        try:
            with opener.open(urllib.request.Request(url, line, headers)) as response:
                reply = json.loads(response.read() or "{}")
        except OSError as error:
            failure = {"code": -32603, "message": f"Kiro Monitor did not take the request: {error}"}
            reply = {"jsonrpc": "2.0", "id": json.loads(line).get("id"), "error": failure}
        if reply.get("id") is not None:
            print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    relay(sys.argv[1])
