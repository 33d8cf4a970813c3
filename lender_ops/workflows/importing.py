"""An import from start to end: open the source, validate all of it, then write it in one transaction."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from lender_ops.decisions.settling import settle_import
from lender_ops.intake.formats import open_source
from lender_ops.intake.loading import ImportResult, load
from lender_ops.intake.maps import Map
from lender_ops.intake.query import open_query
from lender_ops.intake.source import Source
from lender_ops.intake.staging import Stager
from lender_ops.ledger import imports
from lender_ops.ledger.columns import columns_for
from lender_ops.moments import day_of
from lender_ops.workflows.workspace import Workspace


class Importing:
    def __init__(
        self,
        workspace: Workspace,
        mapping: str | os.PathLike[str] | Mapping[str, Any] | None,
        set_aside: str | os.PathLike[str] | None,
        as_of: date | None,
        progress: Callable[[str], None] | None,
    ) -> None:
        self._workspace, self._settings = workspace, workspace.settings()
        self._map = Map.given(mapping)
        if as_of:
            self._map = self._map.model_copy(update={"constants": self._map.constants | {"as_of": as_of}})
        self._columns = columns_for(self._settings)
        self._map.check_names(self._columns)
        self._set_aside = Path(set_aside) if set_aside else None
        self._progress = progress or (lambda _: None)

    def from_data(
        self, data: str | os.PathLike[str] | pd.DataFrame, options: dict[str, str | None], again: bool
    ) -> ImportResult:
        origin = data if isinstance(data, pd.DataFrame) else Path(data)
        file = self._map.file_options(options)
        return self._run(open_source(origin, file, self._map.header_keys(self._columns)), again)

    def from_query(self, url: str, sql: str, again: bool) -> ImportResult:
        return self._run(open_query(url, sql), again)

    def _run(self, source: Source, again: bool) -> ImportResult:
        workspace, settings = self._workspace, self._settings
        with workspace.ledger.read() as view:
            earlier = imports.listed(view)
        stager = Stager(source, self._map, settings, self._set_aside, day_of(workspace.today(settings)))
        staged = stager.stage(earlier, self._progress)
        with workspace.ledger.write("import", workspace.now()) as batch:
            result = load(batch, source, staged, self._map, settings, again, self._progress)
            alerts = () if result.already_imported else settle_import(batch, workspace.at)
        return replace(result, warnings=(*result.warnings, *alerts))
