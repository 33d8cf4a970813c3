"""What a servicing split may expect, from the accounts that have lately fallen behind."""

from dataclasses import replace

import numpy as np
from scipy import special

from lender_ops.book.book import Book
from lender_ops.book.columns import last_day
from lender_ops.decisions.plan_files import SplitFile
from lender_ops.errors import Refused
from lender_ops.experiments.brief import Brief, SplitForecast
from lender_ops.results import Unknown

_RECENT_DAYS, _FEWEST, _POWER, _WITHOUT_CURES = 182, 30, 0.8, 0.9


def split_brief(file: SplitFile, book: Book, brief: Brief) -> Brief:
    settings, outcomes = book.settings.servicing, book.outcomes()
    for name in file.shares:
        if not (name in settings.policies and settings.policies[name].approved):
            raise Refused(
                f"A split runs only between approved policies. "
                f'Declare [servicing.policies."{name}"] in lender-ops.toml, '
                'with approved = "who approved it, and when".'
            )
    if isinstance(outcomes, Unknown):
        raise Refused(f"A split needs a harm stop, and {outcomes.reason}.")
    fell_on, brief = book.spells.fell_behind_on, replace(brief, band=" against ".join(file.shares), cutoff=None)
    lately, known = fell_on > last_day(fell_on) - _RECENT_DAYS, book.spread(outcomes.matured) & ~np.isnan(fell_on)
    if min(lately.sum(), known.sum()) < _FEWEST:
        return replace(brief, forecast=Unknown("the book has too few loans with a history of days past due"))
    if (bad_rate := float(book.spread(outcomes.bad)[known].mean())) > _WITHOUT_CURES:
        return replace(
            brief, forecast=Unknown("nearly every loan that fell behind went bad, so cures seem not to be on record")
        )
    days = max((file.ends - max(file.starts, brief.priced_on)).days + 1, 0)
    accounts = min(lately.sum() / (np.ptp(fell_on[lately]) + 1) * days, file.max_accounts)
    bad_rate, shares = max(bad_rate, 0.02), sorted(file.shares.values())
    reach = special.ndtri(_POWER) - special.ndtri(settings.error_rate / 4 / (len(shares) - 1))
    for_one = float(reach * np.sqrt(bad_rate * (1 - bad_rate) * (1 / shares[0] + 1 / shares[-1])))
    needed = (for_one / settings.must_see(bad_rate)) ** 2
    warning = (
        f"It needs about {needed:,.0f} accounts to rule out a material effect. With fewer, "
        f"it can show only a large one."
    )
    forecast = SplitForecast(float(accounts), bad_rate, min(for_one / np.sqrt(max(accounts, 1)), 1.0), needed)
    return replace(brief, forecast=forecast, warnings=(warning,) * bool(accounts < needed))
