"""A plan as its author writes it."""

import re
from collections.abc import Mapping
from datetime import date
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from lender_ops.documents import Document, read_toml
from lender_ops.errors import Refused
from lender_ops.settings import MOST_MONEY, Count, Label, Mark, Score, lower_case

Money = Annotated[float, Field(gt=0, le=MOST_MONEY, strict=True)]
Chance = Annotated[float, Field(gt=0, le=1, strict=True)]
Day = Annotated[date, Field(ge=date(2000, 1, 1), le=date(2200, 1, 1))]
ERROR_RATE, MIN_VINTAGES = 0.05, 3


class _File(Document):
    name: Label
    starts: Day | None = None
    ends: Day | None = None
    legal_reference: Label | None = None

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if not re.fullmatch(r"\w([\w .-]{0,58}\w)?", self.name):
            raise ValueError("name takes up to 60 letters and digits, with spaces, dots or dashes between them.")
        if self.starts and self.ends and self.ends < self.starts:
            raise ValueError(f"the plan ends on {self.ends}, before it starts on {self.starts}.")
        return self


class PolicyFile(_File):
    kind: Literal["policy"]
    cutoff: Mark
    model: Label | None = None
    observe_only: bool = Field(default=False, strict=True)


class Assumed(Document):
    """For the planner, in place of the book's own figures."""

    applications_a_day: float | None = Field(default=None, gt=0, le=1e7)
    amount: Money | None = None
    take_up: Chance | None = None
    bad_rate: Chance | None = Field(default=None, lt=1)


class _Lending(_File):
    starts: Day
    ends: Day
    score_version: Label | None = None
    max_amount: Money
    max_principal: Money
    max_pd: Chance | None = None
    max_expected_loss: Money | None = None
    stop_loss: Money | None = None
    offer_days: Count = Field(default=14, le=365)
    booking_report_days: int = Field(default=0, ge=0, le=365, strict=True)
    assume: Assumed = Assumed()

    @model_validator(mode="after")
    def _can_lend(self) -> Self:
        if self.max_amount > self.max_principal:
            raise ValueError("max_amount is more than max_principal, so the draw would never open.")
        if (self.assume.amount or 0) > self.max_amount:
            raise ValueError("amount under [assume] is more than max_amount.")
        if self.max_expected_loss and not self.max_pd:
            raise ValueError("max_expected_loss needs max_pd, which bounds the loss expected of the next loan.")
        return self


class LotteryFile(_Lending):
    kind: Literal["lottery"]
    worst_score: Mark
    worse_than: Mark | None = None
    steps: tuple[Mark, ...] | None = Field(default=None, max_length=50)
    probability: Chance | None = None


class ExpansionFile(_Lending):
    kind: Literal["expansion"]
    cutoffs: tuple[Mark, ...] = Field(min_length=1, max_length=20)
    shares: tuple[Chance, ...] = Field(default=(0.1, 0.5, 1.0), min_length=1, max_length=20)
    caps: tuple[Money, ...] | None = None
    break_even: Chance | None = Field(default=None, ge=0.001, lt=1)
    stress_margin: float | None = Field(default=None, ge=0, lt=1, strict=True)
    min_vintages: Count = Field(default=MIN_VINTAGES, le=120)
    error_rate: float = Field(default=ERROR_RATE, ge=0.0001, le=0.25, strict=True)

    @model_validator(mode="after")
    def _climbs(self) -> Self:
        if any(after <= before for before, after in pairwise(self.shares)):
            raise ValueError("each of shares must be larger than the one before it, as in [0.1, 0.5, 1.0].")
        if len(self.band_caps) != len(self.cutoffs):
            raise ValueError("caps needs one amount for each of cutoffs.")
        if self.caps and sum(self.caps) > self.max_principal + 1e-6:
            raise ValueError("caps add up to more than max_principal.")
        if min(self.band_caps) < self.max_amount:
            raise ValueError("max_amount is more than a band's part of max_principal, so its draw would never open.")
        return self

    @property
    def band_caps(self) -> tuple[float, ...]:
        return (self.max_principal / len(self.cutoffs),) * len(self.cutoffs) if self.caps is None else self.caps

    @property
    def probability(self) -> float:
        """At the first step."""
        return self.shares[0]


class SplitFile(_File):
    kind: Literal["servicing"]
    starts: Day
    ends: Day
    shares: dict[str, Chance] = Field(min_length=2, max_length=6)
    max_accounts: Count
    max_days_past_due: Count = 30
    max_harm: float = Field(default=0.25, ge=0, le=10, strict=True)
    error_rate: float = Field(default=ERROR_RATE, ge=0.0001, le=0.25, strict=True)

    @model_validator(mode="after")
    def _covers_everyone(self) -> Self:
        if abs(sum(self.shares.values()) - 1) > 1e-6 or min(self.shares.values()) < 0.05:
            raise ValueError("shares must add up to 1, and each must be at least 0.05.")
        if len({name.lower() for name in self.shares}) < len(self.shares):
            raise ValueError("shares names one policy twice.")
        return self


LendingFile = LotteryFile | ExpansionFile
PlanFile = PolicyFile | LendingFile | SplitFile
_KINDS: dict[Any, type[PlanFile]] = {
    "lottery": LotteryFile,
    "expansion": ExpansionFile,
    "policy": PolicyFile,
    "servicing": SplitFile,
}


def read_plan(source: Path | Mapping[str, Any]) -> PlanFile:
    content, origin = (read_toml(source), str(source)) if isinstance(source, Path) else (source, "The plan")
    kind = str(lower_case(content.get("kind")))
    if kind not in _KINDS:
        raise Refused(f'{origin}: kind must be "lottery", "expansion", "policy" or "servicing".')
    return _KINDS[kind].check({**content, "kind": kind}, origin)


def band_of(file: LendingFile, score: Score) -> tuple[float, float]:
    """The least safety that is ever drawn, and the least above it that is not."""
    assert score.cutoff is not None
    cutoff = score.safety(score.cutoff)
    if isinstance(file, ExpansionFile):
        floors = safeties(score, *file.cutoffs)
        if any(after >= before for before, after in pairwise([cutoff, *floors])):
            raise Refused(f"Each of cutoffs must be worse than the one before it, from {score.written(cutoff)} on.")
        return floors[-1], cutoff
    worse_than = score.cutoff if file.worse_than is None else file.worse_than
    floor, top, *steps = safeties(score, file.worst_score, worse_than, *file.steps or ())
    if top > cutoff:
        raise Refused(f"worse_than is better than the cutoff, {score.written(cutoff)}. Only declines are drawn.")
    if floor >= top:
        raise Refused(f"worst_score must be worse than {score.written(top)}, where the band ends, so nobody is in it.")
    if any(not floor <= step <= top for step in steps):
        raise Refused(f"Each of steps must lie between {score.written(floor)} and {score.written(top)}.")
    return floor, top


def safeties(score: Score, *marks: float | str) -> list[float]:
    try:
        return [score.safety(mark) for mark in marks]
    except ValueError as error:
        raise Refused(f"The plan's scores do not fit [score] in the settings: {error}") from error
