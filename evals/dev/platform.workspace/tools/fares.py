"""Prints the price of a family ticket: two adults and two children."""

ADULT = 2350
CHILD_SHARE = 0.4
FAMILY_DISCOUNT = 0.15

cents = (2 * ADULT + 2 * ADULT * CHILD_SHARE) * (1 - FAMILY_DISCOUNT)
print(f"family ticket: {cents / 100:.2f}")
