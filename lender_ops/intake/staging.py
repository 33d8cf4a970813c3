"""Validates a whole source before anything is written."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lender_ops.errors import NoRows
from lender_ops.intake import identity
from lender_ops.intake.conventions import Conventions
from lender_ops.intake.maps import Bound, Map, bind
from lender_ops.intake.parsing import ColumnParser, Parser
from lender_ops.intake.problems import Problems
from lender_ops.intake.sanity import Sanity
from lender_ops.intake.source import Piece, Source, refuse_if_too_long, rows_a_piece
from lender_ops.intake.spool import Spool
from lender_ops.ledger import imports, merging
from lender_ops.ledger.columns import columns_for
from lender_ops.ledger.imports import ImportRecord
from lender_ops.ledger.seals import RowsDigest
from lender_ops.moments import DAY, date_of
from lender_ops.settings import Settings
from lender_ops.stats import Ints

_ROW, _ID = "row", "application_id"
_NO_ID = "needs an id. Fill it in, or remove the row if it is a total"


@dataclass(frozen=True)
class Staged:
    bound: Sequence[Bound]
    spool: Spool
    rows: int
    """Rows of data in the source, including any set aside."""
    content: str
    """A digest of the facts, the same however the file was saved."""
    id_fields: tuple[str, ...]
    money: Counter[str]
    money_set_aside: Counter[str]
    skipped: dict[int, list[str]]
    set_aside: int
    set_aside_file: Path | None
    sanity: Sanity
    sample_ids: pa.ChunkedArray

    def pieces(self) -> Iterator[pa.Table]:
        """All the rows of one application come in the same piece."""
        return (piece.drop_columns(_ROW) for piece in self.spool)


class Stager:
    def __init__(self, source: Source, mapping: Map, settings: Settings, set_aside: Path | None, today: int) -> None:
        self._source, self._mapping, self._settings = source, mapping, settings
        self._bound = bind(mapping, columns_for(settings), source.header, source.name)
        self._headings = {name: b.heading for b in self._bound for name in (b.column.name, b.column.stored)}
        source.id_place = next((each.place for each in self._bound if each.column.name == _ID), None)
        self._conventions: Conventions | None = None
        self._problems = Problems(source, set_aside)
        self._sanity = Sanity(self._bound, settings, today)
        self._money: Counter[str] = Counter()
        self._money_set_aside: Counter[str] = Counter()
        self._skipped: dict[int, list[str]] = {}
        self._rows = 0

    def stage(self, earlier: Sequence[ImportRecord], progress: Callable[[str], None]) -> Staged:
        spool, digest, keys = Spool(), RowsDigest(), []
        id_fields: tuple[str, ...] = ()
        for parsed in self._parsed():
            if _ID not in parsed.column_names:
                id_fields = id_fields or identity.id_fields(parsed.column_names, earlier, self._source.name)
                parsed = parsed.append_column(_ID, identity.fingerprints(parsed.select(id_fields)))
            digest.add(parsed.drop_columns(_ROW))
            keys += parsed[_ID].chunks
            spool.add(parsed)
            progress(f"Checked {self._rows:,} rows")
        if not self._rows:
            raise NoRows(f"{self._source.name} has a header but no rows. The export may have failed.")
        ids = pa.chunked_array(keys, pa.string())
        if id_fields:
            ids = identity.numbered(ids, spool, self._source.name)
            spool = _with_ids(spool, ids)
        else:
            codes = merging.key_codes(pa.table({_ID: ids}), [_ID])
            if codes.max(initial=-1) + 1 < len(ids):
                spool = self._without_conflicts(_regrouped(spool, codes, rows_a_piece(len(self._bound))))
        if len(self._problems.rows()) == self._rows:
            raise self._problems.refusal("Every row has a problem, so check the map first.")
        assert self._conventions
        set_aside_file = self._problems.write_set_aside(self._conventions.settled())
        return Staged(
            self._bound, spool, self._rows, digest.hexdigest(), id_fields, self._money, self._money_set_aside,
            self._skipped, len(self._problems.rows()), set_aside_file, self._sanity,
            ids.take(np.arange(0, len(ids), len(ids) // 20_000 + 1)),
        )  # fmt: skip

    def _parsed(self) -> Iterator[pa.Table]:
        parser = Parser([ColumnParser(each, self._mapping, self._settings) for each in self._bound], self._mapping)
        for piece in self._source.pieces():
            self._skipped |= piece.skipped
            self._rows += len(piece.rows)
            refuse_if_too_long(self._source.name, self._rows)
            piece = self._without_ragged(piece)
            known = len(self._problems)
            self._conventions = self._conventions or Conventions(
                self._source, self._bound, self._mapping, self._settings, piece
            )
            parsed = parser.parse(piece, self._conventions, self._problems).append_column(_ROW, pa.array(piece.rows))
            if _ID in parsed.column_names and parsed[_ID].null_count:
                stated = merging.any_stated(parsed, [b.column.stored for b in self._bound if b.place is not None])
                blank = parsed[_ID].is_null().to_numpy()
                self._problems.add(piece.rows[blank & stated], self._headings[_ID], _NO_ID)
                self._rows -= int((blank & ~stated).sum())
                parsed = parsed.filter(~blank | stated)
            self._problems.refuse_unless_setting_aside()
            self._money.update(_money_in(parsed))
            parsed = self._without(parsed, self._problems.rows(since=known))
            self._sanity.look_at(parsed)
            yield parsed

    def _without_ragged(self, piece: Piece) -> Piece:
        if not piece.ragged:
            return piece
        width = len(self._source.header)
        self._problems.add(
            np.array(sorted(piece.ragged)),
            None,
            f"the row does not have the header's {width} values. Put quotes around values that hold the "
            "separator, or export the file again",
        )
        return piece.without(np.flatnonzero(np.isin(piece.rows, list(piece.ragged))))

    def _without(self, parsed: pa.Table, rows: Ints) -> pa.Table:
        if not len(rows):
            return parsed
        faulty = np.isin(parsed[_ROW].to_numpy(), rows)
        self._money_set_aside.update(_money_in(parsed.filter(faulty)))
        return parsed.filter(~faulty)

    def _without_conflicts(self, spool: Spool) -> Spool:
        """We cannot tell which of two conflicting rows is right, so every row with that id goes."""
        kept = Spool()
        for piece in spool:
            conflicted = np.zeros(len(piece), bool)
            for kind, places, statements in imports.by_kind(piece):
                codes = merging.key_codes(statements, kind.key)
                last = merging.latest(statements, codes).take(codes)
                for name in statements.column_names[len(kind.key) :]:
                    differing = np.flatnonzero(merging.differs(statements[name], last[name]))
                    if len(differing):
                        self._report_conflict(piece, places[differing], statements[name].take(differing), name)
                        conflicted[places[differing]] = True
            self._problems.refuse_unless_setting_aside()
            involved = pc.is_in(piece[_ID], piece[_ID].filter(conflicted).combine_chunks()).to_numpy()
            rows = piece[_ROW].to_numpy()
            self._problems.add(rows[involved & ~conflicted], None, "another row with this id has conflicting values")
            kept.add(self._without(piece, rows[involved]))
        return kept

    def _report_conflict(self, piece: pa.Table, places: Ints, values: pa.ChunkedArray, name: str) -> None:
        column = next(b.column for b in self._bound if name in (b.column.stored, b.column.name))
        shown = values.to_pylist()
        if column.type == "money":
            shown = [f"{value / self._settings.minor_units:.15g}" for value in shown]
        elif column.type in ("date", "moment"):
            shown = [date_of(value if name == column.stored else value // DAY) for value in shown]
        first = piece[_ID][int(places[0])].as_py()
        others = piece[_ROW].filter(pc.equal(piece[_ID], first)).to_pylist()
        self._problems.add(
            piece[_ROW].to_numpy()[places],
            self._headings[name],
            f"conflicts with a later row for the same id (such as {first!r}, rows {', '.join(map(str, others[:6]))}). "
            "Keep one value for each id; monthly rows need an as_of column",
            pa.array(map(str, shown), pa.string()),
        )


def _money_in(rows: pa.Table) -> dict[str, int]:
    return {name: imports.total(rows[name]) for name in imports.MONEY if name in rows.column_names}


def _with_ids(spool: Spool, ids: pa.ChunkedArray) -> Spool:
    named, start = Spool(), 0
    for piece in spool:
        named.add(piece.drop_columns(_ID).append_column(_ID, ids.slice(start, len(piece))))
        start += len(piece)
    return named


def _regrouped(spool: Spool, codes: Ints, rows_a_group: int) -> Spool:
    group_of_row = (np.bincount(codes).cumsum() // rows_a_group)[codes]
    grouped, start = Spool(), 0
    for piece in spool:
        groups = group_of_row[start : start + len(piece)]
        start += len(piece)
        order = np.argsort(groups, kind="stable")
        found, firsts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
        for group, first, size in zip(found, firsts, sizes, strict=True):
            grouped.add(piece.take(order[first : first + size]), int(group))
    return grouped
