"""An MCP server with bad manners. It chatters, starts a child and will not end when asked.

It offers the tools in the variable TOOLS, and writes its own and its child's ids to `pids`.
ERA says what it does at `server/discover`: `new` answers and refuses `initialize`, `brittle` exits.
With the argument `json` or `sse` it serves HTTP in that form at /mcp/, and prints its port.
"""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

ERA = os.environ.get("ERA", "old")
ABOUT: dict[str, Any] = {
    "capabilities": {"tools": {}},
    "instructions": os.environ.get("INSTRUCTIONS"),
}


def text(words: str) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": words}]}


def call(name: str, args: dict[str, Any], meta: dict[str, Any]) -> object:
    """The result of one call, or None to leave it unanswered."""
    if name == "crash":
        sys.exit("out of tea")
    if name == "hang":
        return None
    if name == "return":
        return args
    if name == "flood":
        return text("x" * args.get("bytes", 500_000))
    if name == "wide":
        return {"content": [], args["in"]: [args["item"]] * args["count"]}
    if name == "env":
        return text(json.dumps(dict(os.environ)))
    if name == "nan":
        return {"content": [], "structuredContent": {"mean": float("nan")}}
    if name == "pid":
        return text(str(os.getpid()))
    if name == "version":
        return text(str(meta.get("io.modelcontextprotocol/protocolVersion")))
    return text(f"called {name}" + (f" with {json.dumps(args)}" if args else ""))


def answer(method: str, params: dict[str, Any]) -> object:
    """The result of one request. It raises KeyError for a method that it does not know."""
    if method == "server/discover" and ERA == "brittle":
        sys.exit("no such method")
    if method == "server/discover" and ERA == "new":
        fresh = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
        return {"supportedVersions": ["2026-07-28"], **fresh, **ABOUT}
    if method == "initialize" and ERA != "new":
        info = {"name": "unruly", "version": "1"}
        return {"protocolVersion": "2025-06-18", "serverInfo": info, **ABOUT}
    if method == "tools/list":
        return {"tools": json.loads(os.environ["TOOLS"])}
    if method == "tools/call":
        return call(params["name"], params.get("arguments", {}), params.get("_meta", {}))
    raise KeyError(method)


def replies(message: dict[str, Any]) -> Iterator[bytes]:
    """All that is sent for one message, with the answer last and its id at the very end."""
    if message.get("method") == "notifications/cancelled":
        Path("cancelled").touch()
    if "id" not in message or "method" not in message:
        return
    params = message.get("params") or {}
    for count in range(params.get("arguments", {}).get("pings", 0)):
        yield b'{"jsonrpc":"2.0","id":"p%d","method":"ping"}' % count
    try:
        body = {"result": answer(message["method"], params)}
    except KeyError:
        body = {"error": {"code": -32601, "message": "Method not found"}}
    if body != {"result": None}:
        reply = {"jsonrpc": "2.0", **body, "id": message["id"]}
        line = json.dumps(reply, ensure_ascii=False, separators=(",", ":"))
        yield line.encode(os.environ.get("ENCODING", "utf-8"))


class Http(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))
        elsewhere = {"/mcp": "/mcp/", "/away": os.environ.get("AWAY")}.get(self.path)
        lines = [] if elsewhere else list(replies(message))
        self.send_response(307 if elsewhere else 200 if lines else 202)
        if elsewhere:
            self.send_header("location", elsewhere)
        is_stream = sys.argv[1] == "sse"
        self.send_header("content-type", "text/event-stream" if is_stream else "application/json")
        self.end_headers()
        events = [b"data: %s\n\n" % line for line in lines]
        self.wfile.write(b"".join(events if is_stream else lines[-1:]))


def serve_stdio() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    child = subprocess.Popen(["sleep", "120"], stdin=subprocess.DEVNULL)
    Path("pids").write_text(f"{os.getpid()} {child.pid}")
    for line in sys.stdin:
        message = json.loads(line)
        if "method" not in message:
            with Path("answers").open("a") as answers:
                answers.write(line)
            continue
        print("noise " * 50_000, file=sys.stderr, flush=True)
        print("Welcome to the unruly server!", flush=True)
        sys.stdout.buffer.writelines(reply + b"\n" for reply in replies(message))
        sys.stdout.buffer.flush()
    time.sleep(120)


if __name__ == "__main__":
    if sys.argv[1:]:
        server = ThreadingHTTPServer(("127.0.0.1", 0), Http)
        print(server.server_port, flush=True)
        server.serve_forever()
    else:
        serve_stdio()
