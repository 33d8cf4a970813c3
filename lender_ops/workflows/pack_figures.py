"""Computes a pack's figures from one position of the ledger."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

from lender_ops.book.book import Book
from lender_ops.decisions.alerts import CHECK
from lender_ops.decisions.status import Status as Standing
from lender_ops.decisions.status import status_of
from lender_ops.fairness.findings import MONITOR
from lender_ops.fairness.withholding import without
from lender_ops.governance import activity as figures
from lender_ops.governance.activity import Headline
from lender_ops.governance.quarter import Quarter
from lender_ops.ledger import models, records
from lender_ops.ledger.erasures import Erasures
from lender_ops.moments import day_of
from lender_ops.reporting.night import Night
from lender_ops.reporting.pack import STORED, Annex, Pack, Restated, Sealed, Since
from lender_ops.reporting.pages import title
from lender_ops.results import Status, gravest
from lender_ops.scoring import card
from lender_ops.servicing import findings
from lender_ops.shadow import fit, transport_grid
from lender_ops.shadow.drilled import Drilled
from lender_ops.shadow.outputs import WhatIf
from lender_ops.workflows import worlds
from lender_ops.workflows.fairness import in_full
from lender_ops.workflows.night import compute

KIND, DRAFT = "pack", "pack draft"
_SEE_THE_ANNEX = "See the fair-lending annex."
_MOST_IMPORTS, _MOST_NAMED = 200, 5
_IN_PLAIN_WORDS = {
    "performance": "Loans are not repaying as the reference period or the score would suggest",
    "rates": "The way that applications are decided or taken up has moved",
    **dict.fromkeys(("drift", "joint_drift"), "Applicants, or the data on them, have changed"),
    **dict.fromkeys(("freshness", "volume", "coverage"), "A data feed is late or incomplete"),
    **dict.fromkeys(("lottery", "expansion"), "A lending test is not running as planned"),
    "servicing": "Collections have changed, or a test of them is at fault",
    "reasons": "The reasons that applicants are given have changed",
}
_WORDS = {
    "applications": "Applications in the quarter", "approved": "Approved", "declined": "Declined",
    "loans": "Loans booked",
    "principal": "Principal lent", "matured": "Matured loans in the book", "bads": "Of them bad",
}  # fmt: skip


def computed(book: Book, quarter: Quarter, version: str, drills: Drilled | None, what_ifs: WhatIf | None) -> Sealed:
    """Research runs count whatever their date, since people make them after the quarter's end."""
    view, night, standing = book.view, compute(book, version), status_of(book.standing, book.ends_at - 1)
    runs = {
        kind: records.latest_run(view, kind, records.ANY_DAY)
        for kind in (worlds.KIND, transport_grid.RUN, findings.RUN)
    }
    annex = Annex(in_full(book, night.reference), _gates(standing, night)) if night.fairness else None
    checks = tuple(check for check in night.checks if check.monitor != MONITOR)
    night = replace(
        night,
        status=gravest(check.status for check in checks),
        checks=checks,
        changes=(),
        previous_date=None,
        settings=night.settings.without_the_service(),
        fairness=None,
        expansions=tuple(replace(each, fairness=None) for each in night.expansions),
        servicing=findings.STORED.validate_json(stored) if (stored := runs[findings.RUN]) else None,
    )
    earlier, loads, erasures = _earlier(book, quarter), figures.loads(book), Erasures.of(view)
    fair_lending = annex.review.status if annex else None
    reorders = night.servicing is not None and night.servicing.verdict == "ranking_change"
    status = gravest([night.status, fair_lending or "insufficient", "fail" if reorders else "pass"])
    pack = Pack(
        quarter=quarter,
        date=night.date,
        position=view.position,
        head=view.hash,
        status=status,
        verdict=_verdict(status, night, fair_lending) + " Collections change how the score ranks." * reorders,
        decisions_needed=tuple(_decisions_needed(night, standing, quarter, fair_lending)),
        headline=Headline.of(book, quarter),
        headline_before=Headline.of(book, quarter.before),
        since=_since(book, earlier, night, loads, erasures) if earlier else None,
        spending=tuple(figures.spending(book, quarter)),
        standing=standing,
        models=tuple(map(card.STORED.validate_json, models.cards(view, book.day).values())),
        change_log=tuple(figures.change_log(book, quarter)),
        imports=tuple(loads[earlier["last_import"] if earlier else 0 :][-_MOST_IMPORTS:]),
        last_import=len(loads),
        overrides=tuple(figures.overrides(book, quarter)),
        erasures={"erased": len(erasures.erased), "pending": len(erasures.pending), "held": len(erasures.held)},
        night=night,
        fair_lending=fair_lending,
        fit=fit.STORED.validate_json(stored) if (stored := runs[worlds.KIND]) else None,
        grids=transport_grid.STORED.validate_json(stored) if (stored := runs[transport_grid.RUN]) else None,
        drills=drills,
        what_ifs=what_ifs,
    )
    content = STORED.dump_python(Sealed(pack, annex), mode="json")
    restricted = sorted(
        {text for each in annex.gates.values() for text in each} if annex else (), key=len, reverse=True
    )
    return STORED.validate_json(json.dumps(content | {"pack": without(content["pack"], restricted, _SEE_THE_ANNEX)}))


