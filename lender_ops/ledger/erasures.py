"""The log of erasures and holds, and the deleting of personal values. It names applications, never people."""

from collections.abc import Collection
from dataclasses import dataclass, field

import pyarrow as pa
import sqlalchemy as sa

from lender_ops.ledger import bulk, tables
from lender_ops.ledger.drivers import Row
from lender_ops.ledger.kinds import APPLICATION
from lender_ops.ledger.view import View
from lender_ops.names import applicant_key

_SIDES = ((tables.applications, tables.personal), (tables.attributes, tables.protected))


@dataclass
class Erasures:
    events: list[Row]
    pending: dict[str, Row] = field(default_factory=dict)
    held: dict[str, Row] = field(default_factory=dict)
    erased: dict[str, Row] = field(default_factory=dict)
    unscrubbed: set[str] = field(default_factory=set)
    """Erased in the ledger, and perhaps not yet in its free pages, backups and exports."""

    @classmethod
    def of(cls, view: View) -> Erasures:
        query = view.select(tables.erasures, "at", "request", "event", "application_id", "by", "note")
        found = cls([dict(row) for row in view.connection.execute(query.order_by(tables.erasures.c.id)).mappings()])
        for event in found.events:
            match event["event"], event["application_id"]:
                case "requested", name:
                    found.pending[name] = event
                case "held", name:
                    found.held[name] = event
                case "released", name:
                    found.held.pop(name, None)
                case "erased", name:
                    found.erased[name] = event
                    found.unscrubbed.add(name)
                    found.pending.pop(name, None)
                case "scrubbed", name:
                    found.unscrubbed.discard(name)
        return found


def erased_among(view: View, application_ids: list[str] | None = None) -> set[str]:
    query = sa.select(tables.erasures.c.application_id).filter_by(event="erased")
    if application_ids is not None:
        query = query.where(bulk.among(view.connection, tables.erasures.c.application_id, application_ids))
    return set(view.connection.execute(query).scalars())


def applications_of(view: View, applicant_id: str) -> list[str]:
    """Any that ever named this person, in any spelling, even in an import that was undone."""
    stated, key = tables.personal.c.applicant_id, applicant_key(applicant_id)
    # SQLite's `lower` knows only ASCII, so any other id is compared here.
    likely = (sa.func.lower(stated) == sa.func.lower(applicant_id)) | stated.regexp_match("[^ -~]")
    query = sa.select(tables.applications.c.application_id, stated).join(
        tables.personal, tables.personal.c.id == tables.applications.c.id
    )
    found = view.connection.execute(query.where(likely))
    return sorted({row.application_id for row in found if applicant_key(row.applicant_id) == key})


def owners(view: View, application_ids: list[str], up_to_batch: int | None = None) -> dict[str, str]:
    """The `applicant_key` in force for each that has one."""
    ids = pa.chunked_array([application_ids], pa.string())
    rows = view.facts(APPLICATION, ["applicant_id"], ids, up_to_batch=up_to_batch).to_pylist()
    return {row["application_id"]: applicant_key(row["applicant_id"]) for row in rows if row["applicant_id"]}


def delete_values(connection: sa.Connection, application_ids: Collection[str]) -> int:
    """It works on a ledger of any format, so on old backups too. Returns how many rows went."""
    deleted = 0
    for facts, side in _SIDES:
        theirs = sa.select(facts.c.id).where(bulk.among(connection, facts.c.application_id, list(application_ids)))
        deleted += connection.execute(side.delete().where(side.c.id.in_(theirs))).rowcount
    return deleted


def unlogged_deletions(connection: sa.Connection) -> int:
    logged = sa.select(tables.erasures.c.application_id).filter_by(event="erased")
    found = 0
    for facts, side in _SIDES:
        gone = sa.select(sa.func.count()).select_from(facts.outerjoin(side, side.c.id == facts.c.id))
        gone = gone.where(facts.c.digest.is_not(None), side.c.id.is_(None), facts.c.application_id.not_in(logged))
        found += connection.execute(gone).scalar_one()
    return found
