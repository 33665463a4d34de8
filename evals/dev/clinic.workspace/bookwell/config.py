"""The settings, read once."""

import json
from pathlib import Path

APP = json.loads(Path("settings/app.json").read_text())
