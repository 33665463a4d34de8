"""Writes the long files of this workspace."""
from pathlib import Path


def write(path, lines):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("\n".join(lines) + "\n")


states = ["out", "full", "clean", "out", "dirty", "full", "out", "clean", "out", "dirty", "out"]
write("stock/kegs.csv", ["keg,litres,state"] + [
    f"K{2000 + i},{30 if i % 3 else 50},{'lost' if i % 37 == 9 else states[(i * 4 + i // 13) % 11]}" for i in range(380)
])

probes = {"28-0a41": 19, "28-07c9": 25, "28-0b15": 11, "28-03e2": 18, "28-09d7": 17, "28-0c68": 19}
glycol = []
for hour in range(72):
    for n, (probe, target) in enumerate(probes.items()):
        time = f"2025-05-{14 + hour // 24} {hour % 24:02d}:0{n}"
        drift = {39: 1.6, 40: 2.7, 41: 3.8, 42: 1.9}.get(hour, 0) if probe == "28-0b15" else 0
        reading = target + (drift or (hour * 7 + n * 3) % 9 / 10 - 0.4)
        level = "ALARM too warm" if drift > 3 else "ok"
        glycol.append(f"{time} probe={probe} celsius={reading:.1f} target={target} {level}")
write("logs/glycol.log", glycol)

cleaning = []
for i in range(54):
    start = f"2025-{3 + i // 27:02d}-{1 + i % 27:02d} 15"
    vessel = f"FV{1 + i * 5 % 6}"
    cleaning += [f"{start}:00 {vessel} cycle started", f"{start}:05 {vessel} first rinse done"]
    if i % 12 == 4:
        cleaning.append(f"{start}:08 {vessel} note: caustic drum below a quarter")
    if i == 31:
        cleaning.append(f"{start}:11 {vessel} cycle ABORTED: manway door sensor reads open")
        continue
    cleaning += [f"{start}:25 {vessel} caustic done", f"{start}:35 {vessel} acid done", f"{start}:40 {vessel} cycle complete"]
write("logs/cleaning.log", cleaning)

accounts = ["A110", "A124", "A142", "A179"]
held = {44: "A163", 87: "A137", 118: "A158"}
beers = ["Towpath", "Lamplighter", "Millrace", "Night Ferry", "Red Sluice"]
orders = []
for i in range(150):
    time = f"2025-05-{1 + i // 10:02d} {8 + i % 10:02d}:{i * 17 % 60:02d}"
    order = f"order={6200 + i}"
    orders.append(f"{time} {order} received account={held.get(i, accounts[i * 3 % 4])} kegs={1 + i % 4} beer={beers[i * 2 % 5]!r}")
    orders.append(f"{time} {order} {'refused: account on hold' if i in held else 'accepted'}")
write("logs/orders.log", orders)
