"""The budget form: its fields to a plan, and its routes."""

import re
from collections.abc import Callable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from lender_ops.decisions.plan_files import read_plan
from lender_ops.errors import Refused
from lender_ops.reporting.pages import plan_brief
from lender_ops.service import reading
from lender_ops.service.console.pages import go_to, page
from lender_ops.service.console.visits import Visit, Visits
from lender_ops.service.context import Context, refusal
from lender_ops.settings import Settings
from lender_ops.workflows.plans import Plans

_LABELS = {
    "name": "The name", "starts": "The first day", "ends": "The last day", "worst_score": "The worst score",
    "worse_than": "The band's top", "cutoffs": "The list of cutoffs", "shares": "The list of shares",
    "cutoff": "The new cutoff", "max_amount": "The largest loan", "max_principal": "The cap",
    "probability": "The flat chance", "stop_loss": "The stop-loss", "max_pd": "The highest PD",
    "offer_days": "The offer's life", "booking_report_days": "The wait for a booking",
    "applications_a_day": "Applicants a day", "amount": "The average loan", "take_up": "Take-up",
    "bad_rate": "The bad rate",
}  # fmt: skip
_ASSUMED = ("applications_a_day", "amount", "take_up", "bad_rate")
_USUAL_DAYS = {"lottery": 180, "expansion": 3 * 365}


def plan_from(form: Mapping[str, str], settings: Settings) -> dict[str, Any]:
    """Only the fields of the chosen kind count. Shares are typed as percentages."""
    mark: Callable[[str], float | str] = str if settings.score and settings.score.grades else float

    def share(typed: str) -> float:
        if not 0 < float(typed.removesuffix("%")) <= 100:
            raise ValueError
        return round(float(typed.removesuffix("%")) / 100, 12)

    def several(read: Callable[[str], Any]) -> Callable[[str], list[Any]]:
        return lambda typed: [read(each) for each in re.findall(r"[^\s,;%]+", typed)]

    lending = {
        "max_amount": float, "max_principal": float, "stop_loss": float, "max_pd": share, "offer_days": int,
        "booking_report_days": int, "applications_a_day": float, "amount": float, "take_up": share, "bad_rate": share,
    }  # fmt: skip
    own: dict[str, dict[str, Any]] = {
        "lottery": lending | {"worst_score": mark, "worse_than": mark, "probability": share},
        "expansion": lending | {"cutoffs": several(mark), "shares": several(share)},
        "policy": {"cutoff": mark, "model": str, "observe_only": bool},
    }
    readers = dict.fromkeys(("kind", "name", "starts", "ends", "legal_reference"), str) | own.get(
        form.get("kind", ""), {}
    )
    plan = {}
    for name in (each for each in readers if each in form):
        try:
            plan[name] = readers[name](form[name])
        except ValueError as error:
            wanted = "a percentage above 0 and up to 100" if readers[name] is share else "plain numbers"
            raise Refused(f"{_LABELS[name]} takes {wanted}, and not {form[name][:40]!r}.") from error
    assumed = {name: plan.pop(name) for name in _ASSUMED if name in plan}
    return plan | ({"assume": assumed} if assumed else {})


def _assumptions_in_the_form(text: str) -> str:
    def reworded(found: re.Match[str]) -> str:
        return " and ".join(_LABELS[each].lower() for each in found[1].split(" and ")) + " under Your own assumptions"

    keys = "|".join(_ASSUMED)
    return re.sub(rf"\b((?:{keys})(?: and amount)?) under \[assume\](?: in the plan)?", reworded, text)


def _in_the_forms_words(message: str) -> str:
    """A plan's faults name the keys of a plan file."""
    names = "|".join(_LABELS)
    lines = (line.removeprefix("The plan: ") for line in _assumptions_in_the_form(message).splitlines())
    lines = (re.sub(rf"^(?:assume\.)?({names})\b", lambda found: _LABELS[found[1]], line) for line in lines)
    keys = "|".join(name for name in _LABELS if "_" in name)
    return "\n".join(re.sub(rf"\b({keys})\b", lambda found: _LABELS[found[1]].lower(), line) for line in lines)


def add_routes(router: APIRouter, context: Context, visits: Visits) -> None:
    def usual_ends(visit: Visit) -> dict[str, str]:
        today = context.workspace.today(visit.settings)
        return {kind: str(today + timedelta(days=days - 1)) for kind, days in _USUAL_DAYS.items()}

    async def form_page(http: Request, visit: Visit, code: int = 200, **shown: str) -> Response:
        policy = (await run_in_threadpool(context.status)).policy
        values = {"error": None, "priced": None} | shown
        return page(http, "budget", code, form=visit.form, policy=policy, usual_ends=usual_ends(visit), **values)

    @router.get("/budget")
    async def blank(http: Request) -> Response:
        visit = await visits.of(http, "propose")
        await run_in_threadpool(context.workers.submit, reading.warm_up)
        today = context.workspace.today(visit.settings)
        visit.form = {"kind": "lottery", "starts": str(today), "ends": usual_ends(visit)["lottery"]}
        return await form_page(http, visit)

    @router.post("/budget/price")
    async def price(http: Request) -> Response:
        visit = await visits.of(http, "propose")
        try:
            file = read_plan({"name": "unnamed"} | plan_from(visit.form, visit.settings))
            brief = await context.of_plans(Plans.preview, file)
        except Refused as error:
            return await form_page(http, visit, priced="", error=_in_the_forms_words(str(error)))
        return await form_page(http, visit, priced=_assumptions_in_the_form(plan_brief(brief, "console/priced.html")))

    @router.post("/budget/dry-run")
    async def dry_run(http: Request) -> Response:
        visit = await visits.of(http, "propose")
        try:
            report = await context.in_a_worker(reading.dry_run, plan_from(visit.form, visit.settings))
        except Refused as error:
            return await form_page(http, visit, 422, error=_in_the_forms_words(str(error)))
        return go_to(http, "/console/reports/", Path(report).name)

    @router.post("/budget/propose")
    async def propose(http: Request) -> Response:
        visit = await visits.of(http, "propose")
        try:
            file = read_plan(plan_from(visit.form, visit.settings))
            found = await context.of_plans(Plans.propose, file, None, visit.who)
        except Refused as error:
            code, message = refusal(http, error)
            return await form_page(http, visit, code, error=_in_the_forms_words(message))
        return go_to(http, "/console/plans/", found.name)
