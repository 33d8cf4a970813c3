"""When each loan would go bad or be paid off, from its risk and the calendar."""

import numpy as np

from lender_ops.moments import DAYS_A_MONTH
from lender_ops.shadow.applicants import noise
from lender_ops.shadow.scenario import Loans, Shock
from lender_ops.stats import Floats, Ints, Mask


def fates(
    loans: Loans, risk: Floats, seed: int, shock: Shock | None = None, days_before_end: Ints | int = 0
) -> tuple[Mask, Floats, Floats]:
    """Whether it goes bad within the horizon unless paid off first, and the ages at which it does either."""
    earliest, horizon, term = loans.first_bad_day, loans.horizon_days, loans.term_months * DAYS_A_MONTH
    risk = np.clip(risk, 1e-9, 1 - 1e-9)
    # How much of the horizon's hazard each loan can take before it goes bad.
    hazard = noise(seed, "default").exponential(size=len(risk)) / -np.log1p(-risk)
    if shock:
        begins = days_before_end - shock.days_before_end
        before, by_its_end = (
            (np.maximum(age - earliest, 0) / (horizon - earliest)) ** loans.default_timing
            for age in (begins, begins + shock.days)
        )
        hazard -= np.clip(hazard - before, 0, shock.hazard * (by_its_end - before)) * (1 - 1 / shock.hazard)
    bad_after = np.floor(earliest + (horizon - earliest) * hazard ** (1 / loans.default_timing))
    paid_after = np.ceil(
        np.minimum(noise(seed, "payoff").exponential(DAYS_A_MONTH / loans.monthly_payoff, len(risk)), term)
    )
    if (share := loans.share_of_bads_by_horizon) is None:
        defaults = bad_after - loans.bad_days_past_due < paid_after
    else:
        over_its_life = np.log1p(-np.minimum(risk / share, 1 - 1e-9)) / np.log1p(-risk)
        late = horizon + 2 + max(term - horizon, 1) * (hazard - 1) / np.maximum(over_its_life - 1, 1e-9)
        defaults = hazard < np.maximum(over_its_life, 1)
        bad_after = np.where(hazard < 1, np.minimum(bad_after, np.floor(horizon) - 1), np.ceil(late))
    return hazard < 1, np.where(defaults, bad_after, np.inf), np.where(defaults, np.inf, paid_after)
