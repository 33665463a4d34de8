"""Prints the late fees that are owed, at 15 cents a day."""
import json
from pathlib import Path

CENTS_PER_DAY = 15

path = Path(__file__).resolve().parent.parent / "data/loans.ndjson"
total = 0
for line in path.read_text().splitlines():
    loan = json.loads(line)
    # A loan that is not late has no days_late.
    total += loan["days_late"] * CENTS_PER_DAY
print(f"owed: {total} cents")
