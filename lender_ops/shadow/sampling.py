"""The rows of a book that a world is fitted on."""

import numpy as np
import pandas as pd

from lender_ops.book.applications import is_another
from lender_ops.book.book import Book
from lender_ops.book.columns import last_day
from lender_ops.errors import Refused
from lender_ops.inference.observed import recorded_in
from lender_ops.results import Unknown
from lender_ops.shadow.world import decision_column
from lender_ops.stats import Floats, Mask

FEWEST_ROWS, FEWEST_OF_EACH = 500, 30
_MOST_ROWS, _MOST_CELLS = 50_000, 2_000_000


def has_enough(bad: Floats) -> bool:
    return bool(min((bad == 0).sum(), (bad == 1).sum()) >= FEWEST_OF_EACH)


def rows_to_fit(book: Book) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Applications under the score in force; and if too few of those have matured, loans under earlier ones.

    `took` and `bad` are of the policy's approvals, and NaN until they are known.
    """
    applications, outcomes, (approved, declined) = book.applications, book.outcomes(), book.sides
    if isinstance(outcomes, Unknown):
        raise Refused(f"A world cannot be fitted: {outcomes.reason}.")
    current = (approved | declined) & ~is_another(applications.score_version, applications.version_in_force)
    if current.sum() < FEWEST_ROWS:
        raise Refused(
            f"A world needs {FEWEST_ROWS} decided applications under the score in force, and has {current.sum():,}."
        )
    bad = np.where(approved & book.spread(outcomes.matured), book.spread(outcomes.bad), np.nan)
    if not has_enough(bad):
        raise Refused(
            f"A world needs {FEWEST_OF_EACH} good and {FEWEST_OF_EACH} bad matured loans that the policy approved."
        )
    table = _table(book, current, bad)
    if has_enough(table["bad"].to_numpy()):
        return table, None
    return table, _table(book, ~np.isnan(bad), bad)


def _table(book: Book, among: Mask, bad: Floats) -> pd.DataFrame:
    applications, approved, rows = book.applications, book.sides[0], among.copy()
    if rows.sum() > (most := min(_MOST_ROWS, _MOST_CELLS // (len(book.settings.feature_types) + 1))):
        since = rows & ~(applications.day < last_day(applications.day[~np.isnan(bad)]) - 365)
        rows = since if since.sum() >= most else rows
        rows[np.random.default_rng(0).permutation(np.flatnonzero(rows))[most:]] = False
    own = pd.DataFrame({"score": applications.safety[rows], "pd": applications.pd[rows]})
    table = pd.concat([recorded_in(book, rows), own.dropna(axis="columns", how="all")], axis="columns")
    if table.columns.empty:
        raise Refused("A world needs something to fit: a score, an amount, or features declared under [features].")
    answered = approved & (book.loans | ~(applications.day > book.day - book.settings.monitoring.take_up_days))
    return table.copy().assign(
        decision=decision_column(approved[rows], applications.hand_picked[rows], applications.knocked_out[rows]),
        took=np.where(answered, book.loans, np.nan)[rows],
        bad=bad[rows],
    )
