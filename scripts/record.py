#!/usr/bin/env python3
"""Runs a command, and prints an SVG that replays its output at the speed at which it came.

Usage: scripts/record.py COMMAND... > docs/images/run.svg
"""

import html
import shlex
import subprocess
import sys
import textwrap
import time

COLUMNS, LINE_HEIGHT, MARGIN = 100, 18, 14
PAUSE_SECONDS = 15


def record(command: list[str]) -> list[tuple[float, str]]:
    """Each row of the output, with the time at which it came."""
    start, lines = time.monotonic(), [(0.0, f"$ {shlex.join(command)}")]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as child:
        lines += [(time.monotonic() - start, line.rstrip()) for line in child.stdout or []]
    if child.returncode:
        sys.exit(f"the command exited with {child.returncode}: {lines[-1][1]}")
    return [(at, row) for at, line in lines for row in textwrap.wrap(line, COLUMNS) or [""]]


def svg(rows: list[tuple[float, str]]) -> str:
    whole = rows[-1][0] + PAUSE_SECONDS
    texts = "".join(
        f'<text x="{MARGIN}" y="{MARGIN + LINE_HEIGHT * number}">{html.escape(row)}'
        f'<animate attributeName="opacity" values="0;1" keyTimes="0;{at / whole:.3f}" '
        f'calcMode="discrete" dur="{whole:.1f}s" repeatCount="indefinite"/></text>\n'
        for number, (at, row) in enumerate(rows, 1)
    )
    width, height = COLUMNS * 8 + 2 * MARGIN, len(rows) * LINE_HEIGHT + 3 * MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="monospace" font-size="13" fill="#ddd" xml:space="preserve">\n'
        f'<rect width="100%" height="100%" rx="6" fill="#181818"/>\n{texts}</svg>'
    )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print(svg(record(sys.argv[1:])))
