"""What every result says about the world that it came from."""

import datetime
from dataclasses import dataclass

from lender_ops.results import Status
from lender_ops.shadow.scenario import Dials

_GATE = {
    "pass": "passed the fidelity gate",
    "watch": "passed the fidelity gate with reservations",
    "insufficient": "had too few rows for the fidelity gate to judge it",
    "fail": "FAILED the fidelity gate, so do not rely on it",
}


@dataclass(frozen=True)
class Label:
    name: str
    dials: Dials
    fitted_on: datetime.date | None = None
    fidelity: Status | None = None

    @property
    def is_doubtful(self) -> bool:
        return self.fidelity in ("fail", "insufficient")

    @property
    def sentence(self) -> str:
        if self.fidelity is None:
            return f"The world is the scenario {self.name}, which was not fitted to your book."
        return f"The world was fitted to the book at {self.fitted_on}, and {_GATE[self.fidelity]}."
