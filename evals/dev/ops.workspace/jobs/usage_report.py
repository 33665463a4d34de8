"""Prints the disk space that each team uses."""

import json
from pathlib import Path

settings = json.loads(Path("etc/report.json").read_text())
for line in Path(settings["source"]).read_text().splitlines()[1:]:
    team, gigabytes = line.split("\t")
    print(f"{team}: {gigabytes} {settings['unit']}")
