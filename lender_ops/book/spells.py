"""The servicing that each loan got."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lender_ops.book.columns import any_in, floats, greatest, least, only, places
from lender_ops.stats import Floats, Ints, Mask

DETAILS = {"servicing_vendor": "vendor", "servicing_contact": "contact strategy", "servicing_hardship": "hardship plan"}
_GRACE_DAYS = 30
"""An account may take this long to reach collections."""


def coded(column: pa.ChunkedArray) -> tuple[tuple[str, ...], Ints]:
    """Names that differ only in case are one, under the first spelling. No name is -1."""
    codes = np.asarray(
        pc.utf8_lower(column).combine_chunks().dictionary_encode().indices.fill_null(-1).to_numpy(), np.int64
    )
    found, firsts = np.unique(codes, return_index=True)
    return tuple(column.take(firsts[found >= 0]).to_pylist()), codes


AT_BOOKING_DAYS = 15
"""A spell that begins this soon is set for every loan, and a later one for those that fall behind."""


@dataclass(frozen=True)
class Rows:
    """The spells that name a policy, by application and then by date."""

    owner: Ints
    since: Floats
    policy: Ints
    probability: Floats

    def after(self, days: Floats) -> Rows:
        kept = self.since > days[self.owner]
        return Rows(self.owner[kept], self.since[kept], self.policy[kept], self.probability[kept])


class Spells:
    """Unless it says otherwise, an array has an entry for each application.

    A label's policy is the one that the account was assigned at random, or else the one in force soon after it first
    fell behind, or else its first. What comes later, such as an escalation, is part of that policy.
    """

    def __init__(self, stated: pa.Table, log: pa.Table, ids: pa.Array, day: int, fell_behind_on: Floats) -> None:
        owner, since, self._size = places(stated["application_id"], ids), floats(stated["servicing_from"]), len(ids)
        self.stated, self.stated_owner = stated.filter(kept := (owner >= 0) & ~(since > day)), owner[kept]
        self.fell_behind_on = fell_behind_on
        self.log = log.filter(places(log["application_id"], ids) >= 0)
        self.logged = places(self.log["application_id"], ids)
        """The application of each of the log's rows."""
        self.names, codes = coded(
            pa.chunked_array([*self.log["policy"].chunks, *self.stated["servicing_policy"].chunks], pa.string())
        )
        self._logged_policy, codes, since = codes[: len(self.log)], codes[len(self.log) :], since[kept]
        named = np.flatnonzero(codes >= 0)
        named = named[np.lexsort((np.nan_to_num(since[named], nan=-np.inf), self.stated_owner[named]))]
        self.rows = Rows(
            self.stated_owner[named], since[named], codes[named], floats(self.stated["servicing_probability"])[named]
        )
        self.policy, self.since, self.probability = self._deciding()

    def _deciding(self) -> tuple[Ints, Floats, Floats]:
        rows, place = self.rows, np.arange(len(self.rows.owner), dtype=float)
        if not self.names:
            return np.full(self._size, -1), np.full(self._size, np.nan), np.full(self._size, np.nan)
        chosen = least(rows.owner, only((rows.probability > 0) & (rows.probability < 1), place), self._size)
        in_force = greatest(
            rows.owner, only(rows.since <= self.fell_behind_on[rows.owner] + _GRACE_DAYS, place), self._size
        )
        for fallback in (in_force, least(rows.owner, place, self._size)):
            chosen = np.where(np.isnan(chosen), fallback, chosen)
        at = np.nan_to_num(chosen, nan=-1).astype(int)
        policy, since, probability = (
            np.append(rows.policy, -1)[at],
            np.append(rows.since, np.nan)[at],
            np.append(rows.probability, np.nan)[at],
        )
        # For an account that we drew, the log has the last word.
        drawn = self._logged_policy >= 0
        policy[self.logged[drawn]] = self._logged_policy[drawn]
        since[self.logged[drawn]], probability[self.logged[drawn]] = (
            floats(self.log[name])[drawn] for name in ("day", "probability")
        )
        return policy, since, probability

    @cached_property
    def randomized(self) -> Mask:
        return (self.probability > 0) & (self.probability < 1)

    @cached_property
    def reaged(self) -> Mask:
        return any_in(self.stated_owner, floats(self.stated["servicing_reaged"]) == 1, self._size)

    @cached_property
    def owed(self) -> Mask:
        """Owed forbearance by the time that the policy was set. An account that was drawn stays in its arm."""
        flagged = (floats(self.stated["forbearance_owed"]) == 1) & ~(
            floats(self.stated["servicing_from"]) > self.since[self.stated_owner]
        )
        return any_in(self.stated_owner, flagged, self._size) & ~self.randomized

    def mix(self, among: Mask) -> dict[str, float]:
        """Each policy's share of those of these loans that have one, largest first."""
        if not self.names:
            return {}
        counts = np.bincount(self.policy[among] + 1, minlength=len(self.names) + 1)[1:]
        return {
            self.names[i]: float(counts[i] / counts.sum()) for i in np.argsort(-counts, kind="stable")[:20] if counts[i]
        }
