"""The evidence map: how many outcomes stand behind each score band, and where risk is unidentified."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from lender_ops.experiments.assessor import Assessor
from lender_ops.experiments.grading import ScoreGrade, graded
from lender_ops.experiments.groups import Group
from lender_ops.experiments.what_if import WhatIf
from lender_ops.moments import date_of


@dataclass(frozen=True)
class Evidence:
    date: date
    position: int
    rehearsal: bool
    horizon: str | None
    bands: tuple[Group, ...]
    approved: Group
    declined: Group
    score: ScoreGrade
    what_if: WhatIf | None = None
    files: tuple[str, ...] = ()

    @property
    def groups(self) -> tuple[Group, ...]:
        return (*self.bands, self.approved, self.declined)


def evidence_map(assessor: Assessor) -> Evidence:
    book = assessor.book
    applications, (approved, declined) = book.applications, book.sides
    labels = (*book.bands.labels, "No score of the version in force" if book.bands.labels else "All applications")
    bands = [
        assessor.group(label, book.band == place)
        for place, label in enumerate(labels)
        if place < len(book.bands.labels) or np.isnan(applications.safety).any()
    ]
    return Evidence(
        date=date_of(book.day),
        position=book.position,
        rehearsal=book.settings.rehearsal,
        horizon=book.horizon.describe(book.horizon.length) if book.horizon else None,
        bands=tuple(bands),
        approved=assessor.observed("Approved by policy", approved, approved),
        declined=assessor.not_approved("Declined by policy", declined, may_be_selected=False),
        score=graded(assessor, applications.safety, applications.pd),
    )
