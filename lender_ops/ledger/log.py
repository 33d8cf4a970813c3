"""Reads the decision log, and the journals of plans, budgets, alerts and tokens."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from lender_ops.errors import Refused
from lender_ops.ledger import bulk, tables
from lender_ops.ledger.drivers import Query, Row
from lender_ops.ledger.kinds import APPLICATION, BOOKING, PERFORMANCE
from lender_ops.ledger.pen import Turn
from lender_ops.ledger.view import View

_MARKS = "SELECT " + ", ".join(
    [f"(SELECT coalesce(max(number), 0) FROM {table.name})" for table in tables.JOURNALS]
    + ["(SELECT max(id) FROM settings)", "(SELECT max(id) FROM withdrawals)"]
)
_SPEAKER = f"coalesce(stands_for, id >> {tables.LINE_BITS})"
_EARLIER = f"""
    SELECT application_id, 'answered', 0, draw FROM answers WHERE application_id {{0}}
    UNION ALL SELECT application_id, CASE decided_by_fallback WHEN 1 THEN 'fell back' ELSE 'decided' END,
    {_SPEAKER}, NULL FROM decisions WHERE application_id {{0}} AND (decision IS NOT NULL OR decided_by_fallback = 1)
    UNION ALL SELECT application_id, 'booked', {_SPEAKER}, NULL FROM bookings WHERE application_id {{0}}
    AND (booked_on IS NOT NULL OR principal > 0)"""
_EARLIER_ONE, _EARLIER_MANY = _EARLIER.format("= ?1"), _EARLIER.format("IN LIST ?1")


@dataclass(frozen=True)
class Logged:
    answer: str
    request: bytes
    salt: bytes | None
    """None once the person has been erased."""
    applicant_id: str | None


def marks(turn: Turn) -> tuple[Any, ...]:
    """Changes whenever a journal, the settings or the list of undone imports has."""
    return tuple(turn.rows(_MARKS)[0])


def events_after(view: View, table: sa.Table, number: int, before: int | None = None) -> list[Row]:
    query = view.select(table, *table.c.keys()).where(table.c.number > number).order_by(table.c.number)
    found = view.connection.execute(query if before is None else query.where(table.c.at < before))
    return [dict(row) for row in found.mappings()]


def last_number(connection: sa.Connection, table: sa.Table) -> int:
    return connection.execute(sa.select(sa.func.max(table.c.number))).scalar() or 0


def stated_in(view: View, batch: int, application_ids: list[str]) -> set[str]:
    """Those of the applications of which this batch states a decision, a booking or performance."""
    found: set[str] = set()
    for table in (tables.decisions, tables.bookings, tables.performance):
        listed = bulk.among(view.connection, table.c.application_id, application_ids)
        query = sa.select(table.c.application_id).where(tables.in_batch(table, batch), listed)
        found.update(view.connection.execute(query).scalars())
    return found


def history_query(application_ids: list[str], draws: list[float]) -> Query:
    """Also finds who holds these draws. They are padded to a power of two, so that few statements are prepared."""
    sql, ids = (_EARLIER_ONE, application_ids[0]) if len(application_ids) == 1 else (_EARLIER_MANY, application_ids)
    if not draws:
        return sql, [ids]
    padded = draws + draws[:1] * ((1 << (len(draws) - 1).bit_length()) - len(draws))
    marks = ", ".join(f"?{place + 2}" for place in range(len(padded)))
    return f"{sql} UNION ALL SELECT application_id, 'answered', 0, draw FROM answers WHERE draw IN ({marks})", [
        ids,
        *padded,
    ]


def held_draws(rows: list[Any]) -> set[float]:
    return {row[-1] for row in rows}


def history(rows: list[Any], withdrawn: Sequence[int]) -> dict[str, set[str]]:
    """From that query's rows, what has happened to each: `answered`, `decided`, `fell back`, `booked`."""
    found = defaultdict(set)
    for application_id, what, batch, _ in rows:
        if batch not in withdrawn:
            found[application_id].add(what)
    return found


def history_of(turn: Turn, application_id: str, withdrawn: Sequence[int]) -> set[str]:
    turn.flush()
    return history(turn.rows(_EARLIER_ONE, application_id), withdrawn)[application_id]


def erased(turn: Turn, application_ids: list[str]) -> set[str]:
    sql = "SELECT application_id FROM erasures WHERE event = 'erased' AND application_id IN LIST ?1"
    return {row[0] for row in turn.rows(sql, application_ids)}


def is_known(turn: Turn, application_id: str) -> bool:
    found = (f"SELECT 1 FROM {table} WHERE application_id = ?1" for table in ("applications", "decisions", "bookings"))
    return bool(turn.rows(" UNION ALL ".join(found) + " LIMIT 1", application_id))


def logged(turn: Turn, application_id: str) -> Logged | None:
    turn.flush()
    rows = turn.rows(
        f"""SELECT answer, request, salt, applicant_id FROM answers
        JOIN applications ON applications.application_id = answers.application_id
        AND applications.id >> {tables.LINE_BITS} = answers.id >> {tables.LINE_BITS}
        LEFT JOIN personal ON personal.id = applications.id WHERE answers.application_id = ?1""",
        application_id,
    )
    return Logged(*rows[0]) if rows else None


def entry_with_draw(turn: Turn, draw: float) -> tuple[str, float] | None:
    """The application that holds this draw, and the probability that it was given."""
    rows = turn.rows("SELECT id, application_id, probability FROM answers WHERE draw = ?1", draw)
    return tuple(max(rows)[1:]) if rows else None


