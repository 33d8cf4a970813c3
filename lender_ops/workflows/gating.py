"""Joins plans with stored models, the fairness gate and waivers."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

from lender_ops.decisions.gate import Gate
from lender_ops.decisions.plan_files import PlanFile, PolicyFile
from lender_ops.decisions.plans import Terms
from lender_ops.decisions.standing import Standing
from lender_ops.decisions.tokens import person
from lender_ops.decisions.waivers import LONGEST_DAYS, Waiver, name_of
from lender_ops.errors import Refused
from lender_ops.fairness.findings import KINDS
from lender_ops.ledger import models, records, tables
from lender_ops.ledger.view import View
from lender_ops.moments import date_at, day_of
from lender_ops.results import Check
from lender_ops.settings import Settings
lazy from lender_ops.book.book import Book
lazy from lender_ops.experiments.brief import Brief
lazy from lender_ops.fairness.gate import gate_for_plan
lazy from lender_ops.scoring import catalog
lazy from lender_ops.scoring.beside import swap_for
lazy from lender_ops.scoring.card import STORED
lazy from lender_ops.scoring.challenger import Scorer
lazy from lender_ops.shadow.sweeps import on_one_thread


def with_its_model(file: PlanFile, view: View) -> PlanFile:
    """A stored model's name, however it was typed."""
    if not isinstance(file, PolicyFile) or not file.model:
        return file
    held = {name.casefold(): name for name in models.cards(view)}
    return file.model_copy(update={"model": held.get(file.model.casefold(), file.model)})


def with_its_challenger(terms: Terms, brief: Brief, book: Book, now: int) -> tuple[Terms, Brief]:
    """What a policy's challenger would have done, or a warning that the policy has none."""
    if not isinstance(terms.file, PolicyFile):
        return terms, brief
    held, warnings = models.cards(book.view), list(brief.warnings)
    in_force = book.standing.policy(max(now, terms.starts_at), binding=True)
    if terms.challenger:
        scorer = _fit_to_go_live(terms, book)
        swap, unsupported = swap_for(book, scorer, terms.score)
        blind = (
            f"{unsupported:,} of the newly approved are unlike anyone who was funded, so their risk is unidentified."
        )
        warnings += [*[blind] * bool(unsupported), *STORED.validate_json(held[terms.challenger]).warnings]
        terms = terms.model_copy(
            update={"challenger_features": tuple(dict.fromkeys([*scorer.feature_types, *scorer.inputs]))}
        )
        brief = replace(brief, forecast=swap)
    elif in_force and in_force.challenger:
        warnings.append(
            f"This turns {in_force.challenger} off, so a request with no score will be referred. To keep it, "
            f'add model = "{in_force.challenger}".'
        )
    elif terms.score_version and held:
        warnings.append(
            f"{terms.score_version} is not a stored model ({', '.join([*held][-5:])}), "
            f"so requests must bring its score."
        )
    return terms, replace(brief, warnings=tuple(warnings))


def gate_for(terms: Terms, book: Book, now: int) -> Gate:
    if terms.challenger and isinstance(terms.file, PolicyFile):
        _fit_to_go_live(terms, book)
    return (
        on_one_thread(gate_for_plan, book, terms, now) if book.settings.protected else gate_for_plan(book, terms, now)
    )


def _fit_to_go_live(terms: Terms, book: Book) -> Scorer:
    """No waiver lifts these refusals."""
    assert terms.challenger and terms.score.cutoff is not None
    name, scorer = terms.challenger, Scorer.of(models.stored(book.view, terms.challenger))
    scorer.check_scale(terms.score)
    if scorer.model.scale is None and terms.score.higher_is == "riskier" and not 0 <= float(terms.score.cutoff) <= 1:
        raise Refused(f"The score of {name} is its PD, so the cutoff must be from 0 to 1.")
    for feature in (*scorer.feature_types, *scorer.inputs):
        if why := catalog.objection(book.settings, feature):
            raise Refused(f"{name} cannot go live. It uses {feature}, and {why}. Train a model without it.")
    for feature, kind in scorer.feature_types.items():
        if book.settings.feature_types.get(feature) != kind:
            raise Refused(f"{name} cannot go live. It uses {feature}, which [features] no longer declares as it did.")
    return scorer


def waive(standing: Standing, last_night: Sequence[Check], waiver: Waiver, now: int) -> Waiver:
    today = date_at(now, standing.settings.timezone)
    if not today <= waiver.until <= today + timedelta(days=LONGEST_DAYS):
        raise Refused(f"A waiver's last day must be from today, {today}, to {LONGEST_DAYS} days from now.")
    if not waiver.reason:
        raise Refused("A waiver needs a reason.")
    known = [*_fairness_checks(standing.settings), *last_night]
    if not any(waiver.covers(name_of(each)) for each in known):
        names = dict.fromkeys(name_of(each) for each in known if each.status != "pass")
        raise Refused(
            f"There is no check named {waiver.check!r}. These can be waived: {', '.join([*names][:40]) or 'none'}."
        )
    if waiver.plan is not None:
        plan = standing.plan_named(waiver.plan)
        if person(waiver.by) == person(plan.proposed_by):
            raise Refused(f"{plan.proposed_by} proposed {plan.name}, so someone else must waive its findings.")
        if not any(waiver.covers(name_of(each)) for each in _fairness_checks(standing.settings)):
            raise Refused("Only a fairness check can be waived for a plan.")
        waiver = replace(waiver, plan=plan.name)
    about = {"finding": waiver.check, "plan": waiver.plan, "by": waiver.by, "reason": waiver.reason}
    standing.note(tables.waivers, at=now, until=day_of(waiver.until), **about)
    return waiver


def waived(checks: Sequence[Check], waivers: Sequence[Waiver]) -> Iterator[Check]:
    """A waived failure stays in sight, on watch."""
    for check in checks:
        waiver = next((each for each in waivers if each.plan is None and each.covers(name_of(check))), None)
        yield (
            replace(check, status="watch", message=f"{check.message} {waiver.sentence}")
            if waiver and check.status == "fail"
            else check
        )


def _fairness_checks(settings: Settings) -> Iterator[Check]:
    names = [
        *settings.protected,
        *(f"{name} (estimated)" for name, each in settings.protected.items() if each.estimate),
    ]
    for attribute in (*names, *(f"{a} × {b}" for a in names for b in names if a != b)):
        yield from (
            Check("fairness", f"{attribute}: {what}", "pass" if "×" in attribute else "fail", "") for what in KINDS
        )


def latest_checks(view: View) -> Iterator[Check]:
    """An alert is resolved, and an expansion resumed. Neither is waived."""
    for check in json.loads(records.latest_run(view, "nightly", records.ANY_DAY) or "{}").get("checks", ()):
        if check["monitor"] not in ("alert", "expansion", "finding"):
            yield Check(check["monitor"], check["subject"], check["status"], "")
