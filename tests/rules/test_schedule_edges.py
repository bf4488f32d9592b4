"""The exact second at which a slot falls, is released, or is the last."""

from dataclasses import replace
from itertools import islice

import pytest

from pyca.model import DAY, HOUR, MINUTE
from pyca.rules.schedule import Schedule
from tests.world import START, config_of, rule

EVERY = Schedule("btc", DAY, None, "UTC", jitter=0)
CRON = Schedule("btc", None, "0 0 * * *", "UTC", jitter=0)
SHARE = 0xB36F6912 / 2**32  # of the longest delay: the first four bytes of the SHA-256 of "btc@1767225600"
daily = pytest.mark.parametrize("schedule", [EVERY, CRON], ids=["every", "cron"])


@daily
def test_a_slot_is_due_from_its_own_second(schedule):
    assert schedule.due(None, START, START - 1) == (0, None)
    assert schedule.due(None, START, START) == (1, START)
    assert schedule.due(START, START, START + DAY - 1) == (0, START)
    assert schedule.due(START, START, START + 3 * DAY - 1) == (2, START + 2 * DAY)
    assert schedule.due(START, START, START + 3 * DAY) == (3, START + 3 * DAY)


@daily
def test_start_is_included_and_end_is_not(schedule):
    bounded = replace(schedule, start=START + DAY, end=START + 3 * DAY)
    assert list(islice(bounded.releases(None, START), 5)) == [START + DAY, START + 2 * DAY]
    assert bounded.due(None, START, START + 9 * DAY) == (2, START + 2 * DAY)
    assert bounded.next_release(START + 2 * DAY, START) is None
    assert bounded.next_slot(START - 5 * DAY, START) == START + DAY
    assert replace(bounded, end=START + 3 * DAY + 1).due(None, START, START + 9 * DAY).slots == 3


def test_a_cron_slot_one_second_before_the_first_run_is_not_owed():
    assert CRON.next_slot(None, START + 1) == START + DAY


@daily
@pytest.mark.parametrize("missed", [1, 2, 3])
def test_jitter_holds_back_only_the_newest_slot(schedule, missed):
    jittered, newest = replace(schedule, jitter=HOUR), START + missed * DAY
    released = jittered.release(newest, START)
    assert newest < released < newest + HOUR
    assert jittered.due(START, START, released - 0.001) == (missed - 1, newest - DAY)
    assert jittered.due(START, START, released) == (missed, newest)


@daily
def test_the_delay_of_a_slot_is_the_same_in_every_release_of_pyca(schedule):
    delays = [
        replace(schedule, jitter=jitter).release(START, 0) - START for jitter in (1000, None, 2 * DAY, 1)
    ]
    assert delays == pytest.approx([SHARE * most for most in (1000, 10 * MINUTE, DAY, 1)], abs=1e-6)


@daily
def test_the_slot_of_the_first_run_has_no_jitter(schedule):
    jittered = replace(schedule, jitter=HOUR)
    assert jittered.next_release(None, START) == next(jittered.releases(None, START)) == START
    assert jittered.due(None, START, START).slots == 1


@pytest.mark.parametrize("schedule", [replace(EVERY, every=HOUR), replace(CRON, cron="0 * * * *")])
def test_by_default_jitter_is_within_a_tenth_of_a_short_gap(schedule):
    assert replace(schedule, jitter=None).release(START, 0) - START == pytest.approx(SHARE * 6 * MINUTE)


def test_the_stored_form_of_a_schedule_never_changes():
    def of(**keys):
        config = config_of({"timezone": "Asia/Tokyo", "buy": [rule(**keys)]})
        return Schedule.of(config.rules[0], config)

    every, cron = of(), of(cron="0 9 * * *", start="2026-01-01 09:00", end="2026-01-02 09:00")
    assert every.stored == '[86400, null, "UTC", null, null]'
    assert cron.stored == f'[null, "0 9 * * *", "Asia/Tokyo", {START}, {START + DAY}]'
    assert every.as_stored(cron.stored) == cron
    assert cron.as_stored(every.stored) == replace(every, zone="UTC")


