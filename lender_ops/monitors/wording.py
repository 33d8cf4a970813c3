"""Phrases that the checks' messages share."""

from lender_ops.results import Check, Unknown


def percent(share: float) -> str:
    return f"{share:.2%}" if 0 < share < 0.001 else f"{share:.1%}"


def last_nights(nights: int) -> str:
    return "the last night" if nights == 1 else f"the last {nights} nights"


def cannot_judge(monitor: str, subject: str, lack: Unknown | str) -> Check:
    reason = lack.reason if isinstance(lack, Unknown) else lack
    return Check(monitor, subject, "insufficient", f"Not judged: {reason}.")
