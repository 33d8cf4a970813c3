"""Plan files, the terms that a proposal freezes, and a plan's life."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from lender_ops.documents import Document, read_toml
from lender_ops.errors import Refused
from lender_ops.moments import end_of, start_of
from lender_ops.settings import MOST_MONEY, Count, Label, Mark, Score, Settings, lower_case

State = Literal["proposed", "approved", "active", "ended", "stopped", "complete"]
Money = Annotated[float, Field(gt=0, le=MOST_MONEY, strict=True)]
Chance = Annotated[float, Field(gt=0, le=1, strict=True)]
Day = Annotated[date, Field(ge=date(2000, 1, 1), le=date(2200, 1, 1))]
ERROR_RATE, MIN_VINTAGES = 0.05, 3
_FOREVER = 2**62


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


class Rates(Document):
    """The planner's figures. `floors` holds the least safety of each step, best step first."""

    floors: tuple[float, ...]
    rates: tuple[float, ...]
    flow: float
    """The principal that these rates would offer in a day, in minor units."""
    take_up: float
    loss_per_pd: float | None
    """A loan's lifetime loss, as a share of its principal, for each unit of its PD."""
    loss_given_default: float | None
    loss_rate: float | None
    """The loss expected of the average offer, as a share of its principal."""

    def loss_at(self, pd: float | None) -> float:
        assert pd is not None and self.loss_per_pd is not None and self.loss_given_default is not None
        return min(pd * self.loss_per_pd, self.loss_given_default)


class Hurdle(Document):
    """What one band must show. Rates are shares of principal that go bad within the horizon."""

    break_even: float
    stress_margin: float
    loan_size: float
    """The mean loan by money, in minor units. It sets how soon the test speaks, and not how often it errs."""
    loss_given_default: float
    share_by_horizon: float
    assumed_bad_rate: float | None


class Judging(Document):
    """How an expansion's steps are judged."""

    hurdles: tuple[Hurdle, ...] | None
    lack: str | None
    """What was unknown about the loans' life, so that no step can advance."""
    timing: tuple[float, ...]
    """The share of the horizon's bads that have come, at even steps from booking to the horizon."""
    pricing_version: str | None
    servicing_policy: str | None
    first_verdict_on: date | None = None
    """As the planner expected it."""


class Terms(Document):
    """All that an approver agrees to. Nothing in it changes afterwards."""

    file: Annotated[PlanFile, Field(discriminator="kind")]
    settings: Settings
    score: Score
    """With the cutoff that the plan sets, or for one that lends the one in force when it was proposed."""
    score_version: str | None
    cutoff_before: float | str | None = None
    """The cutoff that it was priced against."""
    rates: Rates | None = None
    hash_version: int | None = None
    judging: Judging | None = None
    challenger: str | None = None
    """The `score_version`, if it is a model that the ledger holds."""
    challenger_features: tuple[str, ...] = ()

    @cached_property
    def starts_at(self) -> int:
        return start_of(self.file.starts, self.settings.timezone) if self.file.starts else -_FOREVER

    @cached_property
    def ends_at(self) -> int:
        return end_of(self.file.ends, self.settings.timezone) if self.file.ends else _FOREVER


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


class Clearance(Document):
    """What the fairness gate said when a plan or a step went live."""

    status: Literal["pass", "watch", "waived", "not assessed", "exempt"]
    findings: tuple[str, ...] = ()
    waived: tuple[str, ...] = ()
    """The checks that would have blocked it."""
    rests_on: tuple[str, ...] = ()
    """Earlier plans whose waivers it shares."""


@dataclass
class Plan:
    terms: Terms
    digest: str
    proposed_by: str
    approved_by: str | None = None
    approved_at: int | None = None
    legal_reference: str | None = None
    key_fingerprint: str | None = None
    stopped_by: str | None = None
    stopped_at: int | None = None
    stop_reason: str | None = None
    completed_at: int | None = None
    """When an expansion's last step became the policy."""
    clearance: Clearance | None = None
    """From its approval, or its latest step."""

    @classmethod
    def proposed(cls, stored_terms: str, by: str) -> Self:
        terms = Terms.model_validate_json(stored_terms)
        digest = hashlib.sha256(stored_terms.encode()).hexdigest()[:12]
        return cls(terms, digest, by, legal_reference=terms.file.legal_reference)

    @property
    def name(self) -> str:
        return self.terms.file.name

    @property
    def begins_at(self) -> int:
        return max(self.terms.starts_at, self.approved_at or -_FOREVER)

    @property
    def over_at(self) -> int:
        """When it makes, or made, its last offer."""
        return min(self.terms.ends_at, self.stopped_at or _FOREVER, self.completed_at or _FOREVER)

    def state(self, now: int) -> State:
        if self.stopped_at is not None:
            return "stopped"
        if self.approved_at is None:
            return "proposed"
        if self.completed_at is not None:
            return "complete"
        if now < self.terms.starts_at:
            return "approved"
        return "active" if now < self.terms.ends_at else "ended"
