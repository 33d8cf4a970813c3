"""Sentences that the terminal and the pages share."""

from typing import Any

from lender_ops.experiments.brief import Prospect
from lender_ops.experiments.progress import Band
from lender_ops.results import Unknown


def about(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.0f}".replace("-", "−")


def expected_verdict(band: Band) -> str:
    if isinstance(band.verdict_expected, Unknown):
        return f"No verdict can be forecast: {band.verdict_expected.reason}."
    return f"A verdict is expected around {band.verdict_expected:%B %Y}." if band.verdict_expected else ""


def prospect_sentences(found: Prospect | Unknown | None, currency: str) -> list[str]:
    if not isinstance(found, Prospect):
        return [f"No verdict can be forecast: {found.reason}."] if found else []
    if found.loans < 1:
        return []
    when = f"the verdict comes around {found.verdict_on:%B %Y}" if found.verdict_on else "they give no verdict"
    budget = found.to_settle
    if isinstance(budget, Unknown):
        settles = f"No budget is likely to settle it: {budget.reason}."
    elif not budget.loans:
        settles = "At that rate, the loans already bought should settle it."
    else:
        settles = (
            f"To settle it at that rate with a chance of {budget.chance:.0%} takes {about(budget.loans)} new loans in "
            f"that band: {currency} {about(budget.principal)}, and {about(budget.days)} days of its applicants."
        )

    return [
        f"{found.band} pays if under {found.break_even:.1%} of its money goes bad. It gets {about(found.loans)} loans, "
        f"all matured by {found.matured_on:%B %Y}. At the assumed {found.assumed_bad_rate:.1%}, {when}.",
        f"If the true odds are within about twice that guess, the chance of a right verdict is "
        f"{found.chance_right:.0%}, and of a wrong one {found.chance_wrong:.1%}.",
        f"Knowing for certain would be worth {currency} {about(found.certain_gain_a_year)} a year, and these loans are "
        f"expected to gain {about(found.gain_a_year)} of that.",
        settles,
    ]


def plainly(value: Any) -> str:
    if isinstance(value, dict) or hasattr(value, "__dataclass_fields__"):
        pairs = value.items() if isinstance(value, dict) else vars(value).items()
        return ", ".join(f"{name}: {plainly(each)}" for name, each in pairs)
    if value is None:
        return "–"
    if isinstance(value, list | tuple):
        return "; ".join(map(plainly, value))
    return f"{value:.12g}" if isinstance(value, float) else str(value)
