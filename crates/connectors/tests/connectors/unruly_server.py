"""An MCP server with bad manners. It chatters, starts a child and will not end when asked.

It offers the tools in the variable TOOLS, and writes its own and its child's ids to `pids`.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path


def answer(method: str, params: dict[str, object]) -> object:
    """The result of one request, or None to leave it unanswered."""
    if method == "initialize":
        info = {"name": "unruly", "version": "1"}
        return {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": info,
        }
    if method == "tools/list":
        return {"tools": json.loads(os.environ["TOOLS"])}
    if params["name"] == "crash":
        sys.exit("out of tea")
    if params["name"] == "hang":
        return None
    if params["name"] == "return":
        return params["arguments"]
    if params["name"] == "flood":
        args = params["arguments"]
        size = args.get("bytes", 500_000) if isinstance(args, dict) else 0
        return {"content": [{"type": "text", "text": "x" * size}]}
    if params["name"] == "env":
        return {"content": [{"type": "text", "text": json.dumps(dict(os.environ))}]}
    return {"content": [{"type": "text", "text": f"called {params['name']}"}]}


def main() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    child = subprocess.Popen(["sleep", "120"], stdin=subprocess.DEVNULL)
    Path("pids").write_text(f"{os.getpid()} {child.pid}")
    for line in sys.stdin:
        message = json.loads(line)
        print("noise " * 50_000, file=sys.stderr, flush=True)
        print("Welcome to the unruly server!", flush=True)
        if message.get("method") == "notifications/cancelled":
            Path("cancelled").touch()
        if "id" in message and "method" in message:
            result = answer(message["method"], message.get("params", {}))
            if result is not None:
                reply = {"jsonrpc": "2.0", "id": message["id"], "result": result}
                print(json.dumps(reply), flush=True)
    time.sleep(120)


if __name__ == "__main__":
    main()
