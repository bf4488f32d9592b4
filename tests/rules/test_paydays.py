"""What paydays and their parts bring, worked out by hand."""

from dataclasses import replace
from datetime import date
from decimal import Decimal as D

import pytest

from pyca.model import DAY, HOUR
from pyca.rules import paydays
from pyca.rules.book import Calendar, Move, Payout
from pyca.rules.paydays import Release
from tests.rules.makers import BOOK, plan_of
from tests.world import START

SPREAD = {"amount": 100, "every": "4d", "spread": "1d"}
BY_END = {"amount": None, "total": 400, "start": date(2026, 1, 1), "end": date(2026, 1, 17), "every": "4d"}
HALF_PAID = Payout(START, DAY, 4, 2, D(100), D(50))


def book_at(last_slot, *parts):
    return BOOK.having(Calendar(begins_at=START, last_slot=last_slot, accrued_to=last_slot), *parts)


def test_slots_that_fall_together_share_what_is_left_of_a_total_equally():
    book, release = paydays.released(book_at(START), plan_of(**BY_END), START + 8 * DAY, D(70))
    assert (book.calendar.last_slot, release) == (START + 8 * DAY, Release(2, 110, 110, 2, 110))


def test_parts_fall_due_within_their_payday():
    book, plan = book_at(START + DAY, HALF_PAID), plan_of(**SPREAD)
    assert paydays.next_release(book, plan) == START + 2 * DAY
    assert paydays.released(book, plan, START + 2 * DAY - 1, D(0)) == (book, None)
    book, release = paydays.released(book, plan, START + 3 * DAY, D(0))
    assert (release, book.payout.unpaid) == (Release(2, 25, 25, 0, 100), 0)


def test_the_last_payday_is_spread_up_to_the_end_and_no_further():
    plan = plan_of(**SPREAD, end=date(2026, 1, 4))
    book, release = paydays.released(book_at(None), plan, START, D(0))
    assert (book.payout.parts, paydays.next_release(book, plan)) == (3, START + DAY)
    book, release = paydays.released(book, plan, START + 9 * DAY, D(0))
    assert (release.slots, book.calendar.last_slot) == (2, START + 2 * DAY)


def test_a_payday_is_spread_by_its_own_terms_whatever_the_schedule_has_become():
    plan = plan_of(**SPREAD | {"cron": "0 12 20 * *", "start": date(2026, 1, 10)})
    assert paydays.next_release(book_at(START + DAY, HALF_PAID), plan) == START + 2 * DAY


def test_without_spread_the_next_payday_brings_what_the_last_had_left():
    book, release = paydays.released(
        book_at(START + DAY, HALF_PAID), plan_of(every="2d"), START + 2 * DAY, D(0)
    )
    assert (book.payout, release) == (Payout(), Release(3, 50, 50, 1, 50))


def test_a_payday_that_was_moved_before_a_paid_part_gets_a_second_of_its_own():
    book = book_at(START + DAY, HALF_PAID, Move(START + HOUR))
    assert paydays.released(book, plan_of(), START + DAY, D(0))[0].calendar.last_slot == START + DAY + 1


def test_the_first_part_goes_with_its_payday_and_the_others_have_jitter():
    plan = plan_of(**SPREAD | {"jitter": "1h"})
    book, release = paydays.released(book_at(None), plan, START, D(0))
    assert release.amount == 25
    assert START + DAY < paydays.next_release(book, plan) < START + DAY + HOUR


@pytest.mark.parametrize(
    ("gap", "spread", "parts"),
    [
        (7 * DAY + HOUR, DAY, 7),
        (7 * DAY + HOUR + 1, DAY, 8),
        (DAY + HOUR, 12 * HOUR, 2),
        (DAY + 1, 6 * HOUR, 5),
        (0, DAY, 1),
    ],
)
def test_a_change_of_the_clocks_adds_no_long_part(gap, spread, parts):
    assert paydays.parts_in(gap, spread) == parts


def test_a_payday_covers_its_own_parts():
    assert [HALF_PAID.covers(START + 3 * DAY + after) for after in (0, 1)] == [True, False]
    assert not Payout().covers(-1)


@pytest.mark.parametrize(
    ("parts", "slot", "payday"),
    [
        ([HALF_PAID], 3 * DAY, 0),
        ([replace(HALF_PAID, payday=START + HOUR)], 6 * DAY, 4 * DAY + HOUR),
        ([HALF_PAID, Move(START + 5 * DAY)], 6 * DAY, 5 * DAY),
        ([], 6 * DAY, 5 * DAY),
    ],
)
def test_the_payday_of_a_slot_that_was_learned_from_an_order(parts, slot, payday):
    assert paydays.payday_of(START + slot, book_at(START + DAY, *parts), plan_of(**SPREAD)) == START + payday


@pytest.mark.parametrize(
    ("payout", "traded", "unpaid"),
    [(Payout(), 10, 50), (Payout(), 70, 30), (Payout(), 170, 0), (replace(HALF_PAID, unpaid=D(20)), 10, 20)],
)
def test_a_relearned_payday_pays_neither_past_parts_nor_more_than_its_amount(payout, traded, unpaid):
    book = paydays.relearned(book_at(START + DAY, payout), plan_of(**SPREAD), START, D(traded), D(0))
    assert book.payout == replace(HALF_PAID, unpaid=unpaid)


@pytest.mark.parametrize(("day", "granted", "payable"), [(8, 250, 80), (8, 10, 100), (12, 250, 160)])
def test_only_the_last_relearned_payday_of_a_total_makes_up_for_a_shortfall(day, granted, payable):
    payday, plan = START + day * DAY, plan_of(**BY_END, spread="1d")
    assert paydays.relearned(book_at(payday), plan, payday, D(10), D(granted)).payout.payable == payable


@pytest.mark.parametrize(("start", "payday"), [(date(2026, 1, 2), 5 * DAY), (date(2025, 12, 31), 4 * DAY)])
def test_paydays_that_a_backup_has_not_seen_count_from_the_later_of_start_and_the_first_run(start, payday):
    assert paydays.payday_of(START + 6 * DAY, book_at(None), plan_of(**SPREAD, start=start)) == START + payday
