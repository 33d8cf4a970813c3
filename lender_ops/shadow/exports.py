"""What the simulated lender's origination system and servicer would export."""

import numpy as np
import pandas as pd

from lender_ops.shadow.world import BAD_DAYS_PAST_DUE, DAYS_A_MONTH, World, noise
from lender_ops.stats import Floats, Ints


def originations(world: World) -> pd.DataFrame:
    booked, terms = ~np.isnan(world.booked_day), world.scenario.loans
    return world.recorded.assign(
        application_id=_ids(np.arange(len(world.day))),
        applicant_id=_ids(np.arange(len(world.day)), "P"),
        applied_at=_dates(world.day),
        score=world.score.astype(int),
        pd=world.pd.round(5),
        decision=np.where(world.approved, "approved", "declined"),
        knockout=np.where(world.knocked_out, "identity", ""),
        override=world.override.astype(int),
        approval_probability=world.probability,
        booked_at=_dates(world.booked_day),
        principal=world.recorded["amount"].where(booked),
        term_months=np.where(booked, terms.term_months, np.nan),
        rate=np.where(booked, terms.rate, np.nan),
    )


def performance(world: World) -> pd.DataFrame:
    """A row for each loan at each month's end, up to the first that shows it closed."""
    terms, funded = world.scenario.loans, np.flatnonzero(~np.isnan(world.booked_day))
    days = np.arange(world.day[0], world.last_day + 1)
    month_ends = days[_dates(days).is_month_end]
    missed_after = world.key.bad_after_days - BAD_DAYS_PAST_DUE
    closes_after = np.minimum(missed_after + terms.charge_off_days, world.key.paid_after_days)
    first = np.searchsorted(month_ends, world.booked_day[funded])
    last = np.minimum(np.searchsorted(month_ends, (world.booked_day + closes_after)[funded]), len(month_ends) - 1)
    months = np.maximum(last - first + 1, 0)
    loan = funded.repeat(months)
    as_of = month_ends[np.arange(months.sum()) - (months.cumsum() - months - first).repeat(months)]
    age = np.minimum(as_of - world.booked_day[loan], closes_after[loan])
    closed, defaults = age == closes_after[loan], np.isfinite(missed_after[loan])
    slips = noise(world.seed, "slip")
    slipped = (slips.random(len(loan)) < terms.monthly_slip) & (age > 2 * DAYS_A_MONTH) & ~closed
    days_late = np.maximum(age - missed_after[loan], slipped * slips.integers(1, 45, len(loan)))
    repaid = np.minimum(age, missed_after[loan]) // DAYS_A_MONTH / terms.term_months
    balance = world.recorded["amount"].to_numpy()[loan] * (1 - repaid) * ~(closed & ~defaults)
    return pd.DataFrame(
        {
            "application_id": _ids(loan),
            "as_of": _dates(as_of),
            "status": np.select([closed & defaults, closed], ["charged_off", "paid_off"], "open"),
            "status_at": _dates(np.where(closed, world.booked_day[loan] + age, np.nan)),
            "days_past_due": days_late.astype(int),
            "balance": balance.round(2),
        }
    )


def _ids(places: Ints, prefix: str = "A") -> pd.Index:
    return prefix + pd.Index(places + 1).astype(str).str.zfill(7)


def _dates(days: Floats | Ints) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(pd.to_datetime(days, unit="D"))
