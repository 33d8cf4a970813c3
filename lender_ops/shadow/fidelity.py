"""The fidelity gate: a world's applicants against real ones that it was not fitted on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special
lazy from scipy import stats
lazy from sklearn.metrics import pairwise_distances_argmin_min

from lender_ops.results import Check, Status, Unknown, gravest, verdict
from lender_ops.shadow.leaves import BEND, Coding
from lender_ops.shadow.sampling import has_enough
from lender_ops.shadow.world import World, decision_column
from lender_ops.stats import Floats
from lender_ops.stats.boosting import boosted
from lender_ops.stats.ranking import ranking
from lender_ops.stats.shares import Share

MARGINAL, JOINT = "marginal", "joint"
NOT_CHECKED = (
    "The direction of any arrow. Worlds with different graphs can fit equally well, and answer a what-if differently.",
    "The dials, and so the risk of anyone whom the policy declined.",
    "Trends and seasons. The world has one mix of applicants, and weekdays.",
    "Risk within a small group, when loans default and pay off, and what is lost when they default.",
    "Protected groups, servicing policies and repeat applicants, which a fitted world does not have.",
)
_ERROR_RATE = 0.01
"""For each kind of check, over all columns."""
_SHARE_GAP, _QUANTILE_GAP, _CORRELATION_GAP, _AUC_GAP = 0.02, 0.04, 0.1, 0.05
_TOLD_APART, _COPIED = (0.6, 0.65), (0.55, 0.6)
"""The figures over which these are watched, and fail."""
_FEWEST_ROWS, _ROWS_TO_PLACE, _MANY_COLUMNS = 1_000, 3_000, 30


@dataclass(frozen=True)
class Fidelity:
    status: Status
    marginal_status: Status
    """What a gate on single columns would have said."""
    checks: tuple[Check, ...]
    held_out: int
    not_checked: tuple[str, ...] = NOT_CHECKED

    @property
    def copies(self) -> bool:
        return any(each.subject == "copying" and each.status != "pass" for each in self.checks)


def as_seen(world: World) -> pd.DataFrame:
    """What its lender would know once the loans matured, in the columns that it was fitted on."""
    decisions, takes = world.decisions, np.isfinite(world.key.books_after_days)
    approved = decisions.approved & ~decisions.override
    return world.recorded.assign(
        score=world.score,
        pd=world.pd,
        decision=decision_column(approved, decisions.override, decisions.knocked_out),
        took=np.where(approved, takes, np.nan),
        bad=np.where(approved & takes, world.key.bad, np.nan),
    )


def gate(made: pd.DataFrame, training: pd.DataFrame, held_out: pd.DataFrame) -> Fidelity:
    """`training` and `held_out` are equal halves of the real rows."""
    codings = list(Coding.of_each(training.drop(columns=["took", "bad"])).values())
    ours, fitted, real = ({c.name: c.values(table[c.name]) for c in codings} for table in (made, training, held_out))
    marginal = [*_base_rates(made, held_out)]
    for coding in codings:
        marginal += _column(coding, ours[coding.name], real[coding.name], _ERROR_RATE / len(codings))
    terms = [
        pd.DataFrame({k: v for c in codings for k, v in c.causes(each[c.name]).items() if k[-1] != BEND})
        for each in (ours, fitted, real)
    ]
    joint = [
        _correlations(terms[0], terms[2]),
        _outcomes(
            *(each.to_numpy() for each in terms), *(table["bad"].to_numpy() for table in (made, training, held_out))
        ),
        _two_samples(np.column_stack(list(ours.values())), np.column_stack(list(real.values()))),
        _copies(*(each.to_numpy(np.float32) for each in terms)),
    ]
    if len(held_out) < _FEWEST_ROWS:
        message = f"Only {len(held_out):,} rows could be held out, and {_FEWEST_ROWS:,} are needed to see a poor fit."
        marginal.append(Check(MARGINAL, "rows", "insufficient", message))
    checks = (*marginal, *joint)
    return Fidelity(gravest(c.status for c in checks), gravest(c.status for c in marginal), checks, len(held_out))


def _variance(made: float, held_out: float) -> float:
    """Three samples add to a gap: the world's rows, the held-out ones, and as many that it was fitted on."""
    return 1 / made + 2 / held_out


def _shares(subject: str, both: Iterable[Share], error_rate: float, gap: float = _SHARE_GAP) -> Check:
    ours, real = both
    pooled = (ours.events + real.events) / (ours.trials + real.trials)
    chance = -special.ndtri(error_rate / 2) * np.sqrt(pooled * (1 - pooled) * _variance(ours.trials, real.trials))
    status = verdict(abs(ours.rate - real.rate) > chance, abs(ours.rate - real.rate) > gap)
    return Check(
        MARGINAL, subject, status, f"{ours.rate:.1%} in the world, and {real.rate:.1%} in the book.", ours.rate
    )


def _share(happened: Floats) -> Share:
    return Share.of(happened == 1, ~np.isnan(happened))


def _base_rates(made: pd.DataFrame, real: pd.DataFrame) -> Iterator[Check]:
    for subject, name in {"approval rate": "decision", "take-up": "took", "bad rate of approved loans": "bad"}.items():
        ours, theirs = (
            _share(np.asarray(table[name] == "approved" if name == "decision" else table[name], float))
            for table in (made, real)
        )
        if ours.trials and theirs.trials:
            yield _shares(subject, (ours, theirs), _ERROR_RATE / 3, min(_SHARE_GAP, theirs.rate / 8))


