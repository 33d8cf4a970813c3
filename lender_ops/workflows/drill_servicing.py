"""The grounds that drill the servicing test and a split's safeguards."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

from lender_ops.book.book import Book
from lender_ops.moments import date_of, day_of, moment, start_of
from lender_ops.results import Check, Status
from lender_ops.servicing.health import MONITOR, split_health
from lender_ops.servicing.transport import transport
from lender_ops.settings import Features, Outcome, ServicingPolicy, Settings
from lender_ops.shadow.applicants import noise
from lender_ops.shadow.arrears import BY_SEGMENT, REFERENCE, Collections, Serviced
from lender_ops.shadow.drilled import Drillable, Looking
from lender_ops.shadow.scenario import Scenario
from lender_ops.shadow.world import cohort
from lender_ops.workflows.throwaway import Clock, throwaway

_MOST_LOANS, _FEWEST_LOANS, _MOST_A_MONTH = 50_000, 1_000, 1_000
_MONTHS, _MONTHS_TO_GO_BAD = 12, 2
_START = date(2025, 1, 1)
_OF_A_VERDICT: dict[str, Status] = {"ranking_change": "fail", "unidentified": "insufficient"}


def loans_a_year(scenario: Scenario) -> float:
    pilot = cohort(scenario, 5_000, 0)
    return float(365 * scenario.applications_a_day * np.mean(pilot.decisions.approved * pilot.key.take_up))


def settings_for(world: Serviced, base: Settings) -> Settings:
    """For a workspace that holds this world's tape."""
    features, own = world.features.drop(columns=["amount", "segment"], errors="ignore"), base.servicing
    numeric, categorical = (
        tuple(each.columns) for each in (features.select_dtypes("number"), features.select_dtypes("category"))
    )
    policies = dict.fromkeys(("old", "new"), ServicingPolicy(approved="for a simulation"))
    servicing = own.model_copy(update={"policies": policies, "reference": "old"})
    return base.with_only(
        Features(numeric=numeric, categorical=categorical),
        score=None,
        servicing=servicing,
        outcome=Outcome(horizon_months=36),
    )


class Transported(Drillable):
    """Two years of loans under an even split. A run is one look."""

    def __init__(self, book: Book, scenario: Scenario) -> None:
        self._scenario, self._settings = scenario, book.settings
        self._loans = scenario.at_most(int(np.clip(2 * loans_a_year(scenario), _FEWEST_LOANS, _MOST_LOANS)))

    def looks(self, fault: str, size: float, seed: int) -> Looking:
        world = Serviced(self._scenario, Collections(shortfall=size), self._loans, seed)
        with throwaway(settings_for(world, self._settings), Clock(moment(start_of(_START, "UTC")))) as lender:
            lender.import_data(world.tape(BY_SEGMENT if fault else REFERENCE))
            with lender.workspace.book(None) as book:
                found = transport(book)
        yield 730, [Check(MONITOR, "ranking", _OF_A_VERDICT.get(found.verdict, "pass"), found.message)]


class Splitting(Drillable):
    """A year of an even split, through `assign`. An account that goes bad is reported two months after its draw."""

    def __init__(self, book: Book, scenario: Scenario) -> None:
        self._terms, self._settings = (
            Collections(),
            settings_for(Serviced(scenario, Collections(), 100, 0), book.settings),
        )
        self._a_month = int(np.clip(loans_a_year(scenario) * self._terms.behind / 12, 1, _MOST_A_MONTH))

    def looks(self, fault: str, size: float, seed: int) -> Looking:
        clock, draws, late = (
            Clock(moment(start_of(_START, self._settings.timezone))),
            noise(seed, "split"),
            list[list[str]](),
        )
        ids = np.arange(_MONTHS * self._a_month).astype(str)
        plan = {"kind": "servicing", "name": "drill", "starts": _START, "ends": _START + timedelta(days=400)}
        with throwaway(self._settings, clock, str(seed)) as lender:
            lender.import_data(pd.DataFrame({"application_id": ids, "booked_at": _START - timedelta(days=90)}))
            lender.propose(plan | {"shares": {"old": 0.5, "new": 0.5}, "max_accounts": len(ids)}, "the analyst")
            lender.approve("drill", "the committee")
            for month, behind in enumerate(ids.reshape(_MONTHS, -1).tolist(), 1):
                clock.now += timedelta(days=30)
                today = date_of(day_of(_START) + 30 * month)
                answers = lender.assign(
                    [{"application_id": each, "days_past_due": 5, "forbearance_owed": False} for each in behind]
                )
                is_new = np.array([each.policy == "new" for each in answers])
                risk = self._terms.bad_if_behind * np.where(is_new & (fault == "harmful-policy"), size, 1)
                late.append(np.compress(draws.random(len(behind)) < risk, behind).tolist())
                facts = [
                    {"application_id": each, "bad_at": today}
                    for each in (late.pop(0) if month > _MONTHS_TO_GO_BAD else ())
                ]
                for each in np.compress(
                    is_new & (draws.random(len(behind)) < size * (fault == "ignored-draws")), behind
                ).tolist():
                    facts.append({"application_id": each, "servicing_from": today, "servicing_policy": "old"})
                if facts:
                    lender.import_data(pd.DataFrame(facts))
                with lender.workspace.book(lender.workspace.today(self._settings)) as book:
                    yield 30 * month, split_health(book, book.standing.splits[0]).checks
