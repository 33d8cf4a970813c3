"""The night's checks on each servicing split: the harm stop, and whether accounts get the policy that they drew."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from lender_ops.book.book import Book
from lender_ops.book.columns import any_in, floats, is_one_of
from lender_ops.decisions.plan_files import SplitFile
from lender_ops.decisions.plans import Plan
from lender_ops.monitors.wording import cannot_judge
from lender_ops.results import Check, Unknown

MONITOR = "servicing"
_FEWEST = 30
_RISES = np.array([1.1, 1.25, 1.5, 2, 3])
_FIRST_DAYS, _MOST_CROSSED = 14, 0.1


@dataclass(frozen=True)
class Arm:
    policy: str
    share: float
    accounts: int
    bads: int
    """So far, at any age."""
    crossed_over: int


@dataclass(frozen=True)
class Split:
    name: str
    state: str
    arms: tuple[Arm, ...]
    left_out: dict[str, int]
    checks: tuple[Check, ...]
    harm: str | None
    """Why it must stop."""


def evidence_of_harm(bads: int, other_bads: int, odds: float) -> float:
    """An e-value against "each bad has at most these `odds` of being in the first arm", under any number of looks."""
    logs = bads * np.log(_RISES) - (bads + other_bads) * np.log((1 + odds * _RISES) / (1 + odds))
    return float(np.exp(min(special.logsumexp(logs) - np.log(len(_RISES)), 700)))


def split_health(book: Book, plan: Plan) -> Split:
    file, spells, lives = plan.terms.file, book.spells, book.under(plan.terms.settings.outcome).lives
    assert isinstance(file, SplitFile)
    ours, rows, state = is_one_of(spells.log["plan"], plan.name), spells.rows, plan.state(book.ends_at - 1)
    bad = (
        np.zeros(len(book.applications), bool) if isinstance(lives, Unknown) else book.spread(~np.isnan(lives.bad_from))
    )
    soon = (rows.since >= spells.since[rows.owner]) & (rows.since <= spells.since[rows.owner] + _FIRST_DAYS)
    owed = any_in(spells.stated_owner, floats(spells.stated["forbearance_owed"]) == 1, len(bad))
    crossed = any_in(rows.owner, soon & (rows.policy != spells.policy[rows.owner]), len(bad)) & ~owed
    members = {name: spells.logged[ours & is_one_of(spells.log["policy"], name)] for name in file.shares}
    arms = tuple(
        Arm(name, file.shares[name], len(each), int(bad[each].sum()), int(crossed[each].sum()))
        for name, each in members.items()
    )
    rules = spells.log["rule"].filter(ours).value_counts().to_pylist()
    pairs = [(a, b) for a in arms for b in arms if a is not b]
    worse, better = max(pairs, key=lambda pair: _harm(pair[0], pair[1], file.max_harm))
    rates = " against ".join(f"{each.bads:,} of {each.accounts:,} under {each.policy}" for each in (worse, better))
    harm = None
    if _harm(worse, better, file.max_harm) >= len(pairs) / file.error_rate:
        harm = (
            f"Accounts under {worse.policy} go bad over {file.max_harm:.0%} more often than under {better.policy}, "
            f"which is the most that the plan allows: {rates}."
        )
    accounts, crossings = sum(arm.accounts for arm in arms), sum(arm.crossed_over for arm in arms)
    subjects = f"{plan.name}: harm", f"{plan.name}: compliance"
    checks = [
        cannot_judge(MONITOR, subject, f"it has {accounts:,} accounts, and {_FEWEST} are needed")
        for subject in subjects
    ]
    if harm or (accounts >= _FEWEST and worse.bads + better.bads):
        checks[0] = Check(
            MONITOR,
            subjects[0],
            "fail" if harm else "pass",
            f"{harm} That stops the split." if harm else f"Gone bad so far: {rates}.",
        )
    elif accounts >= _FEWEST:
        checks[0] = cannot_judge(MONITOR, subjects[0], "none of its accounts has a bad outcome on record yet")
    if accounts >= _FEWEST:
        is_ignored = crossings > _MOST_CROSSED * accounts
        message = (
            f"{crossings:,} of {accounts:,} accounts were put under another policy within {_FIRST_DAYS} days "
            f"of their draw."
        )
        checks[1] = Check(
            MONITOR,
            subjects[1],
            "fail" if is_ignored else "pass",
            message + " That dilutes the effect, so find out why." * is_ignored,
        )
    left_out = {each["values"]: each["counts"] for each in rules if each["values"] != "drawn"}
    return Split(
        plan.name, state, arms, left_out, tuple(checks) * (state == "active"), harm if state == "active" else None
    )


def _harm(arm: Arm, other: Arm, allowed: float) -> float:
    return evidence_of_harm(arm.bads, other.bads, (1 + allowed) * arm.share / other.share)
