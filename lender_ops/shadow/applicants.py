"""Evaluates a scenario's graph, causes first. `do` cuts a variable from its causes and leaves all noise as it was."""

import zlib
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from lender_ops.errors import Refused
from lender_ops.inference.observed import APART
from lender_ops.names import name_key
from lender_ops.shadow.leaves import Leaves
from lender_ops.shadow.scenario import STRAIN, Mechanism, Scenario, Variable
from lender_ops.stats import Floats, Ints

Do = Mapping[str, Any]
"""Values as they are recorded: one for everyone, or one for each applicant."""


def noise(seed: int, name: str) -> np.random.Generator:
    """Each node has its own stream, so changing one mechanism leaves all other noise frozen."""
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def checked(scenario: Scenario, typed: Do) -> dict[str, Any]:
    """A user's `do`, in the world's own spelling."""
    names, found = {name_key(name.removesuffix(APART)): name for name in scenario.features[::-1]}, dict[str, Any]()
    for given, value in typed.items():
        if (name := names.get(name_key(given))) is None:
            raise Refused(f"{given} is not one of this world's features: {', '.join(scenario.features[:60])}.")
        variable = scenario.variables.get(name, Variable())
        if levels := scenario.learned[name].coding.levels if scenario.learned else variable.levels:
            found[name] = next((level for level in levels if level.casefold() == str(value).strip().casefold()), None)
            if found[name] is None:
                raise Refused(f"{name} has no level {value!r}. Its levels are {', '.join([*levels][:60])}.")
            continue
        found[name] = float(pd.to_numeric(pd.Series([value]), errors="coerce")[0])
        low, high = {"log": (1e-9, 1e15), "share": (0, 1), "count": (0, 1e15)}.get(variable.shape, (-1e15, 1e15))
        if scenario.learned:
            low, high = scenario.learned[name].coding.knots[[0, -1]]
        if not low <= found[name] <= high:
            raise Refused(
                f"{name} takes a plain number from {low:,.6g} to {high:,.6g} in this world, and not {value!r}."
            )
    return found


