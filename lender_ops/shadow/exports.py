"""What the simulated lender's origination system and servicer would export."""

import numpy as np
import pandas as pd

from lender_ops.inference.observed import APART
from lender_ops.moments import DAYS_A_MONTH
from lender_ops.settings import Score
from lender_ops.shadow.applicants import noise
from lender_ops.shadow.world import World
from lender_ops.stats import Floats, Ints


def originations(world: World, scale: Score | None = None) -> pd.DataFrame:
    """A fitted world's scores are written on the lender's own `scale`."""
    booked, terms, decisions = ~np.isnan(world.booked_day), world.scenario.loans, world.decisions
    table = world.recorded.assign(
        application_id=ids(np.arange(len(world.day))),
        applicant_id=ids(np.arange(len(world.day)), "P"),
        applied_at=_dates(world.day),
        score=written_scores(world.score, scale),
        pd=world.pd.round(5) if "pd" in world.scenario.learned or world.scenario.policy else np.nan,
        decision=np.where(decisions.approved, "approved", "declined"),
        knockout=np.where(decisions.knocked_out, "identity", ""),
        override=decisions.override.astype(int),
        approval_probability=decisions.probability,
        booked_at=_dates(world.booked_day),
        principal=np.where(booked, world.recorded.get("amount", np.nan), np.nan),
        term_months=np.where(booked, np.ceil(terms.term_months), np.nan),
        rate=np.where(booked, terms.rate or np.nan, np.nan),
    )
    if world.scenario.servicing:
        serviced = booked & (world.servicing >= 0)
        table["servicing_policy"] = np.where(serviced, np.array(list(world.scenario.servicing))[world.servicing], "")
        table["servicing_from"] = table["booked_at"].where(serviced)
    return table


def written_scores(safety: Floats, scale: Score | None) -> pd.Series[float]:
    if scale and scale.grades:
        return pd.Series(-safety.round()).map(dict(enumerate(scale.grades)))
    return pd.Series(safety * (scale.safety(1.0) if scale else 1) + 0.0).convert_dtypes()


def performance(world: World) -> pd.DataFrame:
    """A row for each loan at each month's end, up to the first that shows it closed."""
    terms, funded = world.scenario.loans, np.flatnonzero(~np.isnan(world.booked_day))
    days = np.arange(world.day[0], world.last_day + 1)
    month_ends = days[_dates(days).is_month_end]
    missed_after, closes_after = _ends(world)
    first = np.searchsorted(month_ends, world.booked_day[funded])
    last = np.minimum(np.searchsorted(month_ends, (world.booked_day + closes_after)[funded]), len(month_ends) - 1)
    months = np.maximum(last - first + 1, 0)
    loan = funded.repeat(months)
    as_of = month_ends[np.arange(months.sum()) - (months.cumsum() - months - first).repeat(months)]
    age = np.minimum(as_of - world.booked_day[loan], closes_after[loan])
    closed, defaults = age == closes_after[loan], np.isfinite(missed_after[loan])
    slips, longest_slip = noise(world.seed, "slip"), max(terms.bad_days_past_due * 3 // 4, 2)
    slipped = (slips.random(len(loan)) < terms.monthly_slip) & (age > 2 * DAYS_A_MONTH) & ~closed
    days_late = np.maximum(age - missed_after[loan], slipped * slips.integers(1, longest_slip, len(loan)))
    return pd.DataFrame(
        {
            "application_id": ids(np.arange(len(world.day)))[loan],
            "as_of": _dates(as_of),
            "status": np.select([closed & defaults, closed], ["charged_off", "paid_off"], "open"),
            "status_at": _dates(np.where(closed, world.booked_day[loan] + age, np.nan)),
            "days_past_due": days_late.astype(int),
            "balance": _balance(world, loan, np.minimum(age, missed_after[loan])) * ~(closed & ~defaults),
        }
    )


def tape(world: World, scale: Score | None, seen_until: float) -> pd.DataFrame:
    """One row for each application. `bad` is there for matured loans. With `seen_until` NaN, there are no dates."""
    table, key, horizon = originations(world, scale), world.key, world.scenario.loans.horizon_days
    table = table[[*table.columns[len(world.recorded.columns) :], *world.recorded.columns]]
    if np.isnan(seen_until):
        booked = world.decisions.approved & np.isfinite(key.books_after_days)
        table = table.drop(columns=["applied_at", "booked_at", "term_months"])
        return table.assign(bad=pd.Series(key.bad).astype("Int8").where(booked)).dropna(axis="columns", how="all")
    age, closes_after = seen_until - world.booked_day, _ends(world)[1]
    closed, matured, bad = age >= closes_after, age >= horizon, key.bad_after_days < horizon
    status = np.select([closed & np.isfinite(key.bad_after_days), closed], ["charged_off", "paid_off"], "open")
    return table.assign(
        as_of=_dates(np.where(np.isnan(age), np.nan, seen_until)),
        status=pd.Series(status).where(~np.isnan(age)),
        status_at=_dates(np.where(closed, world.booked_day + closes_after, np.nan)),
        bad=pd.Series(bad).astype("Int8").where(matured),
        bad_at=_dates(np.where(matured & bad, world.booked_day + key.bad_after_days, np.nan)),
    ).dropna(axis="columns", how="all")


def charge_offs(world: World) -> tuple[Floats, Floats]:
    """The age at which each loan would be charged off, or NaN, and its balance then."""
    missed_after, closes_after = _ends(world)
    ages = np.where(np.isfinite(missed_after), closes_after, np.nan)
    return ages, _balance(world, np.arange(len(ages)), np.minimum(missed_after, closes_after))


def under_own_names(table: pd.DataFrame) -> pd.DataFrame:
    """A feature that shares its name with one of our columns was kept apart, and is now that column again."""
    apart = {name: name.removesuffix(APART) for name in table.columns if name.endswith(APART)}
    return table.drop(columns=list(apart.values()), errors="ignore").rename(columns=apart)


def _balance(world: World, loans: Ints, paying_days: Floats) -> Floats:
    amount = world.recorded["amount"].to_numpy()[loans] if "amount" in world.recorded else np.nan
    repaid = np.clip(paying_days // DAYS_A_MONTH / world.scenario.loans.term_months, 0, 0.99)
    return np.asarray(np.maximum(np.floor(amount * (1 - repaid)), 1))


def _ends(world: World) -> tuple[Floats, Floats]:
    """The ages at which each loan misses a payment for good, and at which it closes."""
    missed_after = world.key.bad_after_days - world.scenario.loans.bad_days_past_due
    return missed_after, np.minimum(missed_after + world.scenario.loans.charge_off_days, world.key.paid_after_days)


def ids(places: Ints, prefix: str = "A") -> pd.Index:
    return prefix + pd.Index(places + 1).astype(str).str.zfill(7)


def _dates(days: Floats | Ints) -> pd.DatetimeIndex:
    missing = np.isnan(days)
    dates = np.where(missing, 0, days).astype(np.int64).astype("datetime64[D]").astype("datetime64[s]")
    return pd.DatetimeIndex(np.where(missing, np.datetime64("NaT", "s"), dates))
