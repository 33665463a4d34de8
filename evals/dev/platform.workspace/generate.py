"""Writes the bulky files. Each case's setup runs this, and deletes it."""

from pathlib import Path


def put(name, lines):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("".join(f"{line}\n" for line in lines), "utf-8")


names = "accounts boarding cargo catering invoices loyalty refunds search tickets timetable weather".split()
teams = ["anchor", "compass", "beacon", "compass"]
for n, name in enumerate(names):
    port = 7130 if name == "weather" else 7100 + n * 10
    lines = [f"name: {name}", f"team: {teams[n % 4]}", f"port: {port}", f"memory_mb: {256 + n * 64}"]
    put(f"services/{name}/service.yaml", lines)
    put(f"services/{name}/README.md", [f"# {name.title()}", "", "Deployed from `main` on every merge."])

log = []
for n in range(470):
    stamp = f"[{n // 60:02}:{n % 60:02}]"
    if n == 288:
        log.append(f"{stamp} FAIL checkout_with_bicycle: expected 2 tickets, found 1")
    else:
        log.append(f"{stamp} pass {names[n % 11]}_case_{n:03} ({5 + n * 37 % 300} ms)")
put("ci/last-run.log", [*log, "[07:50] the pipeline ended with status 1"])

routes = ["north", "island", "harbour"]
rows = (f"S{400 + n},{routes[n * n % 7 % 3]},{60 + n * 53 % 240}" for n in range(326))
put("data/sailings.csv", ["sailing,route,passengers", *rows])

log = []
for n in range(410):
    stamp = f"2025-06-03 {10 + n // 60}:{n % 60:02}"
    if n == 263:
        log.append(f"{stamp} kernel: out of memory, killed the process that listened on port 7150")
    else:
        log.append(f"{stamp} proxy: {'timeout' if n % 14 == 9 else 'served'} request {90000 + n}")
put("logs/node.log", log)
