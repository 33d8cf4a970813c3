"""The ledger's tables.

Columns hold only whole numbers, floats, text and bytes, so both databases return exactly what was sealed.
Dates are days since 1970-01-01, `_at` times are microseconds since then in UTC, and money is minor units.
"""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.types import TypeEngine

LINE_BITS = 32
"""A sealed row's id is its batch's number shifted left by this much, plus its line in that batch."""

NOBODY = 0
"""In `stands_for`, marks an observe-only request's inputs, which are logged and are not part of the book."""

metadata = sa.MetaData()
WHOLE = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
FLOAT, TEXT, BYTES = sa.Double[float](), sa.Text(), sa.LargeBinary()

head = sa.Table("head", metadata, sa.Column("position", WHOLE, nullable=False), sa.Column("hash", TEXT, nullable=False))
batches = sa.Table(
    "batches",
    metadata,
    sa.Column("id", WHOLE, primary_key=True),
    sa.Column("kind", TEXT, nullable=False),
    sa.Column("recorded_at", WHOLE, nullable=False),
)
seals = sa.Table(
    "seals",
    metadata,
    sa.Column("position", WHOLE, primary_key=True, autoincrement=False),
    sa.Column("batch", WHOLE, sa.ForeignKey("batches.id"), nullable=False, unique=True),
    sa.Column("encoding", WHOLE, nullable=False),
    sa.Column("contents", TEXT, nullable=False),
    sa.Column("hash", TEXT, nullable=False),
)
layouts = sa.Table(
    "layouts", metadata, sa.Column("id", BYTES, primary_key=True), sa.Column("names", TEXT, nullable=False)
)

SEALED: dict[str, sa.Table] = {}


def _table(name: str, /, **columns: TypeEngine[Any]) -> sa.Table:
    identity = sa.Column("id", WHOLE, primary_key=True, autoincrement=False)
    return sa.Table(name, metadata, identity, *(sa.Column(n, kind) for n, kind in columns.items()))


def _sealed(name: str, /, **columns: TypeEngine[Any]) -> sa.Table:
    SEALED[name] = _table(name, **columns)
    return SEALED[name]


def _facts(name: str, /, **columns: TypeEngine[Any]) -> sa.Table:
    """`stands_for` names the batch that a row speaks for, when an undone import made us write it again."""
    table = _sealed(name, stands_for=WHOLE, application_id=TEXT, **columns)
    sa.Index(f"{name}_by_application", table.c.application_id)
    return table


def _journal(name: str, /, **columns: TypeEngine[Any]) -> sa.Table:
    """Events numbered from 1 in the order of their commits, so that a reader can fetch only what is new."""
    table = _sealed(name, number=WHOLE, at=WHOLE, **columns)
    sa.Index(f"{name}_by_number", table.c.number, unique=True)
    return table


applications = _facts(
    "applications",
    applied_on=WHOLE,
    applied_at=WHOLE,
    amount=WHOLE,
    score=FLOAT,
    grade=TEXT,
    score_version=TEXT,
    pricing_version=TEXT,
    pd=FLOAT,
    segment=TEXT,
    digest=BYTES,
)
decisions = _facts(
    "decisions",
    decision=TEXT,
    knockout=TEXT,
    override=WHOLE,
    policy_version=TEXT,
    approval_probability=FLOAT,
    override_by=TEXT,
    override_reason=TEXT,
    counteroffer_amount=WHOLE,
    decided_by_fallback=WHOLE,
    bad_elsewhere=WHOLE,
)
bookings = _facts(
    "bookings", booked_on=WHOLE, booked_at=WHOLE, principal=WHOLE, term_months=WHOLE, term_days=WHOLE, rate=FLOAT
)
performance = _facts(
    "performance",
    as_of=WHOLE,
    status=TEXT,
    status_on=WHOLE,
    days_past_due=WHOLE,
    worst_days_past_due=WHOLE,
    balance=WHOLE,
    received=WHOLE,
    bad=WHOLE,
    bad_on=WHOLE,
)
servicing = _facts(
    "servicing",
    servicing_from=WHOLE,
    servicing_policy=TEXT,
    servicing_probability=FLOAT,
    servicing_vendor=TEXT,
    servicing_contact=TEXT,
    servicing_hardship=TEXT,
    servicing_reaged=WHOLE,
    forbearance_owed=WHOLE,
)
attributes = _facts("attributes", digest=BYTES)

# Side tables. A row shares its fact's id and may be deleted; the fact keeps the salted digest.
personal = _table("personal", salt=BYTES, applicant_id=TEXT, packed=BYTES)
protected = _table("protected", salt=BYTES, packed=BYTES)

