"""The workspace's `lender-ops.toml`."""

from datetime import date
from functools import cache
from math import copysign
from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import BeforeValidator, Field, field_validator, model_validator

from lender_ops.documents import Document
from lender_ops.errors import Refused
from lender_ops.names import name_key
from lender_ops.service_settings import Alerting, Console, Schedule, Source

MAX_FEATURES = 1_000
MOST_MONEY = 1e12
HALF_A_MINOR_UNIT = 0.500001
"""Half a cent rounds up, and 1.005 is half a cent though its nearest float is a little less."""
_OUTCOME_COLUMNS = (
    "decision", "as_of", "status_at", "days_past_due", "worst_days_past_due", "bad", "bad_at", "bad_elsewhere"
)  # fmt: skip
_MINOR_DIGITS = {
    **dict.fromkeys(["BIF", "CLP", "DJF", "GNF", "ISK", "JPY", "KMF", "KRW"], 0),
    **dict.fromkeys(["PYG", "RWF", "UGX", "VND", "VUV", "XAF", "XOF", "XPF"], 0),
    **dict.fromkeys(["BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND"], 3),
}

Label = Annotated[str, BeforeValidator(lambda value: str(value).strip())]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(gt=0, strict=True)]


def lower_case(word: Any) -> Any:
    return word.strip().lower() if isinstance(word, str) else word


def _one_word(words: Any) -> Any:
    return "_".join(words.lower().replace("-", " ").split()) if isinstance(words, str) else words


Direction = Annotated[Literal["safer", "riskier"] | None, BeforeValidator(lower_case)]
Sentence = Annotated[
    str, Field(min_length=1, max_length=300), BeforeValidator(lambda t: " ".join(t.split()) if type(t) is str else t)
]
Colour = Annotated[str, Field(pattern="^#([0-9a-fA-F]{3}){1,2}$")]
Mark = Annotated[float, Field(strict=True)] | str
"""A score or a grade."""
_zones = cache(available_timezones)  # each call opens every zone's file
SUMMARIES = ("level", "trend", "volatility", "rhythm")


class Score(Document):
    higher_is: Direction = None
    grades: tuple[Label, ...] = ()
    cutoff: Mark | None = None
    bands: tuple[Mark, ...] = Field(default=(), max_length=100)
    required_checks: tuple[str, ...] = ("identity", "affordability")

    @model_validator(mode="after")
    def _one_scale(self) -> Self:
        if bool(self.grades) == bool(self.higher_is):
            raise ValueError('give either higher_is = "safer" or "riskier", or grades = [...], best first.')
        if len({grade.casefold() for grade in self.grades}) < len(self.grades):
            raise ValueError("a grade is listed twice.")
        for mark in (*self.bands, self.cutoff):
            if mark is not None:
                self.safety(mark)
        return self

    def safety(self, mark: float | str) -> float:
        """A score or grade on a scale where higher is always safer."""
        if self.grades:
            grades = [grade.casefold() for grade in self.grades]
            name = mark.strip().casefold() if isinstance(mark, str) else f"{mark:g}"
            if name not in grades:
                raise ValueError(f"{mark!r} is not one of the grades.")
            return -float(grades.index(name))
        if isinstance(mark, str):
            raise ValueError(f"{mark!r} is text. Write the score as a number, without quotes.")
        return mark if self.higher_is == "safer" else -mark

    def written(self, safety: float) -> str:
        """The score or grade that has this safety."""
        return self.grades[-int(safety)] if self.grades else f"{self.safety(safety) + 0.0:.10g}"

    @property
    def written_cutoff(self) -> str:
        assert self.cutoff is not None
        return self.written(self.safety(self.cutoff))

    def with_cutoff(self, typed: float | str) -> Score:
        """A command's options are text, even where the score is a number."""
        try:
            cutoff = typed if self.grades else float(typed)
        except ValueError as error:
            raise Refused(f"The cutoff {typed!r} is not a number.") from error
        return self.check(self.model_dump() | {"cutoff": cutoff}, "The cutoff")

    def has_the_scale_of(self, other: Score) -> bool:
        return (self.higher_is, self.grades) == (other.higher_is, other.grades)


class Outcome(Document):
    horizon_months: Count | None = Field(default=None, le=480)
    horizon_days: Count | None = Field(default=None, le=3_650)
    bad_days_past_due: Count = 60

    @model_validator(mode="after")
    def _one_horizon(self) -> Self:
        if (self.horizon_months is None) == (self.horizon_days is None):
            raise ValueError("give either horizon_months or horizon_days.")
        return self


