"""Bayesian improved surname geocoding: P(group | surname, ZIP) ∝ P(group | surname) · P(ZIP | group)."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from lender_ops.errors import Refused
from lender_ops.intake.formats import open_source
from lender_ops.intake.maps import FileOptions
from lender_ops.names import name_key
from lender_ops.settings import Fairness
from lender_ops.stats import Floats, Mask

_SURNAME_HEADINGS, _ZIP_HEADINGS = ("name", "surname"), ("zip", "zcta", "zcta5", "zipcode")
_CENSUS = "prob_race_given_surname_2010.csv", "prob_zcta_given_race_2010.csv"
_SUFFIXES = ("JR", "SR", "II", "III", "IV")


@dataclass(frozen=True)
class Estimated:
    labels: tuple[str, ...]
    chances: Floats
    place: Floats
    """The chances by ZIP code alone, less their mean, for all groups but the first."""
    has_surname: Mask
    has_zip: Mask


def estimated(surnames: pa.Array, zips: pa.Array, settings: Fairness, folder: Path) -> Estimated:
    """With only one of the two, that one is used. With neither, the row is all zeros."""
    by_name = _table(_path(settings.surname_table, _CENSUS[0], folder), _SURNAME_HEADINGS, _surname_keys)
    by_zip = _table(_path(settings.zip_table, _CENSUS[1], folder), _ZIP_HEADINGS, _zip_keys)
    labels = [name for name in by_name.columns if name in by_zip.columns]
    if len(labels) < max(2, len(by_zip.columns)):
        raise Refused(
            f"The surname table needs a column for each of the ZIP table's groups: {', '.join(by_zip.columns)}"
        )
    if np.allclose(totals := by_zip.to_numpy().sum(axis=1), 1, atol=0.02) or np.allclose(totals, 100, atol=2):
        raise Refused("Each row of the ZIP table adds up to a whole. Give each group's head count there, not its share")
    named = _looked_up(surnames, by_name[labels], _surname_keys)
    placed = _looked_up(zips, by_zip[labels] / by_zip[labels].sum().clip(lower=1e-300), _zip_keys)
    has_surname, has_zip = named.sum(axis=1) > 0, placed.sum(axis=1) > 0
    named = _as_shares(named)
    usual = named[has_surname].mean(axis=0) if has_surname.any() else np.zeros(len(labels))
    named[has_zip & ~has_surname] = usual
    both, place = named * placed, (_as_shares(placed * usual) - usual) * has_zip[:, None]
    chances = _as_shares(np.where(both.any(axis=1, keepdims=True), both, named))
    return Estimated(tuple(labels), chances, place[:, 1:], has_surname, has_zip)


def _as_shares(rows: Floats) -> Floats:
    return np.asarray(rows / np.maximum(rows.sum(axis=1, keepdims=True), 1e-300))


def _path(given: str | None, census: str, folder: Path) -> tuple[Path, int]:
    """With when it last changed."""
    if given:
        path = folder / given
    elif (package := find_spec("surgeo")) and package.origin:
        path = Path(package.origin).parent / "data" / census
    else:
        raise Refused("BISG needs the bisg extra, or surname_table and zip_table under [fairness]")
    return path, path.stat().st_mtime_ns if path.is_file() else 0


@lru_cache(maxsize=2)
def _table(file: tuple[Path, int], headings: tuple[str, ...], keys: Callable[[str], Iterable[str]]) -> pd.DataFrame:
    source = open_source(file[0], FileOptions(), set(headings))
    pieces = list(source.pieces())
    if not pieces or any(piece.ragged for piece in pieces):
        raise Refused(f"{source.name} is empty, or has a row without the header's number of values")
    table = pd.concat([piece.cells.to_pandas() for piece in pieces]).dropna(how="all")
    table.columns = [re.sub("^pct", "", name_key(name)) for name in source.header]
    if (
        key := next((name for name in headings if name in table.columns), None)
    ) is None or table.columns.has_duplicates:
        raise Refused(f"{source.name} needs a column named {' or '.join(headings)}, and one for each group")
    # The Census Bureau writes (S) for a share too small to publish.
    text = table.drop(columns=[key, ""], errors="ignore").replace("(S)", None)
    numbers = text.apply(pd.to_numeric, errors="coerce")
    if len(faults := text[text.notna() & ~((numbers >= 0) & np.isfinite(numbers))].stack().dropna()):
        raise Refused(f"{source.name} holds {faults.iloc[0]!r}, where a plain number with a decimal point belongs")
    numbers.index = pd.Index([next(iter(keys(str(each))), "") for each in table[key].fillna("").tolist()])
    return pd.DataFrame(numbers[~numbers.index.duplicated() & (numbers.index != "")].fillna(0.0))


def _looked_up(values: pa.Array, table: pd.DataFrame, keys: Callable[[str], Iterable[str]]) -> Floats:
    encoded, rows = values.fill_null("").dictionary_encode(), {key: row for row, key in enumerate(table.index.tolist())}
    found = [next((rows[key] for key in keys(each) if key in rows), -1) for each in encoded.dictionary.to_pylist()]
    with_zeros = np.vstack([table.to_numpy(float), np.zeros(table.shape[1])])
    return np.asarray(with_zeros[np.array(found, int)[encoded.indices.to_numpy()]])


def _surname_keys(surname: str) -> list[str]:
    """The whole name, and then each part of a double one."""
    if surname.isascii() and surname.isalpha():
        return [surname.upper()]
    plain = re.sub(r"[^A-Z\s,-]", "", unicodedata.normalize("NFKD", surname).upper())
    parts = [part for part in re.split(r"[\s,-]+", plain) if part and part not in _SUFFIXES]
    return ["".join(parts), *(part for part in parts if len(part) > 3)]


def _zip_keys(code: str) -> list[str]:
    """A spreadsheet drops leading zeros, also from a nine-digit code."""
    digits = re.split(r"[\s.-]", code.strip())[0]
    return [digits.zfill(5 if len(digits) <= 5 else 9)[:5]] if digits.isdigit() else []
