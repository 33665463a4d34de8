#!/usr/bin/env python3
"""Records what real tools print when one command is run over and over, for the stall detector.

Usage: scripts/record_stalls.py > crates/core/tests/fixtures/repeated-commands.jsonl

The cases are in stall_cases.toml. It needs their tools, and no network but its own listener.
`cargo test -p windlass-core real_tools -- --nocapture` then prints what the detector makes of them.
"""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
import tomllib
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

ROUNDS = 16
GENERATED = {".git", ".pytest_cache", "__pycache__", "node_modules", "target"}


class Service(BaseHTTPRequestHandler):
    """Answers /STATUS with whatever a case has put in `state`, and a request id in an error."""

    state = Path()

    def do_GET(self) -> None:
        status = int(self.path.strip("/"))
        error = json.dumps({"error": "unavailable", "request_id": str(uuid.uuid4())})
        body = self.state.read_bytes() if self.state.exists() else error.encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def digest(workspace: Path) -> str:
    hasher = hashlib.sha256()
    for path in sorted(workspace.rglob("*")):
        name = path.relative_to(workspace)
        if path.is_file() and not GENERATED & set(name.parts):
            hasher.update(bytes(name) + b"\0" + path.read_bytes())
    return hasher.hexdigest()[:12]


def record(case: dict[str, Any], root: Path, port: int) -> dict[str, Any]:
    workspace, outside = root / "app", root / "var"
    for name, text in case.get("files", {}).items():
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_text(text)
    workspace.mkdir(exist_ok=True)
    outside.mkdir()
    Service.state = outside / "state"
    kept = {
        name: os.environ[name] for name in ("PATH", "RUSTUP_HOME") if name in os.environ
    }
    env = {
        "RUSTUP_HOME": str(Path.home() / ".rustup"),
        **kept,
        "HOME": str(root),
        "TMPDIR": str(outside),
    }
    env |= {
        "LANG": "C.UTF-8",
        "TERM": "dumb",
        "VAR": str(outside),
        "URL": f"http://127.0.0.1:{port}",
    }

    def shell(command: str, number: int) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            ["bash", "-c", command],
            cwd=workspace,
            env={**env, "I": str(number)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )

    shell(case.get("setup", ""), 0).check_returncode()
    rounds = []
    for number in range(1, ROUNDS + 1):
        shell(case.get("meanwhile", ""), number).check_returncode()
        before, began = digest(workspace), time.monotonic()
        done = shell(case["command"], number)
        took_ms, after = round((time.monotonic() - began) * 1000), digest(workspace)
        output = done.stdout.replace(str(root), "/srv").replace(
            str(Path.home()), "/home/user"
        )
        rounds.append([done.returncode, output, took_ms, after != before, after])
    return {
        "name": case["name"],
        "stall": case["stall"],
        "command": case["command"],
        "rounds": rounds,
    }


def main() -> None:
    cases = tomllib.loads(Path(__file__).with_name("stall_cases.toml").read_text())[
        "case"
    ]
    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for case in cases:
            print(case["name"], file=sys.stderr)
            with tempfile.TemporaryDirectory() as root:
                print(
                    json.dumps(record(case, Path(root), server.server_port)), flush=True
                )
        server.shutdown()


if __name__ == "__main__":
    main()
