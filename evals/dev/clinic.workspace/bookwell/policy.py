"""Amounts that the board sets each year."""

NOTICE_HOURS = 24
TIER_A = 8
TIER_B = 17
TIER_C = 42
