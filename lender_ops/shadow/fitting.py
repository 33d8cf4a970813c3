"""Fits a scenario's mechanisms to a lender's own applications and loans."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import optimize, special

from lender_ops.book.book import Book
from lender_ops.book.columns import last_day
from lender_ops.book.lives import Lives
from lender_ops.errors import Refused
from lender_ops.experiments.demand import recent
from lender_ops.experiments.economics import economics_at
from lender_ops.experiments.risk_model import fitted_on
from lender_ops.inference.observed import recorded_in
from lender_ops.results import Unknown
from lender_ops.shadow.leaves import Coding, Leaves
from lender_ops.shadow.recipe import Recipe
from lender_ops.shadow.scenario import DAYS_A_MONTH, Economics, Loans, Mechanism, Scenario
from lender_ops.shadow.world import DECISIONS, cohort
from lender_ops.stats import Floats, Mask

FEWEST_ROWS, FEWEST_OF_EACH = 500, 30
_MOST_ROWS, _MOST_CELLS, _MOST_TERMS, _PILOT_ROWS = 50_000, 2_000_000, 200, 20_000
_ATTENUATION = 0.346
"""A normal term of variance v in the log-odds flattens every other effect by about √(1 + 0.346 v)."""


def rows_to_fit(book: Book) -> pd.DataFrame:
    """The latest decided applications. `took` and `bad` are of the policy's approvals, and NaN until they are known."""
    applications, outcomes, (approved, declined) = book.applications, book.outcomes(), book.sides
    if isinstance(outcomes, Unknown):
        raise Refused(f"A world cannot be fitted: {outcomes.reason}.")
    if (decided := approved | declined).sum() < FEWEST_ROWS:
        raise Refused(f"A world needs {FEWEST_ROWS} decided applications, and the book has {decided.sum():,}.")
    most, matured = (
        min(_MOST_ROWS, _MOST_CELLS // (len(book.settings.feature_types) + 1)),
        book.spread(outcomes.matured),
    )
    if (matured & approved & book.spread(outcomes.bad)).sum() < FEWEST_OF_EACH or (
        matured & approved & ~book.spread(outcomes.bad)
    ).sum() < FEWEST_OF_EACH:
        raise Refused(
            f"A world needs {FEWEST_OF_EACH} good and {FEWEST_OF_EACH} bad matured loans that the policy approved."
        )
    if decided.sum() > most:  # those since the last year of matured loans began, thinned at random
        since = decided & ~(applications.day < last_day(applications.day[matured & approved]) - 365)
        decided = since if since.sum() >= most else decided
        decided[np.random.default_rng(0).permutation(np.flatnonzero(decided))[most:]] = False
    table = recorded_in(book, decided)
    if not np.isnan(applications.safety[decided]).all():
        table["score"] = applications.safety[decided]
    if table.columns.empty:
        raise Refused("A world needs something to fit: a score, an amount, or features declared under [features].")
    decision = np.select([approved, applications.hand_picked, applications.knocked_out], [0, 1, 3], 2)[decided]
    answered = approved & (book.loans | ~(applications.day > book.day - book.settings.monitoring.take_up_days))
    return table.assign(
        decision=pd.Categorical.from_codes(decision, pd.Index(DECISIONS)),
        took=np.where(answered, book.loans, np.nan)[decided],
        bad=np.where(matured & approved, book.spread(outcomes.bad), np.nan)[decided],
    )


def fitted(book: Book, table: pd.DataFrame, recipe: Recipe) -> Scenario:
    columns = table.drop(columns=["decision", "took", "bad"])
    order = sorted(columns, key=lambda name: (name == "score", name == "amount", columns[name].dtype == float))
    parents = recipe.parents([str(name) for name in order])
    learned, causes = {}, dict[str, dict[str, Floats]]()
    for name, its_parents in (parents | {"decision": list(parents)}).items():
        coding = Coding.of(table[name])
        learned[name] = Leaves(coding, values := coding.values(table[name]), {n: causes[n] for n in its_parents})
        causes[name] = coding.causes(values)
    everything = {term: values for name in parents for term, values in causes[name].items()}
    features = {term: values for term, values in everything.items() if term not in causes.get("score", ())}
    risk, bad = _logistic(everything, table["bad"].to_numpy()), table["bad"].to_numpy()
    days, a_day, weekdays = _calendar(book)
    economics = _economics(book)
    found = Scenario(
        name=book.settings.name,
        days=days,
        applications_a_day=a_day,
        weekday_weights=weekdays,
        learned=learned,
        risk=risk,
        model=_logistic(features or everything, bad),
        loans=_loans(book, _logistic(everything, table["took"].to_numpy()), economics),
        economics=economics,
        dials=recipe.dials,
        shock=recipe.shock,
    )
    return found.but(risk=_before_the_dials(found))


def _logistic(causes: Mapping[str, Floats], outcome: Floats) -> Mechanism:
    known = ~np.isnan(outcome)
    y, names = outcome[known], np.array(list(causes))
    if not 0 < y.sum() < len(y):
        return Mechanism(base=20 if y.all() else -20)
    x = np.column_stack([each[known] for each in causes.values()])
    kept = np.sort(np.argsort(-np.abs((y - y.mean()) @ x) / (x.std(axis=0) + 1e-9), kind="stable")[:_MOST_TERMS])
    base, *sizes = fitted_on(np.column_stack([np.ones(len(y)), x[:, kept]]), y == 1).weights.tolist()
    return Mechanism(base=base, causes=dict(zip(names[kept].tolist(), sizes, strict=True)))


def _before_the_dials(scenario: Scenario) -> Mechanism:
    """Whatever the dials say, the loans that the policy approves must go bad as often as they really did."""
    steeper = float(np.sqrt(1 + _ATTENUATION * scenario.dials.hidden_confounding**2))
    seen, own = scenario.risk, scenario.turned(cutoff_depth=None)
    risk = Mechanism(base=seen.base * steeper, causes={name: size * steeper for name, size in seen.causes.items()})
    plain = cohort(own.turned(hidden_confounding=0, risk_below_cutoff=0), _PILOT_ROWS, 0)
    approved = plain.decisions.approved & ~plain.decisions.override
    odds = special.logit(cohort(own.but(risk=risk), _PILOT_ROWS, 0).key.risk[approved])
    shift = optimize.brentq(lambda by: special.expit(odds + by).mean() - plain.key.risk[approved].mean(), -30, 30)
    return risk.model_copy(update={"base": risk.base + shift})


def _calendar(book: Book) -> tuple[int, float, tuple[float, ...]]:
    """The book's span, and its recent volume and weekdays. A book with no dates is taken as one year's."""
    days, decided = book.applications.day, book.sides[0] | book.sides[1]
    chosen, length, last = recent(book, decided)
    if not chosen.any():
        return 365, decided.sum() / 365, (1,) * 7
    by_weekday = np.bincount((days[chosen].astype(int) + 3) % 7, minlength=7) + 1
    is_daily = len(np.unique(days[chosen])) > length / 3
    weekdays = tuple((by_weekday / by_weekday.mean() if is_daily else np.ones(7)).tolist())
    return int(min(last - np.nanmin(days) + 1, 20_000)), chosen.sum() / length, weekdays


def _economics(book: Book) -> Economics | None:
    worst_approved = -last_day(-book.applications.safety[book.sides[0]])
    found = economics_at(book, book.score, np.array([worst_approved]))
    if (
        isinstance(found, Unknown)
        or isinstance(found.margin, Unknown)
        or min(*found.margin, *found.loss_given_default) <= 0
    ):
        return None
    return Economics(
        margin=found.margin[0],
        loss_given_default=found.loss_given_default[0],
        share_of_bads_by_horizon=found.share_of_bads_by_horizon[0],
    )


def _loans(book: Book, take_up: Mechanism, economics: Economics | None) -> Loans:
    """Default timing is matched at its median, and payoff to the loans' time at risk."""
    lives, outcomes, outcome = book.lives, book.outcomes(), book.settings.outcome
    assert isinstance(lives, Lives) and not isinstance(outcomes, Unknown) and outcome
    unit, late = lives.horizon.days / lives.horizon.length, outcome.bad_days_past_due
    share = economics.share_of_bads_by_horizon if economics else book.share_of_bads_by_horizon or 1
    term = book.usual_term_days or lives.horizon.days / share
    good: Mask = np.isnan(lives.bad_from) & ~np.isnan(lives.age) & ~lives.labelled
    at_risk = np.nansum(np.minimum(np.fmin(lives.paid_at, lives.seen_to)[good] * unit, term))
    early = (lives.paid_at[good] * unit < term - unit).sum()
    loans = Loans(
        take_up=take_up,
        term_months=term / DAYS_A_MONTH,
        rate=0,
        horizon_months=lives.horizon.days / DAYS_A_MONTH,
        bad_days_past_due=late,
        default_timing=1,
        monthly_payoff=np.clip(early * DAYS_A_MONTH / max(at_risk, 1), 1e-6, 30),
        monthly_slip=0.015,
        charge_off_days=late + 90,
        share_of_bads_by_horizon=share,
    )
    dated = outcomes.matured & outcomes.bad & (lives.bad_from == lives.bad_by)
    if dated.sum() < FEWEST_OF_EACH:
        return loans
    median = (np.median(lives.bad_from[dated] - 0.5) * unit - loans.first_bad_day) / (
        loans.horizon_days - loans.first_bad_day
    )
    return loans.model_copy(
        update={"default_timing": np.clip(np.log(0.5) / np.log(np.clip(median, 0.01, 0.9)), 0.1, 10)}
    )
