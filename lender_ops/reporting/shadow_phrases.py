"""The shadow world's sentences, which the terminal and the pages share."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from math import exp

from lender_ops.reporting.phrases import about
from lender_ops.results import Estimate, Unknown
lazy from lender_ops.inference.placement import Placement, Pool
lazy from lender_ops.shadow.atlas import Position
lazy from lender_ops.shadow.drilled import Finding
lazy from lender_ops.shadow.dry_run import DryRun, Spread
lazy from lender_ops.shadow.frontier import Curve, Wall
lazy from lender_ops.shadow.generations import Generation


def points(share: float | None, digits: int = 1) -> str:
    return "–" if share is None else f"{100 * share:z.{digits}f}".replace("-", "−")


def points_within(found: Estimate, digits: int = 1) -> str:
    return f"{points(found.value, digits)} ({points(found.low, digits)} to {points(found.high, digits)})"


def frontiers(curve: Curve) -> str:
    counts = sorted(Counter(curve.frontiers).items(), key=lambda each: -1 if each[0] is None else each[0])
    return ", ".join(f"{'never' if severity is None else f'{severity:g}'} ({seeds})" for severity, seeds in counts)


def wall(found: Wall) -> str:
    where = "fails at" if found.is_reached else "still holds at"
    helped = [f"{each.change} ({points(each.ece)})" for each in found.causes if each.gain.low > 0]
    causes = f" These lower it: {'; '.join(helped)}." if helped else " No single cause stands out."
    return (
        f"{found.correction} {where} severity {found.severity:g}, with an error of {points(found.ece)} points.{causes}"
    )


def narrowing(lines: Sequence[Generation]) -> str:
    alone, helped = ([each for each in lines if each.has_lottery == has] for has in (False, True))
    return (
        f"Over {len(alone)} generations of retraining, the creditworthy who are declined go from "
        f"{alone[0].shut_out.value:.1%} to {alone[-1].shut_out.value:.1%}, "
        f"and with a lottery to {helped[-1].shut_out.value:.1%}."
    )


def standing(found: Placement | Unknown, position: Position | None, currency: str) -> Iterator[str]:
    if isinstance(found, Unknown):
        yield f"Your book is not on the map: {found.reason}."
        return
    depth = f" That is a cutoff depth of {position.cutoff_depth:.2f}." if position else ""
    yield (
        f"Your features tell declined from approved with an AUC of {found.overlap.auc:.3f}, and "
        f"{found.overlap.stranded:.0%} of declines have almost no approved loans like them.{depth}"
    )
    if isinstance(gap := found.hidden_gap, Unknown):
        yield f"Whether any correction holds cannot be known: {gap.reason}."
    else:
        yield (
            f"Your bought loans go bad at {_times(gap.value)} times the odds that a model of the approved gives them "
            f"({_times(gap.low)} to {_times(gap.high)}). {_confounding(position) if position else ''}"
        ).strip()
    if position is None:
        yield "Run `shadow frontier` to see this on the map, with the budget that would move the wall."
    elif loans := position.loans_to_move_the_wall:
        money = position.principal_to_move_the_wall
        yield (
            f"In the world, {loans:,} loans bought at random from all declines"
            f"{f' (about {currency} {about(money)})' if money else ''} bring the error under "
            f"{100 * found.target:g} points at this depth, whatever the confounding."
        )
    else:
        yield "None of the lotteries that were tried meets the target reliably at this depth. Try a larger --budget."


def _times(log_odds: float) -> str:
    return f"{exp(log_odds):.2f}"


def _confounding(position: Position) -> str:
    if isinstance(found := position.hidden_confounding, Unknown):
        return f"They cannot place the confounding: {found.reason}."
    beyond = " The gap is larger than the map explains." * position.is_beyond_the_map
    return f"That fits hidden confounding of {found.low:.2f} to {found.high:.2f} on the map.{beyond}"


def trusted(pool: Pool) -> str:
    if isinstance(pool.corrections, Unknown):
        return "Cannot be known" + f": {pool.corrections.reason}" * bool(pool.bought)
    verdicts = ("holds", "probably holds", "probably fails", "fails")
    named = (
        (verdict, [each.correction for each in pool.corrections if each.verdict == verdict]) for verdict in verdicts
    )
    return " ".join(f"{verdict.capitalize()}: {', '.join(names)}." for verdict, names in named if names)


def spread(found: Spread) -> str:
    return f"{about(found.median)} ({about(found.low)} to {about(found.high)})"


def month(day: date | None) -> str:
    return f"{day:%b %Y}" if day else "–"


def against(found: DryRun) -> str:
    return "Paused" if found.kind == "expansion" else "Loses"


def beside_the_planner(found: DryRun) -> str:
    planned, runs = found.planned, found.outlooks[0]
    if runs.world != "as planned":
        return "The planner has no bad rate to assume, so there is nothing to compare with it."
    lent = f"to lend {about(planned.principal)} and " if planned.principal else ""
    ours, theirs = (
        f"a verdict in {month(day)}" if day else "no verdict" for day in (runs.verdict_by[1], planned.verdict_on)
    )
    return (
        f"The planner expects {lent}{'to reach ' * bool(lent)}{theirs}. "
        f"At its assumed bad rate, the median run lends {about(runs.principal.median)} and reaches {ours}."
    )


def ledger_check(found: DryRun) -> str:
    trace = found.in_the_ledger
    if found.matches:
        moves = "".join(f", {move} on {day}" for move, day in trace.moves)
        counts = f"{trace.offers:,} offers, {trace.loans:,} loans{moves}"
        return f"One run also went through a throwaway ledger, and matched exactly: {counts}."
    return (
        "One run also went through a throwaway ledger, and did NOT match, so do not rely on these figures. "
        "--json shows both; another --seed tells a chance alarm from a fault."
    )


def drill_cells(found: Finding) -> tuple[str, str, str]:
    if found.detection is None:
        return "–", "–", "–"
    days = found.median_delay_days
    return (
        f"{round(found.detection.value * found.runs)} of {found.runs}",
        f"none in {found.watched_days:,} days" if days is None else f"{days:,} day{'s' * (days != 1)}",
        f"{found.false_alarms:,} in {found.healthy_looks:,}",
    )
