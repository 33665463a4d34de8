"""A text message on the day before a visit."""

from bookwell.phones import normalize


def send_all():
    for phone in ["912 000 111", "913-000-222"]:
        print("reminded", normalize(phone))
