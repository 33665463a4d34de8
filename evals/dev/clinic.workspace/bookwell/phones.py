"""Telephone numbers."""


def normalise(phone):
    return "+351" + "".join(digit for digit in phone if digit.isdigit())
