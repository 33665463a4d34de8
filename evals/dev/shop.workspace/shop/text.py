"""Text for pages and addresses."""


def slug(title):
    return title.strip().replace(" ", "-")


def money(cents):
    return f"{cents / 100:.2f}"
