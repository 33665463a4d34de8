"""Charging a card."""

from shop import limits


def charge(gateway, cents):
    for _ in range(limits.PAYMENT_TRIES):
        if gateway.charge(cents):
            return True
    return False
