from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from lender_ops import Refused
from lender_ops.ledger.jobs import Claim
from lender_ops.moments import date_of, day_of, microseconds
from lender_ops.settings import Settings
from lender_ops.workflows.schedule import Schedule


def settings_of(zone="America/New_York", sources=None, **schedule):
    return Settings(timezone=zone, sources=sources or {}, schedule={"shadow_every_days": 0} | schedule)


def ran(settings, times, claims=None):
    """Looks at each time, and finishes whatever is due. Returns each job with the time at which it ran."""
    claims, log = claims if claims is not None else [], []
    for now in times:
        at = microseconds(now)
        while claim := Schedule(settings, claims, 0, at, at).next_in("book"):
            claims.append(replace(claim, started_at=at, finished_at=at))
            log.append((claim.name, date_of(claim.key) if " " not in claim.name else None, now))
    return log


def every(minutes, first, days):
    return [first + timedelta(minutes=each) for each in range(0, days * 1_440, minutes)]


@pytest.mark.parametrize("night_at", ["00:00", "01:30", "02:30", "23:45"])
@pytest.mark.parametrize(
    ("zone", "first"),
    [
        ("America/New_York", (2027, 3, 11)),
        ("America/New_York", (2027, 11, 4)),
        ("America/Santiago", (2027, 9, 2)),  # its clocks skip midnight
        ("Australia/Lord_Howe", (2027, 4, 1)),  # and these move half an hour
    ],
)
def test_each_night_runs_once_on_the_next_day_through_a_change_of_the_clocks(zone, first, night_at):
    log = ran(settings_of(zone, night_at=night_at), every(15, datetime(*first, tzinfo=UTC), 7))
    nights = [(day, when.astimezone(ZoneInfo(zone))) for name, day, when in log if name == "night"]
    assert [day for day, _ in nights] == [nights[0][0] + timedelta(days=each) for each in range(len(nights))]
    assert len(nights) in (7, 8)
    assert all(when.date() == day + timedelta(days=1) for day, when in nights[1:])
    assert sum(f"{when:%H:%M}" != night_at for _, when in nights[1:]) <= 1


def test_a_clock_that_is_set_back_repeats_nothing():
    start = datetime(2027, 5, 1, 12, tzinfo=UTC)
    times = [start + timedelta(days=each) for each in (0, 1, 2, -5, 0, 2, 3)]
    assert [day.day for _, day, _ in ran(settings_of(), times)] == [30, 1, 2, 3]


def test_after_an_outage_it_pulls_once_and_then_catches_up_in_order_with_the_pack_in_its_place():
    settings = settings_of(sources={"feed": {"folder": "drop"}}, pack_after_days=1, shadow_every_days=4)
    log = ran(settings, [datetime(2027, 3, 30, 12, tzinfo=UTC), datetime(2027, 4, 4, 12, tzinfo=UTC)])
    assert [(name, day and day.day) for name, day, _ in log] == [
        *[("pull feed", None), ("night", 29), ("shadow", 29), ("pull feed", None), ("night", 30), ("night", 31)],
        *[("night", 1), ("pack", 1), ("night", 2), ("night", 3), ("shadow", 3)],
    ]


def test_a_query_is_pulled_just_before_each_night_and_a_folder_every_quarter_hour():
    settings = settings_of(sources={"sql": {"query": "SELECT 1"}, "drop": {"folder": "drop"}})
    names = [name for name, *_ in ran(settings, every(5, datetime(2027, 11, 5, 12, tzinfo=UTC), 3))]
    assert (names.count("pull sql"), names.count("night"), names.count("pull drop")) == (4, 4, 288)
    assert all(set(names[at - 2 : at]) == {"pull sql", "pull drop"} for at, n in enumerate(names) if n == "night")


def test_a_night_holds_up_the_next_while_it_runs_or_is_retried_but_not_once_it_has_an_alert():
    now, first = microseconds(datetime(2027, 5, 3, 12, tzinfo=UTC)), day_of(date(2027, 5, 1))

    def following(**state):
        found = Schedule(settings_of(), [Claim("night", first, **state)], 0, now, now).next_in("book")
        return found and found.key - first

    assert following(held_until=now + 1) is None
    assert following(held_until=now) == 0
    assert following(failures=2, retry_at=now + 1) is None
    assert following(failures=3, retry_at=now + 1) == 1
    assert following(failures=3, retry_at=now) == 0


def test_a_pack_is_not_frozen_while_a_pull_fails():
    settings, now = settings_of(sources={"feed": {"folder": "drop"}}), datetime(2027, 4, 2, 12, tzinfo=UTC)
    claims = [
        Claim("night", day_of(date(2027, 3, 30)), finished_at=1),
        Claim("pull feed", 0, failures=3, retry_at=microseconds(now) + 1),
    ]
    assert [name for name, *_ in ran(settings, [now], claims)] == ["night", "night"]
    claims[1] = replace(claims[1], started_at=microseconds(now), finished_at=1)
    assert [name for name, *_ in ran(settings, [now], claims)] == ["pack"]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"schedule": {"night_at": "2am"}}, 'from "00:00"'),
        ({"schedule": {"night_at": 7_200}}, 'from "00:00"'),
        ({"console": {"url": "lending.example"}}, "such as https://"),
        ({"alerts": {"owners": {"drfit": "someone"}}}, "'drift'"),
        ({"alerts": {"webhook": {"url_from": "https://hooks.example/secret"}}}, "name of an environment variable"),
    ],
)
def test_a_slip_in_the_settings_is_refused_with_what_to_write(given, cause):
    with pytest.raises(Refused, match=cause):
        Settings.check(given, "The settings")
    assert settings_of(night_at="2:00") == settings_of()
