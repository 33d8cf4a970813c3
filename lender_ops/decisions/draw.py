"""The keyed hash that gives each person one number in each plan. `docs/lottery.md` has its test vectors.

A change to any of this is a new `VERSION`, and running plans keep theirs.
"""

import hmac
import unicodedata

VERSION = 1
_BITS = 53  # as many as a float holds exactly


def plan_key(secret: bytes, plan: str) -> bytes:
    return hmac.digest(secret, f"lender-ops/plan/{plan}".encode(), "sha256")


def fingerprint(key: bytes) -> str:
    """Goes in the ledger at approval, so that nobody can draw with another key later."""
    return hmac.digest(key, b"lender-ops/fingerprint", "sha256").hex()[:32]


def draw(key: bytes, applicant_id: str, *, observing: bool = False) -> float:
    """Uniform from 0 to under 1. Observing has numbers of its own, which tell nothing of the real ones."""
    person = unicodedata.normalize("NFKC", applicant_id).strip().casefold()
    message = f"lender-ops/{'observe' if observing else 'draw'}/{VERSION}/{person}"
    return (int.from_bytes(hmac.digest(key, message.encode(), "sha256")[:8]) >> (64 - _BITS)) / (1 << _BITS)
