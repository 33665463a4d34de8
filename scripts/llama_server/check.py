#!/usr/bin/env python3
"""Runs Windlass against a real llama-server, which has to be on the PATH.

pip install gguf huggingface_hub
scripts/llama_server/to_gguf.py HuggingFaceTB/SmolLM2-135M-Instruct /tmp/small.gguf
scripts/llama_server/check.py target/debug/windlass /tmp/small.gguf

This checks the wire and not the model. One so small can't choose a call, so the chat template
shows it examples and the server's grammar holds it to the form. The run is then resumed.
"""

import json
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

KEY = "dummy-key"
TASK = "Use list_files."
CONFIG = """
[providers.llamacpp]
api = "{api}"
base_url = "{url}/v1"

[models."llamacpp/small"]
context_window = 8192
max_output = 64
body = {{ temperature = 0 {forced} }}
"""


def grammar(action: str) -> str:
    """A body field that leaves the model only its thought and the strings in `action`."""
    rules = rf"""root ::= "{{\"thought\":" text ",\"action\":{action}}}"
text ::= "\"" [a-zA-Z .,]{{1,60}} "\""
"""
    return f", grammar = {json.dumps(rules)}"


JSON_CALL = grammar(r"{\"name\":\"list_files\",\"args\":{}}")
JSON_ANSWER = grammar(r"""{\"name\":\"FINISH\",\"final_answer\":" text "}""")
# The API, the protocol, and the body fields for the call and for the answer.
CASES = [
    ("chat", "native", ', tool_choice = "required"', ""),
    ("responses", "native", ', tool_choice = "required"', ""),
    ("messages", "native", ', tool_choice = { type = "any" }', ""),
    ("chat", "json", JSON_CALL, JSON_ANSWER),
]


@contextmanager
def server(model: str) -> Iterator[str]:
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    template = Path(__file__).with_name("tools.jinja")
    command = ["llama-server", "-m", model, "--port", str(port), "--api-key", KEY]
    command += ["-c", "8192", "-np", "1", "-t", "1", "-lv", "1"]
    process = subprocess.Popen([*command, "--jinja", "--chat-template-file", template])
    url = f"http://127.0.0.1:{port}"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        for _ in range(120):
            try:
                direct.open(f"{url}/health", timeout=5).close()
                break
            except OSError:
                time.sleep(1)
        else:
            raise SystemExit("llama-server did not start")
        yield url
    finally:
        process.kill()
        process.wait()


class User:
    """Runs the binary in a throwaway home and workspace."""

    def __init__(self, binary: str, root: Path, url: str) -> None:
        self.binary, self.root, self.url = Path(binary).resolve(), root, url
        (root / "work").mkdir()
        (root / "work/notes.txt").write_text("hello\n")

    def run(self, api: str, forced: str, *arguments: str, key: str = KEY) -> list[Any]:
        config = CONFIG.format(api=api, url=self.url, forced=forced)
        (self.root / "config.toml").write_text(config)
        home = str(self.root)
        done = subprocess.run(
            [
                self.binary,
                *arguments,
                "--json",
                "-m",
                "llamacpp/small",
                "--approval",
                "read-only",
            ],
            cwd=self.root / "work",
            env={"HOME": home, "WINDLASS_HOME": home, "LLAMA_API_KEY": key},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=1800,
            check=False,
        )
        if not done.stdout:
            raise SystemExit(done.stderr.decode())
        return [json.loads(line) for line in done.stdout.splitlines()]


def of_type(events: list[Any], kind: str) -> list[Any]:
    return [event for event in events if event["type"] == kind]


def checks(user: User) -> Iterator[tuple[str, bool, object]]:
    for api, protocol, call, answer in CASES:
        events = user.run(
            api,
            call,
            "run",
            TASK,
            "--protocol",
            protocol,
            "--max-tool-calls",
            "1",
            "--max-steps",
            "2",
        )
        replies = [event["reply"] for event in of_type(events, "replied")]
        calls = [
            block
            for reply in replies
            for block in reply["blocks"]
            if block["type"] == "call"
        ]
        whole = (
            bool(calls)
            and "defect" not in calls[0]
            and bool(of_type(events, "observed"))
        )
        yield (
            f"{api}, {protocol}: a call is read and observed",
            whole,
            calls[:1] or events[-3:],
        )

        events = user.run(api, answer, "resume", "last", "Say what you saw.")
        replies = [event["reply"] for event in of_type(events, "replied")]
        taken = bool(replies) and not of_type(events, "model_failed")
        counted = taken and not replies[0]["usage"].get("estimated")
        yield (
            f"{api}, {protocol}: that history is taken, with usage",
            counted,
            replies[:1] or events[-3:],
        )

    for name, fault, key, task in [
        ("a wrong key", "auth", "wrong-key", TASK),
        ("too long a task", "overflow", KEY, "one two three " * 4000),
    ]:
        events = user.run(
            "chat", "", "run", task, "--context-window", "100000", key=key
        )
        errors = [event["error"] for event in of_type(events, "model_failed")][:1]
        yield (
            f"{name} is {fault}",
            [error["fault"] for error in errors] == [fault],
            errors,
        )


def main(binary: str, model: str) -> None:
    failed = False
    with server(model) as url, tempfile.TemporaryDirectory() as root:
        for name, passed, seen in checks(User(binary, Path(root), url)):
            print(
                "ok  " if passed else "FAIL", name, json.dumps(seen)[:900], flush=True
            )
            failed |= not passed
    sys.exit(failed)


if __name__ == "__main__":
    main(*sys.argv[1:])
