"""What an order costs."""

BULK_QUANTITY = 12
BULK_DISCOUNT = 0.15


def total(quantity: int, price: float) -> float:
    discount = BULK_DISCOUNT if quantity >= BULK_QUANTITY else 0.0
    return quantity * price * (1 - discount)
