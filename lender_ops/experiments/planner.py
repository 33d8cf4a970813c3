"""Prices a plan on the lender's own book, and drafts the terms that a proposal freezes."""

from dataclasses import replace

import numpy as np

from lender_ops.book.book import Book
from lender_ops.decisions import draw
from lender_ops.decisions.plan_files import ExpansionFile, PlanFile, PolicyFile, SplitFile
from lender_ops.decisions.plans import Terms
from lender_ops.errors import Refused
from lender_ops.experiments.brief import Brief, Swap
from lender_ops.experiments.demand import recent
from lender_ops.experiments.expansion_pricing import ExpansionPricing
from lender_ops.experiments.lottery_pricing import LotteryPricing
from lender_ops.experiments.prospects import CHANCE
from lender_ops.experiments.split_pricing import split_brief
from lender_ops.ledger import models
from lender_ops.moments import date_at
from lender_ops.results import Unknown
from lender_ops.settings import Score


def priced(file: PlanFile, book: Book, now: int, chance: float = CHANCE) -> tuple[Terms, Brief]:
    settings = book.settings
    if not 0.5 <= chance <= 0.99:
        raise Refused("--chance must be from 0.5 to 0.99.")
    if settings.score is None and not isinstance(file, SplitFile):
        raise Refused("A plan needs a [score] table in lender-ops.toml.")
    scale = settings.score or Score(higher_is="safer")  # a split reads no score
    terms = Terms(file=file, settings=settings, score=scale, score_version=None)
    if terms.ends_at <= now:
        raise Refused(f"{file.name} ended on {file.ends}, which has passed.")
    policy = book.standing.policy(max(now, terms.starts_at))
    terms = terms.model_copy(update={"cutoff_before": policy.score.cutoff if policy else None})
    in_force = policy.score if policy and policy.score.has_the_scale_of(scale) else None
    brief = Brief(
        name=file.name,
        kind=file.kind,
        plan=file,
        lender=settings.name,
        currency=settings.currency,
        band="",
        cutoff=in_force.written_cutoff if in_force else None,
        score_version=None,
        horizon=book.horizon.describe(book.horizon.length) if book.horizon else None,
        forecast=Unknown("the book has no recent scored applications"),
        assumptions=(),
        warnings=(),
        priced_on=date_at(now, settings.timezone),
        position=book.position,
        rehearsal=settings.rehearsal,
    )
    if isinstance(file, SplitFile):
        return terms.model_copy(update={"hash_version": draw.VERSION}), split_brief(file, book, brief)
    if isinstance(file, PolicyFile):
        return _policy(file, book, terms, brief, in_force.cutoff if in_force else None)
    if policy is None or in_force is None:
        raise Refused("This plan needs a cutoff on the settings' scale. Give one under [score], or approve a policy.")
    score = in_force.model_copy(update={"required_checks": in_force.required_checks + scale.required_checks})
    version = file.score_version or policy.model or book.applications.version_in_force
    terms = _of_version(terms, version, book).model_copy(update={"score": score, "hash_version": draw.VERSION})
    if isinstance(file, ExpansionFile):
        return ExpansionPricing(file, book, terms, now, chance).result(brief)
    return LotteryPricing(file, book, terms, now, chance).result(brief)


def _policy(
    file: PolicyFile, book: Book, terms: Terms, brief: Brief, before: float | str | None
) -> tuple[Terms, Brief]:
    score = terms.score.check(terms.score.model_dump() | {"cutoff": file.cutoff}, "The plan's cutoff")
    terms = _of_version(terms, file.model, book).model_copy(update={"score": score})
    applications, limit = book.applications, score.safety(file.cutoff)
    brief = replace(brief, band=f"{score.written_cutoff} or better", score_version=file.model)
    chosen, days, _ = recent(book, ~np.isnan(applications.safety))
    old_limit = None if before is None else score.safety(before)
    is_known = applications.version_in_force in (None, file.model or applications.version_in_force)
    if chosen.any() and is_known and not terms.challenger:
        safety = np.where(applications.knocked_out, -np.inf, applications.safety)[chosen]
        after, earlier = safety >= limit, safety >= (limit if old_limit is None else old_limit)
        rates = None if old_limit is None else float(earlier.mean()), float(after.mean())
        swap = Swap(len(safety), days, *rates, int((after & ~earlier).sum()), int((earlier & ~after).sum()))
        brief = replace(brief, forecast=swap)
    if old_limit is not None and limit < old_limit and not file.observe_only:
        warning = (
            "This approves people whom the policy declined, with no cap on the money. Their risk is unidentified "
            "unless the evidence map shows their band as randomized."
        )
        brief = replace(brief, warnings=(warning,))
    return terms, brief


def _of_version(terms: Terms, version: str | None, book: Book) -> Terms:
    return terms.model_copy(
        update={"score_version": version, "challenger": version if version in models.cards(book.view) else None}
    )