def _gates(standing: Standing, night: Night) -> dict[str, tuple[str, ...]]:
    found = {
        p.name: p.fairness.findings for p in standing.plans if p.fairness and p.fairness.status in ("watch", "waived")
    }
    for each in night.expansions:
        if each.fairness and (
            messages := tuple(check.message for check in each.fairness.checks if check.status != "pass")
        ):
            found[f"{each.plan.name}, its next step"] = messages
    return found


def _earlier(book: Book, quarter: Quarter) -> dict[str, Any] | None:
    """As plain JSON, since another release may have stored it."""
    stored = records.run_before(book.view, KIND, day_of(quarter.first))
    return json.loads(stored)["pack"] if stored else None


def _since(book: Book, earlier: dict[str, Any], night: Night, loads: list[figures.Load], erasures: Erasures) -> Since:
    quarter = Quarter.named(earlier["quarter"]["name"])
    now = asdict(Headline.of(Book(book.view, book.settings, day_of(quarter.last), book.folder), quarter))
    restated = tuple(
        Restated(_WORDS[n], earlier["headline"][n], value)
        for n, value in now.items()
        if value != earlier["headline"][n]
    )
    later, undone_then = (
        loads[earlier["last_import"] :],
        {each["number"] for each in earlier["imports"] if each["undone"]},
    )
    causes = [
        f"Import {each.number} ({each.source}) restated {each.restated:,} rows."
        for each in later
        if each.restated and not each.undone
    ]
    causes += [
        f"Import {e['number']} ({e['source']}) was undone."
        for e in earlier["imports"]
        if loads[e["number"] - 1].undone and e["number"] not in undone_then
    ]
    was, settings = earlier["night"]["settings"], book.settings.model_dump(mode="json")
    causes += [
        f"The settings' [{name}] changed." for name in ("outcome", "score", "economics") if was[name] != settings[name]
    ]
    if restated and later:
        causes.append(
            f"{len(later):,} later imports added {sum(each.added for each in later):,} rows, "
            f"which may include late facts about that quarter."
        )
    if count := len(erasures.erased) - earlier["erasures"]["erased"]:
        causes.append(
            f"The personal values of {count:,} applications were erased, which can move figures that rest on features."
        )
    before = {(check["monitor"], check["subject"]): check["status"] for check in earlier["night"]["checks"]}
    moved = ((check, before.get((check.monitor, check.subject), "pass")) for check in night.checks)
    statuses = (
        f"{title(check)} went from {then} to {check.status}"
        for check, then in moved
        if (then == "fail") != (check.status == "fail")
    )
    return Since(quarter.name, earlier["position"], earlier["head"], restated, tuple(causes), tuple(statuses))


def _verdict(status: Status, night: Night, fair_lending: str | None) -> str:
    counts = {name: sum(check.status == name for check in night.checks) for name in ("fail", "watch", "insufficient")}
    opening = {
        "fail": "Action is needed.",
        "watch": "Nothing has failed, and some things bear watching.",
        "insufficient": "Nothing has failed, but the data cannot answer every question.",
        "pass": "Every check passes.",
    }[status]
    fairness = {
        None: "Fairness was not assessed.",
        "pass": "The fairness checks pass.",
        "fail": "A fairness check fails.",
    }
    return (
        f"{opening} Of {len(night.checks)} checks on data, applicants and loans, {counts['fail']} failed, "
        f"{counts['watch']} gave a warning "
        f"and {counts['insufficient']} could not be judged. "
        f"{fairness.get(fair_lending, 'The fairness checks leave questions open.')}"
    )


def _decisions_needed(night: Night, standing: Standing, quarter: Quarter, fair_lending: str | None) -> Iterator[str]:
    failing = defaultdict(list)
    for check in night.checks:
        if check.status == "fail" and check.monitor != "alert":
            failing[_IN_PLAIN_WORDS.get(check.monitor, "Other checks fail")].append(check.subject)
    for words, subjects in failing.items():
        more = f" and {len(subjects) - _MOST_NAMED} more" * (len(subjects) > _MOST_NAMED)
        yield f"{words} ({', '.join(subjects[:_MOST_NAMED])}{more}). Order a fix, or accept it."
    if fair_lending == "fail":
        yield "Take up the failing check in the fair-lending annex."
    if alerts := [each for each in standing.alerts if each.kind != CHECK]:
        yield f"Close the open alerts ({len(alerts)})."
    if proposed := [
        plan.name for plan in standing.plans if plan.state == "proposed" and not (plan.ends and plan.ends < night.date)
    ]:
        yield f"Approve or stop the proposed plans: {', '.join(proposed[:_MOST_NAMED])}."
    for each in night.expansions:
        if each.ready:
            yield f"Decide whether {each.plan.name} takes its next step, to {each.next_step}. The evidence allows it."
        elif each.plan.state == "paused" or each.pause:
            yield f"Resume, roll back or stop {each.plan.name}, which is paused."
    if soon := [each for each in standing.waivers if (each.until - quarter.last).days <= 92]:
        yield f"Renew or end the waivers that run out next quarter ({len(soon)})."
    if night.servicing and night.servicing.verdict in ("ranking_change", "level_shift"):
        yield f"Act on the servicing test, which found a {night.servicing.verdict.replace('_', ' ')}."