@pytest.mark.parametrize(
    ("schedule", "seconds", "slots"),
    [
        (EVERY, 3 * DAY, 3),
        (EVERY, 3 * DAY - 1, 2),
        (CRON, 3 * DAY, 3),
        (CRON, 3 * DAY - 1, 2),
        (replace(CRON, cron="0 0 * * mon-thu"), 3 * DAY, 3),
        (replace(CRON, cron="0 9 * * mon-thu", zone="Asia/Tokyo"), 6 * DAY, 3),
        (replace(CRON, cron="0 * * * *"), 1000 * DAY, 24_000),
    ],
)
def test_catch_up_as_a_time_counts_the_slots_before_a_thursday(schedule, seconds, slots):
    assert schedule.slots_before(START, seconds) == slots


def test_catch_up_as_a_time_follows_the_local_clock_across_daylight_saving():
    noon_after_the_long_day = 1_792_926_000  # 25 October 2026 in Berlin
    assert (
        replace(CRON, cron="0 12 * * *", zone="Europe/Berlin").slots_before(noon_after_the_long_day, DAY) == 1
    )


@pytest.mark.parametrize(
    ("cron", "days"), [("0 0 29 2 *", 1461), ("0,30 0 1 1 *", 1461 / 8), ("59 23 31 12 *", 1461 / 4)]
)
def test_the_typical_gap_of_a_rare_cron_is_its_mean_over_four_years(cron, days):
    assert replace(CRON, cron=cron).typical_gap == days * DAY


@daily
def test_slots_are_counted_from_a_slot_and_up_to_the_end(schedule):
    ending = replace(schedule, end=START + 3 * DAY + 1)
    assert [ending.slots_left(START + days * DAY, START) for days in (0, 2, 3)] == [3, 1, 0]
    assert replace(ending, end=START + 3 * DAY).slots_left(None, START) == 3
    assert schedule.slot_after(2, START, START) == START + 3 * DAY
    assert ending.slot_after(2, START + 3 * DAY, START) is None
    assert ending.next_release(START + 3 * DAY, START) is None


@daily
def test_a_moved_slot_comes_next_until_it_is_closed(schedule):
    moved = replace(schedule, moved_to=START + HOUR)
    assert moved.next_slot(START, START) == moved.next_slot(None, START) == START + HOUR
    assert moved.next_slot(START + HOUR, START) > START + HOUR
    assert replace(moved, moved_to=START + DAY - 1, end=START + 2 * DAY).slots_left(START, START) == 2


@daily
def test_the_latest_slot_at_a_moment(schedule):
    assert [schedule.latest(START + DAY + after, START) for after in (-1, 0, 1)] == [
        START,
        START + DAY,
        START + DAY,
    ]


def test_the_nearest_cron_slot_is_the_later_of_two_as_near_and_never_a_closed_one():
    noon = START + 12 * HOUR
    assert [CRON.nearest(moment, None) for moment in (noon - 1, noon)] == [START, START + DAY]
    assert [CRON.nearest(START + 1, after) for after in (START - 1, START)] == [START, START + DAY]
    assert CRON.nearest(START - DAY, START - 1) == START
    assert CRON.nearest(START - DAY, START) == START + DAY


def test_a_moment_is_its_own_slot_under_every_unless_it_is_too_early():
    assert EVERY.nearest(START, START - 1) == START
    assert [EVERY.nearest(START, START + after) for after in (0, DAY - 1, DAY)] == [
        START + DAY,
        START + DAY,
        START + 2 * DAY,
    ]


def test_jitter_leaves_a_slot_half_the_time_to_its_end():
    late = replace(EVERY, jitter=HOUR, end=START + 10 * MINUTE)
    assert late.release(START, 0) == pytest.approx(START + 5 * MINUTE * SHARE, abs=1e-3)


def test_a_first_slot_that_jitter_holds_back_leaves_the_last_one_as_it_was():
    assert replace(EVERY, jitter=HOUR, moved_to=START).due(START - HOUR, 0, START) == (0, START - HOUR)


def test_a_cron_slot_at_the_start_counts_after_one_that_was_moved_before_it():
    moved = replace(CRON, start=START, end=START + DAY + 1, moved_to=START - HOUR)
    assert moved.slots_left(None, START) == 3
