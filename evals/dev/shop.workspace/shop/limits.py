"""Numbers that the business chooses."""

MAX_CART_LINES = 60
PARCEL_GRAMS = 18000
FREIGHT_GRAMS = 75000
PAYMENT_TRIES = 4
