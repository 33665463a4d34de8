"""Print what each order comes to."""

import csv
import tomllib
from pathlib import Path

from shop.prices import total


def main() -> None:
    settings = tomllib.loads(Path("config.toml").read_text())
    with Path(settings["orders"]["file"]).open(newline="") as orders:
        for order in csv.DictReader(orders):
            amount = total(int(order["quantity"]), float(order["price"]))
            print(f"{order['item']}: {amount:.2f} {settings['shop']['currency']}")


if __name__ == "__main__":
    main()
