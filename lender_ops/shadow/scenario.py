"""A scenario: the causal graph, the lender's policy, what data cannot identify, and what goes wrong when."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, InstanceOf, model_validator

from lender_ops.bundled import bundled
from lender_ops.documents import Document
from lender_ops.errors import Refused
from lender_ops.ledger.columns import STANDARD
from lender_ops.moments import DAYS_A_MONTH
from lender_ops.names import name_key
from lender_ops.settings import Share, lower_case
from lender_ops.shadow.leaves import Leaves

STRAIN = "strain"
"""Money trouble that no record shows. Every world has it, and any mechanism may name it as a cause."""
OWN_OPINION = ("score", "pd", "decision")
SHIPPED = ("small-business", "consumer", "merchant")
_MOST_CELLS = 20_000_000
_A_CAUSE = "A cause is a number, or name=level of a category, and is declared before its effect."
Positive = Annotated[float, Field(gt=0)]
Effect = Annotated[float, Field(ge=-50, le=50)]


class Mechanism(Document):
    """A sum of effects. A cause is an earlier variable's standard score, or `name=level` of a category."""

    base: Effect = 0
    causes: dict[str, Effect] = Field(default_factory=dict)
    noise: Effect = 0


class Variable(Document):
    """A category with `levels`, or a number recorded as `centre` + `spread` × its standard score."""

    levels: dict[str, Positive] = Field(default_factory=dict, max_length=100)
    """With causes, a higher sum moves people towards the later levels."""
    causes: dict[str, Effect] = Field(default_factory=dict)
    noise: Effect = 1
    centre: float = 0
    spread: Positive = 1
    shape: Annotated[Literal["plain", "log", "share", "count"], BeforeValidator(lower_case)] = "plain"
    decimals: int = Field(default=0, ge=-9, le=9)
    missing: Share = 0
    needs: str | None = None
    """It is recorded, and scored, only for this `name=level`. It acts on everyone's risk."""
    hidden: bool = False
    protected: bool = False

    @model_validator(mode="after")
    def _fits_its_shape(self) -> Self:
        if self.shape in ("log", "share") and not 0 < self.centre < (1 if self.shape == "share" else 1e15):
            raise ValueError("centre must be above 0 for a log, and between 0 and 1 for a share.")
        if self.shape in ("log", "share") and self.spread > 5:
            raise ValueError("for a log or a share, spread is on the log scale, such as 0.5, and at most 5.")
        if self.levels and abs(sum(self.levels.values()) - 1) > 0.011:
            raise ValueError("the levels' shares must add up to 1.")
        if self.levels and (self.missing or self.needs):
            raise ValueError("missing and needs are for numbers. Give a category a level for its gaps.")
        return self


class Dials(Document):
    """What a lender's own data cannot identify."""

    hidden_confounding: float = Field(default=0.5, ge=0, le=5)
    """The log-odds of going bad that one standard deviation of strain adds."""
    private_information: Share = 0
    """The correlation of officers' judgement with what the record does not show."""
    cutoff_depth: Share | None = None
    """Replaces the lender's own policy. At 0 the record has no say in approval, and at 1 it is a hard cutoff."""
    risk_below_cutoff: float = Field(default=0, ge=-5, le=5)
    """Extra log-odds for each standard deviation by which the record falls short of the cutoff."""


class Policy(Document):
    cutoff: float
    points_per_log_odds: Positive
    score_at_even_odds: float
    knockout_rate: Share = 0
    override_rate: Share = 0
    override_depth: float = 0


class Loans(Document):
    take_up: Mechanism
    term_months: float = Field(gt=0, le=1_200)
    rate: Share
    horizon_months: float = Field(gt=0, le=480)
    bad_days_past_due: int = Field(default=60, gt=0)
    default_timing: float = Field(ge=0.1, le=10)
    """The Weibull shape of the default hazard: above 1, it rises with age."""
    monthly_payoff: float = Field(gt=0, le=30)
    monthly_slip: Share
    """The chance of a late payment that is then made good."""
    charge_off_days: int
    share_of_bads_by_horizon: float | None = Field(default=None, gt=0, le=1)
    """With it, risk is the bad rate as it is seen, and only the other loans pay off. Without it, the two race."""

    @model_validator(mode="after")
    def _goes_bad_first(self) -> Self:
        if self.charge_off_days < self.bad_days_past_due:
            raise ValueError("charge_off_days must be at least bad_days_past_due.")
        return self

    @property
    def horizon_days(self) -> float:
        return self.horizon_months * DAYS_A_MONTH

    @property
    def first_bad_day(self) -> float:
        """No loan can be bad before its first payment is that overdue."""
        return min(DAYS_A_MONTH + self.bad_days_past_due, 0.75 * self.horizon_days)


class Economics(Document):
    """Over a loan's life, as shares of its principal."""

    margin: Positive
    loss_given_default: float = Field(gt=0, le=1)
    share_of_bads_by_horizon: float = Field(default=1, gt=0, le=1)


class Servicing(Document):
    """A collections policy that takes this share of the loans made in the last so many days."""

    share: Share = 1
    days_before_end: int | None = None
    effect: Mechanism = Mechanism()


class Shock(Document):
    """For these dates, every open loan goes bad at this many times its usual hazard."""

    days_before_end: int
    days: int = Field(gt=0)
    hazard: float = Field(gt=0, le=100)


