"""Fills the templates in `reports/`."""

import json
import operator
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from lender_ops.bundled import bundled
from lender_ops.decisions import pacing
from lender_ops.reporting import phrases, shadow_phrases
from lender_ops.reporting.marks import marked
from lender_ops.results import Check, Unknown, by_gravity
lazy from lender_ops.experiments.brief import Brief
lazy from lender_ops.experiments.progress import Progress
lazy from lender_ops.experiments.replayed import Replayed
lazy from lender_ops.fairness.findings import Review
lazy from lender_ops.monitors.rolls import STAGES
lazy from lender_ops.reporting import charts, fairness_charts, servicing_charts, shadow_charts
lazy from lender_ops.reporting.night import Change, Night
lazy from lender_ops.scoring.card import Card
lazy from lender_ops.servicing.findings import Transport
lazy from lender_ops.settings import Settings
lazy from lender_ops.shadow.transport_grid import Grids

_NAMED_COLUMNS = 4


def templates(own: Path | None = None) -> jinja2.Environment:
    """A template in the folder `own` takes the place of ours of the same name."""
    found = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*filter(None, [own]), bundled("reports")]),
        autoescape=jinja2.select_autoescape(disabled_extensions=["toml"], default=True),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    found.filters["commas"] = "{:,}".format
    found.filters["whole"] = "{:,.0f}".format
    found.filters["about"] = phrases.about
    found.globals["phrases"] = phrases
    found.globals["words"] = shadow_phrases
    found.filters["percent"] = "{:.1%}".format
    found.filters["p_value"] = lambda p: "<0.001" if p < 0.001 else f"{p:.3f}"
    found.filters["toml"] = lambda value: json.dumps(value, ensure_ascii=False)
    found.filters["heading"] = title
    found.filters["plainly"] = phrases.plainly
    found.filters["merged"] = operator.or_
    found.filters["position_of"] = lambda listed, value: listed.index(value) + 1
    found.tests["contains"] = operator.contains
    found.tests["unknown"] = lambda value: isinstance(value, Unknown)
    return found


_ours = cache(templates)


def render(template: str, **values: Any) -> str:
    return _ours().get_template(template).render(values)


def nightly_report(night: Night) -> str:
    return marked(render("nightly.html", **night_values(night)), night)


def night_values(night: Night) -> dict[str, Any]:
    """What the night's sections need, on its own page or in a pack."""
    checks, outcome = sorted(night.checks, key=by_gravity), night.settings.outcome
    return {
        "night": night,
        "checks": checks,
        "not_judged": subjects_by_message([check for check in checks if check.status == "insufficient"]),
        "columns": sorted(night.drift.columns, key=lambda c: (by_gravity(c), -c.gravest.psi)),
        "unit": "days" if outcome and outcome.horizon_days else "months",
        "stages": STAGES,
        "charts": charts,
        "fairness_charts": fairness_charts,
        "servicing_charts": servicing_charts,
    }


def fairness_report(review: Review, settings: Settings) -> str:
    checks = sorted(review.checks, key=by_gravity)
    return render(
        "fairness.html", review=review, settings=settings, checks=checks, in_full=True, fairness_charts=fairness_charts
    )


def servicing_report(found: Transport, grids: Grids | None, settings: Settings) -> str:
    return render("servicing.html", found=found, grids=grids, settings=settings, servicing_charts=servicing_charts)


def model_card(card: Card, *, rehearsal: bool) -> str:
    return render("model.html", card=card, rehearsal=rehearsal)


def plan_brief(brief: Brief, template: str = "plan.html") -> str:
    return marked(render(template, brief=brief, fastest=pacing.FASTEST, highest=pacing.HIGHEST_PROBABILITY), brief)


def memo(found: Progress, settings: Settings) -> str:
    return marked(render("memo.html", found=found, settings=settings, charts=charts), found)


def replay_report(found: Replayed) -> str:
    return render("replay.html", found=found, charts=charts)


def shadow_report(page: str, found: object, *, rehearsal: bool) -> str:
    return render(
        f"shadow/{page}.html", found=found, rehearsal=rehearsal, charts=shadow_charts, servicing_charts=servicing_charts
    )


def subjects_by_message(checks: Sequence[Check]) -> dict[str, list[str]]:
    """One missing input is one finding, however many checks it holds back."""
    grouped = defaultdict(list)
    for check in checks:
        grouped[check.message].append(title(check))
    for message, titles in grouped.items():
        columns = [each for each in titles if each.startswith("Drift: ")]
        if len(columns) > _NAMED_COLUMNS:
            grouped[message] = [each for each in titles if each not in columns] + [f"Drift in {len(columns)} columns"]
    return grouped


def title(check: Check | Change) -> str:
    if check.monitor in ("performance", "coverage"):
        return check.subject[:1].upper() + check.subject[1:]
    return f"{check.monitor.replace('_', ' ').capitalize()}: {check.subject}"
