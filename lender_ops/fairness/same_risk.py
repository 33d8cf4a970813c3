"""Is a group scored worse than the reference at the same underlying risk?

Loans' outcomes stand for that risk. Among loans with one score, a group that goes bad less often than the reference was
marked down for something other than its risk. The test is one-sided, so a real difference in risk does not fail it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from lender_ops.book.book import Book
from lender_ops.fairness import findings
from lender_ops.fairness.findings import SAME_RISK, Penalty, agreed, most_blocking
from lender_ops.fairness.gaps import spanning
from lender_ops.fairness.groups import KNOWN, REGRESSION, THRESHOLD, Groups
from lender_ops.results import Check, Status, Unknown
from lender_ops.scoring.examples import Examples
from lender_ops.settings import Fairness
from lender_ops.stats import Z95, Floats, Mask
from lender_ops.stats.logistic import Logistic
from lender_ops.stats.ranking import MIN_OF_EACH
from lender_ops.stats.sampling import thinned

EVERY_LOAN, AT_THE_MARGIN = "all matured loans", "loans bought at random"
MOST_LOANS = 100_000
_LATEST = {"the latest half": 0.5, "the latest quarter": 0.75}
_KNOTS, _PERIODS, _BADS_FOR_A_TERM, _FEWEST_LOANS = 6, 8, 25, 20
_SPREAD = 2.0
_OF_A_WINDOW = 0.1
"""Its share of the error rate. The whole book has the rest."""


@dataclass(frozen=True)
class Matured:
    """Each array has an entry for every application. `safety` is the score under test, and may be NaN."""

    rows: Mask
    bad: Mask
    bought: Mask
    day: Floats
    safety: Floats

    @classmethod
    def of(cls, book: Book, safety: Floats) -> Matured | Unknown:
        if isinstance(outcomes := book.outcomes(), Unknown):
            return outcomes
        if np.isnan(safety).all():
            return Unknown("no application has a score or a pd to test")
        examples = Examples.of(book)
        rows = examples.rows & ~np.isnan(safety)
        if min((rows & examples.bad).sum(), (rows & ~examples.bad).sum()) < MIN_OF_EACH:
            return Unknown(f"{MIN_OF_EACH} bad and {MIN_OF_EACH} good loans with this score must have matured")
        return cls(rows, examples.bad, examples.bought & rows, book.applications.day, safety)

    def windows(self) -> Iterator[tuple[str, Mask]]:
        """A penalty that began lately is diluted in the whole book."""
        yield EVERY_LOAN, thinned(self.rows, MOST_LOANS)
        if len(days := self.day[self.rows & ~np.isnan(self.day)]):
            for name, share in _LATEST.items():
                if (latest := self.rows & (self.day > np.quantile(days, share))).any():
                    yield name, thinned(latest, MOST_LOANS)
        if self.bought.any():
            yield AT_THE_MARGIN, thinned(self.bought, MOST_LOANS)

    def terms(self, rows: Mask) -> Floats:
        """A constant, a curve in the score's rank, and a level for each period. They are fewer where bads are few."""
        safety, day, room = (
            self.safety[rows],
            np.nan_to_num(self.day[rows]),
            int(self.bad[rows].sum()) // _BADS_FOR_A_TERM,
        )
        ranked = np.sort(safety)
        middle = (np.searchsorted(ranked, safety) + np.searchsorted(ranked, safety, side="right")) / (2 * len(safety))
        standard = special.ndtri(middle)
        knots = special.ndtri(np.linspace(0, 1, min(room, _KNOTS) + 2)[1:-1])
        starts = np.unique(np.quantile(day, np.linspace(0, 1, min(room, _PERIODS) + 1)[1:-1]))
        hinges = [np.maximum(standard - knot, 0) for knot in knots]
        return np.column_stack(
            [np.ones(len(day)), standard, *hinges, *(day > each for each in starts if (day > each).any())]
        )


def opinion_of(book: Book) -> Floats:
    """The lender's score, or else its PD, as safety."""
    applications = book.applications
    return -applications.pd if np.isnan(applications.safety).all() else applications.safety


