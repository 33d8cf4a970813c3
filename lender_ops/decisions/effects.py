"""What approving a proposal would change, and what stands in its way."""

from collections.abc import Iterator
from dataclasses import dataclass

from lender_ops.decisions.lottery import Lottery
from lender_ops.decisions.plan_files import ExpansionFile, LendingFile, PolicyFile, SplitFile, band_of
from lender_ops.decisions.plans import Plan
from lender_ops.decisions.policy import Policy
from lender_ops.decisions.standing import Standing


@dataclass(frozen=True)
class Effect:
    what: str
    without_it: str
    with_it: str


def effects(standing: Standing, plan: Plan, now: int) -> list[Effect]:
    file, at = plan.terms.file, max(now, plan.terms.starts_at)
    if isinstance(file, PolicyFile):
        return list(_of_a_policy(standing, plan, file, at))
    if isinstance(file, SplitFile):
        shares = ", ".join(f"{100 * share:g}% to {name}" for name, share in file.shares.items())
        who = f"Up to {file.max_accounts:,} accounts that are at most {file.max_days_past_due} days late"
        return [Effect(who, "Your own collections decide", f"Assigned at random: {shares}")]
    return list(_of_lending(standing, plan, file, at))


def _of_a_policy(standing: Standing, plan: Plan, file: PolicyFile, at: int) -> Iterator[Effect]:
    before, score = standing.policy(at, binding=True), plan.terms.score
    own = "Your own score"
    found = [
        Effect("The cutoff", before.score.written_cutoff if before else "None", score.written_cutoff),
        Effect("The score", (before.model if before else None) or own, file.model or own),
        Effect(
            "Required checks",
            ", ".join(before.score.required_checks if before else ()) or "None",
            ", ".join(score.required_checks) or "None",
        ),
    ]
    if file.ends and (after := standing.policy(plan.terms.ends_at, binding=True)):
        later = after.score.written_cutoff
        found.append(Effect(f"The cutoff after {file.ends}, when it ends", later, later))
    if file.observe_only:
        yield from (Effect(each.what, each.without_it, f"Unchanged. It observes {each.with_it}") for each in found[:3])
        yield Effect("Lotteries and expansions", "Make offers", "Make no offers while it observes")
        return
    yield from found
    for each in standing.lotteries.values():
        if each.plan.over_at > at and (fate := _fate_of(each, plan)):
            yield Effect(f"The {each.file.kind} {each.plan.name}", "Draws from its whole band", fate)
    for ceiling in before.ceilings if before else ():
        limit = f"At most {standing.settings.currency} {ceiling.max_amount:,.12g}"
        yield Effect(f"One loan to a score worse than {score.written(ceiling.under)}", limit, "No limit")


def _fate_of(lottery: Lottery, policy: Plan) -> str | None:
    score, version = policy.terms.score, policy.terms.score_version
    if not lottery.runs_under(Policy("", score)):
        return "Makes no offers"
    if version and version != lottery.plan.terms.score_version:
        return f"Draws nobody who is scored on {version}"
    assert score.cutoff is not None
    if (cutoff := score.safety(score.cutoff)) >= lottery.top:
        return None
    return f"{'All' if cutoff <= lottery.floor else 'Part'} of its band is approved outright, outside its cap"


def _of_lending(standing: Standing, plan: Plan, file: LendingFile, at: int) -> Iterator[Effect]:
    settings, score, rates = plan.terms.settings, plan.terms.score, plan.terms.rates
    assert rates

    def money(amount: float) -> str:
        return settings.money(settings.in_minor_units(amount))

    tops = (band_of(file, score)[1], *rates.floors)
    for place, (top, floor, rate) in enumerate(zip(tops, rates.floors, rates.rates, strict=False)):
        if isinstance(file, ExpansionFile):
            shares = ", then ".join(f"{100 * share:g}%" for share in file.shares)
            chance = f"{'Later, if the band above pays: ' * bool(place)}{shares} approved at random"
        else:
            chance = f"{100 * rate:.3g}% approved at random{' at first, then paced' * (not file.probability)}"
        yield Effect(f"Scores worse than {score.written(top)}, as far as {score.written(floor)}", "Declined", chance)
    yield Effect("The largest loan to these applicants", "None", money(file.max_amount))
    yield Effect("The most that this plan can lend, and lose", "Nothing", money(file.max_principal))
    others = sum(each.file.max_principal for each in standing.lotteries.values() if each.plan.over_at > at)
    yield Effect("The caps of all running plans", money(others), money(others + file.max_principal))
    in_force = standing.policy(at, binding=True)
    later = cutoff = (in_force.score if in_force else score).written_cutoff
    if isinstance(file, ExpansionFile):
        later = f"{score.written(rates.floors[-1])} after the last step, and then with no cap"
    yield Effect("The cutoff", cutoff, later)
