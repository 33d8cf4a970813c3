"""`drill`: plants each kind of fault in the fitted world, at the lender's volume, and sees which gates notice."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from pydantic_core import to_json

from lender_ops.book.columns import give_back_memory
from lender_ops.errors import Refused
from lender_ops.names import name_key
from lender_ops.reporting.pages import shadow_report
from lender_ops.shadow.drilled import Drilled, Finding, finding
from lender_ops.shadow.faults import Drills
from lender_ops.shadow.sweeps import Sweep
from lender_ops.workflows.drill_grounds import ground_for
from lender_ops.workflows.workspace import Workspace
from lender_ops.workflows.worlds import todays_world

_NOTHING_TO_PLANT_IN = "The book has nothing that this fault could be planted in."


def run_drills(workspace: Workspace, only: Sequence[str], asked: date | None, sweep: Sweep) -> Drilled:
    drills, wanted = Drills.shipped(), set(map(name_key, only))
    if wanted - {name_key(each) for name, drill in drills.items() for each in (name, drill.ground)}:
        named = dict.fromkeys(drill.ground for drill in drills.values())
        raise Refused(f"--only takes a ground ({', '.join(named)}) or a drill ({', '.join(drills)}).")
    drills = {n: drill for n, drill in drills.items() if not wanted or wanted & {name_key(n), name_key(drill.ground)}}
    sweep.say("Fitting the world")
    with workspace.untouched_book(asked) as book:
        label, scenario = todays_world(book)
        grounds = {name: ground_for(name, book, scenario) for name in sorted({d.ground for d in drills.values()})}
    del book  # it can be as large as a drill
    give_back_memory()
    findings, warnings = list[Finding](), list[str]()
    for name, ground in grounds.items():
        here = {each: drill for each, drill in drills.items() if drill.ground == name}
        runs = (
            []
            if isinstance(ground, str)
            else sweep.run(f"Drilling on {name}", ground, [(here, seed) for seed in sweep.each_seed])
        )
        lack = ground if isinstance(ground, str) else _NOTHING_TO_PLANT_IN
        warnings += [] if isinstance(ground, str) else ground.warnings
        for each, drill in here.items():
            planted, healthy = ([run[key] for run in runs] for key in (each, ""))
            findings += [finding(each, drill, gate, planted, healthy, lack) for gate in drill.gates]
    found = Drilled(label, scenario.applications_a_day, sweep.seeds, sweep.seed, tuple(findings), tuple(warnings))
    workspace.publish("drill.json", to_json(found).decode())  # for the quarterly pack
    page = shadow_report("drill", found, rehearsal=workspace.is_rehearsal)
    return replace(found, report=str(workspace.publish("drill.html", page)))
