"""The cutoff that each application faced, which policy plans move."""

import numpy as np
import pyarrow as pa

from lender_ops.book import scale
from lender_ops.book.columns import floats
from lender_ops.decisions.policy import Policy
from lender_ops.decisions.standing import Standing
from lender_ops.moments import DAY
from lender_ops.settings import Score
from lender_ops.stats import Floats


class Cutoffs:
    def __init__(self, score: Score | None, standing: Standing, before: int) -> None:
        changes = [(at, policy) for at, policy in standing.cutoff_changes() if at < before]
        self._times = np.array([at for at, _ in changes], float)
        self._scores = [_under(score, policy) for policy in (standing.frozen_first, *(p for _, p in changes))]
        self.latest = self._scores[-1]
        """The settings' scale, with the cutoff in force."""
        self.challengers = [policy.challenger for _, policy in changes if policy and policy.challenger]
        """Those that have been live."""
        self.ever_moved = bool(changes)

    def faced(self, facts: pa.Table, day: Floats) -> Floats | float:
        """In safety. A date alone counts as its noon in UTC, and an application with no date faced the first."""
        limits = np.array([-np.inf if (limit := scale.cutoff(score)) is None else limit for score in self._scores])
        if not self.ever_moved:
            return float(limits[0])
        at = floats(facts["applied_at"])
        at = np.where(np.isnan(at), (day + 0.5) * DAY, at)
        return limits[np.searchsorted(self._times, np.nan_to_num(at), side="right")]


def _under(score: Score | None, policy: Policy | None) -> Score | None:
    if score and policy and score.has_the_scale_of(policy.score):
        return score.model_copy(update={"cutoff": policy.score.cutoff})
    return score
