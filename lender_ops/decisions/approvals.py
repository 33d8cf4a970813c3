"""One person proposes a plan, another approves that exact content, and anyone authorised stops it."""

import json
from collections.abc import Iterator

from lender_ops.decisions.keys import Keys
from lender_ops.decisions.plan_files import LendingFile, PolicyFile, SplitFile, band_of
from lender_ops.decisions.plans import Clearance, Plan, Terms
from lender_ops.decisions.standing import Standing
from lender_ops.decisions.tokens import person
from lender_ops.errors import Conflict, Refused
from lender_ops.ledger import tables

_BEARING_ON_A_PLAN = ("score", "timezone", "currency", "outcome", "economics")


def propose(standing: Standing, terms: Terms, by: str, now: int) -> Plan:
    """A name keeps its content for good, so what an approver has read cannot be swapped."""
    name = terms.file.name
    for plan in standing.plans.values():
        if plan.name.casefold() == name.casefold():
            if plan.terms.file == terms.file and plan.state(now) == "proposed" and not _changes(standing, plan, now):
                return plan
            raise Conflict(
                f"There is already a plan named {plan.name!r}, and it cannot change. Give this one a new name."
            )
    _refuse_if_over(terms, now)
    standing.note(tables.plan_events, event="proposed", plan=name, by=by, at=now, terms=terms.model_dump_json())
    return standing.plans[name]


def approvable(standing: Standing, name: str, by: str, now: int) -> Plan:
    plan = standing.plan_named(name)
    if person(by) == person(plan.proposed_by):
        raise Refused(f"{plan.proposed_by} proposed {plan.name}, so someone else must approve it.")
    if plan.state(now) != "proposed":
        raise Conflict(f"{plan.name} is {plan.state(now)}. Only a proposed plan can be approved.")
    _refuse_if_over(plan.terms, now)
    if changed := _changes(standing, plan, now):
        raise Conflict(
            f"Since {plan.name} was proposed, these have changed: {', '.join(changed)}. "
            "Propose it again under a new name, so that it is priced on today's terms."
        )
    for split in standing.splits if isinstance(plan.terms.file, SplitFile) else ():
        if max(plan.terms.starts_at, split.terms.starts_at, now) < min(plan.terms.ends_at, split.over_at):
            raise Conflict(f"{split.name} assigns accounts on some of the same dates. Stop it first.")
    for other in overlapping(standing, plan.terms, now):
        raise Conflict(f"{other} draws from some of the same scores on some of the same dates. Stop it first.")
    return plan


def approve(
    standing: Standing, keys: Keys, name: str, by: str, legal_reference: str | None, clearance: Clearance, now: int
) -> Plan:
    plan, key = approvable(standing, name, by, now), None
    if not isinstance(plan.terms.file, PolicyFile):
        for earlier in standing.lotteries.values():
            if earlier.budget.offers and keys.of(earlier.plan) is None:
                raise Refused(f"{keys.path} is not the secret that {earlier.plan.name} drew with. Restore that one.")
        key = keys.new_fingerprint(plan)
    standing.freeze_first_policy()
    standing.note(
        tables.plan_events,
        event="approved",
        plan=plan.name,
        by=by,
        at=now,
        note=legal_reference,
        terms=json.dumps({"digest": plan.digest, "key": key, "fairness": clearance.model_dump(mode="json")}),
    )
    return plan


def overlapping(standing: Standing, terms: Terms, now: int) -> Iterator[str]:
    """The approved plans that could draw the same applicant as these terms."""
    if not isinstance(terms.file, LendingFile):
        return
    floor, top = band_of(terms.file, terms.score)
    for name, other in standing.lotteries.items():
        theirs = other.plan.terms
        at_once = max(terms.starts_at, theirs.starts_at, now) < min(terms.ends_at, other.plan.over_at)
        comparable = theirs.score.has_the_scale_of(terms.score) and theirs.score_version == terms.score_version
        apart = comparable and max(floor, other.floor) >= min(top, other.top)
        if at_once and other.plan.stopped_at is None and not apart:
            yield name


def _refuse_if_over(terms: Terms, now: int) -> None:
    if terms.ends_at <= now:
        raise Refused(f"{terms.file.name} ended on {terms.file.ends}, which has passed.")


def _changes(standing: Standing, plan: Plan, now: int) -> list[str]:
    then = plan.terms.settings
    if isinstance(file := plan.terms.file, SplitFile):
        now_says, said = standing.settings.servicing.policies, then.servicing.policies
        changed = [f"the policy {name}" for name in file.shares if now_says.get(name) != said[name]]
        return changed + [
            f"the settings' {n}" for n in ("timezone", "outcome") if getattr(then, n) != getattr(standing.settings, n)
        ]
    changed = [f"the settings' {n}" for n in _BEARING_ON_A_PLAN if getattr(then, n) != getattr(standing.settings, n)]
    policy = standing.policy(max(now, plan.terms.starts_at))
    if (policy.score.cutoff if policy else None) != plan.terms.cutoff_before:
        changed.append("the cutoff")
    if then.protected.keys() - standing.settings.protected.keys() or then.fairness != standing.settings.fairness:
        changed.append("the settings for fairness")
    return changed