class Applicants:
    def __init__(self, scenario: Scenario, days_before_end: Ints, seed: int, do: Do) -> None:
        self._scenario, self._days_before_end, self._seed, self._do = scenario, days_before_end, seed, do
        self.rows = len(days_before_end)
        self.causes: dict[str, Floats] = {}
        self.unseen: dict[str, Floats] = {}
        """The part of a cause that is not on record, because the applicant lacks what it needs."""
        self._untouched = Applicants(scenario, days_before_end, seed, {}) if do and scenario.learned else None
        self._columns: dict[str, Any] = {}
        for name, variable in (scenario.groupings | {STRAIN: Variable(hidden=True)} | scenario.variables).items():
            (self._category if variable.levels else self._number)(name, variable)
        for name, leaves in scenario.learned.items():
            self._learned(name, leaves)
        self.recorded = pd.DataFrame(self._columns, copy=len(self._columns) > 60)  # pandas warns of many pieces

    def value(self, name: str, mechanism: Mechanism) -> Floats:
        own = mechanism.noise * noise(self._seed, name).standard_normal(self.rows) if mechanism.noise else 0.0
        return mechanism.base + (own + self.effects(mechanism.causes, self.causes))

    def effects(self, sizes: Mapping[str, float], causes: Mapping[str, Floats]) -> Floats:
        total = np.zeros(self.rows)
        for name, size in sizes.items():
            if name in causes:
                total += size * causes[name]
        return total

    def judgement(self, own: Floats) -> Floats:
        """A standard score: the officers' own noise, mixed with what they can see of the unrecorded risk."""
        if not (known := self._scenario.dials.private_information):
            return own
        unseen = self.effects(self._scenario.risk.causes, self.unseen)
        private = (self.causes[STRAIN] + unseen) / np.sqrt(1 + unseen.var())
        return np.asarray(known * private + np.sqrt(1 - known**2) * own)

    def _category(self, name: str, variable: Variable) -> None:
        dtype = _dtype(tuple(variable.levels))
        levels, shares = dtype.categories, np.cumsum(list(variable.levels.values()))
        uniform = noise(self._seed, name).random(self.rows)
        if variable.causes:
            uniform = special.ndtr(variable.noise * special.ndtri(uniform) + self.effects(variable.causes, self.causes))
        codes = np.zeros(self.rows, np.int8)
        for edge in shares[:-1] / shares[-1]:
            codes += uniform >= edge
        if name in self._do:
            codes[:] = levels.get_indexer(pd.Index(np.atleast_1d(self._do[name])))
        self.causes |= {
            f"{name}={level}": (codes == place).astype(float) for place, level in enumerate(variable.levels)
        }
        if not variable.hidden:
            self._columns[name] = pd.Categorical.from_codes(codes, dtype=dtype, validate=False)

    def _number(self, name: str, variable: Variable) -> None:
        draws = noise(self._seed, name)
        standard = variable.noise * draws.standard_normal(self.rows) + self.effects(variable.causes, self.causes)
        shift, missing = self._changed(name)
        standard += shift
        if name in self._do:
            standard[:] = _as_standard(variable, np.asarray(self._do[name], float))
        self.causes[name] = standard
        if variable.hidden:
            return
        values = self._columns[name] = _as_recorded(variable, standard)
        if np.any(missing := np.maximum(missing, variable.missing)):
            values[draws.random(self.rows) < missing] = np.nan
        if variable.needs:
            lacking = self.causes[variable.needs] == 0
            self.unseen[name] = standard * lacking
            np.putmask(values, lacking, np.nan)

    def _learned(self, name: str, leaves: Leaves) -> None:
        draws, coding = noise(self._seed, name), leaves.coding
        shift, missing = self._changed(name)
        standard = draws.standard_normal(self.rows) + shift
        values = leaves.draw(self.causes, special.ndtr(self.judgement(standard) if name == "decision" else standard))
        if self._untouched and coding.levels is None:
            moved = leaves.moved(self._untouched.recorded[name].to_numpy(), self._untouched.causes, self.causes)
            values = np.where(np.isnan(moved + values), values, moved)
        if name in self._do:
            values[:] = coding.values(pd.Series(np.atleast_1d(self._do[name])))
        self.causes |= coding.causes(values)
        values = values if name in self._do or coding.levels else values.round(leaves.decimals)
        self._columns[name] = coding.recorded(np.where(draws.random(self.rows) < missing, np.nan, values))

    def _changed(self, name: str) -> tuple[Floats | float, Floats | float]:
        shift: Floats | float = 0.0
        missing: Floats | float = 0.0
        for change in self._scenario.changes:
            if name in change.shift or name in change.missing:
                where = self.causes[change.where] if change.where else 1.0
                touched = (self._days_before_end < change.days_before_end) * where
                shift = shift + touched * change.shift.get(name, 0)
                missing = np.maximum(missing, touched * change.missing.get(name, 0))
        return shift, missing


@lru_cache
def _dtype(levels: tuple[str, ...]) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(list(levels))


def _as_recorded(variable: Variable, standard: Floats) -> Floats:
    values = variable.spread * standard
    match variable.shape:
        case "log":
            np.exp(np.minimum(values, 30, out=values), out=values)
            values *= variable.centre
        case "share":
            values = special.expit(special.logit(variable.centre) + values)
        case "count":
            values = np.maximum(variable.centre + values, 0)
        case "plain":
            values += variable.centre
    return values.round(variable.decimals, out=values)


def _as_standard(variable: Variable, values: Floats) -> Floats:
    match variable.shape:
        case "log":
            spread = np.log(np.maximum(values / variable.centre, 1e-6))
        case "share":
            spread = special.logit(np.clip(values, 1e-4, 1 - 1e-4)) - special.logit(variable.centre)
        case _:
            spread = values - variable.centre
    return np.asarray(spread / variable.spread)
