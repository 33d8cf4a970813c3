"""Every fairness finding on one book."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from lender_ops.fairness import findings
from lender_ops.fairness.findings import APPROVAL, LATER_STAGES, MONITOR, Gap, GroupRate, Penalty, Review, most_blocking
from lender_ops.fairness.gaps import Comparison, Stage, described
from lender_ops.fairness.groups import Groups, whole
from lender_ops.fairness.people import People
from lender_ops.fairness.proxies import Screen, proxy_check
from lender_ops.fairness.same_risk import Matured, penalties, same_risk_check
from lender_ops.fairness.stages import later_stages
from lender_ops.fairness.widening import widening
from lender_ops.moments import date_of
from lender_ops.monitors.periods import Reference
from lender_ops.results import Check, Unknown, by_gravity
from lender_ops.stats import Floats, Mask

NO_ATTRIBUTE = Check(
    MONITOR,
    "attributes",
    "insufficient",
    "Not assessed: the settings declare no protected attribute, such as [protected.sex].",
)
_AS_GOOD_AS_IT = 0.9
_ADVICE = {
    "fail": " That alone does not show a proxy, since groups can differ in risk. It calls for a business reason, and a "
    "search for alternatives.",
    "insufficient": " The data cannot tell which side of it the ratio is on.",
    "watch": " It is below parity, and may be below the threshold.",
    "pass": " It is the lowest of any group.",
}


@dataclass(frozen=True)
class Policy:
    """What is judged. Each array has an entry for every application, and NaN where it says nothing."""

    approval: Floats
    """The chance of it."""
    safety: Floats
    features: dict[str, str]
    """Those to screen, with their types."""
    model: str | None = None


class Reviewing:
    """`error_rate` is for each kind of check, over all the groups that it looks at."""

    def __init__(self, people: People, policy: Policy, window: Mask, error_rate: float) -> None:
        self._people, self._policy, self._window, self._error_rate = people, policy, window, error_rate
        self._book, self._settings = people.book, people.settings
        self.listed = [*people.singles, *people.crossed]
        self._sizes = {each.attribute: each.sizes(window) for each in self.listed}
        self._tests = max(sum(int(self._is_large(each).sum()) for each in self.listed), 1)
        self._single_tests = max(sum(int(self._is_large(each).sum()) for each in people.judged), 1)
        self.loans = Matured.of(self._book, policy.safety)

    def _is_large(self, groups: Groups) -> Mask:
        """Of the known groups other than the reference."""
        sizes = self._sizes[groups.attribute]
        if groups.chances is not None:
            sizes = groups.main_means(self._window, self._window).effective
        return np.asarray(
            (sizes >= self._settings.min_group)
            & ~np.isin(np.arange(len(sizes)), [groups.reference or 0, groups.unknown])
        )

    def _gaps(self, groups: Groups, stage: Stage, tests: int) -> list[Gap]:
        return list(
            Comparison(groups, stage, self._settings, self._error_rate / tests).gaps(self._sizes[groups.attribute])
        )

    def approvals(self, groups: Groups) -> list[Gap]:
        approval = self._policy.approval
        stage = Stage(APPROVAL, np.nan_to_num(approval), self._window & ~np.isnan(approval))
        found = self._gaps(groups, stage, self._tests)
        return found if self.has_declines else [replace(each, status="insufficient", is_judged=False) for each in found]

    @property
    def has_declines(self) -> bool:
        return bool((self._policy.approval[self._window] < 1).any())

    def approval_check(self, groups: Groups, gaps: list[Gap]) -> Check | None:
        if judged := [each for each in gaps if each.is_judged and each.ratio]:
            status = most_blocking(each.status for each in judged)
            worst = min(
                (each for each in judged if each.status == status),
                key=lambda each: each.ratio.value if each.ratio else 0,
            )
            assert worst.ratio
            return findings.check(
                groups.attribute, APPROVAL, status, described(worst, self._settings) + _ADVICE[status]
            ).showing(worst.ratio)
        if groups.is_crossed:
            return None
        lack = f"the reference and one other group each need {self._settings.min_group} decided applications"
        lack = lack if self.has_declines else "the book holds no declined applications to compare"
        return findings.check(groups.attribute, APPROVAL, "insufficient", f"Not judged: {lack}.")

    def same_risk(self, groups: Groups) -> list[Penalty] | Unknown:
        if isinstance(self.loans, Unknown):
            return self.loans
        return penalties(
            groups, self._is_large(groups), self.loans, self._settings, self._error_rate / self._single_tests
        )

    def screen(self) -> tuple[list[findings.Proxy], list[findings.Together]]:
        policy = self._policy
        if not policy.features or not self._people.judged or not self._window.any():
            return [], []
        opinion = policy.approval if np.isnan(policy.safety).all() else policy.safety
        proxies, together = Screen(self._book, self._window, opinion, self.loans, policy.features).run(
            self._people.judged, self._error_rate
        )

        if policy.model is None:
            return proxies, together
        # These features are known to be in the score, so one that all but spells out a group is that group.
        spelt_out = (each.status == "watch" and each.auc >= _AS_GOOD_AS_IT for each in proxies)
        return [
            replace(each, status="fail") if fails else each for each, fails in zip(proxies, spelt_out, strict=True)
        ], together

    def lacks(self) -> Iterator[Check]:
        for attribute, lack in self._people.lacks.items():
            yield findings.check(attribute, APPROVAL, "insufficient", f"{attribute} is not judged: {lack}.")

    def _stages(self) -> list[Gap]:
        safety, own = self._policy.safety, self._policy.model is None
        later = list(later_stages(self._book, self._window)) if own else []
        scored = self._window & ~np.isnan(safety)
        score = [Stage("score", np.nan_to_num(safety), scored, is_share=False, gravest="watch")] * bool(scored.any())
        tests = self._tests * max(len(later), 1)
        gaps = (gap for stage in (*score, *later) for each in self.listed for gap in self._gaps(each, stage, tests))
        return [replace(gap, mean=None) if gap.stage == "score" else gap for gap in gaps if gap.cases]

    def review(self, reference: Reference | Unknown) -> Review:
        people, settings, checks, rates, risks = self._people, self._settings, list[Check | None](self.lacks()), [], []
        for groups in self.listed:
            gaps, sizes = (
                self.approvals(groups),
                dict(zip(groups.labels, whole(self._sizes[groups.attribute]), strict=True)),
            )
            rates += [GroupRate.of(gap, sizes[gap.group]) for gap in gaps]
            checks += [self.approval_check(groups, gaps)] * (groups.attribute not in people.lacks)
        stages, (proxies, together) = self._stages(), self.screen()
        for groups in people.judged:
            found = self.same_risk(groups)
            risks += [] if isinstance(found, Unknown) else found
            checks += [
                same_risk_check(groups.attribute, found, settings),
                proxy_check(groups.attribute, proxies, together, settings.proxy_auc),
            ]
            if self._policy.model is None:
                checks += [widening(self._book, groups, reference, self._error_rate / self._single_tests)]
        checks += [_later_stages_check(groups.attribute, stages) for groups in self.listed]
        days, made = self._book.applications.day[self._window], tuple(filter(None, checks))
        first, last = (date_of(each(days[days == days])) if (days == days).any() else None for each in (np.min, np.max))
        return Review(
            most_blocking(check.status for check in made), made, len(days), first, last, tuple(people.coverage),
            tuple(rates), tuple(stages), tuple(risks), tuple(proxies), tuple(together), model=self._policy.model,
            date=date_of(self._book.day), position=self._book.position,
        )  # fmt: skip


def _later_stages_check(attribute: str, stages: list[Gap]) -> Check | None:
    """A stage with too few cases to judge does not set the overall status."""
    judged = [
        g
        for g in stages
        if g.attribute == attribute and g.is_judged and g.stage != "score" and g.status != "insufficient"
    ]
    if not judged:
        return None
    worst = min(judged, key=by_gravity)
    if worst.status == "pass":
        listed = ", ".join(dict.fromkeys(gap.stage for gap in judged))
        return findings.check(attribute, LATER_STAGES, "pass", f"No group is found to fare worse in: {listed}.")
    gap = worst.at_same_score or worst.marginal_effect
    assert gap
    message = (
        f"In {worst.stage}, {attribute} = {worst.group} differs from the reference by {100 * gap.value:+.1f} points "
        f"({100 * gap.low:+.1f} to {100 * gap.high:+.1f}){' at the same score' * bool(worst.at_same_score)}. "
        f"Review how it is decided."
    )
    return findings.check(attribute, LATER_STAGES, worst.status, message).showing(gap)
