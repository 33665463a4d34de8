"""Compares each task's stack with its measured peak."""
import re
import sys
from pathlib import Path

root = Path(__file__).resolve().parent.parent
peaks = dict(line.split() for line in (root / "reports/stack-peaks.txt").read_text().splitlines())
for name, size in re.findall(r"TASK\((\w+), *(\d+)", (root / "include/tasks.def").read_text()):
    if int(size) < int(peaks[name]):
        sys.exit(f"include/tasks.def: {name} has {size} bytes of stack, but peaks at {peaks[name]}")
print("all stacks fit")
