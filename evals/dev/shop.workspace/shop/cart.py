"""What a cart comes to. Prices are in cents."""

from shop import limits


def subtotal(lines):
    total = 0
    for price, quantity in lines:
        total += price
    return total


def is_full(lines):
    return len(lines) >= limits.MAX_CART_LINES