class Change(Document):
    story: str
    days_before_end: int
    where: str | None = None
    shift: dict[str, Effect] = Field(default_factory=dict)
    missing: dict[str, Share] = Field(default_factory=dict)


class EarlierTest(Document):
    """A randomized test that the lender ran by itself, from the start of its history."""

    worst_score: float
    max_amount: float
    probability: float = Field(gt=0, lt=1)
    days_before_end: int


class Scenario(Document):
    name: str
    days: int = Field(gt=0, le=20_000)
    applications_a_day: float = Field(gt=0, le=1e6)
    weekday_weights: tuple[Positive, ...] = Field(default=(1,) * 7, min_length=7, max_length=7)
    variables: dict[str, Variable] = Field(default_factory=dict, max_length=1_000)
    learned: dict[str, InstanceOf[Leaves]] = Field(default_factory=dict)
    """A fitted world has these in place of `variables` and `policy`."""
    risk: Mechanism
    """The true log-odds of going bad within the horizon, before the dials."""
    model: Mechanism
    """The log-odds that the lender believes."""
    policy: Policy | None = None
    loans: Loans
    economics: Economics | None = None
    dials: Dials = Dials()
    servicing: dict[str, Servicing] = Field(default_factory=dict)
    shock: Shock | None = None
    earlier_test: EarlierTest | None = None
    changes: tuple[Change, ...] = ()

    @model_validator(mode="after")
    def _causes_come_first(self) -> Self:
        if self.learned:
            return self
        amount = self.variables.get("amount")
        if (
            self.policy is None
            or amount is None
            or amount.levels
            or amount.hidden
            or amount.protected
            or amount.missing
            or amount.needs
        ):
            raise ValueError("a scenario needs a [policy], and a number with no gaps named amount under [variables].")
        if STRAIN in self.variables:
            raise ValueError(f"{STRAIN} is built in. Set its weight with hidden_confounding under [dials].")
        for name in self.variables:
            if "=" in name or name in {column.name for column in STANDARD} - {"amount", "segment"}:
                raise ValueError(f"{name} is one of our own columns, or holds an =. Give that variable another name.")
        known = {STRAIN}
        later = {"risk": self.risk, "model": self.model, "take_up": self.loans.take_up}
        later |= {f"servicing.{name}": each.effect for name, each in self.servicing.items()}
        nodes: list[tuple[str, Variable | Mechanism]] = [*self.variables.items(), *later.items()]
        for name, node in nodes:
            needs, levels = (node.needs, node.levels) if isinstance(node, Variable) else (None, {})
            if unknown := {*node.causes, *filter(None, [needs])} - known:
                raise ValueError(f"{name} depends on {', '.join(sorted(unknown))}. {_A_CAUSE}")
            if isinstance(node, Variable):
                known |= {f"{name}={level}" for level in levels} or {name}
        for change in self.changes:
            if change.where and change.where.partition("=")[0] not in self.groupings:
                raise ValueError("a change's where must be name=level of a category that has no causes.")
            if unknown := {*change.shift, *change.missing, *filter(None, [change.where])} - known:
                raise ValueError(
                    f"a change names {', '.join(sorted(unknown))}. It moves numbers, where a name=level holds."
                )
        return self

    @classmethod
    def shipped(cls, name: str) -> Self:
        return cls.read(bundled("simulation") / f"{name}.toml")

    @classmethod
    def named(cls, given: str) -> Self:
        """One that is shipped, or else a file."""
        for name in SHIPPED:
            if name_key(given) == name_key(name):
                return cls.shipped(name)
        if not Path(given).is_file():
            raise Refused(f"{given} is neither a scenario file nor one of {', '.join(SHIPPED)}.")
        return cls.read(Path(given))

    def but(self, **changed: Any) -> Self:
        return self.model_copy(update=changed)

    def turned(self, **dials: float | None) -> Self:
        return self.but(dials=self.dials.model_copy(update=dials))

    @property
    def groupings(self) -> dict[str, Variable]:
        """The categories that have no causes. They are drawn first, so a change can be confined to one of them."""
        return {name: each for name, each in self.variables.items() if each.levels and not each.causes}

    @property
    def features(self) -> list[str]:
        """What a model may be built on: not the lender's own score, nor a protected attribute."""
        declared = [name for name, each in self.variables.items() if not each.hidden and not each.protected]
        return declared or [name for name in self.learned if name not in OWN_OPINION]

    def at_most(self, rows: int, cells: int = _MOST_CELLS) -> int:
        """Fewer for a wide world, so that its causes fit in memory."""
        return min(rows, cells // (sum(len(self.causes_from(name)) for name in self.features) + 1))

    def causes_from(self, name: str) -> list[str]:
        if leaves := self.learned.get(name):
            return list(leaves.coding.causes(np.zeros(0)))
        return [f"{name}={level}" for level in self.variables[name].levels] or [name]

    @property
    def graph(self) -> dict[str, list[str]]:
        """Each feature's parents among the features, causes first. It holds no effect sizes."""
        features, parents = self.features, {name: list(each.parents) for name, each in self.learned.items()}
        for name, each in self.variables.items():
            parents[name] = [cause.partition("=")[0] for cause in (*each.causes, each.needs or "")]
        return {name: [each for each in features if each in parents[name]] for name in features}
