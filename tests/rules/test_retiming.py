"""Where a rule goes on from after its schedule is edited."""

from dataclasses import replace

import pytest

from pyca.model import DAY, HOUR, MINUTE
from pyca.rules.book import Calendar, Move
from pyca.rules.retiming import after_learning, retimed
from pyca.rules.schedule import Schedule
from tests.rules.makers import BOOK
from tests.world import START


def every(seconds, **keys):
    return Schedule("btc", seconds, None, "UTC", **keys)


def cron(line, **keys):
    return Schedule("btc", None, line, "UTC", **keys)


def book_under(schedule, last_slot=START, *parts):
    stored = schedule.stored if schedule else ""
    return BOOK.having(Calendar(schedule=stored, begins_at=START - 9 * DAY, last_slot=last_slot), *parts)


DAILY, AT_NINE, HOURLY = cron("0 0 * * *"), cron("0 9 * * *"), cron("0 * * * *")
EVERY_DAY = every(DAY)
THREE = START + 3 * HOUR
BEGUN = cron("0 0 * * *", start=START - DAY)


@pytest.mark.parametrize(
    ("old", "new", "now", "move", "skipped"),
    [
        # With one frequency, the usual slot moves to the nearest of the new schedule.
        (DAILY, AT_NINE, HOUR, Move(START + DAY + 9 * HOUR), 0),
        (DAILY, cron("0 23 * * *"), DAY - 1, Move(START + 23 * HOUR), 0),
        (BEGUN, cron("0 9 * * *", start=START), HOUR, Move(START + DAY + 9 * HOUR), 0),
        (EVERY_DAY, cron("0 9 1-28 * *"), HOUR, Move(START + DAY + 9 * HOUR), 0),
        (AT_NINE, EVERY_DAY, HOUR, Move(START + 9 * HOUR), 0),
        # Slots that were due stay due, and the move may pull one more into the past.
        (DAILY, cron("0 23 * * *"), 2 * DAY, Move(START + 23 * HOUR), 0),
        # After an end there was none left to move.
        (replace(DAILY, end=START + DAY), DAILY, DAY, Move(START + 2 * DAY), 1),
        # With another frequency, or a start that is still to come, no more have passed than were due.
        (DAILY, HOURLY, HOUR, Move(START + 2 * HOUR, DAILY.stored, START + DAY), 1),
        (DAILY, HOURLY, DAY, Move(START + DAY, DAILY.stored, START + DAY), 23),
        (EVERY_DAY, every(23 * HOUR), HOUR, Move(None, EVERY_DAY.stored, START + DAY), 0),
        (EVERY_DAY, cron("0 9 * * mon-fri"), HOUR, Move(None, EVERY_DAY.stored, START + DAY), 0),
        (DAILY, cron("0 9 * * *", start=START + 1), HOUR, Move(None, DAILY.stored, START + DAY), 0),
        (
            DAILY,
            replace(HOURLY, end=THREE),
            9 * HOUR,
            Move(THREE, DAILY.stored, START + DAY),
            2,
        ),
        (
            EVERY_DAY,
            every(HOUR, end=THREE),
            9 * HOUR,
            Move(THREE, EVERY_DAY.stored, START + DAY),
            2,
        ),
    ],
)
def test_an_edit_neither_adds_a_slot_nor_drops_one(old, new, now, move, skipped):
    edited = retimed(book_under(old), replace(new, jitter=10 * MINUTE), START + now)
    assert (edited.book.move, edited.skipped, edited.book.calendar.schedule) == (move, skipped, new.stored)


def test_a_slot_is_never_moved_to_before_the_last_one():
    book = book_under(cron("0 0,1 * * *"), START)
    assert retimed(book, cron("0 0,12 * * *"), START).book.move == Move(START + 12 * HOUR)


def test_a_rule_that_has_had_no_slot_begins_afresh():
    book = book_under(cron("0 0 1 6 *"), None, Move(START + DAY))
    assert retimed(book, DAILY, START + 5.5).book == BOOK.having(Calendar(begins_at=START + 5))


@pytest.mark.parametrize(
    ("stored", "schedule", "slot", "moved_to", "kept"),
    [
        (DAILY, DAILY, 0, None, DAILY),
        (DAILY, DAILY, HOUR, None, DAILY),
        (None, replace(DAILY, end=START + DAY), -HOUR, START + DAY, None),
        (DAILY, cron("0 5 * * *"), -HOUR, START + DAY, DAILY),
        (DAILY, cron("0 23 * * *"), -HOUR, None, cron("0 23 * * *")),
        (every(DAY, start=START + DAY), EVERY_DAY, 0, None, every(DAY, start=START + DAY)),
    ],
)
def test_a_learned_slot_closes_the_nearest_one_of_the_schedule(stored, schedule, slot, moved_to, kept):
    book = after_learning(book_under(stored, START + slot, Move(START + 5 * DAY)), schedule)
    assert book == book_under(kept, START + slot, Move(moved_to))
