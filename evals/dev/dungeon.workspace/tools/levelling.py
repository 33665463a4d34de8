"""The experience curve, as docs/levelling.md describes it."""


def cost(level):
    return 100 * level


def level_for(experience):
    level = 1
    while experience > cost(level):
        experience -= cost(level)
        level += 1
    return level