def penalties(groups: Groups, judged: Mask, loans: Matured, settings: Fairness, error_rate: float) -> list[Penalty]:
    """For the `judged` groups. `error_rate` is for each of them, over all the windows."""
    found, windows, reference = [], list(loans.windows()), groups.base
    for among, rows in windows:
        means = groups.means(loans.bad, rows)
        main = next(iter(means.values()))
        allowed = error_rate * (1 - _OF_A_WINDOW * (len(windows) - 1) if among == EVERY_LOAN else _OF_A_WINDOW)
        fits = {
            name: _fitted(groups, name, loans, rows, means[name].effective)
            for name in (KNOWN, REGRESSION, THRESHOLD)
            if name in means
        }
        for place in np.flatnonzero(judged).tolist():
            figures = {name: each[:, place] for name, each in fits.items() if np.isfinite(each[0, place])}
            if THRESHOLD in figures and min(means[THRESHOLD].effective[[place, reference]]) < settings.min_group:
                del figures[THRESHOLD]
            status = agreed(_status(each, settings, allowed) for each in figures.values())
            rates = (float(main.mean[each]) if figures else None for each in (place, reference))
            found.append(
                Penalty(
                    groups.attribute, groups.labels[place], among, round(main.count[place]), *rates,  # type: ignore[call-arg, arg-type]
                    spanning(list(figures.values())), status,
                    {name: float(each[0]) for name, each in figures.items()} if len(fits) > 1 else {},
                )
            )  # fmt: skip
    return found


def _fitted(groups: Groups, estimator: str, loans: Matured, rows: Mask, sizes: Floats) -> Floats:
    """Each group's penalty, with its low and high. Groups with few loans share one term, and get no figure."""
    found, own = np.full((3, len(groups.labels)), np.nan), sizes >= _FEWEST_LOANS
    if not own[groups.reference] or min(loans.bad[rows].sum(), (~loans.bad[rows]).sum()) < MIN_OF_EACH:
        return found
    is_other = np.arange(len(own)) != groups.reference
    own &= is_other
    if estimator == REGRESSION:
        assert groups.chances is not None
        members = np.column_stack([groups.chances[rows], groups.is_unknown[rows]])
        flags, rest = members[:, own], members[:, is_other & ~own].sum(axis=1)
    else:
        flags, rest = groups.codes[rows, None] == np.flatnonzero(own), (is_other & ~own)[groups.codes[rows]]
    terms = np.column_stack([flags, rest, loans.terms(rows)])
    fit, count = (
        Logistic.fit(terms, loans.bad[rows], _SPREAD + 8 * (np.arange(terms.shape[1]) == own.sum() + 1)),
        own.sum(),
    )
    found[:, own] = -fit.weights[:count] + np.outer([0, -Z95, Z95], np.sqrt(np.diag(fit.covariance)[:count]))
    return found


def _status(figure: Floats, settings: Fairness, error_rate: float) -> Status:
    value, _, high = figure
    if special.ndtr(-value * Z95 / (high - value)) < error_rate:
        return "fail" if value >= settings.material_penalty else "watch"
    return "pass" if high < settings.ruled_out_penalty else "insufficient"


def telling(found: list[Penalty]) -> Penalty | None:
    """A window can fail a group. Only the whole book can clear it."""
    heard = [each for each in found if each.among == EVERY_LOAN or each.status in ("fail", "watch")]
    status = most_blocking(each.status for each in heard)
    alike = [each for each in heard if each.status == status]
    return max(alike, key=lambda each: each.penalty.high if each.penalty else np.inf, default=None)


def same_risk_check(attribute: str, found: list[Penalty] | Unknown, settings: Fairness) -> Check:
    if isinstance(found, Unknown) or (worst := telling(found)) is None:
        reason = (
            found.reason
            if isinstance(found, Unknown)
            else f"no group but the reference has {settings.min_group} applications"
        )
        return findings.check(attribute, SAME_RISK, "insufficient", f"Not judged: {reason}.")
    who = f"{attribute} = {worst.group}"
    if worst.penalty is None:
        return findings.check(
            attribute,
            SAME_RISK,
            "insufficient",
            f"Not judged: too few loans of {who}, or of the reference, have matured.",
        )
    figure = f"{worst.penalty.value:.2f} log-odds ({worst.penalty.low:.2f} to {worst.penalty.high:.2f})"
    message = {
        "pass": f"Outcomes show no penalty against any group. The largest estimate is {figure}, for {who}.",
        "insufficient": (
            f"Outcomes cannot yet rule out a penalty of {settings.ruled_out_penalty:g} against {who}. "
            f"The estimate is {figure}."
        ),
    }.get(
        worst.status,
        f"At the same score, {who} goes bad less than the reference does, by {figure} in {worst.among}"
        f"{' of matured loans' * (worst.among in _LATEST)}. "
        f"The score marks them down for something other than their risk, so look for a proxy.",
    )
    return findings.check(attribute, SAME_RISK, worst.status, message).showing(worst.penalty)
