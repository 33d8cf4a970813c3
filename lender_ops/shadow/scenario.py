"""A scenario file: the causal graph, the lender's policy and what goes wrong when."""

from typing import Literal, Self

from pydantic import Field, model_validator

from lender_ops.bundled import bundled
from lender_ops.documents import Document


class Mechanism(Document):
    """A sum of effects. A cause is an earlier variable's standard score, or `name=level` of a category."""

    base: float = 0
    causes: dict[str, float] = Field(default_factory=dict)
    noise: float = 0


class Variable(Document):
    """A category with `levels`, or a number recorded as `centre` + `spread` × its standard score."""

    levels: dict[str, float] = Field(default_factory=dict)
    causes: dict[str, float] = Field(default_factory=dict)
    noise: float = 1
    centre: float = 0
    spread: float = 1
    shape: Literal["plain", "log", "share", "count"] = "plain"
    decimals: int = 0
    missing: float = 0
    hidden: bool = False


class Policy(Document):
    cutoff: float
    points_per_log_odds: float
    score_at_even_odds: float
    knockout_rate: float
    override_rate: float
    override_depth: float


class Loans(Document):
    take_up: Mechanism
    term_months: int
    rate: float
    horizon_months: int
    default_timing: float
    """The Weibull shape of the default hazard: above 1, it rises with age."""
    monthly_payoff: float
    monthly_slip: float
    """The chance of a late payment that is then made good."""
    charge_off_days: int


class Change(Document):
    story: str
    days_before_end: int
    where: str
    shift: dict[str, float] = Field(default_factory=dict)
    missing: dict[str, float] = Field(default_factory=dict)


class EarlierTest(Document):
    """A randomized test that the lender ran by itself, from the start of its history."""

    worst_score: float
    max_amount: float
    probability: float = Field(gt=0, lt=1)
    days_before_end: int


class Scenario(Document):
    name: str
    days: int
    applications_a_day: float
    weekday_weights: tuple[float, float, float, float, float, float, float]
    variables: dict[str, Variable]
    risk: Mechanism
    """The true log-odds of going bad within the horizon, if the loan is not paid off first."""
    model: Mechanism
    """The log-odds that the lender believes."""
    policy: Policy
    loans: Loans
    earlier_test: EarlierTest | None = None
    changes: tuple[Change, ...] = ()

    @model_validator(mode="after")
    def _causes_come_first(self) -> Self:
        known: set[str] = set()
        later = {"risk": self.risk, "model": self.model, "take_up": self.loans.take_up}
        for name, node in (self.variables | later).items():
            if unknown := set(node.causes) - known:
                raise ValueError(f"{name} depends on {', '.join(sorted(unknown))}, which must be declared before it.")
            levels = node.levels if isinstance(node, Variable) else {}
            known |= {f"{name}={level}" for level in levels} or {name}
        return self

    @classmethod
    def shipped(cls, name: str) -> Self:
        return cls.read(bundled("simulation") / f"{name}.toml")
