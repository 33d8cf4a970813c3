"""Decides a logged request again, under the settings, policy, model and key of its day."""

import json
import math
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from lender_ops.decisions.draw import draw
from lender_ops.decisions.keys import Keys
from lender_ops.decisions.lottery import Lottery
from lender_ops.decisions.policy import Policy, Verdict, safety_of
from lender_ops.decisions.requests import Answer, Request, WouldHave
from lender_ops.decisions.scored import Judged, Scorer, by_key, judged
from lender_ops.decisions.standing import Standing
from lender_ops.ledger import log, models, tables
from lender_ops.ledger.drivers import Row
from lender_ops.ledger.view import View
from lender_ops.settings import Settings

_OF_THE_BUDGET = ("has_test_loan", "drawn_before", "draw_closed", "draw_carried", "key_missing", "paused")
"""Rules that rest on other applicants' entries, and are taken from the log."""


@dataclass(frozen=True)
class Replay:
    matches: bool | None
    """None if it cannot be done."""
    message: str
    differences: tuple[str, ...] = ()


class History:
    """The settings and plans as they stood at any position."""

    def __init__(self, view: View) -> None:
        self._settings, self._events = (
            log.with_positions(view, each) for each in (tables.settings, tables.plan_events)
        )
        self._known: dict[tuple[int, int], Standing] = {}

    def at(self, position: int) -> Standing:
        settings, events = (
            bisect_right(each, position, key=itemgetter("position")) for each in (self._settings, self._events)
        )
        if (settings, events) not in self._known:
            standing = self._known[settings, events] = Standing()
            standing.settings = Settings.model_validate_json(self._settings[settings - 1]["content"])
            standing.read(tables.plan_events, sorted(self._events[:events], key=lambda row: row["number"]))
        return self._known[settings, events]


class Rederiving:
    def __init__(self, view: View, keys: Keys, load: Callable[[str], Scorer]) -> None:
        self.history = History(view)
        self._view, self._keys, self._load = view, keys, load
        self._scorers: dict[str, Scorer] = {}

    def replay(self, logged: Row, inputs: Row, answer: Answer) -> Replay:
        standing, now = self.history.at(logged["position"]), logged["at"]
        policy, binding = standing.policy(now), standing.policy(now, binding=True)
        assert policy
        request = _request(
            logged, inputs, standing.settings, was_scored=answer.scored is not None and not answer.observe_only
        )
        found, stated = self._judged(request, inputs, policy, standing), answer.would_have or answer
        lottery = standing.lotteries.get(logged["plan"])
        if lottery and logged["draw"] is not None and self._keys.of(lottery.plan) is None:
            return Replay(
                None,
                f"The secret that {lottery.plan.name} drew with is not in secrets/, so its draw cannot be made again.",
            )
        differences = list(self._compared(found, policy, stated, logged, standing))
        if answer.observe_only:
            is_usable = binding is not None and binding.score.has_the_scale_of(policy.score)
            found = (
                self._judged(request, inputs, binding, standing)
                if binding and is_usable
                else Judged(request, Verdict("referred", ("observe_only",)))
            )
            differences += _differing(decision=(answer.decision, found.verdict.decision))
        differences += _differing(
            reasons=(answer.reasons, () if answer.decision == "approved" else found.verdict.reasons)
        )
        if differences:
            return Replay(False, "Deciding it again gives another answer.", tuple(differences))
        taken = " The chance that pacing set, and the state of the budget, are taken from the log." * bool(lottery)
        return Replay(True, f"Deciding it again from its logged inputs gives the same answer.{taken}")

    def _judged(self, request: Request, inputs: Row, policy: Policy, standing: Standing) -> Judged:
        features, assessment = {name: value for name, value in inputs.items() if ":" in name}, None
        if (name := policy.challenger) and features and (request.score is None or policy.observe_only):
            if name not in self._scorers:
                self._scorers[name] = self._load(models.stored(self._view, name))
            (assessment,) = self._scorers[name]([by_key(features)], policy.score)
        return judged(request, policy, standing.settings, assessment)

    def _compared(
        self, found: Judged, policy: Policy, stated: Answer | WouldHave, logged: Row, standing: Standing
    ) -> Iterator[str]:
        (request, verdict, scored), lottery, won, rules = found, None, False, found.verdict.rules
        if verdict.is_on_score_alone and (safety := safety_of(request, policy.score)) is not None:
            open_to = (
                e
                for e in standing.lotteries.values()
                if e.plan.state(logged["at"]) == "active" or (request.supersedes and e.plan.name == logged["plan"])
            )
            covering = [each for each in open_to if each.covers(safety, policy)]
            lottery = next((each for each in covering if each.plan.name == logged["plan"]), next(iter(covering), None))
        if lottery:
            excluded = lottery.exclusion(request, standing.settings.in_minor_units(request.amount), policy)
            rules += (excluded,) if excluded else tuple(rule for rule in stated.rules if rule in _OF_THE_BUDGET)
        if lottery and logged["draw"] is not None and (key := self._keys.of(lottery.plan)):
            number, chance = draw(key, request.applicant_id or "", observing=policy.observe_only), logged["probability"]
            won, rules = number < chance, rules + ("won" if number < chance else "lost",) * bool(chance)
            yield from _differing(
                draw=(logged["draw"], number), probability=(chance, _chance(lottery, found, policy, stated, chance))
            )
        yield from _differing(
            decision=(stated.decision, "approved" if won else verdict.decision),
            policy_version=(stated.policy_version, policy.version),
            plan=(logged["plan"], lottery and lottery.plan.name),
            rules=(stated.rules, rules),
            pd=(stated.scored and stated.scored.pd, scored and scored.pd),
        )


def _chance(lottery: Lottery, found: Judged, policy: Policy, stated: Answer | WouldHave, logged: float) -> float:
    """A flat rate or a step's share is known. A paced or carried chance is the logged one."""
    if lottery.file.probability is None or not logged or "draw_carried" in stated.rules:
        return logged
    band = lottery.band(safety_of(found.request, policy.score) or 0.0)
    return lottery.ladder.share(band) if lottery.ladder else lottery.rates.rates[band]


def _request(logged: Row, inputs: Row, settings: Settings, *, was_scored: bool) -> Request:
    """Where a challenger gave the score, the application holds its figures and not the caller's."""
    stated = {name: inputs[name] for name in ("application_id", "applicant_id", "pd", "score_version")}
    stated |= {"amount": inputs["amount"] / settings.minor_units, "score": inputs["grade"] or inputs["score"]}
    return Request.model_validate(
        stated | json.loads(logged["given"]) | dict.fromkeys(("score", "pd", "score_version") * was_scored)
    )


def _differing(**pairs: tuple[Any, Any]) -> list[str]:
    def is_same(logged: Any, again: Any) -> bool:
        return (
            math.isclose(logged, again, rel_tol=1e-9) if type(logged) is type(again) is float else bool(logged == again)
        )

    return [f"{name}: logged as {pair[0]}, and now {pair[1]}." for name, pair in pairs.items() if not is_same(*pair)]
