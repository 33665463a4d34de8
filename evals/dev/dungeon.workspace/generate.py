"""Writes the long files of this workspace."""
from pathlib import Path

Path("playtest").mkdir(exist_ok=True)

monsters = ["rat", "skeleton", "bog imp", "cave bat", "slime"]
lines = []
for i in range(560):
    text = f"debug combat: hit {monsters[i * 3 % 5]} for {2 + i * 7 % 13}"
    if i % 4 == 1:
        text = f"debug world: moved to {1 + i * 7 % 10},{1 + i % 3}"
    if i % 23 == 5:
        text = f"info  combat: {monsters[i % 5]} died"
    if i % 41 == 17:
        text = f"warn  render: slow frame, {40 + i % 25} ms"
    if i % 31 == 12 and i > 20:
        text = f"info  world: player died on floor {1 + i % 4}"
    if i == 371:
        text = "fatal src/inventory.lua:15: assertion failed!"
    if i == 372:
        text = "info  main: Emberdeep 0.9.1 starting"
    second = i * 6
    lines.append(f"19:{second // 60:02d}:{second % 60:02d} {text}")
Path("playtest/game.log").write_text("\n".join(lines) + "\n")

classes = ["c_ash", "c_elm", "c_oak", "c_ash", "c_yew", "c_oak", "c_ash"]
lines = ["run,class,deepest_floor,turns,gold"]
for i in range(340):
    code = classes[(i * 5 + i // 9) % 7]
    lines.append(f"r{1000 + i},{code},{1 + i * i // 3 % 4},{180 + i * 97 % 2400},{i * 53 % 700}")
Path("playtest/runs.csv").write_text("\n".join(lines) + "\n")
