"""What a patient pays, in euros."""

from bookwell import policy


def cancellation_fee(hours_before):
    return policy.TIER_B if hours_before < policy.NOTICE_HOURS else 0


def no_show_fee():
    return policy.TIER_C
