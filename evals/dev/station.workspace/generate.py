"""Writes the long files of this workspace."""
from pathlib import Path

lines = []
for i in range(520):
    text = f"I sampler: t={(i * 37) % 240 / 10:.1f}C rh={40 + i * 7 % 50}% p={995 + i * 3 % 30}hPa"
    if i % 11 == 4:
        text = f"I uplink: sent frame seq={i // 11}"
    if i % 29 == 9:
        text = "W uplink: no ack, will retry"
    if i % 19 == 6 and i > 70:
        text = f"W frame: CRC mismatch, dropped {5 + i % 9} bytes"
    if i == 338:
        text = "E main: FAULT 0x2B raised"
    lines.append(f"[{i * 45 + 2:06d}.{i * 131 % 1000:03d}] {text}")
Path("captures").mkdir(exist_ok=True)
Path("captures/serial.log").write_text("\n".join(lines) + "\n")

lines = []
for board in ("avocet", "heron", "plover", "sandpiper"):
    lines.append(f"== building for {board}")
    for source in sorted([*Path("src").glob("*.c"), *Path("drivers").glob("*.c")]):
        lines.append(f"CC {source}")
        if source.stem == "vane":
            lines.append(f"{source}:8:12: warning: conversion may change the value [-Wconversion]")
        if (board, source.stem) == ("sandpiper", "pyranometer"):
            lines.append(f"{source}:8:21: error: 'PYRANOMETER_CHANNEL' undeclared")
lines.append("make: stopped with status 2")
Path("reports/nightly-build.txt").write_text("\n".join(lines) + "\n")
