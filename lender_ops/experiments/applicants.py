"""A PD for each declined applicant who is like those whom a draw funded."""

import numpy as np
import pyarrow as pa

from lender_ops.book.columns import greatest, last_day, least
from lender_ops.experiments.assessor import Assessor
from lender_ops.experiments.risk_model import Recalibration
from lender_ops.experiments.trials import FEWEST_FOR_A_MODEL, LEAST_OVERLAP, reached
from lender_ops.results import Unknown
from lender_ops.stats import Mask


def declined_applicants(assessor: Assessor) -> pa.Table:
    book, declined = assessor.book, assessor.book.sides[1]
    pd, supported = np.zeros((3, len(declined))), _supported(assessor)
    if supported.any():
        trials = assessor.trials
        pd = Recalibration(assessor.model, supported, trials.bought & supported, trials.bad).best().round(6)
    known = supported[declined]
    return pa.table(
        {
            "application_id": book.applications.ids.filter(declined),
            "support": pa.array(["unidentified", "randomized"]).take(known.astype(int)),
            "pd": pa.array(pd[0, declined], mask=~known),
            "low": np.where(known, pd[1, declined], 0),
            "high": np.where(known, pd[2, declined], 1),
        }
    )


def _supported(assessor: Assessor) -> Mask:
    """Entrants of the matured draws, and others within their scores, amounts and PDs whom no rule knocked out."""
    book, applications, declined = assessor.book, assessor.book.applications, assessor.book.sides[1]
    if isinstance(assessor.outcomes, Unknown):
        return declined & False
    trial, sample = assessor.trials.of(declined)
    if not (trial and trial.bad_rate and sample) or trial.matured < FEWEST_FOR_A_MODEL:
        return declined & False
    entered, band, safety, bands = sample.entered, book.band, applications.safety, len(book.bands.labels) + 1
    worst, best = (extreme(band[entered], safety[entered], bands)[band] for extreme in (least, greatest))
    alike = (safety >= worst) & (safety <= best) if assessor.model.is_scored else trial.overlap >= LEAST_OVERLAP
    for values in (applications.amount, applications.pd):
        alike = alike & ~(values > last_day(values[entered]))
    # Someone whom a draw gave only a tiny chance may differ in a way that we cannot see.
    unreached = applications.in_a_draw & ~reached(book, applications.in_a_draw, sample.counted)
    return np.asarray(entered | (declined & alike & ~applications.knocked_out & ~unreached))
