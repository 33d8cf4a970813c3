"""`dry-run`: reads the book once, and writes only a report."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

import numpy as np

from lender_ops.book.book import Book
from lender_ops.decisions.plan_files import ExpansionFile, LendingFile, PlanFile, band_of
from lender_ops.errors import Refused
from lender_ops.experiments.brief import Brief, Forecast, Prospect
from lender_ops.experiments.demand import demand_for
from lender_ops.experiments.economics import economics_at
from lender_ops.experiments.lottery_pricing import LotteryPricing
from lender_ops.experiments.planner import priced
from lender_ops.experiments.prospects import CHANCE
from lender_ops.experiments.step_rule import Rule
from lender_ops.moments import date_of, start_of
from lender_ops.reporting.marks import of_terms
from lender_ops.reporting.pages import shadow_report
from lender_ops.results import Unknown
from lender_ops.settings import Features
from lender_ops.shadow.dry_run import DryRun, Planned, outlook_of
from lender_ops.shadow.futures import Pool, weathers
from lender_ops.shadow.rehearsal import Stage, Trace
from lender_ops.shadow.scenario import Scenario
from lender_ops.shadow.sweeps import Sweep
from lender_ops.workflows.throwaway import through_a_ledger
from lender_ops.workflows.workspace import Workspace
from lender_ops.workflows.worlds import todays_world


def run_dry(workspace: Workspace, file: PlanFile, asked: date | None, sweep: Sweep) -> DryRun:
    if not isinstance(file, LendingFile):
        raise Refused("Only a lottery or an expansion has a dry-run. For another cutoff, see `evidence --cutoff`.")
    sweep.say("Fitting the world")
    with workspace.untouched_book(asked) as book:
        priced(file, book, start_of(date_of(book.day), book.settings.timezone))  # a bad plan is refused before the fit
        label, scenario = todays_world(book)
        stage, brief = staged(file, book, scenario)
    hurdle, settings = stage.rule.hurdle, stage.terms.settings
    worlds = weathers(hurdle.break_even, hurdle.assumed_bad_rate)
    runs = sweep.run("Running the plan", stage.runs, [(worlds, seed) for seed in sweep.each_seed])
    sweep.say("Running it once through a throwaway ledger")
    rehearsal = stage.rehearsed(next(each for each in worlds if each.name == "good"), sweep.seed)
    on_arrays, in_the_ledger = Trace.of(rehearsal.lottery), through_a_ledger(rehearsal)
    found = DryRun(
        name=file.name,
        kind=file.kind,
        world=label,
        currency=settings.currency,
        starts=date_of(stage.days[0]),
        ends=file.ends,
        band=book.bands.label(stage.terms.score, rehearsal.lottery.rates.floors[0], rehearsal.lottery.top),
        break_even=hurdle.break_even,
        cap=file.max_principal,
        seeds=sweep.seeds,
        seed=sweep.seed,
        planned=Planned(
            brief.forecast.principal if isinstance(brief.forecast, Forecast) else None,
            brief.verdict.verdict_on if isinstance(brief.verdict, Prospect) else None,
        ),
        outlooks=tuple(
            outlook_of(each, [of_a_seed[place] for of_a_seed in runs], settings.minor_units)
            for place, each in enumerate(worlds)
        ),
        on_arrays=on_arrays,
        in_the_ledger=in_the_ledger,
        matches=on_arrays == in_the_ledger,
        warnings=tuple(_warnings(brief, book)),
    )
    page = shadow_report("dry_run", found, rehearsal=settings.rehearsal) + of_terms(file)
    return replace(found, report=str(workspace.publish(f"dry-run-{file.name}.html", page)))


def staged(file: LendingFile, book: Book, scenario: Scenario) -> tuple[Stage, Brief]:
    """Priced as `propose` would, and then cut loose from the real ledger's policy, features and people."""
    now = start_of(date_of(book.day), book.settings.timezone)
    terms, brief = priced(file, book, now)
    assert terms.rates
    floors, top = np.array(terms.rates.floors), band_of(file, terms.score)[1]
    demand = demand_for(book, file, floors, top, book.applications.version_in_force in (None, terms.score_version))
    if isinstance(demand, Unknown):
        raise Refused(f"A dry-run needs applicants: {demand.reason}.")
    rule: Rule | Unknown
    if isinstance(file, ExpansionFile):
        assert terms.judging
        lack, hurdles = terms.judging.lack, terms.judging.hurdles
        rule = Rule(hurdles[0], file.error_rate) if hurdles and not lack else Unknown(lack or "")
    else:
        rule = LotteryPricing(file, book, terms, now, CHANCE).rule
    economics = economics_at(book, terms.score, floors)
    for each in (rule, economics, getattr(economics, "margin", None)):
        if isinstance(each, Unknown):
            raise Refused(f"A dry-run sets its worlds by the band's break-even, which is unknown: {each.reason}.")
    assert isinstance(rule, Rule) and not isinstance(economics, Unknown) and not isinstance(economics.margin, Unknown)
    settings = terms.settings.with_only(Features(), rehearsal=True, score=terms.score)
    terms = terms.model_copy(update={"settings": settings, "cutoff_before": terms.score.cutoff})
    pool = Pool.of(scenario, terms, demand, rule.hurdle.share_by_horizon)
    money = tuple(economics.margin.tolist()), tuple(economics.loss_given_default.tolist())
    return Stage(terms, max(now, terms.starts_at), pool, rule, *money), brief


def _warnings(brief: Brief, book: Book) -> Iterator[str]:
    if brief.name in book.standing.lotteries:
        yield f"{brief.name} is already approved. This runs it afresh from today, with its whole cap."
    if isinstance(brief.forecast, tuple) and (earlier := brief.forecast[0].so_far.earlier_loans):
        yield f"{earlier:,} loans from earlier draws count for the real plan but not here, so its verdict may differ."
    yield from (each for each in brief.warnings if not each.startswith(f"{brief.name} draws"))
