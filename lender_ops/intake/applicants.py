"""Reads rows that are acted on and not imported, with the import's own readers."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from lender_ops.errors import Refused
from lender_ops.intake.conventions import Conventions
from lender_ops.intake.formats import open_source
from lender_ops.intake.maps import Bound, Map, bind
from lender_ops.intake.parsing import ColumnParser, Parser
from lender_ops.intake.problems import Problems
from lender_ops.intake.source import Source
from lender_ops.ledger import merging
from lender_ops.ledger.columns import Column, columns_for
from lender_ops.ledger.kinds import APPLICATION
from lender_ops.settings import Settings
from lender_ops.stats import Ints

_ID = "application_id"


def parsed_rows(
    source: Source, bound: Sequence[Bound], mapping: Map, settings: Settings, verb: str
) -> Iterator[tuple[Ints, pa.Table]]:
    """Each piece with its row numbers. The first fault refuses the file, saying that nothing was `verb`."""
    if source.false_blanks:
        raise Refused(f"{source.false_blanks} Nothing was {verb}.")
    conventions, problems = None, Problems(source, None)
    parser = Parser([ColumnParser(each, mapping, settings) for each in bound], mapping)
    for piece in source.pieces():
        if piece.ragged:
            raise Refused(f"{source.name}, row {min(piece.ragged)} does not have the header's number of values.")
        conventions = conventions or Conventions(source, bound, mapping, settings, piece)
        parsed = parser.parse(piece, conventions, problems)
        if len(problems):
            raise problems.refusal("Correct the file, and run it again.", verb)
        stated = merging.any_stated(parsed, [each.column.stored for each in bound if each.place is not None])
        yield piece.rows[stated], parsed.filter(stated)


def features_in(
    origin: Path | pd.DataFrame,
    given_map: Any,
    options: dict[str, str | None],
    settings: Settings,
    types: Mapping[str, str],
) -> Iterator[pa.Table]:
    """`application_id` and these features. Where there are no ids, the rows are numbered from 1."""
    mapping, columns = Map.given(given_map), [Column(_ID, "id")]
    columns += [
        Column(n, "feature" if t == "number" else "text", APPLICATION.packed_column(t, n)) for n, t in types.items()
    ]
    mapping.check_names([*columns_for(settings), *columns])
    source = open_source(origin, mapping.file_options(options), mapping.header_keys(columns))
    bound, done = bind(mapping, columns, source.header, source.name), 0
    if lacking := [each.name for each in columns[1:] if each not in [b.column for b in bound]]:
        raise Refused(
            f"{source.name} lacks these features of the model: {', '.join(lacking[:30])}. Add them, "
            f"or name them in a map."
        )
    source.id_place = bound[0].place if bound[0].column is columns[0] else None
    for _, rows in parsed_rows(source, bound, mapping, settings, "scored"):
        ids = (
            rows[_ID] if _ID in rows.column_names else pa.array(range(done + 1, done + 1 + len(rows))).cast(pa.string())
        )
        done += len(rows)
        yield pa.table([ids, *(rows[each.stored] for each in columns[1:])], [_ID, *types])
    if not done:
        raise Refused(f"{source.name} has a header but no rows. The export may have failed.")


def accounts_in(
    origin: Path | pd.DataFrame, given_map: Any, options: dict[str, str | None], settings: Settings
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Accounts that have fallen behind, each with where it stands in the file."""
    mapping, known = Map.given(given_map), columns_for(settings)
    columns = [each for each in known if each.stored in (_ID, "days_past_due", "forbearance_owed")]
    mapping.check_names(known)
    source = open_source(origin, mapping.file_options(options), mapping.header_keys(columns))
    if len(bound := bind(mapping, columns, source.header, source.name)) < len(columns):
        raise Refused(f"{source.name} needs the columns {', '.join(each.name for each in columns)}.")
    source.id_place = bound[0].place
    for numbers, rows in parsed_rows(source, bound, mapping, settings, "assigned"):
        for number, row in zip(numbers.tolist(), rows.to_pylist(), strict=True):
            stated = {name: value for name, value in row.items() if value is not None}
            yield (
                f"{source.name}, row {number}",
                {n: bool(v) if n == "forbearance_owed" else v for n, v in stated.items()},
            )