class Economics(Document):
    """Whole-life figures: one for the book, or a table by band."""

    margin: float | dict[str, float] | None = None
    loss_given_default: Share | dict[str, Share] | None = None
    share_of_bads_by_horizon: Share | dict[str, Share] | None = None


class Features(Document):
    numeric: tuple[Label, ...] = ()
    categorical: tuple[Label, ...] = ()

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        names = self.numeric + self.categorical
        if len(names) > MAX_FEATURES:
            raise ValueError(f"{len(names):,} features are declared, and the limit is {MAX_FEATURES:,}.")
        seen = set()
        for name in names:
            if name_key(name) in seen:
                raise ValueError(f"{name!r} is declared twice.")
            if name_key(name) in map(name_key, _OUTCOME_COLUMNS):
                raise ValueError(f"{name!r} is known only after the decision, so it cannot be a feature.")
            seen.add(name_key(name))
        return self


class Protected(Document):
    reference: Label | None = None
    bins: tuple[float, ...] = ()
    estimate: Annotated[Literal["bisg"] | None, BeforeValidator(lower_case)] = None


class Fairness(Document):
    min_air: float = Field(default=0.8, gt=0, le=1)
    max_smd: float = Field(default=0.25, gt=0)
    material_air_drop: float = Field(default=0.05, gt=0, le=1)
    material_penalty: float = Field(default=0.2, gt=0)
    ruled_out_penalty: float = Field(default=0.5, gt=0)
    proxy_auc: float = Field(default=0.65, gt=0.5, le=1)
    error_rate: float = Field(default=0.025, ge=0.0001, le=0.25)
    min_group: int = Field(default=100, ge=10, strict=True)
    small_cell: int = Field(default=10, ge=5, strict=True)
    window_days: Count = 365
    auc_tolerance: float = Field(default=0.005, ge=0, le=0.1)
    surname_table: str | None = None
    zip_table: str | None = None

    @model_validator(mode="after")
    def _judged_groups_can_be_shown(self) -> Self:
        if self.small_cell > self.min_group:
            raise ValueError("small_cell must not be more than min_group.")
        return self


class Entry(Document):
    """What the catalog says of one feature."""

    reason: Sentence | None = None
    reason_if_missing: Sentence | None = None
    higher_is: Direction = None
    ruling: Annotated[Literal["allowed", "under_review", "banned"] | None, BeforeValidator(_one_word)] = None
    why: Sentence | None = None

    @model_validator(mode="after")
    def _gives_its_grounds(self) -> Self:
        if self.ruling in ("banned", "under_review") and not self.why:
            raise ValueError('say why, as in why = "It stands in for ethnicity".')
        return self


class ServicingPolicy(Document):
    """One version of a collections policy. Its name is the version, so what it says never changes."""

    vendor: Sentence | None = None
    contact: Sentence | None = None
    hardship: Sentence | None = None
    reageing: Sentence | None = None
    approved: Sentence | None = None


class Servicing(Document):
    policies: dict[str, ServicingPolicy] = Field(default_factory=dict)
    reference: Label | None = None
    material_mix: float = Field(default=0.25, gt=0, le=1)
    material_gini_loss: float = Field(default=0.005, gt=0, lt=1)
    material_shift: float = Field(default=0.05, gt=0)
    must_see_points: float = Field(default=5, gt=0, le=100)
    must_see_share: float = Field(default=0.2, gt=0)
    error_rate: float = Field(default=0.05, ge=0.0001, le=0.25)

    def must_see(self, bad_rate: float) -> float:
        """The shift in this bad rate that a test must be able to see, before it may say that there is none."""
        return min(self.must_see_points / 100, self.must_see_share * bad_rate)


class Retention(Document):
    months: int = Field(default=25, ge=0, le=1_200, strict=True)


class Report(Document):
    logo: str | None = None
    colour: Colour | None = None
    accent: Colour | None = None
    owners: dict[str, Sentence] = Field(default_factory=dict, max_length=50)
    sign_off: tuple[Sentence, ...] = Field(
        default=("Model owner", "Validator", "Chair of the committee"), max_length=20
    )


