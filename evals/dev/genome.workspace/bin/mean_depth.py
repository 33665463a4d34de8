"""Prints the mean depth over all samples."""
import csv

with open("qc/depth.tsv") as file:
    rows = list(csv.DictReader(file, delimiter="\t"))

depths = [row["depth"] for row in rows]
print(f"mean depth: {sum(depths) / len(depths):.2f}")
