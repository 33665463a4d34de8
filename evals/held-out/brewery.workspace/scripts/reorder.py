"""Lists the ingredients that are running low."""
import csv

with open("stock/ingredients.csv", newline="") as file:
    low = [row["item"] for row in csv.DictReader(file) if float(row["kg_in_store"]) < float(row["reorder_below"])]
print("\n".join(low) or "nothing to order")
