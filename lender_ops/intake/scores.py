"""Reads another score for applications in the book, with the import's own readers. Nothing is stored."""

from pathlib import Path

import pandas as pd
import pyarrow as pa

from lender_ops.errors import Refused
from lender_ops.intake.formats import open_source
from lender_ops.intake.maps import Map
from lender_ops.intake.staging import Stager
from lender_ops.ledger.columns import STANDARD
from lender_ops.names import name_key
from lender_ops.settings import Settings

_READ = ("application_id", "score", "pd")


def read_scores(origin: Path | pd.DataFrame, today: int) -> tuple[pa.ChunkedArray, pa.ChunkedArray, bool]:
    """The ids, their values, and whether those are PDs."""
    mapping = Map.given({"columns": {column.name: "" for column in STANDARD if column.name not in _READ}})
    source = open_source(origin, mapping.file_options({}), mapping.header_keys(STANDARD))
    held = [name for name in _READ if name_key(name) in map(name_key, source.header)]
    if len(held) != 2 or held[0] != "application_id":
        raise Refused(f"{source.name} needs the column application_id, and either score or pd, but not both.")
    try:
        rows = pa.concat_tables(Stager(source, mapping, Settings(), None, today).stage((), lambda _: None).pieces())
    except Refused as error:  # the rest is advice on an import's options
        raise Refused(str(error).partition("\nNothing was")[0]) from error
    rows = rows.filter(rows[held[1]].is_valid())
    return rows["application_id"], rows[held[1]], held[1] == "pd"