def _column(coding: Coding, ours: Floats, real: Floats, error_rate: float) -> Iterator[Check]:
    if np.isnan(ours).any() or np.isnan(real).any():
        yield _shares(
            f"{coding.name}: missing", (_share(np.isnan(each).astype(float)) for each in (ours, real)), error_rate
        )
    ours, real = ours[~np.isnan(ours)], real[~np.isnan(real)]
    if not len(ours) or not len(real):
        return
    if coding.levels:
        counts = [np.bincount(each.astype(int), minlength=len(coding.levels)) for each in (ours, real)]
        worst = int(np.abs(counts[0] / len(ours) - counts[1] / len(real)).argmax())
        shares = (Share(float(each[worst]), float(each.sum())) for each in counts)
        yield _shares(f"{coding.name}: {coding.levels[worst][:60]}", shares, error_rate / len(coding.levels))
        return
    gap = float(stats.ks_2samp(ours, real, method="asymp").statistic)
    chance = special.kolmogi(error_rate) * np.sqrt(_variance(len(ours), len(real)))
    message = f"Its quantiles are at most {100 * gap:.1f} percentiles from the book's."
    yield Check(MARGINAL, f"{coding.name}: quantiles", verdict(gap > chance, gap > _QUANTILE_GAP), message, gap)


def _correlations(ours: pd.DataFrame, real: pd.DataFrame) -> Check:
    names = [name for name in real if min(ours[name].std(), real[name].std()) > 0.2]
    if len(names) < 2:
        return Check(JOINT, "correlations", "pass", "There is no pair of columns to compare.")
    found = [np.corrcoef(table[names].to_numpy(), rowvar=False) for table in (ours, real)]
    gaps = np.abs(found[0] - found[1])
    pair = np.unravel_index(gaps.argmax(), gaps.shape)
    chance = -special.ndtri(_ERROR_RATE / gaps.size) * np.sqrt(_variance(len(ours), len(real)))
    message = (
        f"The furthest pair is {names[pair[0]]} and {names[pair[1]]}: {found[0][pair]:.2f} in the world, and "
        f"{found[1][pair]:.2f} in the book."
    )
    material = gaps[pair] > _CORRELATION_GAP
    return Check(JOINT, "correlations", verdict(gaps[pair] > chance, material), message, float(gaps[pair]))


def _outcomes(ours: Floats, fitted: Floats, real: Floats, our_bad: Floats, bad: Floats, real_bad: Floats) -> Check:
    """A model of the held-out loans should rank the world's as well as it ranks those that the world was fitted on."""
    subject, known = "what predicts a bad loan", ~np.isnan(real_bad)
    if not has_enough(np.append(bad, real_bad)):
        return Check(JOINT, subject, "insufficient", "Too few loans under the score in force have matured to compare.")
    model = boosted(real[known], real_bad[known], max_depth=3, num_iterations=100, learning_rate=0.05)
    in_the_world, in_the_book = (
        ranking(model(x[~np.isnan(y)]), y[~np.isnan(y)] == 1) if (y == 1).any() else Unknown("no loan is bad")
        for x, y in ((ours, our_bad), (fitted, bad))
    )
    if isinstance(in_the_world, Unknown) or isinstance(in_the_book, Unknown):
        return Check(JOINT, subject, "insufficient", "Too few held-out loans have gone bad to compare.")
    gap = abs(in_the_world.auc.value - in_the_book.auc.value)
    chance = -special.ndtri(_ERROR_RATE / 2) * np.hypot(in_the_world.auc_standard_error, in_the_book.auc_standard_error)
    message = (
        f"One model's AUC is {in_the_world.auc.value:.3f} in the world, and {in_the_book.auc.value:.3f} in the book."
    )
    return Check(JOINT, subject, verdict(gap > chance, gap > _AUC_GAP), message, gap)


def _two_samples(ours: Floats, real: Floats) -> Check:
    x = np.vstack([ours[: len(real)], real])
    is_real, tested = np.arange(len(x)) >= len(x) - len(real), np.random.default_rng(0).random(len(x)) < 0.3
    found = ranking(boosted(x[~tested], is_real[~tested].astype(float))(x[tested]), is_real[tested])
    assert not isinstance(found, Unknown)
    status = verdict(found.auc.low > _TOLD_APART[0], found.auc.value > _TOLD_APART[1])
    message = f"Boosted trees tell its rows from real ones with an AUC of {found.auc.value:.3f}, where 0.5 is a guess."
    return Check(JOINT, "two-sample test", status, message).showing(found.auc)


def _copies(ours: Floats, training: Floats, held_out: Floats) -> Check:
    """With many columns, a few central rows are nearest to all. So rows with shuffled columns set the baseline."""

    def nearer_training(rows: Floats) -> float:
        halves = (each[: min(len(training), len(held_out))] for each in (training, held_out))
        near, far = (pairwise_distances_argmin_min(rows, each)[1] for each in halves)
        return float(np.where(np.isclose(near, far, atol=1e-2), 0.5, near < far).mean())

    ours = ours[:_ROWS_TO_PLACE]
    found, by_chance = nearer_training(ours), nearer_training(np.random.default_rng(0).permuted(ours, axis=0))
    message = f"{found:.1%} of its rows lie nearer a row that it was fitted on than a held-out one."
    if by_chance > 0.52 and ours.shape[1] > _MANY_COLUMNS:
        found, message = max(found - by_chance + 0.5, 0), f"{message} So do {by_chance:.1%} of rows that copy nobody."
    share = Share(found * len(ours), len(ours)).estimate()
    return Check(JOINT, "copying", verdict(share.low > _COPIED[0], found > _COPIED[1]), message).showing(share)
