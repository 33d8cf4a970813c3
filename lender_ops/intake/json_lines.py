"""JSON Lines: one object a line, whose keys are the columns."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from lender_ops.errors import Refused
from lender_ops.intake import cells
from lender_ops.intake.source import CHARACTERS_A_PIECE, Piece, Source, refuse_if_too_long, rows_a_piece, table_of
from lender_ops.intake.spool import Spool
from lender_ops.intake.text_files import check_text, open_text
from lender_ops.ledger.columns import MAX_COLUMNS
from lender_ops.names import name_key

Record = dict[str, Any]


def open_json_lines(path: Path, encoding: str, wanted: set[str]) -> Source:
    """Any line may bring a new key, so the header is known only once the whole file is spooled."""
    check_text(path, encoding)
    spool, records = Spool(), _Records(path.name, wanted)
    with open_text(path, encoding) as text:
        for block in records.blocks(text):
            refuse_if_too_long(path.name, max(block))
            try:
                columns = [cells.column_of([record.get(name) for record in block.values()]) for name in records.header]
            except UnicodeEncodeError as error:
                raise Refused(
                    f"{path.name} holds half of a character, in {error.object[:60]!a}. Correct it."
                ) from error
            spool.add(table_of([pa.array(list(block)), *columns]))
    if not records.header:
        raise Refused(f"{path.name} is empty. The export may have failed.")

    def pieces() -> Iterator[Piece]:
        for table in spool:
            lines, *columns = table.columns
            later_keys = [pa.nulls(len(table), pa.string())] * (len(records.header) - len(columns))
            yield Piece(table_of(columns + later_keys), lines.to_numpy())

    return Source(path.name, list(records.header), pieces)


class _Records:
    def __init__(self, name: str, wanted: set[str]) -> None:
        self._name, self._wanted, self._line = name, wanted, 0
        self._decode = json.JSONDecoder(object_pairs_hook=self._without_repeats).decode
        self._first_spellings: dict[str, str] = {}
        self._headings: dict[str, str] = {}
        self.header: dict[str, None] = {}

    def blocks(self, lines: Iterable[str]) -> Iterator[dict[int, Record]]:
        """Records by line number, as many at a time as make one piece."""
        block, characters = dict[int, Record](), 0
        for self._line, line in enumerate(lines, 1):
            if line.strip():
                block[self._line] = self._under_headings(self._parse(line))
                characters += len(line)
                if characters >= CHARACTERS_A_PIECE or len(block) >= rows_a_piece(len(self.header)):
                    yield block
                    block, characters = {}, 0
        if block:
            yield block

    def _parse(self, line: str) -> Record:
        try:
            record = self._decode(line.lstrip("\ufeff"))  # files joined end to end keep their marks
        except (ValueError, RecursionError) as error:
            cause = "is not valid JSON" if line.endswith(("\n", "\r")) else "is cut off, or is not valid JSON"
            raise self._refusal(f"{cause} ({error}). JSON Lines has one whole object on each line") from error
        if not isinstance(record, dict):
            raise self._refusal("is not an object. JSON Lines has one on each line")
        return record

    def _under_headings(self, record: Record) -> Record:
        """The key "Amount" on one line is "amount" on another, but "id" and "_id" on the same line are two columns."""
        if isinstance(record.get("features"), dict):
            record = self._without_repeats([*record.pop("features").items(), *record.items()])
        for name in record.keys() - self._headings.keys():
            self._headings[name] = self._first_spellings.setdefault(name_key(name), name)
        named = {self._headings[name]: value for name, value in record.items()}
        record = named if len(named) == len(record) else record
        self.header |= dict.fromkeys(record)
        if len(self.header) > MAX_COLUMNS:
            raise Refused(f"{self._name} has over {MAX_COLUMNS:,} different keys, which is the limit.")
        return record

    def _without_repeats(self, pairs: list[tuple[str, Any]]) -> Record:
        """JSON lets the last of two keys win, and the export of a join often has two."""
        record = dict(pairs)
        if len(record) < len(pairs):
            for name, value in pairs:
                if name_key(name) in self._wanted and cells.spell(value) != cells.spell(record[name]):
                    raise self._refusal(f"gives {name!r} twice, with different values. Keep one")
        return record

    def _refusal(self, fault: str) -> Refused:
        return Refused(f"{self._name}, line {self._line} {fault}.")
