"""An agent that sends only what ACP requires: no capabilities, no usage, and no word of the tools that it calls."""

import json
import os
import subprocess
import sys

SESSION = "1"  # the same in every process, though each starts with no history


def send(to, **message):
    print(json.dumps({"jsonrpc": "2.0", **message}), file=to, flush=True)


def call(server, method, params):
    send(server.stdin, id=1, method=method, params=params)
    return json.loads(server.stdout.readline())["result"]


def connect(entry):
    env = os.environ | {variable["name"]: variable["value"] for variable in entry["env"]}
    pipe = subprocess.PIPE
    server = subprocess.Popen([entry["command"], *entry["args"]], env=env, stdin=pipe, stdout=pipe, text=True)
    client = {"name": "minimal", "version": "1"}
    call(server, "initialize", {"protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": client})
    send(server.stdin, method="notifications/initialized")
    return server


def serve():
    for request in map(json.loads, sys.stdin):
        method, params = request["method"], request["params"]
        if method == "initialize":
            result = {"protocolVersion": 1}
        elif method == "session/new":
            server, result = connect(*params["mcpServers"]), {"sessionId": SESSION}
        else:
            text, result = params["prompt"][0]["text"], {"stopReason": "end_turn"}
            if text.startswith("babysit "):
                call(server, "tools/call", {"name": "monitor_watch", "arguments": {"target": text.split()[1]}})
            update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": f"Heard: {text}"}}
            send(sys.stdout, method="session/update", params={"sessionId": SESSION, "update": update})
        send(sys.stdout, id=request["id"], result=result)


if __name__ == "__main__":
    serve()
