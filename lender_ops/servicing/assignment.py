"""Stage 1: how accounts came to get one policy or the other, and whether that allows a comparison."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from lender_ops.book.calendar import month_of
from lender_ops.servicing.accounts import Accounts
from lender_ops.servicing.findings import Targeting
from lender_ops.stats import Floats, Mask
from lender_ops.stats.boosting import boosted
from lender_ops.stats.effects import Term, critical, scan
from lender_ops.stats.logistic import fitted_on
from lender_ops.stats.sampling import thinned

FEWEST = 100
"""Accounts under each policy."""
LEAST_OVERLAP = 0.9
_RARE, _LEAST_CHANCE, _LEAST_IN_A_MONTH = 0.1, 0.02, 0.03
_MOST_ROWS, _PERIODS, _NAMED = 20_000, 8, 5
_TREES = {
    "num_iterations": 40,
    "learning_rate": 0.25,
    "num_leaves": 6,
    "min_data_in_leaf": 60,
    "max_bin": 63,
    "lambda_l2": 2,
}
_MISMATCH = 0.02


@dataclass(frozen=True)
class Comparable:
    """The accounts that speak for a pair of policies. The other arrays have an entry for each of `rows`."""

    rows: Mask
    is_randomized: bool
    sign: Floats
    """1 under the policy, -1 under the reference, and 0 under a third."""
    chance: Floats
    """Of the policy that it got."""
    controls: Floats
    targeting: Targeting | None
    lack: str | None = None


def comparable(accounts: Accounts, policy: int, reference: int, error_rate: float) -> Comparable:
    """The randomized split if it has enough accounts and reaches all kinds of them. Otherwise all under either."""
    pair, drawn = (
        np.isin(accounts.policy, (policy, reference)),
        ~np.isnan(accounts.probability) & (accounts.policy >= 0),
    )
    since = accounts.state[:, 0]
    if min((drawn & (accounts.policy == each)).sum() for each in (policy, reference)) >= FEWEST:
        dates = since[drawn & (accounts.policy == policy)]
        meanwhile = ~(since < np.fmin.reduce(dates)) & ~(since > np.fmax.reduce(dates))
        found = _randomized(
            accounts, drawn & meanwhile, meanwhile & (accounts.policy >= 0), policy, reference, error_rate
        )
        if found:
            return found
    return _observational(accounts, pair, policy, error_rate)


def _randomized(
    accounts: Accounts, rows: Mask, treated: Mask, policy: int, reference: int, error_rate: float
) -> Comparable | None:
    """None if it is too small. Each policy's inverse chances must add up to everyone."""
    sign, chance = (
        (accounts.policy[rows] == policy) * 1.0 - (accounts.policy[rows] == reference),
        accounts.probability[rows],
    )
    totals = [float(np.mean((sign == each) / chance)) for each in (1, -1)]
    noise = 4 * np.sqrt(np.mean(np.abs(sign) / chance**2) / len(sign))
    if min((sign == each).sum() for each in (1, -1)) < FEWEST:
        return None
    overlap = 1 - _rare_share(accounts.x[treated], rows[treated], accounts.weight[treated], both_sides=False)
    both = treated & np.isin(accounts.policy, (policy, reference))
    terms = _telling(accounts, both, accounts.policy[both] == policy, _controls(accounts.state[both]), error_rate)
    lack = None
    if abs(totals[0] - totals[1]) > _MISMATCH + noise:
        lack = (
            f"it has {(sign > 0).sum():,} accounts and the reference {(sign < 0).sum():,}, which the logged chances "
            f"cannot explain. Log every account of each arm, cured or not, with the chance of the policy that it got"
        )
    elif overlap < LEAST_OVERLAP:
        lack = (
            f"the split reached only {overlap:.0%} of the kinds of account that fell behind, "
            f"and the policy of the rest was fixed"
        )
    targeting = Targeting(bool(terms), _names(accounts, terms), overlap)
    return Comparable(
        rows, True, sign, chance * np.where(sign > 0, *totals), _controls(accounts.state[rows, :2]), targeting, lack
    )


