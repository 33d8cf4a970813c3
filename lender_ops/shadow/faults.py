"""The faults that a drill plants in a lender's exports. `simulation/drills.toml` says which, and how large."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from lender_ops.bundled import bundled
from lender_ops.documents import Document
from lender_ops.moments import date_of
from lender_ops.results import Check
from lender_ops.shadow.applicants import noise
from lender_ops.shadow.fates import fates
from lender_ops.shadow.scenario import Shock
from lender_ops.shadow.world import World
from lender_ops.stats import Floats, Mask

Ground = Literal["applications", "outcomes", "fairness", "reasons", "lottery", "expansion", "split", "transport"]
_GROUP_SHARE = 0.4


class Gate(Document):
    monitor: str
    subject: str = ""
    """The end of the check's subject."""

    def owns(self, check: Check) -> bool:
        return check.monitor == self.monitor and check.subject.endswith(self.subject)


class Drill(Document):
    fault: str
    ground: Ground
    size: float = 0
    gates: tuple[Gate, ...]


class Drills(Document):
    drills: dict[str, Drill]

    @classmethod
    def shipped(cls) -> dict[str, Drill]:
        return cls.read(bundled("simulation") / "drills.toml").drills


@dataclass(frozen=True)
class Planting:
    """A fault that begins on the day after `onset`. What it does to the exports is done to them afterwards."""

    world: World
    onset: int
    name: str
    size: float

    @property
    def _after(self) -> Mask:
        return self.world.day > self.onset

    @property
    def in_the_group(self) -> Mask:
        """A made-up protected group, which without a fault is just like everyone else."""
        return noise(self.world.seed, "drill group").random(len(self.world.day)) < _GROUP_SHARE

    def _some(self, among: Mask) -> Mask:
        return among & (noise(self.world.seed, self.name).random(len(among)) < self.size)

    def planted(self) -> World | None:
        """None where the book has nothing to plant it in."""
        plants: dict[str, Callable[[], World | None]] = {
            "shift": self._shift,
            "gaps": self._gaps,
            "new-category": self._new_category,
            "mismatch": self._mismatch,
            "refusals": self._refusals,
            "overrides": self._overrides,
            "take-up": self._take_up,
            "riskier": lambda: self._with_risk(self._after),
            "bad-overrides": lambda: self._with_risk(self._after & self.world.decisions.override),
            "downturn": self._downturn,
            "blind-score": self._blind_score,
            "exclusion": lambda: self._refusals(self.in_the_group),
            "favouritism": lambda: self._overrides(~self.in_the_group),
            "penalty": lambda: self._with_risk(self._after & self.in_the_group),
            "proxy": lambda: self._shift(self.in_the_group),
        }
        return plants.get(self.name, lambda: self.world)()

    def exported(self, table: pd.DataFrame) -> pd.DataFrame:
        """Less the rows that this fault loses."""
        column = "as_of" if "as_of" in table else "applied_at"
        if (
            self.name
            not in {"as_of": ("servicer-stops", "loans-vanish"), "applied_at": ("feed-stops", "partial-feed")}[column]
        ):
            return table
        lost = self._some(np.ones(len(self.world.day), bool))[table["application_id"].str[1:].astype(int) - 1]
        return table[~(lost & (table[column] > pd.Timestamp(date_of(self.onset))))]

    def _numbers(self) -> list[str]:
        """The fullest and finest first."""
        numbers = self.world.recorded.select_dtypes(float).drop(columns="amount", errors="ignore")
        return sorted(
            numbers.columns, key=lambda name: (-round(numbers[name].notna().mean(), 1), -numbers[name].nunique())
        )

    def _with(self, name: str, rows: Mask, values: object) -> World:
        column = self.world.recorded[name]
        column = column.astype(object) if isinstance(values, str) else column
        return replace(self.world, recorded=self.world.recorded.assign(**{name: column.mask(rows, values)}))

    def _shift(self, among: Mask | bool = True) -> World | None:
        for name in self._numbers()[:1]:
            values = self.world.recorded[name]
            ranks = special.ndtr(special.ndtri(values.rank(pct=True).clip(1e-6, 1 - 1e-6)) + self.size)
            return self._with(
                name,
                self._after & among & values.notna().to_numpy(),
                np.nanquantile(values, ranks.fillna(0), method="lower"),
            )
        return None

    def _gaps(self) -> World | None:
        return next((self._with(name, self._some(self._after), np.nan) for name in self._numbers()), None)

    def _new_category(self) -> World | None:
        categories = self.world.recorded.select_dtypes("category")
        return next(
            (self._with(name, self._some(self._after), "never seen before") for name in categories.columns), None
        )

    def _mismatch(self) -> World | None:
        ties = self.world.recorded[self._numbers()[:30]].head(5_000).corr("spearman").abs().replace(1, 0).max()
        if len(ties) < 2 or ties.isna().all():
            return None
        name = str(ties.idxmax())
        return self._with(
            name, self._after, noise(self.world.seed, name).permutation(self.world.recorded[name].to_numpy())
        )

    def _refusals(self, among: Mask | bool = True) -> World:
        return self.world.funding(self.world.decisions.approved & ~self._some(self._after & among))

    def _overrides(self, among: Mask | bool = True) -> World | None:
        decisions = self.world.decisions
        if not (picked := self._some(self._after & among & ~decisions.approved)).any():
            return None
        changed = replace(decisions, approved=decisions.approved | picked, override=decisions.override | picked)
        return replace(self.world, decisions=changed)

    def _take_up(self) -> World:
        waits = np.where(self._some(self._after), np.inf, self.world.key.books_after_days)
        return replace(self.world, key=replace(self.world.key, books_after_days=waits))

    def _with_risk(self, rows: Mask) -> World | None:
        risk = special.expit(special.logit(self.world.key.risk) + rows * np.log(self.size))
        return self._with_fates(risk, None) if rows.any() else None

    def _downturn(self) -> World:
        shock = Shock(days_before_end=self.world.last_day - self.onset, days=100_000, hazard=self.size)
        return self._with_fates(self.world.key.risk, shock)

    def _blind_score(self) -> World:
        rows, risk = self._after & self.world.decisions.approved, self.world.key.risk.copy()
        risk[rows] = noise(self.world.seed, self.name).permutation(risk[rows])
        return self._with_fates(risk, None)

    def _with_fates(self, risk: Floats, shock: Shock | None) -> World:
        world = self.world
        bad, bad_after, paid_after = fates(world.scenario.loans, risk, world.seed, shock, world.last_day - world.day)
        return replace(
            world, key=replace(world.key, risk=risk, bad=bad, bad_after_days=bad_after, paid_after_days=paid_after)
        )
