"""A PD for each declined applicant who is like those whom a draw funded."""

import numpy as np
import pyarrow as pa

from lender_ops.book.columns import last_day
from lender_ops.experiments.assessor import Assessor
from lender_ops.experiments.recalibration import Recalibration
from lender_ops.experiments.trials import FEWEST_FOR_A_MODEL, LEAST_OVERLAP, hand_picking, in_the_dates_of
from lender_ops.results import Unknown
from lender_ops.stats import Mask


def declined_applicants(assessor: Assessor) -> pa.Table:
    book, declined = assessor.book, assessor.book.sides[1]
    pd, supported = np.zeros((3, len(declined))), spoken_for(assessor)
    if supported.any() and (assessor.trials.bought & supported).sum() >= FEWEST_FOR_A_MODEL:
        trials = assessor.trials
        pd = Recalibration(assessor.model, supported, trials.bought & supported, trials.bad).best().round(6)
    known = pd[2, declined] > 0
    return pa.table(
        {
            "application_id": book.applications.ids.filter(declined),
            "support": pa.array(["unidentified", "randomized"]).take(known.astype(int)),
            "pd": pa.array(pd[0, declined], mask=~known),
            "low": np.where(known, pd[1, declined], 0),
            "high": np.where(known, pd[2, declined], 1),
        }
    )


def spoken_for(assessor: Assessor) -> Mask:
    """Entrants of the matured draws, and others within their scores, amounts and PDs whom no rule knocked out."""
    book, applications, declined = assessor.book, assessor.book.applications, assessor.book.sides[1]
    if isinstance(assessor.outcomes, Unknown):
        return declined & False
    trial, sample = assessor.trials.of(declined)
    if not (trial and trial.bad_rate and sample) or trial.matured < FEWEST_FOR_A_MODEL:
        return declined & False
    entered, safety, supported = sample.entered, applications.safety, declined & False
    for place in np.unique(book.band[entered]):
        here = entered & (book.band == place)
        alike = declined & (book.band == place) & ~applications.knocked_out
        alike &= ~(safety < safety[here].min()) & ~(safety > safety[here].max())
        for values in (applications.amount, applications.pd):
            alike &= ~(values > last_day(values[entered]))
        if not hand_picking(book, here):
            # Someone who had no fair chance on the draw's own dates may differ in a way that we cannot see.
            left_out = alike & ~here & in_the_dates_of(book, here) & ~book.passed_over
            supported |= here | (alike & (here.sum() >= LEAST_OVERLAP * (here | left_out).sum()))
    return supported
