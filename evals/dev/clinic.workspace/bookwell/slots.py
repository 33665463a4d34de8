"""Times are minutes since midnight. A visit runs from its start up to, but not including, its end."""


def overlaps(first, second):
    return first[0] <= second[1] and second[0] <= first[1]


def starts(opening, closing, length):
    return list(range(opening, closing - length + 1, length))
