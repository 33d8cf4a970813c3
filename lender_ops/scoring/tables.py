"""The tables that `model score` and `model export` write."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from lender_ops.book.book import Book
from lender_ops.decisions.scored import MOST_REASONS
from lender_ops.errors import Refused
from lender_ops.scoring.challenger import Scorer
from lender_ops.scoring.examples import Examples
from lender_ops.settings import Score
from lender_ops.stats import Ints, Mask


def scored_table(scorer: Scorer, applicants: pa.Table, scale: Score | None, contributions: bool) -> pa.Table:
    found = scorer.of_table(applicants)
    reasons = np.pad(found.reasons, ((0, 0), (0, MOST_REASONS - found.reasons.shape[1])), constant_values=-1)
    columns = {"application_id": applicants["application_id"], "pd": found.pd}
    columns |= {f"reason_{place}": _worded(each, scorer.texts) for place, each in enumerate(reasons.T, 1)}
    if scale:
        with suppress(Refused):  # it was trained on another scale
            safety = scorer.safety(found.log_odds, scale)
            columns["score"] = (
                _worded(-safety.astype(int), scale.grades) if scale.grades else safety * scale.safety(1.0)
            )
    columns |= {"supported": found.supported, "model": _worded(np.zeros(len(applicants), int), [scorer.model.name])}
    if contributions:
        columns |= {"log_odds": found.log_odds, "base": np.full(len(applicants), scorer.engine.base)}
        columns |= {
            f"contribution:{name}": each for name, each in zip(scorer.inputs, found.contributions.T, strict=True)
        }
    return pa.table(columns)


def training_table(book: Book, examples: Examples, rows: Mask, features: Sequence[str]) -> pa.Table:
    """A feature that shares its name with one of the first columns gets the prefix `feature:`."""
    applications = book.applications
    days = pa.array(applications.day[rows], from_pandas=True).cast(pa.int32()).cast(pa.date32())
    own = {
        "application_id": applications.ids.filter(rows),
        "bad": examples.bad[rows].astype(np.int8),
        "weight": examples.weight[rows],
        "bought": examples.bought[rows].astype(np.int8),
        "approval_probability": pa.array(applications.probability[rows], from_pandas=True),
        "applied_at": days,
        "servicing_policy": _worded(book.spells.policy[rows], book.spells.names),
    }
    values = book.features(rows)
    return pa.table(own | {f"feature:{name}" if name in own else name: values[name] for name in features})


def _worded(places: Ints, texts: Sequence[str]) -> pa.Array:
    return pa.DictionaryArray.from_arrays(
        pa.array(places.astype(np.int32), mask=places < 0), pa.array(list(texts), pa.string())
    )
