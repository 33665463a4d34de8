"""Which carrier takes an order."""

from shop import limits


def needs_courier(grams):
    return grams > limits.PARCEL_GRAMS


def label(order):
    return f"{order['name']}, {order['postcode']}"