class Monitoring(Document):
    reference: tuple[date, date] | None = None
    false_alarm_nights_per_year: float = Field(default=1.0, gt=0, le=36)
    material_psi: float = Field(default=0.1, gt=0)
    default_correlation: float = Field(default=0.01, ge=0, le=0.3)
    take_up_days: Count = 30
    applications_stale_after_days: Count | None = None
    performance_stale_after_days: Count | None = None

    @field_validator("reference")
    @classmethod
    def _ordered(cls, period: tuple[date, date] | None) -> tuple[date, date] | None:
        if period and period[0] > period[1]:
            raise ValueError("the first date must not be after the second.")
        return period


class Settings(Document):
    name: str = "Loan book"
    timezone: str = "UTC"
    currency: str = Field(default="USD", pattern="^[A-Z]{3}$")
    rehearsal: bool = False
    score: Score | None = None
    outcome: Outcome | None = None
    economics: Economics | None = None
    features: Features = Features()
    protected: dict[str, Protected] = Field(default_factory=dict)
    monitoring: Monitoring = Monitoring()
    fairness: Fairness = Fairness()
    servicing: Servicing = Servicing()
    retention: Retention = Retention()
    report: Report = Report()
    schedule: Schedule = Schedule()
    sources: dict[Annotated[str, Field(pattern=r"^[\w-]{1,60}$")], Source] = Field(default_factory=dict, max_length=50)
    alerts: Alerting = Alerting()
    console: Console = Console()
    catalog: dict[str, Entry] = Field(default_factory=dict)
    histories: dict[str, Annotated[tuple[Label, ...], Field(min_length=3)]] | None = None
    """Each lists numeric features that are one quantity's periods, oldest first. By default, training finds them."""

    @model_validator(mode="after")
    def _names_declared_features(self) -> Self:
        """A misspelt name would leave a banned feature in use."""
        numbers, categories = (set(map(name_key, each)) for each in (self.features.numeric, self.features.categorical))
        histories = self.histories or {}
        summaries = {name_key(f"{name}_{each}") for name in histories for each in SUMMARIES}
        periods = {name_key(each) for listed in histories.values() for each in listed}
        if strays := [each for listed in histories.values() for each in listed if name_key(each) not in numbers]:
            raise ValueError(f"[histories] lists {strays[0]!r}, which is not a numeric feature under [features].")
        if summaries & (numbers | categories):
            raise ValueError("a feature has the name of a history's summary, such as NAME_trend. Rename the history.")
        if len(set(map(name_key, self.catalog))) < len(self.catalog):
            raise ValueError("[catalog] names one feature twice.")
        for name, entry in self.catalog.items():
            if name_key(name) not in numbers | categories | summaries:
                raise ValueError(f"[catalog] names {name!r}, which is not a declared feature or history's summary.")
            if entry.higher_is and name_key(name) in categories | periods:
                raise ValueError(f"{name!r} is a category or a period of a history, so it cannot have higher_is.")
        return self

    def without_the_service(self) -> Self:
        """Addresses and queries are nothing to a pack's readers, or to a simulation."""
        return self.model_copy(update={"sources": {}, "alerts": Alerting(), "console": Console()})

    def with_only(self, features: Features, **changed: Any) -> Self:
        """For a simulation, which knows nothing of real people's attributes."""
        return self.without_the_service().model_copy(
            update={"features": features, "protected": {}, "catalog": {}, "histories": None} | changed
        )

    def entry(self, feature: str) -> Entry:
        return next((each for name, each in self.catalog.items() if name_key(name) == name_key(feature)), Entry())

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        if name != "UTC" and name not in _zones():
            raise ValueError(f'{name!r} is not a time zone. Use a name such as "America/New_York".')
        return name

    @field_validator("currency", mode="before")
    @classmethod
    def _capitals(cls, code: Any) -> Any:
        return code.strip().upper() if isinstance(code, str) else code

    @property
    def minor_units(self) -> int:
        """How many of the currency's smallest units make one."""
        return int(10 ** _MINOR_DIGITS.get(self.currency, 2))

    def in_minor_units(self, amount: float) -> int:
        return int(amount * self.minor_units + copysign(HALF_A_MINOR_UNIT, amount))

    def money(self, minor_units: float) -> str:
        digits = _MINOR_DIGITS.get(self.currency, 2) if round(minor_units) % self.minor_units else 0
        return f"{self.currency} {minor_units / self.minor_units:,.{digits}f}"

    @property
    def feature_types(self) -> dict[str, Literal["number", "text"]]:
        """The declared features, less any protected attribute: those are stored apart."""
        protected = {name_key(name) for name in self.protected}
        numeric, names = self.features.numeric, self.features.numeric + self.features.categorical
        return {n: "number" if n in numeric else "text" for n in names if name_key(n) not in protected}
