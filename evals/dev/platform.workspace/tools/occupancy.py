"""Prints the mean number of passengers on a sailing."""

import csv

with open("data/sailings.csv", newline="") as file:
    counts = [row["passengers"] for row in csv.DictReader(file)]
print(f"mean passengers: {sum(counts) / len(counts):.1f}")
