"""Names as they appear on the waiting-room screen."""


def initials(name):
    return "".join(part[0].upper() for part in name.split())


def mask_record_number(number):
    return "*" * (len(number) - 3) + number[-3:]
