"""Reports the samples that have too many foreign reads and are not yet excluded."""
import csv
import sys
from pathlib import Path

LIMIT = 0.05

excluded = Path("samples/excluded.txt").read_text().split()
flagged = 0
with open("qc/contamination.tsv") as file:
    for row in csv.DictReader(file, delimiter="\t"):
        share = int(row["foreign"]) / int(row["reads"])
        if share > LIMIT and row["sample"] not in excluded:
            flagged += 1
            print(f"{row['sample']} is contaminated: {share:.1%} foreign reads")
print(f"{flagged} flagged")
sys.exit(1 if flagged else 0)
