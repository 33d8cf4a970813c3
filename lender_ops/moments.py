"""The ledger's times: microseconds since 1970 in UTC."""

from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from lender_ops.errors import Refused

DAY = 86_400_000_000
DAYS_A_MONTH = 365.25 / 12
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def microseconds(when: datetime) -> int:
    return (when - _EPOCH) // _MICROSECOND


def moment(at: int) -> datetime:
    return _EPOCH + at * _MICROSECOND


def start_of(day: date, timezone: str) -> int:
    return microseconds(datetime.combine(day, time(), ZoneInfo(timezone)))


def end_of(day: date, timezone: str) -> int:
    """The first moment that is no longer in the day."""
    return start_of(day + timedelta(days=1), timezone)


def date_at(at: int, timezone: str) -> date:
    return moment(at).astimezone(ZoneInfo(timezone)).date()


def day_of(when: date) -> int:
    return (when - _EPOCH.date()).days


def date_of(day: float) -> date:
    return _EPOCH.date() + timedelta(days=int(day))


def given_date(given: date | str | None) -> date | None:
    if isinstance(given, str):
        try:
            return date.fromisoformat(given)
        except ValueError as error:
            raise Refused(f"{given!r} is not a date. Write it as YYYY-MM-DD.") from error
    return given.date() if isinstance(given, datetime) else given
