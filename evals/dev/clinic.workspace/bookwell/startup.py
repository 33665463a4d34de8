"""What must hold before the service starts."""

import sys
from datetime import date
from pathlib import Path

from bookwell.config import APP


def check():
    for number, line in enumerate(Path(APP["holiday_file"]).read_text().splitlines(), 1):
        try:
            date.fromisoformat(line)
        except ValueError:
            sys.exit(f"check failed: {APP['holiday_file']}, line {number}, is not valid")
    print("all is well")
