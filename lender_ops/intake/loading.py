"""Writes a staged source to the ledger, and reconciles the two."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace

from lender_ops.intake import cells, identity, numbers, sanity
from lender_ops.intake.maps import Map
from lender_ops.intake.source import Source
from lender_ops.intake.staging import Staged
from lender_ops.ledger import imports
from lender_ops.ledger.batch import Batch
from lender_ops.ledger.view import View
from lender_ops.names import name_key
from lender_ops.settings import Settings

_STALE_AS_OF = (
    "This file restates performance at the map's constant as_of. If it is a later export, that has overwritten "
    "history: undo this import, and give the export's own date with --as-of."
)
_NOT_STORED = ("number", "warnings", "set_aside_file")


@dataclass(frozen=True)
class Total:
    """In currency units. `source` is the sum of the other three, or the import does not commit."""

    column: str
    source: float
    set_aside: float
    repeated: float
    ledger: float


@dataclass(frozen=True)
class ImportResult:
    """`rows` is `added` + `unchanged` + `set_aside`, and `restated` is part of `added`."""

    number: int
    source: str
    rows: int
    added: int
    unchanged: int
    set_aside: int
    set_aside_file: str | None
    restated: int = 0
    already_imported: bool = False
    facts: dict[str, int] = field(default_factory=dict)
    totals: tuple[Total, ...] = ()
    columns: dict[str, str] = field(default_factory=dict)
    ignored_columns: tuple[str, ...] = ()
    skipped_rows: tuple[int, ...] = ()
    warnings: tuple[str, ...] = ()


def load(
    batch: Batch,
    source: Source,
    staged: Staged,
    mapping: Map,
    settings: Settings,
    again: bool,
    progress: Callable[[str], None],
) -> ImportResult:
    set_aside = staged.set_aside
    used = {each.place for each in staged.bound}
    result = ImportResult(
        number=0,
        source=source.name,
        rows=staged.rows,
        added=0,
        unchanged=staged.rows - set_aside,
        set_aside=set_aside,
        set_aside_file=str(staged.set_aside_file) if staged.set_aside_file else None,
        columns={each.column.name: each.heading for each in staged.bound if each.place is not None},
        ignored_columns=tuple(name for place, name in enumerate(source.header) if name and place not in used),
        skipped_rows=tuple(sorted(staged.skipped)),
    )
    standing = [record for record in imports.listed(View(batch.connection)) if not record.undone]
    for record in standing[-1:] if again or source.is_live else standing:
        if record.content == staged.content:
            return replace(result, number=record.number, already_imported=True)
    if standing and not again and (staged.id_fields or any(record.id_fields for record in standing)):
        identity.refuse_lookalikes(View(batch.connection), staged.spool, source.name)

    writer, written = imports.ImportWriter(batch), 0
    for piece in staged.pieces():
        writer.write(piece)
        written += len(piece)
        progress(f"Written {written:,} of {staged.rows:,} rows")
    if written + set_aside != staged.rows:
        raise RuntimeError(f"{staged.rows} rows were read, but {written} written and {set_aside} set aside.")
    result = replace(
        result,
        added=writer.added,
        unchanged=written - writer.added,
        restated=writer.restated,
        facts={kind: count for kind, count in writer.facts.items() if count},
        totals=tuple(_reconciled(name, staged, writer, settings.minor_units) for name in staged.money),
    )
    summary = {name: value for name, value in asdict(result).items() if name not in _NOT_STORED}
    number = writer.finish(source.name, staged.content, staged.id_fields, mapping.model_dump_json(), summary)
    warnings = (
        *source.warnings,
        *filter(None, [source.false_blanks]),
        *staged.sanity.warnings(),
        *_footer_warnings(staged, mapping, settings),
        *_feature_warnings(result, settings),
        *([_STALE_AS_OF] if "as_of" in mapping.constants and writer.restated_kinds["performance"] else []),
        *(_unmatched_tape_warnings(result, standing) if staged.id_fields else ()),
        *sanity.score_direction(View(batch.connection), settings, staged.sample_ids),
    )
    return replace(result, number=number, warnings=warnings)


def _reconciled(name: str, staged: Staged, writer: imports.ImportWriter, minor_units: int) -> Total:
    source, *parts = amounts = (
        staged.money[name],
        staged.money_set_aside[name],
        writer.money_repeated[name],
        writer.money_in_ledger(name),
    )
    if source != sum(parts):
        raise RuntimeError(f"The total of {name} does not reconcile: {source} was read, and {parts} accounted for.")
    return Total(name, *(amount / minor_units for amount in amounts))


def _footer_warnings(staged: Staged, mapping: Map, settings: Settings) -> Iterator[str]:
    """The source's own total, where it gives one, is the only check on rows that never reached us."""
    totals = [(row, values) for row, values in staged.skipped.items() if "total" in "".join(values).casefold()]
    for row, values in sorted(totals)[-1:]:
        for each in staged.bound:
            if each.column.type != "money" or each.place is None or each.column.name in mapping.scale:
                continue
            ours = staged.money[each.column.name] / settings.minor_units
            written = cells.column_of([values[each.place]])
            readings = [value for mark in ".," if (value := numbers.parse(written, mark).values[0]) == value]
            if readings and all(abs(value - ours) > 1 + 0.005 * staged.rows for value in readings):
                yield (
                    f"Row {row} gives {values[each.place]} as the total of {each.heading!r}, but the rows add up "
                    f"to {ours:,.2f}. Some may be missing from the export."
                )


def _unmatched_tape_warnings(result: ImportResult, earlier: list[imports.ImportRecord]) -> Iterator[str]:
    """Without ids, a corrected application cannot be told from a new one."""
    new = result.facts.get("applications", 0)
    matched = result.rows - result.set_aside - new
    for record in [record for record in earlier if record.id_fields][-1:]:
        if new and record.rows / 2 < matched < record.rows:
            yield (
                f"{record.rows - matched:,} rows of import {record.number} match nothing in this file, and {new:,} "
                "rows here are new. These files have no ids, so an application whose values were corrected now "
                f"counts twice. If this file replaces that one, run `lender-ops undo-import {record.number}`."
            )


def _feature_warnings(result: ImportResult, settings: Settings) -> Iterator[str]:
    absent = [name for name in settings.feature_types if name not in result.columns]
    if absent and len(absent) < len(settings.feature_types):
        yield f"These declared features are not in the file: {', '.join(absent[:20])}."
    protected = {name_key(name) for name in settings.protected}
    if both := [n for n in (*settings.features.numeric, *settings.features.categorical) if name_key(n) in protected]:
        yield f"Protected attributes are stored apart and are not used as features: {', '.join(both)}."
