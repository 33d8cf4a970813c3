"""Whether an expansion's next step is ready, and whether its loans call for a pause."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from lender_ops.book.book import Book
from lender_ops.book.scale import Bands
from lender_ops.decisions.lottery import Lottery
from lender_ops.decisions.status import plan_status
from lender_ops.experiments import step_rule
from lender_ops.experiments.band_loans import entrants_of
from lender_ops.experiments.band_verdict import BandJudge
from lender_ops.experiments.progress import Band, Moved, Pause, Progress
from lender_ops.experiments.trials import hand_picking
from lender_ops.moments import date_at, date_of, day_of
from lender_ops.results import Check, Status, Unknown

_OLDEST_EVIDENCE_DAYS = 730
_GAPS = "The history has gaps that could hide bads. Import monthly days_past_due, or worst_days_past_due."
_OLD = "The band's newest loans matured over two years ago. Wait for newer ones."


class Expansion:
    """`objections` come from the gates that other packages keep. With `gaps_matter`, a gappy history is one too."""

    def __init__(self, book: Book, lottery: Lottery, objections: Sequence[str], *, gaps_matter: bool = True) -> None:
        assert lottery.ladder and lottery.plan.terms.judging
        self._terms, self._judging = lottery.plan.terms, lottery.plan.terms.judging
        self._book, self._lottery, self._ladder = book.under(self._terms.settings.outcome), lottery, lottery.ladder
        self._objections, self._gaps_matter = list(objections), gaps_matter
        self._plan = plan_status(book.standing, lottery.plan, book.ends_at - 1)
        self._is_running = self._plan.state in ("active", "paused")
        self._pause: Pause | None = None

    def progress(self) -> Progress:
        book, ladder, file = self._book, self._ladder, self._ladder.file
        bands, stale = tuple(self._band(place) for place in range(len(file.cutoffs))), tuple(self._stale())
        blockers = tuple(self._blockers(bands, stale))
        history = (
            Moved(date_of(self._day(each.at)), each.move, each.by, self._step(each.step), each.note)
            for each in ladder.events
        )
        policy = f"a policy with the cutoff {self._terms.score.written(self._lottery.floor)}"
        found = Progress(
            plan=self._plan,
            date=date_of(book.day),
            position=book.position,
            horizon=book.horizon.describe(book.horizon.length) if book.horizon else None,
            error_rate=file.error_rate,
            min_vintages=file.min_vintages,
            bands=bands,
            marginal=ladder.band,
            step=self._step(ladder.step),
            next_step=policy if ladder.is_at_the_top else self._step(ladder.step + 1),
            ready=not blockers,
            blockers=blockers,
            stale=stale,
            pause=self._pause,
            history=tuple(history),
        )
        return replace(found, check=_check(found)) if self._is_running else found

    def _day(self, at: int) -> int:
        return day_of(date_at(at, self._book.settings.timezone))

    def _label(self, place: int) -> str:
        floors = self._lottery.rates.floors
        return Bands.label(self._terms.score, floors[place], (self._lottery.top, *floors)[place])

    def _step(self, step: int) -> str:
        place, share = divmod(step, len(self._ladder.file.shares))
        return f"{100 * self._ladder.file.shares[share]:g}% of {self._label(place)}"

    def _band(self, place: int) -> Band:
        lottery, ladder, book, units = self._lottery, self._ladder, self._book, self._book.settings.minor_units
        money = lottery.band_caps[place] / units, lottery.budget.committed_in[place] / units
        band = Band(self._label(place), ladder.share(place), ladder.is_paused(place) and place <= ladder.band, *money)
        if not self._judging.hurdles or isinstance(outcomes := book.outcomes(), Unknown):
            return band
        judge = BandJudge(book, outcomes, self._terms, place)
        band, resumed = judge.judged(band), ladder.resumed_at.get(place)
        if place > ladder.band or not self._is_running:
            return band
        since = -np.inf if resumed is None else self._day(resumed)
        bads, allowed = judge.early(since)
        band = replace(band, early_bads=bads, early_bads_allowed=allowed)
        if not band.paused and not self._pause:
            loses = (band.verdict == "loses" and place not in ladder.accepted_losses) or judge.loses_since(since)
            self._pause = _pause_for(band, place, loses=loses)
        if place < ladder.band:
            return band
        self._objections += [_GAPS] * (judge.has_gaps and self._gaps_matter)
        if picking := hand_picking(book, judge.found.own_entrants):
            self._objections.append(f"Its loans are in effect hand-picked: {picking}.")
        self._objections += [_OLD] * (book.day - judge.newest_matured_day > _OLDEST_EVIDENCE_DAYS)
        if band.verdict != "undecided" or self._judging.lack:
            return band
        first = place * len(ladder.file.shares)
        opened = next((each.at for each in ladder.events if first and each.step == first), lottery.plan.begins_at)
        return replace(band, verdict_expected=judge.expected(band, self._day(opened), day_of(ladder.file.ends)))

    def _stale(self) -> Iterator[str]:
        book, judging = self._book, self._judging
        policy = book.standing.policy(book.ends_at - 1, binding=True)
        version = policy.model if policy and policy.model else book.applications.version_in_force
        changes = {
            "score model": (self._terms.score_version, version),
            "pricing": (judging.pricing_version, book.regime.pricing_version),
            "servicing policy": (judging.servicing_policy, book.regime.servicing_policy),
        }
        if policy and policy.challenger != self._terms.challenger:
            changes["score model"] = (self._terms.challenger or "", policy.challenger or "")
        in_its_loans = book.regime.stale(entrants_of(book, self._plan.name) & book.loans)
        for name, (then, now) in changes.items():
            if (None not in (then, now) and then != now) or name in in_its_loans:
                yield name

    def _blockers(self, bands: tuple[Band, ...], stale: tuple[str, ...]) -> Iterator[str]:
        ladder, standing, band = self._ladder, self._book.standing, bands[self._ladder.band]
        if not self._is_running:
            yield f"The plan {'has' if self._plan.state == 'ended' else 'is'} {self._plan.state}."
            return
        if reason := ladder.pause_reason or (self._pause and self._pause.reason):
            yield f"{reason} That pauses it, until two people resume it."
        if self._judging.lack:
            yield f"Its profit over the loans' life cannot be judged: {self._judging.lack}. Propose a new plan."
        elif band.verdict != "pays":
            yield _shortfall(band, ladder.file.min_vintages)
        yield from (f"{each.band} now loses money." for each in bands[: ladder.band] if each.verdict == "loses")
        if stale:
            yield f"Its evidence is stale, since the {' and the '.join(stale)} changed. Propose a new plan."
        policy = standing.policy(self._book.ends_at - 1)
        if not policy or policy.observe_only or policy.score.cutoff != self._terms.score.cutoff:
            yield "The policy is no longer the one that this plan climbs from."
        if any(alert["plan"] == self._plan.name for alert in standing.alerts.values()):
            yield "It has an open alert. Close it with resolve-alert."
        yield from self._objections


def _check(found: Progress) -> Check:
    status: Status = "insufficient"
    message, loses = (
        f"At {found.step}. {' '.join(found.blockers)}",
        [b.verdict == "loses" for b in found.bands if b.share],
    )
    if found.ready:
        status, message = "pass", f"The evidence allows the next step, {found.next_step}. A second person can take it."
    elif found.pause or found.plan.state == "paused" or any(loses):
        status = "fail"
    elif found.stale or found.band.verdict == "pays":
        status = "watch"
    check = Check("expansion", found.plan.name, status, message)
    return check.showing(found.band.bad_rate) if found.band.bad_rate else check


def _pause_for(band: Band, place: int, *, loses: bool) -> Pause | None:
    if loses:
        return Pause(place, f"The matured loans in {band.band} lose money.", loses=True)
    if step_rule.is_alarming(np.array(band.early_bads, float), np.array(band.early_bads_allowed)):
        return Pause(
            place,
            f"{band.early_bads:,} loans in {band.band} have gone bad, where a break-even band would have had about "
            f"{band.early_bads_allowed:,.0f} by now.",
        )
    return None


def _shortfall(band: Band, min_vintages: int) -> str:
    if band.bad_rate is None:
        return f"No loan that counts for {band.band} has matured."
    rate = f"{band.bad_rate.value:.1%} of the money in {band.band} went bad"
    if band.verdict == "loses":
        return f"{rate}, which is surely more than the break-even of {band.break_even:.1%}."
    if band.vintages < min_vintages:
        return f"{band.vintages} of the {min_vintages} monthly vintages that it needs have matured."
    return f"{rate}, but it may be {band.bad_rate.high:.1%}, and break-even is {band.break_even:.1%}."
