"""The demo's last months: a week of observing, and then live decisions with a lottery and an expansion."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import pandas as pd

from lender_ops.decisions.requests import Answer
from lender_ops.reporting.pages import render
from lender_ops.stats import Floats
from lender_ops.workflows.lender import Lender
from lender_ops.workflows.throwaway import Clock, set_secret

LARGER_BOOKING = "One lottery loan was booked for more than its offer."
_OBSERVED_DAYS, _LOTTERY_DAYS, _EXPANSION_DAYS = 7, 180, 730
EXPANSION, LOTTERY = "next-band", "near-cutoff"
_SENT = ("application_id", "applicant_id", "amount", "score", "pd", "segment")


@dataclass(frozen=True)
class Live:
    brief: str
    winners: list[int]


def go_live(
    lender: Lender, clock: Clock, table: pd.DataFrame, books_after_days: Floats, progress: Callable[[str], None]
) -> Live:
    """`table` holds what the lender would have done by itself, and its index is each applicant's place in the world."""
    folder, settings = lender.workspace.folder, lender.workspace.settings()
    features = [*settings.feature_types, *settings.protected]
    progress("Pricing and approving a lottery and an expansion")
    brief = _start_plans(lender, folder, clock.now)
    winners, planted = [], False
    bookings: dict[datetime, list[dict[str, Any]]] = defaultdict(list)
    for _, applied in table.groupby("applied_at"):
        day = clock.now = applied["applied_at"].iloc[0].tz_localize("UTC") + timedelta(hours=12)
        progress(f"Deciding {day:%d %B}")
        rows = applied.to_dict("records")
        requests = [_request(row, features) for row in rows]
        facts = bookings.pop(day, [])
        for place, row, answer in zip(applied.index, rows, lender.decide_all(requests), strict=True):
            assert isinstance(answer, Answer)
            about, won = {"application_id": answer.application_id}, "won" in answer.rules
            if answer.observe_only:
                own = (*_SENT, *features, "applied_at", "decision", "knockout", "override")
                facts.append({name: row[name] for name in own if not pd.isna(row[name])})
            elif row["override"] and not won:
                why = {"override_by": "underwriting desk", "override_reason": "Near the cutoff, and a long customer"}
                facts.append(about | why | {"decision": "approved", "override": True})
            winners += [place] * won
            if (won or row["decision"] == "approved") and books_after_days[place] < len(table):
                booked_at = day + timedelta(days=books_after_days[place])
                extra = 500 * (won and answer.plan == LOTTERY and not planted)
                planted |= bool(extra)
                bookings[booked_at].append(about | {"booked_at": booked_at, "principal": row["amount"] + extra})
        lender.post(facts)
    fresh = (
        request | {"application_id": f"TRY-{n}", "applicant_id": f"TRY-{n}"}
        for n, request in enumerate(requests[:8], 1)
    )
    (folder / "exports" / "requests.jsonl").write_text("".join(json.dumps(each) + "\n" for each in fresh))
    return Live(brief, winners)


def _start_plans(lender: Lender, folder: Path, start: datetime) -> str:
    set_secret(folder, "The demo draws the same winners every time.")
    (folder / "plans").mkdir(exist_ok=True)
    live = start.date() + timedelta(days=_OBSERVED_DAYS)
    dates = {
        "observe": (start.date(), _OBSERVED_DAYS),
        EXPANSION: (live, _EXPANSION_DAYS),
        LOTTERY: (live, _LOTTERY_DAYS),
    }
    for name, (first, days) in dates.items():
        path = folder / "plans" / f"{name}.toml"
        path.write_text(render(f"demo/{name}.toml", starts=first, ends=first + timedelta(days=days - 1)))
        proposal = lender.propose(path, by="risk analyst")
        lender.approve(name, by="credit officer")
    return proposal.report


def _request(row: dict[Any, Any], features: list[str]) -> dict[str, Any]:
    return {name: row[name] for name in _SENT} | {
        "checks": {"identity": not row["knockout"], "affordability": True},
        "features": {name: row[name] for name in features if not pd.isna(row[name])},
    }
