"""The score, pricing and servicing in force, and which loans were made under others."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lender_ops.book.applications import Applications, in_force, is_another
from lender_ops.book.calendar import month_of
from lender_ops.book.columns import floats, last_day, places
from lender_ops.stats import Floats, Mask

_LATEST_LOANS = 30
_MOST_UNDER_ANOTHER = 0.1


@dataclass(frozen=True)
class Regime:
    pricing_version: str | None
    servicing_policy: str | None
    under_another: dict[str, Mask]
    """For each of the three, the applications that came under an earlier one."""

    @classmethod
    def of(cls, applications: Applications, spells: pa.Table, day: int) -> "Regime":
        pricing = in_force(applications.pricing_version, applications.day)
        month = np.nan_to_num(month_of(applications.day), nan=-1)
        priced_otherwise = is_another(applications.pricing_version, pricing)
        if priced_otherwise.any():
            priced_otherwise = month <= _last_mostly_other(month, priced_otherwise)
        servicing, serviced_otherwise = _servicing(applications, spells, day, month)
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


def _servicing(applications: Applications, spells: pa.Table, day: int, month: Floats) -> tuple[str | None, Mask]:
    owner, since = places(spells["application_id"], applications.ids), floats(spells["servicing_from"])
    stated = np.flatnonzero((owner >= 0) & ~(since > day) & spells["servicing_policy"].is_valid().to_numpy())
    if not len(stated):
        return None, np.zeros(len(applications), bool)
    stated = stated[np.lexsort((np.nan_to_num(since[stated], nan=-np.inf), owner[stated]))]
    encoded = spells["servicing_policy"].take(stated).combine_chunks().dictionary_encode()
    policy = encoded.indices.to_numpy().astype(np.int64)
    loans, first = np.unique(owner[stated], return_index=True)
    latest = policy[np.append(first[1:], len(policy)) - 1]
    newest = np.sort(month[loans])[-min(_LATEST_LOANS, len(loans))]
    now = int(np.bincount(latest[month[loans] >= newest]).argmax())
    return encoded.dictionary[now].as_py(), month <= _last_mostly_other(month[loans], policy[first] != now)


def _last_mostly_other(month: Floats, is_other: Mask) -> float:
    """Whole months are judged together. Loan by loan, a hardship plan or workout price would single out the bads."""
    months, vintage = np.unique(month, return_inverse=True)
    return last_day(months[np.bincount(vintage, is_other) > np.bincount(vintage) / 2])
