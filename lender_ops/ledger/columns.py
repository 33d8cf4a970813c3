"""The columns in which facts arrive, by import or one at a time."""

from dataclasses import dataclass
from typing import Literal

from lender_ops.ledger.imports import protected_column
from lender_ops.ledger.kinds import APPLICATION
from lender_ops.settings import MOST_MONEY, Settings

Type = Literal[
    "id", "text", "choice", "flag", "knockout", "date", "moment", "number", "money", "whole", "feature"
]  # fmt: skip
NUMERIC: tuple[Type, ...] = ("number", "money", "whole", "feature")
MAX_COLUMNS = 5_000
HIGHEST_RATE = 100
"""For short loans. For others a rate over 1 is a percentage by mistake."""
PLACEHOLDERS = ("na", "n/a", "#n/a", "nan", "nat", "<na>", "null", "none", "\\n", "-", ".")
YES, NO = ("1", "true", "t", "yes", "y"), ("0", "false", "f", "no", "n")
NOT_KNOCKED_OUT = (*NO, *PLACEHOLDERS)
SOUNDS_LIKE_A_PASS = ("pass", "passed", "ok", "clear", "cleared")
NO_KNOCKOUT = "none"
STATUSES = ("open", "paid_off", "charged_off", "sold")


@dataclass(frozen=True)
class Column:
    name: str
    type: Type
    stored_as: str = ""
    low: float = -1e15
    high: float = 1e15
    choices: tuple[str, ...] = ()

    @property
    def stored(self) -> str:
        return self.stored_as or self.name


STANDARD = (
    Column("application_id", "id"),
    Column("applied_at", "moment", "applied_on"),
    Column("applicant_id", "id"),
    Column("amount", "money", low=0, high=MOST_MONEY),
    Column("score", "number"),
    Column("score_version", "text"),
    Column("pricing_version", "text"),
    Column("pd", "number", low=0, high=1),
    Column("segment", "text"),
    Column("decision", "choice", choices=("approved", "declined", "referred", "withdrawn")),
    Column("knockout", "knockout"),
    Column("override", "flag"),
    Column("override_by", "text"),
    Column("override_reason", "text"),
    Column("counteroffer_amount", "money", low=0, high=MOST_MONEY),
    Column("decided_by_fallback", "flag"),
    Column("policy_version", "text"),
    Column("approval_probability", "number", low=0, high=1),
    Column("booked_at", "moment", "booked_on"),
    Column("principal", "money", low=0, high=MOST_MONEY),
    Column("term_months", "whole", low=0, high=1_200),
    Column("term_days", "whole", low=0, high=36_500),
    Column("rate", "number", low=0, high=1),
    Column("as_of", "date"),
    Column("status", "choice", choices=STATUSES),
    Column("status_at", "date", "status_on"),
    Column("days_past_due", "whole", low=0, high=36_500),
    Column("worst_days_past_due", "whole", low=0, high=36_500),
    Column("balance", "money", low=-MOST_MONEY, high=MOST_MONEY),
    Column("received", "money", low=-MOST_MONEY, high=MOST_MONEY),
    Column("bad", "flag"),
    Column("bad_at", "date", "bad_on"),
    Column("bad_elsewhere", "flag"),
    Column("servicing_policy", "text"),
    Column("servicing_from", "date"),
    Column("servicing_probability", "number", low=0, high=1),
    Column("servicing_vendor", "text"),
    Column("servicing_contact", "text"),
    Column("servicing_hardship", "text"),
    Column("servicing_reaged", "flag"),
    Column("forbearance_owed", "flag"),
    Column("surname", "text", protected_column("text", "surname")),
    Column("zip", "text", protected_column("text", "zip")),
)


def columns_for(settings: Settings) -> list[Column]:
    """The standard columns, and the features and protected attributes that the settings declare."""
    columns = list(STANDARD)
    if settings.score and settings.score.grades:
        graded = Column("score", "choice", "grade", choices=settings.score.grades)
        columns = [graded if column.name == "score" else column for column in columns]
    for name, held_as in settings.feature_types.items():
        stored = APPLICATION.packed_column(held_as, name)
        columns.append(Column(name, "feature" if held_as == "number" else "text", stored))
    for name, attribute in settings.protected.items():
        stored = protected_column("number" if attribute.bins else "text", name)
        columns.append(Column(name, "feature" if attribute.bins else "text", stored))
    return list({column.stored: column for column in columns}.values())
