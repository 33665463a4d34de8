"""Fills in the can label for every product, and says whether they are ready to print."""
import json
import sys
from pathlib import Path

template = Path("labels/can.tmpl").read_text()
products = json.loads(Path("labels/products.json").read_text())
try:
    labels = [template.format(batch="B000", best_before="2026-01", **product) for product in products]
except KeyError as field:
    sys.exit(f"cannot fill labels/can.tmpl from labels/products.json: no value for {field}")
print(f"{len(labels)} labels are ready")
