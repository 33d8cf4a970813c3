"""The gate: compares a change with the status quo, on the book's recent applicants."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lender_ops.book.book import Book
from lender_ops.book.columns import last_day
from lender_ops.decisions.gate import BLOCKING, NOT_ASSESSED, Gate, Move
from lender_ops.decisions.lottery import Lottery
from lender_ops.decisions.plan_files import PolicyFile, SplitFile
from lender_ops.decisions.plans import Plan, Terms
from lender_ops.decisions.policy import Policy as InForce
from lender_ops.decisions.waivers import name_of
from lender_ops.fairness.changes import Changes
from lender_ops.fairness.findings import Gap, most_blocking
from lender_ops.fairness.groups import Groups
from lender_ops.fairness.people import People
from lender_ops.fairness.proxies import proxy_check
from lender_ops.fairness.review import Policy, Reviewing
from lender_ops.fairness.same_risk import same_risk_check, telling
from lender_ops.moments import date_of
from lender_ops.results import Check, Unknown
from lender_ops.stats import Mask

_LEAST_AIR_DROP = 0.005
"""A smaller fall in a ratio is no change."""
_LEAST_PENALTY_DROP, _ENOUGH = 0.02, 20
_NOT_ITS_DOING = " This change does not add to that, so it is not blocked."
_MESSAGES = {
    "pass": "The fairness gate finds nothing against this change.",
    "watch": "The fairness gate has findings, and none of them blocks this change.",
    "insufficient": "The fairness gate lacks the data to clear this change, so it needs a waiver.",
    "fail": "The fairness gate blocks this change, unless it is waived.",
}


def gate_for_plan(book: Book, terms: Terms, now: int) -> Gate:
    file, standing = terms.file, book.standing
    in_force = standing.policy(max(now, terms.starts_at), binding=True)
    if isinstance(file, SplitFile):
        return Gate(
            "exempt", "A split approves nobody, so the fairness gate does not apply. The night compares its groups."
        )
    if not book.settings.protected:
        return NOT_ASSESSED
    if isinstance(file, PolicyFile):
        new = InForce("", terms.score, file.model, challenger=terms.challenger)
        if file.observe_only:
            return Gate("exempt", "The policy only observes, so the fairness gate does not apply.")
        for earlier, policy in _approved_policies(book):
            if _is_the_same(new, policy):
                return _inheriting(
                    Gate("exempt", "It returns to an approved policy, so the fairness gate does not apply."), earlier
                )
    people = People(book)
    changes = Changes(book, _window(people))
    before = _status_quo(changes, in_force)
    if isinstance(file, PolicyFile):
        was = in_force.model if in_force else None
        # A policy that names no model already decides on whatever version arrives.
        is_new = file.model != was and (was is not None or file.model != book.applications.version_in_force)
        is_new |= terms.challenger != (in_force.challenger if in_force else None)
        after = changes.under(new) if is_new else _status_quo(changes, new)
        gate = _Gating(people, changes, before, after, is_another_score=is_new).gate()
        return _inheriting(gate, next((plan for plan, policy in standing.policies if policy is in_force), None))
    lottery = Lottery(Plan(terms, "", "", approved_at=now))
    after = changes.with_draws(before, lottery, _rates(lottery, 0))
    return _Gating(people, changes, before, after, is_another_score=False).gate()


def gate_for_step(book: Book, lottery: Lottery, people: People | None = None) -> Gate:
    """For an expansion's next step."""
    if not book.settings.protected:
        return NOT_ASSESSED
    assert lottery.ladder
    people = people or People(book)
    changes, step = Changes(book, _window(people)), lottery.ladder.step
    policy = _status_quo(changes, book.standing.policy(book.ends_at - 1, binding=True))
    following = [1.0] * len(lottery.rates.floors) if lottery.ladder.is_at_the_top else _rates(lottery, step + 1)
    before, after = (changes.with_draws(policy, lottery, rates) for rates in (_rates(lottery, step), following))
    return _Gating(people, changes, before, after, is_another_score=False).gate()


def _status_quo(changes: Changes, policy: InForce | None) -> Policy:
    """A score that the book does not name is taken to be the one in force."""
    if policy is None:
        return changes.as_decided()
    found = changes.under(policy)
    return changes.under(replace(policy, model=None)) if np.isnan(found.safety).all() else found


def _rates(lottery: Lottery, step: int) -> list[float]:
    if lottery.ladder is None:
        return list(lottery.rates.rates)
    return [replace(lottery.ladder, step=step).share(band) for band in range(len(lottery.rates.floors))]


def _window(people: People) -> Mask:
    """A small lender is judged on its whole book."""
    recent = people.window(people.settings.window_days)
    return recent if recent.sum() >= _ENOUGH * people.settings.min_group else people.window(None)


def _approved_policies(book: Book) -> Iterator[tuple[Plan | None, InForce]]:
    """Those that have been binding, oldest first. One that was stopped before it began never was."""
    if book.standing.frozen_first:
        yield None, book.standing.frozen_first
    for plan, policy in book.standing.policies:
        if not policy.observe_only and not policy.ceilings and plan.begins_at < min(plan.over_at + 1, book.ends_at):
            yield plan, policy


