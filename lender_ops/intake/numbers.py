"""Numbers as people write them: "11.89%", "$1,200", "1.234,5", "(300)", " 36 months"."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lender_ops.intake import cells
from lender_ops.stats import Floats, Mask

_SIGN = r"[a-z]{0,2}\p{Sc}"
_PARTS = (
    rf"^(?P<open>\(?)\s*(?P<sign>[-+]?)\s*(?P<before>{_SIGN}|[a-z]{{3}}|)\s*(?P<inner>-?)"
    r"(?P<digits>\d[\d.,' ]*\d|\d|[.,]\d+)\.?(?P<exponent>e[-+]?\d{1,3}|)"
    rf"\s*(?P<after>%|{_SIGN}|[a-z]+|)\.?\s*(?P<close>[)-]?)$"
)
_VALID_WITH = {
    ".": r"^(\d*|[1-9]\d{0,2}([, ']\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d+)?$",
    ",": r"^(\d*|[1-9]\d{0,2}([. ']\d{3})+)(,\d+)?$",
}


@dataclass(frozen=True)
class Numbers:
    values: Floats
    unreadable: Mask
    ambiguous: Mask
    """Such as "1,200", while nothing has said which mark is the decimal one."""
    units: pa.Array | None = None
    """What stood beside each number, or "". A percentage is already a fraction in `values`."""


def parse(text: pa.Array, decimal: str | None) -> Numbers:
    """`text` is null where there is no value."""
    with suppress(pa.ArrowInvalid):  # plain numbers, which most files hold throughout
        if decimal == "." or not pc.any(pc.match_substring(text, ".")).as_py():
            plain = pc.replace_substring(text, ",", ".") if decimal == "," else text
            none = np.zeros(len(text), bool)
            return Numbers(plain.cast(pa.float64()).to_numpy(zero_copy_only=False), none, none)
    distinct = text.dictionary_encode(null_encoding="encode")
    found, place = _parse_written(distinct.dictionary, decimal), distinct.indices.to_numpy()
    assert found.units is not None
    return Numbers(found.values[place], found.unreadable[place], found.ambiguous[place], found.units.take(place))


def decimal_marks(text: pa.Array) -> Counter[str]:
    """How many values can be read with only one decimal mark, by that mark."""
    parts = _split(pc.unique(text.filter(pc.match_substring_regex(text, "[.,]"))))
    point, comma = (_matches(parts["digits"], _VALID_WITH[mark]) for mark in ".,")
    dollars = _matches(parts["before"], "^[$£]$")
    return +Counter({".": int((point & (~comma | dollars)).sum()), ",": int((comma & ~point).sum())})


def _split(text: pa.Array) -> dict[str, pa.Array]:
    tidy = pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(text, "NFKC")))
    tidy = pc.replace_substring(pc.replace_substring(tidy, "−", "-"), "’", "'")
    tidy = pc.replace_substring_regex(tidy, r"^(\p{Sc})\s*-$|^-\s*(\p{Sc})$", r"\1\20")  # an accountant's zero
    parts = pc.extract_regex(tidy, _PARTS)
    return {"text": tidy} | {f.name: part for f, part in zip(parts.type, parts.flatten(), strict=True)}


def _parse_written(text: pa.Array, decimal: str | None) -> Numbers:
    parts = _split(text)
    digits = parts["digits"]
    point, comma = (_matches(digits, _VALID_WITH[mark]) for mark in ".,")
    bracketed = _matches(parts["open"], r"\(")
    readable = (comma if decimal == "," else point) & (bracketed == _matches(parts["close"], r"\)"))
    ambiguous = (point | comma) & _matches(digits, "[.,]") & (decimal is None)
    readable &= ~ambiguous
    bare = pc.replace_substring_regex(digits, r"[. ']" if decimal == "," else "[, ']", "")
    exponent = pc.replace_substring_regex(parts["exponent"].fill_null(""), r"^e\+?", "")
    power = pc.if_else(pc.equal(exponent, ""), "0", exponent).cast(pa.int64()).to_numpy()
    # Shifting the exponent in the text gives exactly the float that "0.1189" gives; dividing does not.
    power = pa.array(power - 2 * _matches(parts["after"], "%")).cast(pa.string())
    exact = pc.binary_join_element_wise(pc.replace_substring(bare, ",", "."), power, "e")
    values = pc.if_else(readable, exact, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    infinite = _matches(parts["text"], "^[-+]?inf(inity)?$")
    negative = bracketed | _matches(parts["text"], "^-") | _matches(parts["close"], "-")
    negative |= _matches(parts["inner"], "-") | _matches(parts["sign"], "-")
    values = np.where(infinite, np.inf, values) * np.where(negative, -1, 1)
    units = pc.binary_join_element_wise(parts["before"], parts["after"], "").fill_null("")
    stated = text.is_valid().to_numpy(zero_copy_only=False)
    return Numbers(values, stated & ~readable & ~ambiguous & ~infinite, ambiguous, units)


def _matches(text: pa.Array, pattern: str) -> Mask:
    return cells.mask(pc.match_substring_regex(text, pattern))
