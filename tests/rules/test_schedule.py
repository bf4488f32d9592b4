from datetime import UTC, date, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyca.model import DAY
from pyca.rules.schedule import Schedule
from tests.world import START

schedules = st.one_of(
    st.builds(lambda every: Schedule("a", every, None, "UTC"), st.integers(3600, 10 * DAY)),
    st.builds(
        lambda cron, zone, jitter: Schedule("a", None, cron, zone, jitter),
        st.sampled_from(["30 1 * * *", "30 2 * * *", "0 */6 * * *", "0 9 * * 1-5", "0 9 L * *"]),
        st.sampled_from(["UTC", "America/New_York", "Europe/Berlin", "Australia/Lord_Howe"]),
        st.sampled_from([None, 0, 7200, 5 * DAY]),
    ),
)


def local_slots(cron, zone, count, begins=START):
    releases = Schedule("a", None, cron, zone, jitter=0).releases(None, begins)
    return [datetime.fromtimestamp(slot, ZoneInfo(zone)) for slot in islice(releases, count)]


@given(schedules, st.integers(0, 365 * DAY), st.lists(st.floats(0, 5 * DAY), min_size=1, max_size=12))
def test_slots_are_the_same_however_the_ticks_fall(schedule, offset, gaps):
    begins = now = START + offset
    last, total = None, 0
    for gap in gaps:
        now += gap
        slots, last = schedule.due(last, begins, now)
        total += slots
    assert (total, last) == schedule.due(None, begins, now)
    releases = list(islice(schedule.releases(None, begins), total + 1))
    assert all(begins <= release <= now for release in releases[:-1])
    assert releases[-1] > now


@pytest.mark.parametrize("zone", ["America/New_York", "Europe/Berlin"])
@pytest.mark.parametrize("hour", [0, 1, 2])
def test_daylight_saving_fires_once_on_every_day_of_the_year(zone, hour):
    midnight = int(datetime(2026, 1, 1, tzinfo=ZoneInfo(zone)).timestamp())
    days = [slot.date() for slot in local_slots(f"30 {hour} * * *", zone, 365, midnight)]
    assert days == [date(2026, 1, 1) + timedelta(days=offset) for offset in range(365)]


def test_a_first_start_inside_the_repeated_hour_gets_no_slot_from_its_past():
    second_pass = int(datetime(2026, 11, 1, 6, 10, tzinfo=UTC).timestamp())
    assert local_slots("30 1 * * *", "America/New_York", 1, second_pass)[0].timestamp() >= second_pass


@pytest.mark.parametrize(("weekday", "name"), [("0", "Sun"), ("7", "Sun"), ("1", "Mon"), ("mon", "Mon")])
def test_weekdays_are_crons_own(weekday, name):
    assert {slot.strftime("%a") for slot in local_slots(f"0 9 * * {weekday}", "UTC", 3)} == {name}


def test_a_day_and_a_weekday_are_alternatives():
    assert [slot.day for slot in local_slots("0 9 1 * mon", "UTC", 3)] == [1, 5, 12]


def test_the_last_day_of_the_month():
    assert [slot.day for slot in local_slots("0 9 L * *", "UTC", 4)] == [31, 28, 31, 30]


@pytest.mark.parametrize(("every", "most"), [(DAY, 600), (600, 60)])
def test_default_jitter_is_a_tenth_of_the_gap_and_ten_minutes_at_most(every, most):
    releases = islice(Schedule("a", every, None, "UTC").releases(None, START), 200)
    first, *delays = (release - START - index * every for index, release in enumerate(releases))
    assert first == 0
    assert 0 <= min(delays) < 0.1 * most < 0.9 * most < max(delays) < most


def test_years_of_missed_slots_are_counted_without_walking_them():
    assert Schedule("a", 1, None, "UTC", jitter=0).due(START, START, START + 10**9).slots == 10**9


@pytest.mark.parametrize(("cron", "days"), [("0 9 * * mon", 7), ("0 */6 * * *", 0.25), ("0 9 L * *", 30.44)])
def test_typical_gap(cron, days):
    assert Schedule("a", None, cron, "UTC").typical_gap / DAY == pytest.approx(days, rel=0.005)