def _inheriting(gate: Gate, earlier: Plan | None) -> Gate:
    """A finding that is excused only because a waived policy shares it stays under that policy's waiver."""
    if earlier is None or earlier.clearance is None:
        return gate
    still = {name_of(check) for check in gate.checks if check.status != "pass"}
    inherited = tuple(name for name in earlier.clearance.waived if name in still or gate.status == "exempt")
    return (
        replace(gate, inherited=inherited, rests_on=(earlier.name, *earlier.clearance.rests_on)) if inherited else gate
    )


def _is_the_same(new: InForce, old: InForce) -> bool:
    is_alike = (new.model, new.challenger) == (old.model, old.challenger) and new.score.has_the_scale_of(old.score)
    return is_alike and new.score.written_cutoff == old.score.written_cutoff


class _Gating:
    def __init__(
        self, people: People, changes: Changes, before: Policy, after: Policy, *, is_another_score: bool
    ) -> None:
        self._people, self._is_another_score, self._moves = people, is_another_score, list[Move]()
        self._before, self._after = (
            Reviewing(people, each, changes.window, people.settings.error_rate) for each in (before, after)
        )
        self._approves_anyone = bool((after.approval > 0).any())
        self._declines_more = bool((after.approval < before.approval).any())
        self._is_known, self._model = bool((~np.isnan(after.approval)).any()), after.model

    def gate(self) -> Gate:
        checks = list(self._after.lacks())
        for groups in (*self._people.judged, *self._people.crossed):
            checks += filter(None, [self._approval(groups)])
        checks += map(self._same_risk, self._people.judged)
        checks += self._proxies()
        last, book = last_day(self._people.book.applications.day), self._people.book
        if book.day - last > self._people.settings.window_days:
            stale = f" The book's latest application is from {date_of(last)}, so this may no longer hold."
            checks = [
                replace(c, status="watch", message=c.message + stale) if c.status == "pass" else c for c in checks
            ]
        status = most_blocking(check.status for check in checks)
        return Gate(status, _MESSAGES[status], tuple(checks), tuple(self._moves))

    def _approval(self, groups: Groups) -> Check | None:
        was = {gap.group: _least(gap) for gap in self._before.approvals(groups)}
        gaps = self._after.approvals(groups)
        judged = [(gap, air) for gap in gaps if gap.is_judged and (air := _least(gap)) is not None]
        self._moves += [Move(groups.attribute, gap.group, was.get(gap.group), air) for gap, air in judged]
        worsened = [gap for gap, air in judged if (old := was.get(gap.group)) is None or air < old - _LEAST_AIR_DROP]
        if blocking := [gap for gap in worsened if gap.status in BLOCKING]:
            check = self._after.approval_check(groups, blocking)
            assert check
            old = next(was.get(gap.group) for gap in blocking if gap.ratio and gap.ratio.value == check.value)
            return replace(
                check,
                message=f"With this change: {check.message}" + (f" Without it, the ratio is {old:.2f}." if old else ""),
            )
        if (check := self._after.approval_check(groups, gaps)) and not self._is_known:
            lack = f"no recent application has a decision and a score{f' from {self._model}' * bool(self._model)}"
            return replace(check, message=f"Not judged: {lack}.")
        if not self._after.has_declines and self._is_known and not self._declines_more and self._before.has_declines:
            return check and replace(check, status="pass", message="It approves everyone whom the book holds.")
        if self._is_known and not self._approves_anyone:
            return check and replace(check, status="pass", message="It declines everyone alike.")
        return _excused(check) if check and judged else check

    def _same_risk(self, groups: Groups) -> Check:
        """A change that only adds approvals under the same score takes nobody's credit away."""
        found = self._after.same_risk(groups)
        check = same_risk_check(groups.attribute, found, self._people.settings)
        if not self._is_another_score:
            return check if self._declines_more else _excused(check)
        before = self._before.same_risk(groups)
        if check.status != "fail" or isinstance(found, Unknown) or isinstance(before, Unknown):
            return check
        was = {(each.group, each.among): each.penalty.value for each in before if each.penalty}
        kept = [
            e
            for e in found
            if not (
                e.penalty
                and e.status == "fail"
                and e.penalty.value < was.get((e.group, e.among), 0) - _LEAST_PENALTY_DROP
            )
        ]
        if (worst := telling(kept)) and worst.status in BLOCKING:
            return same_risk_check(groups.attribute, kept, self._people.settings)
        return replace(
            check,
            status="watch",
            message=f"{check.message} That is less than under the score in force, so it is not blocked.",
        )

    def _proxies(self) -> Iterator[Check]:
        """Only a challenger's features are known."""
        if not self._is_another_score:
            return
        proxies, together = self._after.screen()
        for groups in self._people.judged:
            if check := proxy_check(groups.attribute, proxies, together, self._people.settings.proxy_auc):
                yield check


def _least(gap: Gap) -> float | None:
    """The ratio, by the least favourable estimator."""
    return min(gap.estimators.values(), default=gap.ratio.value) if gap.ratio else None


def _excused(check: Check) -> Check:
    return replace(check, status="watch", message=check.message + _NOT_ITS_DOING) if check.status in BLOCKING else check
