"""Prints the litres brewed in each month, for the duty return."""
import csv

totals = {}
with open("cellar/batches.csv", newline="") as file:
    for batch in csv.DictReader(file):
        month = batch["brewed"][:7]
        totals[month] = int(batch["litres"])

for month, litres in sorted(totals.items()):
    print(f"{month}: {litres} litres")