def _observational(accounts: Accounts, pair: Mask, policy: int, error_rate: float) -> Comparable:
    gets, nothing = accounts.policy == policy, np.empty(0)
    if min(gets.sum(), (pair & ~gets).sum()) < FEWEST:
        return Comparable(
            pair, False, nothing, nothing, nothing, None, f"it and the reference each need {FEWEST} matured accounts"
        )
    rows = pair.copy()
    for day in accounts.state[:, :2].T:
        _, month = np.unique(np.nan_to_num(month_of(day), nan=-1), return_inverse=True)
        share = np.bincount(month, gets & rows) / np.maximum(np.bincount(month, rows), 1)
        rows &= (np.minimum(share, 1 - share) >= min(_LEAST_IN_A_MONTH, gets[pair].mean() / 3))[month]
    dates = np.nan_to_num(accounts.state[rows, :2])
    if (
        min((gets & rows).sum(), (rows & ~gets).sum()) < FEWEST
        or _rare_share(dates, gets[rows], accounts.weight[rows]) > 1 - LEAST_OVERLAP
    ):
        lack: str | None = (
            "one policy followed the other, so a before-and-after cannot tell its effect from the economy's or "
            "the applicants'"
        )
        return Comparable(pair, False, nothing, nothing, nothing, None, lack)
    gets, controls = gets[rows], _controls(accounts.state[rows])
    terms = _telling(accounts, rows, gets, controls, error_rate)
    controls = np.column_stack([controls, *(term.of(accounts.binned)[rows] for term in terms)])
    columns = np.column_stack([accounts.x[rows], controls, np.nan_to_num(accounts.state[rows])])
    overlap, names = 1 - _rare_share(columns, gets, accounts.weight[rows]), _names(accounts, terms)
    lack = None
    if overlap < LEAST_OVERLAP:
        by_state = 1 - _rare_share(np.nan_to_num(accounts.state[rows]), gets, accounts.weight[rows]) < LEAST_OVERLAP
        cause = "the state of the account" if by_state or not names else " and ".join(names)
        lack = (
            f"treatment follows {cause} so closely that only {overlap:.0%} of accounts have a like under both policies"
        )
    elif not np.ptp(dates, axis=0).any():
        lack = "without dates, it cannot be told from a before-and-after. Import booked_at and servicing_from"
    x = np.column_stack([accounts.x[rows], 3 * controls])
    chance = np.clip(special.expit(fitted_on(x, gets).log_odds(x)), _LEAST_CHANCE, 1 - _LEAST_CHANCE)
    return Comparable(
        rows,
        False,
        2.0 * gets - 1,
        np.where(gets, chance, 1 - chance),
        controls,
        Targeting(bool(terms), names, overlap),
        lack,
    )


def _controls(state: Floats) -> Floats:
    """A flag for each period of each date, and for how far behind the account was and how old."""
    flags: list[Floats | Mask] = [np.zeros(len(state))]
    for column in (*state.T, state[:, 0] - state[:, 1]):
        if len(stated := column[~np.isnan(column)]):
            edges = np.unique(np.quantile(stated, np.arange(1, _PERIODS) / _PERIODS))
            flags += [*(column > edge for edge in edges), np.isnan(column)]
    return np.array([flag for flag in flags if 0 < flag.mean() < 1], float).reshape(-1, len(state)).T


def _telling(accounts: Accounts, rows: Mask, gets: Mask, controls: Floats, error_rate: float) -> list[Term]:
    """The features that predict treatment, given the account's state."""
    x, found = np.column_stack([np.ones(len(gets)), controls]), list[Term]()
    while len(found) < _NAMED:
        terms, tried = scan(accounts.binned, [gets - special.expit(fitted_on(x, gets).log_odds(x))], rows)
        terms = [term for term in terms if (term.feature, term.row) not in [(each.feature, each.row) for each in found]]
        if not terms or terms[0].z < critical(error_rate, tried):
            break
        found.append(terms[0])
        x = np.column_stack([x, 10 * terms[0].of(accounts.binned)[rows]])
    return found


def _names(accounts: Accounts, terms: list[Term]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(accounts.values.column_names[term.feature] for term in terms))


def _rare_share(columns: Floats, gets: Mask, weight: Floats, *, both_sides: bool = True) -> float:
    """The share of accounts whose like got the treatment, or missed it, under a tenth as often as usual."""
    if gets.all() or not np.ptp(columns, axis=0).any():
        return 0.0
    rows = thinned(np.ones(len(gets), bool), _MOST_ROWS)
    columns, gets, weight = columns[rows], gets[rows], weight[rows] / weight[rows].mean()
    half, chance, usual = np.arange(len(gets)) % 2 == 0, np.empty(len(gets)), np.average(gets, weights=weight)
    for fold in (half, ~half):
        chance[fold] = boosted(columns[~fold], gets[~fold] * 1.0, weight[~fold], **_TREES)(columns[fold])
    return float(
        np.average((chance < _RARE * usual) | (both_sides & (1 - chance < _RARE * (1 - usual))), weights=weight)
    )
