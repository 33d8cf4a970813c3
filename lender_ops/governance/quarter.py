"""A calendar quarter."""

import datetime
import re
from dataclasses import dataclass

from lender_ops.errors import Refused


@dataclass(frozen=True)
class Quarter:
    name: str
    first: datetime.date
    last: datetime.date

    @classmethod
    def named(cls, typed: str) -> Quarter:
        if not (found := re.fullmatch(r"((?:19|20)\d\d)[ -]?Q([1-4])", typed.strip().upper())):
            raise Refused(f"{typed!r} is not a quarter. Write it as 2026Q4.")
        year, number = int(found[1]), int(found[2])
        after = datetime.date(year + number // 4, 3 * number % 12 + 1, 1)
        return cls(f"{year}Q{number}", datetime.date(year, 3 * number - 2, 1), after - datetime.timedelta(days=1))

    @classmethod
    def holding(cls, day: datetime.date) -> Quarter:
        return cls.named(f"{day.year}Q{(day.month + 2) // 3}")

    @property
    def before(self) -> Quarter:
        return self.holding(self.first - datetime.timedelta(days=1))
