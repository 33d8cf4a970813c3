"""What a lender asks, and what it is told."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, field_validator

from lender_ops.documents import Document, explained, refuse_repeated_keys
from lender_ops.names import NO_ID, label
from lender_ops.settings import MAX_FEATURES, MOST_MONEY

MOST_REQUEST_BYTES = 1 << 18
Decision = Literal["approved", "declined", "referred"]
Route = Literal["policy", "lottery", "expansion", "fallback"]
_PRINTABLE = r"^[^\x00-\x1f\x7f]*$"


def plain(value: Any) -> Any:
    """Python callers bring NumPy's numbers, decimals and tuples, where JSON has floats and lists."""
    if value is None or type(value) in (str, float, int, bool):
        return value
    if isinstance(value, Mapping):
        return {name: plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return float(value) if isinstance(value, Decimal) else value.tolist() if hasattr(value, "tolist") else value


def _label_or_none(value: Any) -> Any:
    return label(value) or None if isinstance(value, str) else label(value)


_Short = Annotated[str, Field(min_length=1, max_length=200, pattern=_PRINTABLE)]
Id = Annotated[_Short, BeforeValidator(label)]
OptionalLabel = Annotated[_Short | None, BeforeValidator(_label_or_none)]
Text = Annotated[str, Field(max_length=1_000, pattern=r"^[^\x00]*$")]
Features = Annotated[dict[_Short, float | Text | bool | None], Field(max_length=2 * MAX_FEATURES)]


class Request(Document):
    """One application to decide. A string is never read as a number, nor a number as true."""

    model_config = ConfigDict(strict=True)

    application_id: Id
    applicant_id: OptionalLabel = Field(default=None, description="The person. Without it there is no draw.")
    amount: float = Field(gt=0, le=MOST_MONEY, description="In currency units.")
    score: Annotated[float, Field(ge=-1e15, le=1e15)] | _Short | None = Field(
        default=None, description="A number, or a grade."
    )
    score_version: OptionalLabel = None
    pd: float | None = Field(default=None, ge=0, le=1)
    checks: dict[_Short, bool | None] = Field(default_factory=dict, max_length=100, description="True is a pass.")
    features: Features = Field(default_factory=dict)
    reasons: list[Text] = Field(default_factory=list, max_length=20, description="Yours, to give with a decline.")
    supersedes: OptionalLabel = Field(default=None, description="An earlier application whose input this corrects.")
    segment: OptionalLabel = None
    pricing_version: OptionalLabel = None

    @field_validator("applicant_id")
    @classmethod
    def _a_real_person(cls, given: str | None) -> str | None:
        return None if given and given.lower() in NO_ID else given

    @classmethod
    def of(cls, given: Mapping[str, Any], origin: str) -> Self:
        return cls.check(plain(given), origin)

    @classmethod
    def from_json(cls, text: str | bytes, origin: str) -> Self:
        with explained(origin):
            request = cls.model_validate_json(text)
        refuse_repeated_keys(text, origin)
        return request

    def content(self) -> bytes:
        """The same for the same request, however its keys are ordered and its numbers are written."""
        stated = {name: value for name, value in vars(self).items() if value is not None}
        return _in_order(stated).encode()


_in_order = json.JSONEncoder(sort_keys=True, check_circular=False).encode


@dataclass(frozen=True)
class Scored:
    """What a challenger made of a request's features."""

    model: str
    score: float | str
    pd: float
    supported: bool
    """False if hardly anyone like this applicant was ever funded. The PD is then an extrapolation."""


@dataclass(frozen=True)
class WouldHave:
    decision: Decision
    route: Route
    approval_probability: float
    plan: str | None
    policy_version: str
    rules: tuple[str, ...]
    scored: Scored | None = None


@dataclass(frozen=True)
class Answer:
    application_id: str
    decision: Decision
    route: Route
    approval_probability: float
    """The chance of approval that this application had, whether it won or lost."""
    amount: float | None
    offer_expires_at: datetime | None
    plan: str | None
    policy_version: str
    reasons: tuple[str, ...]
    """For the applicant. They never mention a draw."""
    rules: tuple[str, ...]
    """For the lender: what decided it."""
    observe_only: bool = False
    would_have: WouldHave | None = None
    """In observe-only mode, the answer that the observed policy and any lottery would have given."""
    rehearsal: bool = False
    scored: Scored | None = None


@dataclass(frozen=True)
class Rejection:
    """Stands in a batch for a request that got no answer."""

    application_id: str
    error: str


ANSWER = TypeAdapter(Answer)
