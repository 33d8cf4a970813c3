"""The score, pricing and servicing in force, and which loans were made under others."""

from dataclasses import dataclass

import numpy as np

from lender_ops.book.applications import Applications, in_force, is_another
from lender_ops.book.calendar import month_of
from lender_ops.book.columns import last_day
from lender_ops.book.spells import AT_BOOKING_DAYS, Rows, Spells
from lender_ops.stats import Floats, Mask

_LATEST_LOANS = 30
_MOST_UNDER_ANOTHER, _MOST_ACCOUNTS, _WHOLLY_OTHER = 0.1, 0.75, 0.85
_MOST_POLICIES, _FEWEST_IN_ARREARS = 500, 200


@dataclass(frozen=True)
class Regime:
    pricing_version: str | None
    servicing_policy: str | None
    """None while no one policy has most accounts, as in a split."""
    under_another: dict[str, Mask]
    """For each of the three, the applications that came under an earlier one."""

    @classmethod
    def of(cls, applications: Applications, spells: Spells, material_mix: float) -> Regime:
        pricing = in_force(applications.pricing_version, applications.day)
        month = np.nan_to_num(month_of(applications.day), nan=-1)
        priced_otherwise = is_another(applications.pricing_version, pricing)
        if priced_otherwise.any():
            priced_otherwise = month <= _last_mostly_other(month, priced_otherwise)
        servicing, serviced_otherwise = _servicing(spells.names, spells.rows, month, material_mix)
        later = spells.rows.after(applications.booked_or_applied + AT_BOOKING_DAYS)
        if _FEWEST_IN_ARREARS <= len(later.owner) < len(spells.rows.owner):  # spells at booking would swamp these
            serviced_otherwise |= _servicing(spells.names, later, month, material_mix)[1]
        others = {
            "score model": is_another(applications.score_version, applications.version_in_force),
            "pricing": priced_otherwise,
            "servicing policy": serviced_otherwise,
        }
        return cls(pricing, servicing, others)

    def stale(self, loans: Mask) -> tuple[str, ...]:
        """What has changed since a material share of these loans were made."""
        most = _MOST_UNDER_ANOTHER * np.count_nonzero(loans)
        return tuple(name for name, other in self.under_another.items() if np.count_nonzero(other & loans) > most)


def _servicing(names: tuple[str, ...], rows: Rows, month: Floats, material: float) -> tuple[str | None, Mask]:
    """The mix in force is the newest loans' now. A month is under another if its loans began with another mix."""
    policies = min(len(names), _MOST_POLICIES)
    if not len(rows.owner):
        return None, np.zeros(len(month), bool)
    loans, first = np.unique(rows.owner, return_index=True)
    policy, latest = np.minimum(rows.policy, policies - 1), np.append(first[1:], len(rows.owner)) - 1
    newest = month[loans] >= np.sort(month[loans])[-min(max(_LATEST_LOANS, len(loans) // 20), len(loans))]
    now = np.bincount(policy[latest[newest]], minlength=policies) / newest.sum()
    months, vintage = np.unique(month[loans], return_inverse=True)
    counts = np.bincount(vintage * policies + policy[first], minlength=len(months) * policies).reshape(-1, policies)
    apart = np.abs(counts / counts.sum(axis=1, keepdims=True) - now).sum(axis=1) / 2
    noise = np.sqrt(1 / counts.sum(axis=1) + 1 / newest.sum())
    is_other = apart > np.minimum(material + noise, _WHOLLY_OTHER)
    return names[int(now.argmax())] if now.max() >= _MOST_ACCOUNTS else None, month <= last_day(months[is_other])


def _last_mostly_other(month: Floats, is_other: Mask) -> float:
    """Whole months are judged together. Loan by loan, a hardship plan or workout price would single out the bads."""
    months, vintage = np.unique(month, return_inverse=True)
    return last_day(months[np.bincount(vintage, is_other) > np.bincount(vintage) / 2])
