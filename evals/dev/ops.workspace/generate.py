"""Writes the bulky files. Each case's setup runs this, and deletes it."""

from pathlib import Path


def put(name, lines):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("".join(f"{line}\n" for line in lines), "utf-8")


names = "alder birch cedar elm fir hazel larch maple oak pine rowan spruce willow yew".split()
owners = ["design", "finance", "research", "support"]
for n, name in enumerate(names):
    lines = [f"name: {name}", f"address: 10.4.0.{10 + n}", f"owner: {owners[n % 4]}"]
    put(f"hosts/{name}.yaml", [*lines, f"rack: R{21 + n * 5 % 14}"])

log = []
for n in range(520):
    stamp = f"Mar 12 {n // 60:02}:{n % 60:02}:{n * 13 % 60:02}"
    if n == 344:
        log.append(f"{stamp} monitor: CRITICAL 10.4.0.20 stopped answering")
    else:
        log.append(f"{stamp} monitor: ok {n * 3 % 9 + 1} ms, check {7000 + n}")
put("logs/monitor.log", log)

paths = ["/", "/search", "/page/start", "/upload", "/login"]
lines = (f'192.0.2.{n * 7 % 40 + 1} "GET {paths[n % 5]}" {404 if n % 19 == 3 else 200}' for n in range(450))
put("logs/access.log", lines)
