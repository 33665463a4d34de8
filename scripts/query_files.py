#!/usr/bin/env python3
"""Runs `query_sql` through the real command, with a scripted model on loopback.

scripts/query_files.py BINARY FILE SQL    prints what the model is told
scripts/query_files.py BINARY             times a CSV and a JSON Lines file of 10 and of 100 MB
scripts/query_files.py BINARY MEGABYTES   the same, of that size and of ten times as much
"""

import json
import random
import resource
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


def query(binary: Path, file: Path, sql: str) -> str:
    """The observation, once the file has loaded. Exits as the command does if that fails."""
    told: list[str] = []

    class Model(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            told[:] = [m["content"] for m in request["messages"] if m["role"] == "tool"]
            # Asking the same again would count as a stall.
            arguments = json.dumps({"sql": f"{sql} -- {len(told)}"})
            function = {"name": "query_sql", "arguments": arguments}
            call = {"tool_calls": [{"index": 0, "id": f"c{len(told)}", "function": function}]}
            is_done = told and "still loading" not in told[-1]
            choice = {"delta": {"content": "Done."} if is_done else call, "finish_reason": "stop"}
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())

        def log_message(self, format: str, *args: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Model) as server, tempfile.TemporaryDirectory() as home:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        model = ["-m", "compatible/scripted", "--base-url", url, "--context-window", "65536"]
        (workspace := Path(home, "workspace")).mkdir()
        run = subprocess.run(
            [binary.resolve(), "run", *model, "--db", file.resolve(), "Query it."],
            cwd=workspace,
            env={"HOME": home, "PATH": "/usr/bin:/bin"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
    if run.returncode:
        sys.exit(run.stderr)
    return told[-1]


def write(file: Path, megabytes: float) -> int:
    """Fills the file with orders, and gives the sum of their amounts in cents."""
    chance, total, number = random.Random(1), 0, 0
    with file.open("w") as out:
        written = out.write("id,day,city,amount,remark\n" if file.suffix == ".csv" else "")
        while written < megabytes * 1_000_000:
            cents = chance.randrange(1_000_000)
            total, number = total + cents, number + 1
            order = {
                "id": number,
                "day": f"2026-03-{number % 28 + 1:02}",
                "city": chance.choice(["Oslo", "Lima", "New York"]),
                "amount": cents / 100,
                "remark": "paid by card at the counter",
            }
            line = ",".join(map(str, order.values())) if file.suffix == ".csv" else json.dumps(order)
            written += out.write(line + "\n")
    return total


def measure(binary: Path, smaller: float) -> None:
    for name in ["t.csv", "t.jsonl"]:
        for megabytes in [smaller, 10 * smaller]:
            with tempfile.TemporaryDirectory() as folder:
                file = Path(folder, name)
                cents = write(file, megabytes)
                before = resource.getrusage(resource.RUSAGE_CHILDREN)
                told = query(binary, file, "SELECT CAST(round(sum(amount) * 100) AS INT) FROM t")
                after = resource.getrusage(resource.RUSAGE_CHILDREN)
            if f"\n{cents}\n" not in told:
                sys.exit(f"The sum should be {cents}:\n{told}")
            seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
            print(f"{name}, {megabytes:g} MB: {seconds:.1f} s of processor time", flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case [binary]:
            measure(Path(binary), 10)
        case [binary, megabytes]:
            measure(Path(binary), float(megabytes))
        case [binary, file, sql]:
            sys.stdout.buffer.write(f"{query(Path(binary), Path(file), sql)}\n".encode())
        case _:
            sys.exit(__doc__)