def last_flow(turn: Turn, plan: str) -> tuple[float, int] | None:
    sql = "SELECT flow, at FROM answers WHERE plan = ?1 AND draw IS NOT NULL ORDER BY plan DESC, id DESC LIMIT 1"
    return next(map(tuple, turn.rows(sql, plan)), None)


def draws(view: View, before: int) -> pa.Table:
    """Every binding draw made before this time, oldest first."""
    log = tables.answers.c
    query = view.select(tables.answers, "id", "application_id", "plan", "draw", "probability")
    return bulk.fetch(
        view.connection, query.where(log.draw.is_not(None), log.observed.is_(None), log.at < before)
    ).sort_by("id")


def passed_over(view: View, before: int) -> pa.ChunkedArray:
    """The applications that a plan's band held and its terms kept out of the draw."""
    log = tables.answers.c
    query = view.select(tables.answers, "application_id").where(log.plan.is_not(None), log.draw.is_(None))
    return bulk.fetch(view.connection, query.where(log.observed.is_(None), log.at < before))["application_id"]


def observed(view: View, before: int) -> pa.Table:
    """The answers that were given in observe-only mode before this time."""
    log = tables.answers.c
    query = view.select(tables.answers, "application_id", "at", "answer")
    return bulk.fetch(view.connection, query.where(log.observed == 1, log.at < before))


def latest_declines(view: View, before: int, most: int) -> pa.Table:
    """The binding answers that declined before this time, newest first."""
    log = tables.answers.c
    query = view.select(tables.answers, "at", "answer").where(log.observed.is_(None), log.at < before)
    query = query.where(log.answer.contains('"decision":"declined"'))
    return bulk.fetch(view.connection, query.order_by(log.id.desc()).limit(most))


def assignments(view: View, *, before: int | None = None, names: list[str] | None = None) -> pa.Table:
    """The log of accounts that came to a servicing split, drawn or not."""
    log = tables.assignments.c
    query = view.select(tables.assignments, "application_id", "day", "plan", "policy", "probability", "rule")
    query = query if before is None else query.where(log.at < before)
    return bulk.fetch(
        view.connection, query if names is None else query.where(bulk.among(view.connection, log.application_id, names))
    )


def accounts_drawn(view: View, plan: str) -> int:
    query = sa.select(sa.func.count()).select_from(tables.assignments).filter_by(plan=plan, rule="drawn")
    return view.connection.execute(query).scalar_one()


def refuse_unless_loans(view: View, names: list[str]) -> None:
    ids = pa.chunked_array([names])
    known = {
        name for kind in (BOOKING, PERFORMANCE) for name in view.facts(kind, [], ids)["application_id"].to_pylist()
    }
    if strays := [name for name in names if name not in known]:
        raise Refused(f"The ledger holds no loan {strays[0]}. Check the id, or record its booking first.")


def has_serviced(view: View, policy: str) -> bool:
    """Compared here, since SQLite's `lower` knows only ASCII."""
    names = view.connection.execute(sa.select(tables.servicing.c.servicing_policy).distinct()).scalars().all()
    return any(name and name.lower() == policy.lower() for name in names)


def answer_for(view: View, application_id: str) -> tuple[Row, Row] | None:
    """The log's row, and the inputs as they were sent, less any that were erased."""
    query = _with_position(sa.select(tables.answers), tables.answers).where(
        tables.answers.c.application_id == application_id
    )
    found = view.connection.execute(query).mappings().first()
    if found is None:
        return None
    applications = tables.applications
    query = applications.select().filter_by(application_id=application_id)
    query = query.where(tables.in_batch(applications, found["id"] >> tables.LINE_BITS))
    inputs = dict(view.connection.execute(query).mappings().one())
    return dict(found), inputs | view.private_values(APPLICATION, inputs["id"])


def with_positions(view: View, table: sa.Table, *names: str) -> list[Row]:
    """A small table's rows, in the order in which they were sealed, with when that was."""
    query = _with_position(view.select(table, *(names or table.c.keys())), table).order_by(
        tables.seals.c.position, table.c.id
    )
    return [dict(row) for row in view.connection.execute(query).mappings()]


def _with_position(query: sa.Select[Any], table: sa.Table) -> sa.Select[Any]:
    batch, seals = table.c.id.bitwise_rshift(sa.literal(tables.LINE_BITS, sa.Integer)), tables.seals
    query = query.add_columns(seals.c.position, tables.batches.c.recorded_at).select_from(table)
    return query.join(seals, seals.c.batch == batch).join(tables.batches, tables.batches.c.id == seals.c.batch)


def first_recorded_at(view: View, application_id: str) -> int:
    stated = (
        sa.select(tables.applications.c.id).filter_by(application_id=application_id).order_by(tables.applications.c.id)
    )
    return int(view.connection.execute(_with_position(stated, tables.applications).limit(1)).one().recorded_at)


def first_values(view: View, application_id: str) -> Row:
    """An application's private values as they were first stated."""
    stated = view.statements(APPLICATION, ["digest"], tables.applications.c.application_id == application_id)
    first = next((row["id"] for row in stated.to_pylist() if row["digest"]), None)
    return {} if first is None else view.private_values(APPLICATION, first)


def holds_money(view: View) -> bool:
    """Whether anything but an import has stored an amount."""
    small = sa.select(tables.batches.c.id).where(tables.batches.c.kind.in_(["decide", "post", "plan"])).limit(1)
    return view.connection.execute(small).first() is not None
