"""`model train`, `score`, `export` and `list`."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lender_ops.errors import Refused
from lender_ops.intake.applicants import features_in
from lender_ops.ledger import models
from lender_ops.ledger.view import View
from lender_ops.moments import day_of, given_date
from lender_ops.reporting.pages import model_card
from lender_ops.scoring import catalog
from lender_ops.scoring.card import STORED, Card
from lender_ops.scoring.challenger import Scorer
from lender_ops.scoring.describing import Describing
from lender_ops.scoring.examples import Examples
from lender_ops.scoring.tables import scored_table, training_table
from lender_ops.scoring.training import Training
from lender_ops.shadow.sweeps import on_one_thread
from lender_ops.stats import Mask
from lender_ops.stats.sampling import pieces_of
from lender_ops.workflows.csv_files import check_destination, write_csv
from lender_ops.workflows.workspace import Workspace

PathLike = str | os.PathLike[str]
_EXPORT = "training-set.csv"


@dataclass(frozen=True)
class Written:
    file: str
    rows: int
    model: str | None = None
    unsupported: int = 0
    """Rows whose PD is an extrapolation."""


def named(view: View, name: str | None) -> str:
    """As the ledger spells it. By default the newest."""
    held = list(models.cards(view))
    if not held:
        raise Refused("There is no model yet. `lender-ops model train` makes one.")
    if found := [each for each in held if name is None or each.casefold() == name.strip().casefold()]:
        return found[-1]
    raise Refused(f"There is no model named {name!r}. These are stored: {', '.join(held[-20:])}.")


class Models:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def train(
        self,
        date: date | str | None = None,
        *,
        name: str | None = None,
        features: Sequence[str] = (),
        without: Sequence[str] = (),
        progress: Callable[[str], None] | None = None,
    ) -> Card:
        """Stores a new challenger, and writes its card. It decides nothing until a policy plan names it."""
        workspace, say = self._workspace, progress or (lambda _: None)
        with workspace.book(given_date(date)) as book:
            taken = {*models.cards(book.view), *book.applications.score_version.unique().drop_null().to_pylist()}
            name = _new_name(name, taken | {plan.terms.score_version or "" for plan in book.standing.plans.values()})
            say("Training the model")
            training = Training(book, catalog.selected(book.settings, _listed(features), _listed(without)))
            stored = on_one_thread(training.challenger, name).model_dump_json()
            say("Writing its card")
            card = on_one_thread(Describing, training, Scorer.of(stored)).card()
        card = replace(card, digest=hashlib.sha256(stored.encode()).hexdigest()[:12])
        with workspace.ledger.write("model", workspace.now()) as batch:
            _new_name(name, set(models.cards(View(batch.connection))))
            models.store(batch, name, day_of(card.date), STORED.dump_json(card).decode(), stored)
        return self._published(card)

    def card(self, name: str | None = None) -> Card:
        """Of the newest model by default. Its page is written again."""
        with self._workspace.ledger.read() as view:
            return self._published(STORED.validate_json(models.cards(view)[named(view, name)]))

    def cards(self) -> list[Card]:
        with self._workspace.ledger.read() as view:
            return [STORED.validate_json(each) for each in models.cards(view).values()]

    def scores(
        self,
        data: PathLike | pd.DataFrame,
        map: PathLike | Mapping[str, Any] | None = None,
        *,
        model: str | None = None,
        contributions: bool = False,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> pd.DataFrame:
        """A row for each of the data's, in order. Nothing is logged."""
        pieces = self._scored(data, map, model, contributions, encoding=encoding, sheet=sheet)
        return pa.concat_tables(pieces).to_pandas()  # type: ignore[no-any-return]

    def score(
        self,
        data: PathLike | pd.DataFrame,
        out: PathLike,
        map: PathLike | Mapping[str, Any] | None = None,
        *,
        model: str | None = None,
        contributions: bool = False,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> Written:
        """Writes `scores` to a CSV file."""
        check_destination(Path(out), rb'"application_id","pd","reason_1"')
        supported, name = list[Mask](), None

        def noted(piece: pa.Table) -> pa.Table:
            nonlocal name
            name = piece["model"][0].as_py()
            supported.append(piece["supported"].to_numpy())
            return piece

        pieces = self._scored(data, map, model, contributions, encoding=encoding, sheet=sheet)
        file, rows = write_csv((noted(piece) for piece in pieces), Path(out)), np.concatenate(supported)
        return Written(file, len(rows), name, len(rows) - int(np.count_nonzero(rows)))

    def export(self, out: PathLike | None = None, date: date | str | None = None) -> Written:
        """The matured loans with their weights and allowed features, for training elsewhere."""
        path = Path(out) if out else self._workspace.report(_EXPORT)
        if not out:
            path.parent.mkdir(exist_ok=True)
        check_destination(path, rb'"application_id","bad","weight"')
        with self._workspace.book(given_date(date)) as book:
            examples, features = Examples.of(book), catalog.selected(book.settings).features
            pieces = pieces_of(examples.rows) if examples.rows.any() else [examples.rows]
            tables = (training_table(book, examples, rows, features) for rows in pieces)
            return Written(write_csv(tables, path), int(examples.rows.sum()))

    def _scored(
        self, data: Any, mapping: Any, model: str | None, contributions: bool, **options: str | None
    ) -> Iterator[pa.Table]:
        settings = self._workspace.settings()
        with self._workspace.ledger.read() as view:
            scorer = Scorer.of(models.stored(view, named(view, model)))
        origin = data if isinstance(data, pd.DataFrame) else Path(data)
        pieces = features_in(origin, mapping, options, settings, scorer.feature_types)
        return (scored_table(scorer, piece, settings.score, contributions) for piece in pieces if len(piece))

    def _published(self, card: Card) -> Card:
        page = model_card(card, rehearsal=self._workspace.is_rehearsal)
        return replace(card, report=str(self._workspace.publish(f"model-{card.name}.html", page)))


def _listed(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _new_name(asked: str | None, taken: set[str]) -> str:
    """A name is a score version, so it must never have meant another score."""
    keys = {each.casefold() for each in taken}
    if asked is None:
        return next(name for number in range(1, len(keys) + 2) if (name := f"challenger-{number}") not in keys)
    if not re.fullmatch(r"[^\W\d]([\w.-]{0,58}\w)?", asked):
        raise Refused("A model's name begins with a letter, and takes up to 60 letters, digits, dots and dashes.")
    if asked.casefold() in keys:
        raise Refused(f"There is already a model or a score version named {asked!r}. Give this one a new name.")
    return asked
