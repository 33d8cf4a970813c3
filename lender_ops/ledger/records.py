"""The ledger's own records: settings, the frozen reference period and stored runs."""

from dataclasses import asdict, dataclass

import sqlalchemy as sa

from lender_ops.ledger import tables
from lender_ops.ledger.batch import Batch
from lender_ops.ledger.view import View

ANY_DAY = 10**6
RUN_BATCH = "run"
"""The kind of batch that stores results and changes no input."""


@dataclass(frozen=True)
class RunKey:
    """Two runs with the same key would compute the same result."""

    kind: str
    business_day: int
    inputs_position: int
    seed: int
    code_version: str


def settings_in_force(view: View) -> str | None:
    query = view.select(tables.settings, "content").order_by(tables.settings.c.id.desc())
    return view.connection.execute(query.limit(1)).scalar()


def log_settings(batch: Batch, content: str) -> None:
    batch.record(tables.settings, content=content)


def frozen_reference(view: View) -> tuple[int, int, int] | None:
    """The period's first and last days, and the business day of the night that chose it."""
    table = tables.reference_periods
    query = view.select(table, "first_day", "last_day", "chosen_on").order_by(table.c.id.desc())
    row = view.connection.execute(query.limit(1)).first()
    return (row.first_day, row.last_day, row.chosen_on) if row else None


def freeze_reference(batch: Batch, first_day: int, last_day: int, chosen_on: int) -> None:
    batch.record(tables.reference_periods, first_day=first_day, last_day=last_day, chosen_on=chosen_on)


def inputs_position(view: View) -> int:
    """The last position at which facts or settings changed."""
    query = (
        sa.select(tables.seals.c.position)
        .join(tables.batches)
        .where(tables.batches.c.kind != RUN_BATCH, tables.seals.c.position <= view.position)
        .order_by(tables.seals.c.position.desc())
    )
    return view.connection.execute(query.limit(1)).scalar() or 0


def batch_kind(view: View, position: int) -> str | None:
    query = sa.select(tables.batches.c.kind).join(tables.seals).where(tables.seals.c.position == position)
    return view.connection.execute(query).scalar()


def stored_run(view: View, key: RunKey) -> str | None:
    return view.connection.execute(view.select(tables.runs, "result").filter_by(**asdict(key))).scalar()


def run_before(view: View, kind: str, business_day: int) -> str | None:
    """The latest result for the nearest earlier business date."""
    runs = tables.runs.c
    query = view.select(tables.runs, "result").where(runs.kind == kind, runs.business_day < business_day)
    return view.connection.execute(query.order_by(runs.business_day.desc(), runs.id.desc()).limit(1)).scalar()


def store_run(batch: Batch, key: RunKey, position: int, result: str) -> None:
    batch.record(tables.runs, **asdict(key), position=position, result=result)


def latest_run(view: View, kind: str, by_business_day: int) -> str | None:
    query = view.select(tables.runs, "result").filter_by(kind=kind).where(tables.runs.c.business_day <= by_business_day)
    return view.connection.execute(query.order_by(tables.runs.c.id.desc()).limit(1)).scalar()


def runs_at(view: View, kind: str, business_day: int, position: int | None = None) -> list[str]:
    """Oldest first."""
    query = (
        view.select(tables.runs, "result").filter_by(kind=kind, business_day=business_day).order_by(tables.runs.c.id)
    )
    return list(view.connection.execute(query if position is None else query.filter_by(position=position)).scalars())


def run_since(view: View, kind: str, business_day: int, position: int) -> str | None:
    query = view.select(tables.runs, "result").filter_by(kind=kind, business_day=business_day)
    return view.connection.execute(query.where(tables.runs.c.position >= position).order_by("id").limit(1)).scalar()


def latest_days(view: View, kind: str, most: int) -> dict[int, int]:
    """The id of the last run for each of the latest business days, oldest first."""
    runs = tables.runs.c
    query = sa.select(runs.business_day, sa.func.max(runs.id)).where(runs.kind == kind).group_by(runs.business_day)
    newest_first = view.connection.execute(query.order_by(runs.business_day.desc()).limit(most)).all()
    return {row[0]: row[1] for row in reversed(newest_first)}


def run_with(view: View, identity: int) -> str:
    return str(view.connection.execute(view.select(tables.runs, "result").filter_by(id=identity)).scalar_one())


def first_seal(view: View) -> str | None:
    """It tells one ledger and its backups from any other."""
    return view.connection.execute(sa.select(tables.seals.c.hash).filter_by(position=1)).scalar()


def has_seal(view: View, seal: str) -> bool:
    return view.connection.execute(sa.select(tables.seals.c.position).filter_by(hash=seal)).first() is not None
