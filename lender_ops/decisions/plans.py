"""The terms that a proposal freezes, and a plan's life."""

import hashlib
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field

from lender_ops.decisions.plan_files import PlanFile
from lender_ops.documents import Document
from lender_ops.moments import end_of, start_of
from lender_ops.settings import Score, Settings

State = Literal["proposed", "approved", "active", "ended", "stopped", "complete"]
_FOREVER = 2**62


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
