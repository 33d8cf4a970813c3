"""Fits a scenario's mechanisms to a lender's own applications and loans."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import special
lazy from scipy import optimize

from lender_ops.book.book import Book
from lender_ops.book.columns import last_day
from lender_ops.book.lives import Lives
from lender_ops.experiments.demand import recent
from lender_ops.experiments.economics import economics_at
from lender_ops.moments import DAYS_A_MONTH
from lender_ops.results import Unknown
from lender_ops.shadow.leaves import Coding, Leaves
from lender_ops.shadow.recipe import Recipe
from lender_ops.shadow.sampling import FEWEST_OF_EACH
from lender_ops.shadow.scenario import OWN_OPINION, Economics, Loans, Mechanism, Scenario
from lender_ops.shadow.world import cohort
from lender_ops.stats import Floats, Mask
from lender_ops.stats.logistic import Logistic

SMALLEST_LEAF = 16
_MOST_TERMS, _PILOT_ROWS, _EFFECT_SPREADS = 200, 20_000, (0.03, 0.1, 0.3, 1)
_ATTENUATION = 0.346
"""A normal term of variance v in the log-odds flattens every other effect by about √(1 + 0.346 v)."""


def fitted(
    book: Book, table: pd.DataFrame, recipe: Recipe, leaf_rows: int, earlier: pd.DataFrame | None = None
) -> Scenario:
    """`earlier` holds the loans to learn risk from, if those in `table` are too young. Their scores are of no use."""
    codings = Coding.of_each(table.drop(columns=["took", "bad"]))
    last = {"amount": 2, "score": 3, "pd": 4}
    order = sorted(list(codings)[:-1], key=lambda name: last.get(name, codings[name].levels is None))
    parents, most_causes = recipe.parents(order), int(np.clip(2_400 // len(order), 12, 60))
    learned, causes = {}, dict[str, dict[str, Floats]]()
    for name, its_parents in (parents | {"decision": list(parents)}).items():
        values, known = codings[name].values(table[name]), {each: causes[each] for each in its_parents}
        rows = SMALLEST_LEAF if name in ("pd", "decision") else leaf_rows  # these follow the score, and must stay sharp
        learned[name], causes[name] = (
            Leaves(codings[name], values, known, rows, most_causes),
            codings[name].causes(values),
        )

    def model_of(outcome: str, rows: pd.DataFrame, names: list[str]) -> Mechanism:
        each = (codings[name].causes(codings[name].values(rows[name])) for name in names if name in rows)
        return _logistic({term: values for terms in each for term, values in terms.items()}, rows[outcome].to_numpy())

    features = [name for name in parents if name not in OWN_OPINION]
    if earlier is None:
        risk = model_of("bad", table, list(parents))
        believed = model_of("bad", table, features) if features else risk
    else:
        risk = believed = model_of("bad", earlier, features)
    days, a_day, weekdays = _calendar(book)
    economics = _economics(book)
    found = Scenario(
        name=book.settings.name,
        days=days,
        applications_a_day=a_day,
        weekday_weights=weekdays,
        learned=learned,
        risk=risk,
        model=believed,
        loans=_loans(book, model_of("took", table, list(parents)), economics),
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
    x = np.column_stack([np.ones(len(y)), *(each[known] for each in causes.values())])
    ties = np.abs((y - y.mean()) @ x[:, 1:]) / (x[:, 1:].std(axis=0) + 1e-9)
    x = x[:, np.append(0, (kept := np.sort(np.argsort(-ties, kind="stable")[:_MOST_TERMS])) + 1)]
    # A small book's chance patterns would otherwise become the world's laws.
    fits = (Logistic.fit(x, y, [10, *[spread] * len(kept)]) for spread in _EFFECT_SPREADS)
    base, *sizes = max(fits, key=lambda fit: fit.log_evidence).weights.tolist()
    return Mechanism(base=base, causes=dict(zip(names[kept].tolist(), sizes, strict=True)))


def _before_the_dials(scenario: Scenario) -> Mechanism:
    """Whatever the dials say, the loans that the policy approves must go bad as often as they really did."""
    steeper = float(np.sqrt(1 + _ATTENUATION * scenario.dials.hidden_confounding**2))
    seen, own = scenario.risk, scenario.turned(cutoff_depth=None)
    risk = Mechanism(base=seen.base * steeper, causes={name: size * steeper for name, size in seen.causes.items()})
    rows = scenario.at_most(_PILOT_ROWS)
    plain = cohort(own.turned(hidden_confounding=0, risk_below_cutoff=0), rows, 0)
    approved = plain.decisions.approved & ~plain.decisions.override
    odds = special.logit(cohort(own.but(risk=risk), rows, 0).key.risk[approved])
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
