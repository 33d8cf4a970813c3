"""The simulated lenders that drills run on. Each goes through a throwaway ledger and the night's own monitors."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date, timedelta
from itertools import count

import numpy as np

from lender_ops.book.book import Book
from lender_ops.decisions import draw
from lender_ops.decisions.plan_files import LendingFile, read_plan
from lender_ops.errors import Refused
from lender_ops.experiments.programme import month_ends, noon
from lender_ops.fairness.people import People
from lender_ops.ledger.view import RememberingView
from lender_ops.moments import date_of, day_of, end_of, moment
from lender_ops.monitors.periods import reference_for
from lender_ops.monitors.reasons import reason_mix
from lender_ops.results import Check
from lender_ops.settings import Features, Protected
from lender_ops.shadow import exports
from lender_ops.shadow.applicants import noise
from lender_ops.shadow.drilled import Drillable, Looking
from lender_ops.shadow.faults import Ground, Planting
from lender_ops.shadow.futures import GOOD, Weather
from lender_ops.shadow.scenario import Scenario
from lender_ops.shadow.world import cohort, simulate
from lender_ops.workflows.drill_servicing import Splitting, Transported
from lender_ops.workflows.dry_run import staged
from lender_ops.workflows.fairness import tonight
from lender_ops.workflows.monitoring import Monitored
from lender_ops.workflows.throwaway import Clock, Driven, throwaway

_REFERENCE_DAYS, _QUIET_DAYS = 182, 63
_NIGHTS, _MONTHS, _WEEKS = (1, 2, 3, 4, 7, 14, 28, 45, 60), (1, 2, 3, 4, 6, 9), (1, 2, 3, 4, 6, 8, 12)
_MOST_APPLICATIONS, _MOST_LOAN_MONTHS, _MOST_CELLS = 200_000, 1_500_000, 50_000_000
_MOST_DECLINES = 2_000
_LOTTERY_CHANCE, _EXPANSION_SHARE = 0.25, 0.5
_ONSET = day_of(date(2025, 3, 31))


def ground_for(name: Ground, book: Book, scenario: Scenario) -> Drillable | str:
    """Or why there is none."""
    try:
        if name in ("applications", "outcomes"):
            return _History(book, scenario, has_outcomes=name == "outcomes")
        grounds: dict[str, Callable[[Book, Scenario], Drillable]] = {
            "fairness": _Groups,
            "reasons": _Declines,
            "lottery": _Lottery,
            "expansion": _Expansion,
            "split": Splitting,
            "transport": Transported,
        }
        return grounds[name](book, scenario)
    except Refused as error:
        return f"No {name} can be drilled. {error}"


def _checks(book: Book) -> Sequence[Check]:
    return Monitored(book, reference_for(book, None)).checks


class _History(Drillable):
    """A reference half-year, time for it to mature if outcomes matter, and then the fault."""

    def __init__(self, book: Book, scenario: Scenario, *, has_outcomes: bool) -> None:
        horizon, self._has_outcomes = int(scenario.loans.horizon_days) * has_outcomes, has_outcomes
        self._days = [_ONSET + nights for nights in _NIGHTS]
        if has_outcomes:
            ends, months = month_ends(_ONSET + 1, _ONSET + horizon + 320), horizon // 30
            self._days = [
                ends[month - 1]
                for month in sorted({*_MONTHS, months + 1, months + 3, months + 6, months + 9})
                if month < len(ends)
            ]
        first = _ONSET - _REFERENCE_DAYS - _QUIET_DAYS - horizon
        days, most = self._days[-1] - first + 1, float(scenario.at_most(_MOST_APPLICATIONS, _MOST_CELLS))
        if has_outcomes:
            pilot = cohort(scenario, 5_000, 0)
            life = np.minimum(np.minimum(pilot.key.paid_after_days, pilot.key.bad_after_days), days / 2) / 30 + 1
            most = min(most, _MOST_LOAN_MONTHS / np.mean(life * pilot.decisions.approved * pilot.key.take_up))
        if (a_day := min(scenario.applications_a_day, most / days)) < scenario.applications_a_day:
            kind = "outcomes" if has_outcomes else "applications"
            self.warnings = [
                f"The drills on {kind} ran at their limit of {a_day:,.0f} applications a day. At yours, gates see more."
            ]
        self._scenario = scenario.but(days=days, applications_a_day=a_day)
        monitoring = book.settings.monitoring.model_copy(
            update={"reference": (date_of(first), date_of(first + _REFERENCE_DAYS - 1))}
        )
        features = Features() if has_outcomes else book.settings.features
        self._settings = book.settings.with_only(features, score=book.score, monitoring=monitoring)

    def looks(self, fault: str, size: float, seed: int) -> Looking:
        healthy = simulate(self._scenario, date_of(self._days[-1]), seed)
        planting = Planting(replace(healthy, pd=healthy.key.risk), _ONSET, fault, size)
        if (world := planting.planted()) is None:
            return
        with throwaway(self._settings, Clock(moment(end_of(date_of(self._days[-1] + 1), "UTC")))) as lender:
            table = exports.under_own_names(exports.originations(world, self._settings.score))
            table = table.assign(**dict.fromkeys(self._settings.protected, np.where(planting.in_the_group, "b", "a")))
            if self._has_outcomes:
                moved = (fault == "new-vendor") & (world.booked_day > _ONSET)
                policy = np.where(np.isnan(world.booked_day), "", np.where(moved, "new", "old"))
                table = table.assign(servicing_policy=policy, servicing_from=table["booked_at"])
            lender.import_data(planting.exported(table).dropna(axis="columns", how="all"))
            if self._has_outcomes:
                lender.import_data(planting.exported(exports.performance(world)).drop(columns="balance"))
            with lender.workspace.ledger.read() as view:
                remembering = RememberingView(view.connection)
                for day in self._days:
                    yield day - _ONSET, self._checks(Book(remembering, self._settings, day))

    def _checks(self, book: Book) -> Sequence[Check]:
        return _checks(book)


class _Groups(_History):
    """The same lender, with a made-up protected group. Only the fairness checks run."""

    def __init__(self, book: Book, scenario: Scenario) -> None:
        super().__init__(book, scenario, has_outcomes=True)
        features = Features(
            numeric=tuple(name for name, kind in book.settings.feature_types.items() if kind == "number")
        )
        self._settings = self._settings.with_only(features, protected={"drill group": Protected(reference="a")})

    def _checks(self, book: Book) -> Sequence[Check]:
        return tonight(book, People(book), reference_for(book, None)).checks


class _Declines(Drillable):
    """Four weeks of declines with a steady mix of reasons, and then the fault."""

    def __init__(self, book: Book, scenario: Scenario) -> None:
        score, declined = book.score, book.applications.safety[book.applications.below_cutoff]
        if score is None or not len(declined):
            raise Refused("The book needs a cutoff, and applicants below it.")
        self._settings, mark = book.settings.with_only(Features(), score=score), score.written(declined[0])
        self._request = {
            "amount": 1_000,
            "score": mark if score.grades else float(mark),
            "checks": dict.fromkeys(score.required_checks, True),
        }
        self._a_week = min(7 * scenario.applications_a_day * len(declined) / len(book.applications), _MOST_DECLINES)

    def looks(self, fault: str, size: float, seed: int) -> Looking:
        clock, draws = Clock(moment(noon(_ONSET, self._settings.timezone))), noise(seed, "reasons")
        with throwaway(self._settings, clock) as lender:
            for week in range(-3, 5):
                clock.now = moment(noon(_ONSET + 7 * week, self._settings.timezone))
                usual = draws.choice(list("AAABBCD"), draws.poisson(self._a_week) + 1)
                reasons = np.where(draws.random(len(usual)) < size * (week > 0), "new", usual).tolist()
                lender.decide_all(
                    [
                        self._request | {"application_id": f"{week}-{n}", "reasons": [each]}
                        for n, each in enumerate(reasons)
                    ]
                )
                if week > 0:
                    with lender.workspace.book(date_of(_ONSET + 7 * week)) as book:
                        yield 7 * week, [mix.check] if (mix := reason_mix(book)) else []


def _plan_for(book: Book, days: float, **terms: object) -> LendingFile:
    """For the quarter of the declines that is nearest the cutoff, with a cap that never binds."""
    applications, starts = book.applications, date_of(book.day)
    below = applications.safety[applications.below_cutoff & ~applications.knocked_out]
    if book.score is None or not len(below) or np.isnan(applications.amount).all():
        raise Refused("The book needs a cutoff, applicants below it, and amounts.")
    mark: float | str = book.score.written(np.quantile(below, 0.75, method="lower"))
    mark = mark if book.score.grades else float(mark)
    largest = float(np.ceil(np.nanquantile(applications.amount, 0.99) / book.settings.minor_units))
    band = {"worst_score": mark} if terms["kind"] == "lottery" else {"cutoffs": [mark]}
    dates = {"starts": starts, "ends": starts + timedelta(days=int(days))}
    file = read_plan({"name": "drill", "max_amount": largest, "max_principal": 1e12} | dates | band | terms)
    assert isinstance(file, LendingFile)
    return file


class _Lottery(Drillable):
    """A week's sound draws, and then the fault."""

    def __init__(self, book: Book, scenario: Scenario) -> None:
        file = _plan_for(book, 7 * (_WEEKS[-1] + 3), kind="lottery", probability=_LOTTERY_CHANCE)
        self._stage = staged(file, book, scenario)[0]

    def looks(self, fault: str, size: float, seed: int) -> Looking:
        stage, clock = self._stage, Clock(moment(self._stage.approved_at))
        world, onset = stage.pool.future(stage.terms, stage.days, stage.last_day, False, seed), stage.days[6]
        chosen = (world.day > onset) & (noise(seed, "fault").random(len(world.day)) < size)
        with throwaway(stage.terms.settings, clock, str(seed)) as lender:
            driven, first = Driven(lender, clock, stage.terms, world), stage.days[0]
            key, amounts = draw.plan_key(str(seed).encode(), "drill"), world.recorded["amount"]
            for place in np.flatnonzero(chosen).tolist():
                request = driven.requests[place]
                if fault == "no-entrants":
                    del request["applicant_id"]
                elif fault == "steering" and amounts[place] >= amounts.median():
                    names = (f"{request['applicant_id']}-{attempt}" for attempt in count())
                    request["applicant_id"] = next(name for name in names if draw.draw(key, name) < _LOTTERY_CHANCE)
                elif fault == "vetoes":
                    driven.instead[place] = {"decision": "declined"}
                elif fault == "overbooking":
                    driven.instead[place] = {"principal": 1.5 * request["amount"]}
            for last in (onset + 7 * weeks for weeks in _WEEKS):
                driven.live(range(first, first := last + 1))
                driven.end_of(last)
                with lender.workspace.book(date_of(last)) as book:
                    yield last - onset, _checks(book)


class _Expansion(Drillable):
    """On arrays, as in a dry-run. Without the fault the band is a good one, and a run is one look."""

    def __init__(self, book: Book, scenario: Scenario) -> None:
        file = _plan_for(book, 2 * scenario.loans.horizon_days, kind="expansion", shares=[_EXPANSION_SHARE, 1.0])
        self._stage = staged(file, book, scenario)[0]

    def looks(self, fault: str, size: float, seed: int) -> Looking:
        stage = self._stage
        run = stage.rehearsed(Weather(fault, min((size or GOOD) * stage.rule.hurdle.break_even, 0.95)), seed).result()
        paused = dict(run.trace.moves).get("paused")
        day = day_of(paused) if paused else stage.days[-1]
        yield day - stage.days[0], [Check("expansion", "drill", "fail" if paused else "pass", "")]