imports = _sealed("imports", number=WHOLE, source=TEXT, content=TEXT, id_fields=TEXT, mapping=TEXT, summary=TEXT)
withdrawals = _sealed("withdrawals", import_batch=WHOLE)
repeats = _sealed("repeats", kind=TEXT, cells=BYTES)
settings = _sealed("settings", content=TEXT)
reference_periods = _sealed("reference_periods", first_day=WHOLE, last_day=WHOLE, chosen_on=WHOLE)
runs = _sealed(
    "runs",
    kind=TEXT,
    business_day=WHOLE,
    position=WHOLE,
    inputs_position=WHOLE,
    seed=WHOLE,
    code_version=TEXT,
    result=TEXT,
)

models = _sealed("models", business_day=WHOLE, name=TEXT, card=TEXT, model=TEXT)
disclosures = _sealed("disclosures", at=WHOLE, applications=WHOLE, by=TEXT)
erasures = _sealed("erasures", at=WHOLE, request=WHOLE, event=TEXT, application_id=TEXT, by=TEXT, note=TEXT)
sa.Index("erasures_by_application", erasures.c.application_id)

# The decision log. Nothing restates it: what the lender did afterwards goes to `decisions` and `bookings`.
answers = _sealed(
    "answers",
    application_id=TEXT,
    at=WHOLE,
    caller=TEXT,
    request=BYTES,
    given=TEXT,
    answer=TEXT,
    observed=WHOLE,
    plan=TEXT,
    draw=FLOAT,
    probability=FLOAT,
    flow=FLOAT,
    reserved=WHOLE,
    booked=WHOLE,
)
_DRAWN = sa.text("draw IS NOT NULL")
sa.Index("answers_by_application", answers.c.application_id, unique=True)
sa.Index("answers_by_draw", answers.c.draw, sqlite_where=_DRAWN, postgresql_where=_DRAWN)
sa.Index("draws_by_plan", answers.c.plan, answers.c.id, sqlite_where=_DRAWN, postgresql_where=_DRAWN)

assignments = _sealed(
    "assignments",
    at=WHOLE,
    day=WHOLE,
    days_past_due=WHOLE,
    application_id=TEXT,
    plan=TEXT,
    caller=TEXT,
    policy=TEXT,
    rule=TEXT,
    draw=FLOAT,
    probability=FLOAT,
)
sa.Index("assignments_by_application", assignments.c.application_id, unique=True)
sa.Index("assignments_by_plan", assignments.c.plan, assignments.c.rule)

plan_events = _journal("plan_events", plan=TEXT, event=TEXT, by=TEXT, note=TEXT, terms=TEXT)
budget_entries = _journal(
    "budget_entries",
    plan=TEXT,
    step=TEXT,
    application_id=TEXT,
    amount=WHOLE,
    draw=FLOAT,
    loss_rate=FLOAT,
    held_until=WHOLE,
    band=WHOLE,
)
alerts = _journal(
    "alerts",
    event=TEXT,
    alert=WHOLE,
    kind=TEXT,
    plan=TEXT,
    application_id=TEXT,
    by=TEXT,
    message=TEXT,
    subject=TEXT,
    owner=TEXT,
    until=WHOLE,
)
tokens = _journal("tokens", event=TEXT, name=TEXT, role=TEXT, digest=TEXT)
waivers = _journal("waivers", until=WHOLE, finding=TEXT, plan=TEXT, by=TEXT, reason=TEXT)
JOURNALS = (plan_events, budget_entries, alerts, tokens, waivers)

# The service's working state. It changes in place, and no result rests on it.
jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("name", TEXT, primary_key=True),
    sa.Column("key", WHOLE, primary_key=True),
    *(sa.Column(name, WHOLE) for name in ("position", "started_at", "finished_at", "failures", "interruptions")),
    *(sa.Column(name, WHOLE) for name in ("retry_at", "held_until")),
    *(sa.Column(name, TEXT) for name in ("holder", "note")),
)
pulled_files = sa.Table(
    "pulled_files", metadata, sa.Column("source", TEXT, primary_key=True), sa.Column("mark", TEXT, primary_key=True)
)
sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("digest", TEXT, primary_key=True),
    *(sa.Column(name, TEXT) for name in ("name", "token")),
    *(sa.Column(name, WHOLE) for name in ("started_at", "seen_at")),
)


def in_batch(table: sa.Table, batch: int, up_to: int | None = None) -> sa.ColumnElement[bool]:
    return table.c.id.between(batch << LINE_BITS, (((up_to or batch) + 1) << LINE_BITS) - 1)
