"""Finds the cells that a map's [values] and [missing] speak of."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from lender_ops.errors import Refused
from lender_ops.intake import cells, numbers
from lender_ops.intake.maps import Value
from lender_ops.ledger.columns import NUMERIC, Column

_PLAIN_NUMBER = r"^-?\d+(\.\d+)?$"


class Translations:
    """In a column of numbers, a code matches by value: -1 is "-1,0", and 99 is not "99.000" where that is 99,000."""

    def __init__(self, column: Column, ours_by_theirs: Mapping[str, Value]) -> None:
        self._is_numeric = column.type in NUMERIC
        theirs = cells.as_text(pa.array(list(ours_by_theirs), pa.string()))
        self._texts = self._key(theirs)
        self._numbers = pc.if_else(pc.match_substring_regex(theirs, _PLAIN_NUMBER), theirs, None).cast(pa.float64())
        first_by_key: dict[str, str] = {}
        for key, code in zip(self._texts.to_pylist(), ours_by_theirs, strict=True):
            if ours_by_theirs[first := first_by_key.setdefault(key, code)] != ours_by_theirs[code]:
                raise Refused(
                    f"The map gives {column.name} different values for {first!r} and {code!r}, which match the same "
                    "cells, since case is ignored. Keep one, or tell them apart in a query."
                )

    def places(self, text: pa.Array, decimal: str | None) -> pa.Array | None:
        """Each cell's place among the codes, or null. None if there are no codes."""
        if not len(self._texts):
            return None
        places = pc.index_in(self._key(text), self._texts)
        if self._is_numeric and len(self._numbers.drop_null()):
            values = pa.array(numbers.parse(text, decimal).values, from_pandas=True)
            return pc.coalesce(places, pc.index_in(values, self._numbers, skip_nulls=True))
        return places

    def _key(self, text: pa.Array) -> pa.Array:
        """A date matches itself at midnight."""
        lower = pc.utf8_lower(cells.composed(text) if self._is_numeric else cells.canonical(text)).fill_null("")
        return pc.replace_substring_regex(lower, r"[ t]00:00(:00(\.0+)?)?$", "")
