"""The policy, the plans with their budgets, and the open alerts. Amounts are in currency units."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any, Literal

from lender_ops.decisions.alerts import Alert
from lender_ops.decisions.gate import waiver_for
from lender_ops.decisions.plans import Clearance, Plan
from lender_ops.decisions.standing import Standing
from lender_ops.decisions.waivers import Waiver
from lender_ops.moments import date_at
from lender_ops.names import name_key


@dataclass(frozen=True)
class PolicyStatus:
    version: str
    cutoff: str
    model: str | None
    observe_only: bool
    required_checks: tuple[str, ...]
    binding_cutoff: str | None
    """What answers follow. It differs from `cutoff` only while a policy observes."""
    ceilings: tuple[str, ...] = ()
    """The limits that expansions left on the scores that they opened."""


@dataclass(frozen=True)
class StepStatus:
    """Where an expansion stands."""

    number: int
    of: int
    cutoff: str
    share: float
    pause_reason: str | None
    asked_to_resume_by: str | None


@dataclass(frozen=True)
class PlanStatus:
    name: str
    kind: str
    state: str
    starts: date | None
    ends: date | None
    digest: str
    terms: dict[str, Any]
    proposed_by: str
    approved_by: str | None
    legal_reference: str | None
    stopped_by: str | None
    stop_reason: str | None
    reserved: float = 0.0
    booked: float = 0.0
    max_principal: float | None = None
    expected_loss: float | None = None
    """Counted only under `max_expected_loss`."""
    charged_off: float = 0.0
    offers: int = 0
    loans: int = 0
    draw_open: bool = False
    step: StepStatus | None = None
    fairness: Clearance | None = None


@dataclass(frozen=True)
class Finding:
    """It is open for as long as its plan is in force."""

    plan: str
    kind: Literal["not assessed", "waived", "waiver expired", "banned feature"]
    message: str


@dataclass(frozen=True)
class Status:
    policy: PolicyStatus | None
    plans: tuple[PlanStatus, ...]
    alerts: tuple[Alert, ...]
    warnings: tuple[str, ...]
    findings: tuple[Finding, ...] = ()
    waivers: tuple[Waiver, ...] = ()

    @property
    def is_expanding(self) -> bool:
        return any(plan.step and plan.state in ("active", "paused") for plan in self.plans)

    def __getitem__(self, name: str) -> PlanStatus:
        return {plan.name: plan for plan in self.plans}[name]


def status_of(standing: Standing, now: int) -> Status:
    standing.expire(now)
    shown, score = None, standing.settings.score
    if policy := standing.policy(now):
        checks = tuple(dict.fromkeys(policy.score.required_checks + (score.required_checks if score else ())))
        binding = standing.policy(now, binding=True)
        shown = PolicyStatus(
            policy.version,
            policy.score.written_cutoff,
            policy.model,
            policy.observe_only,
            checks,
            binding.score.written_cutoff if binding else None,
            tuple(
                f"Scores worse than {policy.score.written(each.under)} are approved for at most "
                f"{each.max_amount:,.12g}{f', at a PD of at most {each.max_pd:.1%}' if each.max_pd else ''}."
                for each in policy.ceilings
            ),
        )
    alerts = map(Alert.of, standing.alerts.values())
    plans = tuple(plan_status(standing, plan, now) for plan in standing.plans.values())
    findings, waivers = tuple(_findings(standing, plans, now)), tuple(standing.waivers_in_force(now))
    return Status(shown, plans, tuple(alerts), _warnings(standing, now), findings, waivers)


def _findings(standing: Standing, plans: tuple[PlanStatus, ...], now: int) -> Iterator[Finding]:
    today = date_at(now, standing.settings.timezone)
    for plan in plans:
        if (cleared := plan.fairness) is None or plan.state not in ("approved", "active", "paused", "complete"):
            continue
        settings, terms = standing.settings, standing.plans[plan.name].terms
        barred = {
            *map(name_key, settings.protected),
            *(name_key(n) for n, e in settings.catalog.items() if e.ruling == "banned"),
        }
        if used := [name for name in terms.challenger_features if name_key(name) in barred]:
            message = (
                f"{plan.name} scores with {', '.join(used)}, now banned or protected. Stop it, or replace its model."
            )
            yield Finding(plan.name, "banned feature", message)
        if cleared.status == "not assessed":
            yield Finding(plan.name, "not assessed", f"{plan.name}: {cleared.findings[0]}")
        elif cleared.waived:
            waivers = (waiver_for(check, standing, standing.plans[plan.name]) for check in cleared.waived)
            if (until := min(each.until if each else today - timedelta(days=1) for each in waivers)) < today:
                advice = f"Stop it, or waive these again: {', '.join(cleared.waived)}."
                yield Finding(plan.name, "waiver expired", f"The waiver for {plan.name} ran out on {until}. {advice}")
            else:
                yield Finding(plan.name, "waived", f"{plan.name} runs under a fairness waiver until {until}.")


def plan_status(standing: Standing, plan: Plan, now: int) -> PlanStatus:
    file, rates, state = plan.terms.file, plan.terms.rates, str(plan.state(now))
    terms = file.model_dump(mode="json", exclude_none=True, exclude={"assume"})
    if rates:
        terms["cutoff"] = plan.terms.score.cutoff
        terms["score_version"] = plan.terms.score_version
    if rates and file.kind == "lottery":
        terms["rates"] = dict(zip(map(plan.terms.score.written, rates.floors), rates.rates, strict=True))
    if plan.terms.judging and (hurdles := plan.terms.judging.hurdles):
        terms["break_even"] = [round(hurdle.break_even, 6) for hurdle in hurdles]
        terms["stress_margin"] = [round(hurdle.stress_margin, 6) for hurdle in hurdles]
    if state == "active" and any(p is plan and its is not standing.policy(now) for p, its in standing.policies):
        state = "replaced"
    found = PlanStatus(
        file.name, file.kind, state, file.starts, file.ends, plan.digest, terms, plan.proposed_by, plan.approved_by,
        plan.legal_reference, plan.stopped_by, plan.stop_reason, max_principal=terms.get("max_principal"),
        fairness=plan.clearance,
    )  # fmt: skip
    if (lottery := standing.lotteries.get(plan.name)) is None:
        return found
    budget, units = lottery.budget, plan.terms.settings.minor_units
    policy = standing.policy(now)
    is_binding = policy is not None and not policy.observe_only and lottery.runs_under(policy)
    if ladder := lottery.ladder:
        step = StepStatus(
            ladder.step + 1, ladder.steps,
            plan.terms.score.written(lottery.rates.floors[ladder.band]), ladder.share(ladder.band),
            ladder.pause_reason, ladder.asked_to_resume_by,
        )  # fmt: skip
        found = replace(found, step=step, state="paused" if state == "active" and step.pause_reason else state)
    return replace(
        found,
        reserved=budget.reserved / units,
        booked=budget.booked / units,
        expected_loss=budget.expected_loss / units if lottery.file.max_expected_loss else None,
        charged_off=budget.lost / units,
        offers=len(budget.by_draw),
        loans=sum(offer.state == "booked" for offer in budget.offers.values()),
        draw_open=state == "active" and lottery.is_open and is_binding,
    )


def _warnings(standing: Standing, now: int) -> tuple[str, ...]:
    written, first, policy = standing.settings.score, standing.frozen_first, standing.policy(now)
    if written and first and policy:
        cutoff_is_known = written.cutoff in (first.score.cutoff, policy.score.cutoff)
        if not cutoff_is_known or not written.has_the_scale_of(policy.score):
            return (
                f"[score] in lender-ops.toml has been edited, and decisions still follow policy {policy.version}. "
                "A new cutoff or scale takes a policy plan that two people approve.",
            )
    return ()
