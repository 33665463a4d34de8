"""Coupons take a percentage off."""

PERCENT = {"WELCOME": 10, "SPRING": 15}


def apply(cents, code):
    return cents - cents * PERCENT[code] // 100
