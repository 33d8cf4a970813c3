"""Finds, in a book, the accounts whose labels a servicing policy made."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lender_ops.book.book import Book
from lender_ops.book.calendar import month_of
from lender_ops.book.outcomes import Outcomes
from lender_ops.book.spells import AT_BOOKING_DAYS
from lender_ops.servicing.accounts import Accounts
from lender_ops.servicing.findings import Labels
from lender_ops.stats import Floats, Mask
from lender_ops.stats.sampling import thinned

NO_POLICY = "no policy logged"
_MOST_TREATED, _MOST_OTHERS, _MOST_CELLS = 200_000, 50_000, 12_000_000
_FEW = 0.05


@dataclass(frozen=True)
class Reading:
    """Each array has an entry for every application."""

    book: Book
    matured: Mask
    bad: Mask
    treated: Mask
    """Matured, and with a policy that was set in time to bear on its label."""
    exposed: Mask
    start: Floats

    @classmethod
    def of(cls, book: Book, outcomes: Outcomes) -> Reading:
        spells, lives, matured, bad = (
            book.spells,
            outcomes.lives,
            book.spread(outcomes.matured),
            book.spread(outcomes.bad),
        )
        start, too_late = np.full(len(bad), np.nan), np.zeros(len(bad), bool)
        start[book.loans] = book.start
        # A placement that follows a default did not cause it.
        too_late[book.loans] = lives.horizon.during(book.start, spells.since[book.loans]) > np.fmin(
            lives.bad_by, lives.horizon.length
        )
        treated = matured & (spells.policy >= 0) & ~too_late
        set_later = treated & (spells.since - start > AT_BOOKING_DAYS)
        behind = bad | set_later
        behind[book.loans] |= (
            lives.horizon.during(book.start, spells.fell_behind_on[book.loans]) <= lives.horizon.length
        )
        others = matured & ~treated
        if set_later.sum() > _FEW * (treated & behind).sum():  # then only those who fell behind are alike
            treated &= behind | spells.randomized
        elif not (treated.any() and others.any() and bad[treated].mean() > 2 * bad[others].mean()):
            behind = matured  # policies are set at booking, and reach every loan
        exposed = treated | behind
        return cls(book, matured, bad, treated, exposed, start)

    def labels(self) -> tuple[Labels, ...]:
        spells = self.book.spells
        policy = np.where(self.treated, spells.policy, len(spells.names))[self.matured]
        flags = self.matured, self.bad, spells.randomized & self.treated, spells.reaged
        counts = np.array([np.bincount(policy, each[self.matured], len(spells.names) + 1) for each in flags], int).T
        found = [Labels(name, *each) for name, each in zip((*spells.names, NO_POLICY), counts.tolist(), strict=True)]
        return tuple(each for each in (*sorted(found[:-1], key=lambda each: -each.loans), found[-1]) if each.loans)

    def accounts(self) -> Accounts:
        """Of the months whose bads mostly have a policy. In others, a loan with none may only predate the log."""
        book, spells, applications = self.book, self.book.spells, self.book.applications
        _, month = np.unique(np.nan_to_num(month_of(self.start), nan=-1), return_inverse=True)
        logged = np.bincount(month, self.bad & self.treated) / np.maximum(
            np.bincount(month, self.bad & self.matured), 1
        )
        others = self.matured & ~self.treated & (logged >= min(0.5, logged.max() / 2))[month]
        room, weight = _MOST_CELLS // (len(book.settings.feature_types) + 10), np.zeros(len(month))
        kinds = (
            (self.treated & spells.randomized, _MOST_TREATED),
            (self.treated & ~spells.randomized, _MOST_TREATED // 2),
            (others, _MOST_OTHERS),
        )
        for kind, most in kinds:
            kept = thinned(kind, min(most, room))
            weight[kept] = kind.sum() / (kept.sum() or 1)
        rows = weight > 0
        features, amount = book.features(rows), applications.principal[rows] / book.settings.minor_units
        own = {
            "score": pa.array(
                np.where(np.isnan(applications.safety), np.nan, applications.plain_score)[rows], from_pandas=True
            )
        }
        own |= {"amount": pa.array(amount, from_pandas=True), "segment": applications.segment.filter(rows)}
        columns = own | dict(zip(features.column_names, features.columns, strict=True))
        state = np.column_stack([spells.since[rows], self.start[rows], (spells.since - spells.fell_behind_on)[rows]])
        return Accounts(
            values=pa.table(
                {name: each for name, each in columns.items() if each.null_count < len(each)} or {"score": own["score"]}
            ),
            bad=self.bad[rows],
            policy=np.where(self.treated & ~spells.owed, spells.policy, -1)[rows],
            probability=np.where(spells.randomized, spells.probability, np.nan)[rows],
            exposed=(self.exposed & ~spells.owed)[rows],
            state=state,
            weight=weight[rows],
            amount=amount,
            safety=applications.safety[rows],
        )
