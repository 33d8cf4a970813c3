"""Which features a model may use, and the words in which each is given as a reason."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lender_ops.errors import Refused
from lender_ops.names import looks_protected, name_key, words_of
from lender_ops.scoring.challenger import Wording
from lender_ops.scoring.encoding import Encoding, numbers_of, summary_names
from lender_ops.settings import SUMMARIES, Settings

_OWN_OPINION = ("score", "pd", "scoreversion", "pricingversion")
_TELLS_OF_ONE = (
    r"(^|_)((fe)?males?|(wo)?m[ae]n|dob|(last|first|family)_?name|widow(ed)?|divorced|married|senior)(_|$)"
    r"|(^|_)(zip|zcta|post_?code|postal|birth|pregnan|maternity|ethnic|religio|disab|citizen|immigra|hispanic|racial)"
)
_NUMBERED = re.compile(r"(.*[^\W\d_]{3}.*?)[\s_.-]*(\d{1,3})")
_FEWEST_PERIODS, _LEAST_TIE, _MOST_SCALE = 4, 0.3, 3
_SUMMARY_WORDS = {
    "level": ("The level of {} is too high", "The level of {} is too low"),
    "trend": ("The trend in {} is unfavourable",) * 2,
    "volatility": ("There is too much variation in {}", "There is too little variation in {}"),
    "rhythm": ("There are too many periods with {}", "There are too few periods with {}"),
}


@dataclass(frozen=True)
class Selection:
    features: tuple[str, ...]
    left_out: dict[str, str]
    """Each with why."""


def objection(settings: Settings, name: str) -> str | None:
    """Why no model may use this column."""
    entry, key = settings.entry(name), name_key(name)
    if key in map(name_key, (*settings.protected, "surname")):
        return "it is a protected attribute"
    if entry.ruling == "banned":
        return f"the catalog bans it ({(entry.why or '').rstrip('.')})"
    if (looks_protected(name) or re.search(_TELLS_OF_ONE, words_of(name))) and not (
        entry.ruling == "allowed" and entry.why
    ):
        return 'its name looks protected. If it is not, give it ruling = "allowed" and why in the catalog'
    return "it is your own score's opinion" if key in _OWN_OPINION else None


def selected(settings: Settings, only: Sequence[str] = (), without: Sequence[str] = ()) -> Selection:
    """By default every declared feature that is allowed. Asking for one that is not is refused."""
    declared = [*settings.features.numeric, *settings.features.categorical]
    known = {name_key(name) for name in (*declared, *settings.protected)}
    for name in only:
        if why := objection(settings, name):
            raise Refused(f"{name} cannot be used in a model: {why}.")
    for name in (*only, *without):
        if name_key(name) not in known:
            raise Refused(f"{name} is not declared under [features] in lender-ops.toml.")
    wanted = set(map(name_key, only or declared)) - set(map(name_key, without))
    whys = {n: objection(settings, n) or ("" if name_key(n) in wanted else "it was not asked for") for n in declared}
    if all(whys.values()):
        raise Refused("A model needs at least one allowed feature. Declare them under [features] in lender-ops.toml.")
    return Selection(tuple(n for n, why in whys.items() if not why), {n: why for n, why in whys.items() if why})


def histories_in(settings: Settings, table: pa.Table) -> dict[str, list[str]]:
    """Of those that the settings declare, the periods that are in use."""
    if settings.histories is None:
        return dict(_numbered_series(settings, table))
    used = {name_key(name): name for name in table.column_names}
    found = {name: [used[k] for k in map(name_key, each) if k in used] for name, each in settings.histories.items()}
    return {name: periods for name, periods in found.items() if len(periods) >= 3}


def _numbered_series(settings: Settings, table: pa.Table) -> Iterator[tuple[str, list[str]]]:
    """Columns such as paid_1 to paid_6 that move together, on one scale, are one quantity's periods."""
    series, taken = defaultdict(list), set(map(name_key, settings.feature_types))
    for field in table.schema:
        if (found := _NUMBERED.fullmatch(field.name)) and not pa.types.is_string(field.type):
            series[found[1]].append((int(found[2]), field.name))
    for stem, numbered in series.items():
        names = [name for _, name in sorted(numbered)]
        clashes = any(name_key(each) in taken for each in summary_names({stem: names}))
        if len(names) < _FEWEST_PERIODS or clashes or any(settings.entry(name).higher_is for name in names):
            continue
        values = numbers_of(table.slice(0, 5_000), names)
        values = values[~np.isnan(values).any(axis=1)]
        spread = np.ptp(np.quantile(values, [0.05, 0.95], axis=0), axis=0) if len(values) >= 100 else np.zeros(1)
        if spread.min() > 0 and spread.max() <= _MOST_SCALE * spread.min():
            ranks = [np.searchsorted(np.sort(column), column) for column in values.T]
            if np.diag(np.corrcoef(ranks), 1).min() >= _LEAST_TIE:
                yield stem, names


def directions(settings: Settings, names: Sequence[str]) -> dict[str, int]:
    return {name: {"riskier": 1, "safer": -1, None: 0}[settings.entry(name).higher_is] for name in names}


def wordings(settings: Settings, encoding: Encoding) -> tuple[Wording, ...]:
    """For each input. Where the catalog has no reason, one is made from its name."""
    made = {}
    for history, periods in encoding.histories.items():
        for summary in SUMMARIES:
            made[f"{history}_{summary}"] = [words.format(_spaced(history)) for words in _SUMMARY_WORDS[summary]]
        made |= dict.fromkeys(periods, [f"The recent record of {_spaced(history)} is unfavourable"] * 2)
    for each in encoding.categories:
        made[each.name] = [f"The stated {_spaced(each.name)} counts against the application"] * 2

    def wording(name: str) -> Wording:
        entry, label = settings.entry(name), _spaced(name)
        high, low = made.get(name) or [f"{label[:1].upper()}{label[1:]} is too {side}" for side in ("high", "low")]
        missing = entry.reason_if_missing or f"There is no record of {label}"
        return Wording(high=entry.reason or high, low=entry.reason or low, missing=missing)

    return tuple(map(wording, encoding.inputs))


def _spaced(name: str) -> str:
    return name.replace("_", " ").strip()
