"""Days and loan ages. A day is a float counted from 1970-01-01, and NaN when there is no date."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from lender_ops.moments import DAYS_A_MONTH
from lender_ops.settings import Outcome
from lender_ops.stats import Floats

_FIRST_DAY, _LAST_DAY = -26_000, 85_000  # wider than the years that intake accepts, plus any horizon
_DATES = np.arange(_FIRST_DAY, _LAST_DAY).astype("datetime64[D]")
_MONTHS = _DATES.astype("datetime64[M]")
_MONTH = _MONTHS.astype(float)
_DAY_OF_MONTH = (_DATES - _MONTHS).astype(float)
_ENDS_MONTH = np.append(_DAY_OF_MONTH[1:] == 0, False).astype(float)


def month_of(days: ArrayLike) -> Floats:
    """Months since January 1970."""
    return _look_up(_MONTH, days)


def month_name(month: float) -> str:
    return f"{1970 + int(month) // 12}-{int(month) % 12 + 1:02}"


def _look_up(table: Floats, days: ArrayLike) -> Floats:
    """In the precision of `days`, which for performance rows is single."""
    days = np.asarray(days, np.float32 if getattr(days, "dtype", None) == np.float32 else float)
    dated = np.isfinite(days)
    places = np.where(dated, days - _FIRST_DAY, 0).astype(np.int32)
    return np.where(dated, table.astype(days.dtype, copy=False).take(places, mode="clip"), days)


@dataclass(frozen=True)
class Horizon:
    """The outcome window, and the unit in which loans age."""

    length: int
    unit: Literal["months", "days"]

    @classmethod
    def of(cls, outcome: Outcome) -> Horizon:
        if outcome.horizon_days:
            return cls(outcome.horizon_days, "days")
        assert outcome.horizon_months
        return cls(outcome.horizon_months, "months")

    @property
    def days(self) -> float:
        return self.length * (DAYS_A_MONTH if self.unit == "months" else 1)

    def completed(self, start: Floats, day: Floats | float) -> Floats:
        """Whole periods lived by the end of `day`. A loan from 31 January is a month old on 28 February."""
        if self.unit == "days":
            return np.asarray(day - start)
        short = (_look_up(_DAY_OF_MONTH, day) < _look_up(_DAY_OF_MONTH, start)) & (_look_up(_ENDS_MONTH, day) == 0)
        return np.asarray(month_of(day) - month_of(start) - short)

    def during(self, start: Floats, day: Floats) -> Floats:
        """The period, counted from 1, in which `day` falls."""
        return np.maximum(self.completed(start, day - 1) + 1, 1)

    def describe(self, age: int) -> str:
        return f"{age} {self.unit if age != 1 else self.unit[:-1]}"
