"""Writes the long files of this workspace."""
import json
from pathlib import Path


def write(path, lines):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("\n".join(lines) + "\n")


words = "alder birch cedar elm fir hazel larch maple oak rowan".split()
birds = "crane finch kite lark owl robin swift tern".split()
members = [{"id": f"M{300 + i * 7}", "email": f"{words[i % 10]}.{birds[i // 10]}@example.org"} for i in range(80)]
write("data/members.ndjson", map(json.dumps, members))

branches = ["BR14", "BR27", "BR14", "BR33", "BR48", "BR14", "BR52"]
loans = []
for i in range(460):
    loan = {"id": f"L{7000 + i}", "member": members[i * 13 % 80]["id"], "branch": branches[(i * 3 + i // 9) % 7]}
    if i % 6 == 2:
        loan["days_late"] = 1 + i % 17
    loans.append(loan)
write("data/loans.ndjson", map(json.dumps, loans))

jobs = ["catalogue-import", "due-reminders", "expire-holds", "reindex"]
failures = {
    41: "ERROR the certificate of relay.example.org has expired",
    76: "ERROR the feed has a duplicate ISBN in record 5120",
    99: "ERROR no space left on device",
}
scheduler, output = [], []
for i in range(112):
    run, job = f"r{0x3A00 + i * 53:x}", jobs[i % 4]
    time = f"2025-03-{1 + i // 4:02d}T0{1 + i % 4}"
    scheduler.append(f"{time}:00:00 start job={job} run={run}")
    scheduler.append(f"{time}:04:00 {'FAILED' if i in failures else 'done'} job={job} run={run}")
    output.append(f"{time}:00:01 [{run}] INFO connected to the database")
    output.append(f"{time}:01:30 [{run}] INFO read {200 + i * 31 % 700} rows")
    output.append(f"{time}:03:59 [{run}] {failures.get(i, 'INFO finished')}")
write("var/scheduler.log", scheduler)
write("var/jobs.log", output)
