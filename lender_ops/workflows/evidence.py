"""`evidence`, with the files that it reads and writes."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
import pyarrow as pa

from lender_ops.book.book import Book
from lender_ops.book.columns import floats, places
from lender_ops.errors import Refused
from lender_ops.experiments.applicants import declined_applicants
from lender_ops.experiments.assessor import Assessor
from lender_ops.experiments.evidence import Evidence, evidence_map
from lender_ops.experiments.what_if import Comparison, Rival
from lender_ops.settings import Score
from lender_ops.workflows.csv_files import check_destination, write_csv
lazy from lender_ops.intake.scores import read_scores

_MOST_HIDDEN_ODDS = 100


@dataclass(frozen=True)
class EvidenceOptions:
    hidden_odds: float
    applicants: Path | None
    cutoff: float | str | None
    scores: Any
    higher_is: str | None
    swaps: Path | None

    def __post_init__(self) -> None:
        if not 1 <= self.hidden_odds <= _MOST_HIDDEN_ODDS:
            raise Refused(f"--hidden-odds must be from 1, for no hidden selection, to {_MOST_HIDDEN_ODDS}.")
        if self.swaps and self.cutoff is None and self.scores is None:
            raise Refused("--swaps needs another --cutoff, or other --scores, to compare with the policy.")
        if self.higher_is and self.scores is None:
            raise Refused("--higher-is describes the file in --scores, and there is none.")
        for path in filter(None, (self.applicants, self.swaps)):
            check_destination(path, rb'"application_id","(support|swap)"')
        named = [Path(each).resolve() for each in (self.applicants, self.swaps, self.scores) if _is_path(each)]
        if len(set(named)) < len(named):
            raise Refused("--applicants, --swaps and --scores each need a file of their own.")

    def evidence(self, book: Book) -> Evidence:
        assessor = Assessor(book, self.hidden_odds)
        comparison = None if self.cutoff is None and self.scores is None else Comparison(assessor, self._rival(book))
        found = replace(evidence_map(assessor), what_if=comparison.result() if comparison else None)
        files = [write_csv(declined_applicants(assessor), self.applicants)] if self.applicants else []
        if comparison and self.swaps:
            moved = comparison.before != comparison.after
            ids, swap = book.applications.ids.filter(moved), np.where(comparison.after[moved], "in", "out")
            files.append(write_csv(pa.table({"application_id": ids, "swap": swap}), self.swaps))
        return replace(found, files=tuple(files))

    def _rival(self, book: Book) -> Rival:
        if self.scores is None:
            if book.score is None:
                raise Refused("--cutoff needs a [score] table in lender-ops.toml, or other --scores.")
            return Rival(book.score.with_cutoff(self.cutoff or 0))
        ids, values, is_pd = read_scores(Path(self.scores) if _is_path(self.scores) else self.scores, book.day)
        if not is_pd and not self.higher_is:
            raise Refused("Say which way the other score runs, with --higher-is safer or --higher-is riskier.")
        score = Score.check({"higher_is": self.higher_is or "riskier"}, "--higher-is")
        score = score if self.cutoff is None else score.with_cutoff(self.cutoff)
        if is_pd and not 0 <= float(score.cutoff or 0) <= 1:
            raise Refused("The file holds PDs, so --cutoff must be from 0 to 1.")
        safety = np.full(len(book.applications) + 1, np.nan)
        safety[places(ids, book.applications.ids)] = floats(values) * score.safety(1.0)
        return Rival(score, safety[:-1])


def _is_path(given: object) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(given, str | os.PathLike)
