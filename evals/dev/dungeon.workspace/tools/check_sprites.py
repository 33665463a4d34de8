"""Checks that each sprite fits into one cell of the texture atlas."""
import csv
import sys
from pathlib import Path

CELL_BYTES = 256 * 1024

with open(Path(__file__).parent.parent / "content/sprites.tsv") as file:
    sprites = list(csv.DictReader(file, delimiter="\t"))
over = 0
for sprite in sprites:
    size = int(sprite["width"]) * int(sprite["height"]) * 4
    if size > CELL_BYTES:
        over += 1
        print(f"{sprite['sprite']}: {size} bytes, the limit is {CELL_BYTES}")
print(f"{len(sprites)} sprites checked, {over} rejected")
sys.exit(1 if over else 0)
