"""What belongs to a basket as a whole, and stays with it when coins come and go."""

from dataclasses import replace
from decimal import Decimal as D

import pytest

from pyca.model import DAY
from pyca.rules.baskets import given_out, in_step_with, pacesetter, pooled, used_of_total
from pyca.rules.book import Calendar, Idleness, Move, Payout, Standing
from pyca.rules.corrections import corrected
from pyca.rules.regrouping import regrouped
from tests.rules.makers import BOOK, basket_plans, book_with, parts_of, plan_of, sums_of

RUNNING = Calendar(schedule="daily", begins_at=10, last_slot=50, next_slot=60, accrued_to=50)
PAYOUT = Payout(50, DAY, 4, 2, D(100), D(50))


def test_the_basket_follows_the_coin_that_is_furthest_on_and_still_in_it():
    calendars = [
        Calendar(last_slot=70),
        replace(RUNNING, schedule="", begins_at=5),
        replace(RUNNING, schedule="left", next_slot=None),
        replace(RUNNING, schedule="behind", accrued_to=40),
        RUNNING,
    ]
    books = list(map(BOOK.having, calendars))
    assert pacesetter(books).calendar == replace(RUNNING, begins_at=5, last_slot=70)
    assert pacesetter(books[1:3]).calendar.schedule == "left"
    lead = BOOK.having(RUNNING, Move(55), PAYOUT)
    assert in_step_with(lead, book_with(budget=5)) == book_with(budget=5).having(RUNNING, Move(55), PAYOUT)


def test_the_first_coin_holds_the_reserve():
    books = [book_with(reserve=1), book_with(reserve=20, reserve_given=30, reserve_stated=25, budget=4)]
    assert [book.sums for book in pooled(books)] == [
        sums_of(reserve=21, reserve_given=30, reserve_stated=25),
        sums_of(budget=4),
    ]


def test_what_counts_towards_a_baskets_total():
    family = [book_with(spent=1, forgone=6, written_off=2, budget=8), book_with(spent=16, departed=32)]
    assert (used_of_total(family), given_out(family)) == (1 + 2 + 16 + 32, 1 + 6 + 8 + 16 + 32)
    assert given_out([family[0].having(Calendar(closed_out=9)), family[1]]) == 1 + 2 + 8 + 16 + 32


def test_a_correction_takes_back_what_every_coin_saved_under_the_typo():
    typo = {"newest_amount": 1000}
    books = [
        book_with(reserve=500, budget=375, newest_drawn=-375, **typo).having(Idleness(5, D(750))),
        book_with(budget=100, spent=25, newest_drawn=-125, **typo).having(Idleness(5, D(250))),
    ]
    btc, eth = corrected(books, basket_plans()[0].rule, [D(0), D(25)])
    assert (parts_of(btc.sums), btc.idleness) == ((D("37.5"), 50, D("787.5")), Idleness(5, 75))
    assert (parts_of(eth.sums), eth.idleness) == ((0, 0, 100), Idleness())


def core(count=2):
    books = [book_with(reserve=40), book_with(spent=7, budget=2), book_with(budget=-1, spent=4), book_with()]
    return {
        at: replace(book, id=at, basket="core").having(RUNNING, PAYOUT)
        for at, book in enumerate(books[:count])
    }


def test_coins_that_leave_take_their_budgets_and_nothing_of_the_payday():
    after = regrouped(core(3), {0: basket_plans()[0], 1: plan_of(name="a"), 2: plan_of(name="b")})
    assert [
        (book.basket, book.sums.departed, book.payout.payable, book.payout.unpaid) for book in after.values()
    ] == [
        ("core", 7 + 2 + 4, 100, 50),
        ("", 0, 0, 0),
        ("", 0, 0, 0),
    ]


def test_every_coin_that_stays_is_kept_when_one_leaves():
    btc, eth, sol = basket_plans(weights={"btcusd": 1, "ethusd": 1, "solusd": 1})
    books = core(4)
    books[2] = books[2].having(sums_of(reserve=5))
    after = regrouped(books, {0: btc, 1: eth, 2: sol, 3: plan_of()})
    assert [book.sums.reserve for book in after.values()] == [45, 0, 0, 0]


@pytest.mark.parametrize("count", [2, 3])
def test_the_rules_that_a_basket_becomes_share_the_rest_of_its_payday(count):
    other = basket_plans(name="other")[0]
    books = core(count) | {9: replace(BOOK, id=9, basket="other")}
    after = regrouped(books, {0: plan_of(name="a", amount=30), 1: plan_of(name="b", amount=10), 9: other})
    assert [(after[at].payout.payable, after[at].payout.unpaid) for at in (0, 1)] == [(75, 37.5), (25, 12.5)]


def test_a_coin_that_was_dropped_follows_its_basket_to_a_new_name():
    btc, _ = basket_plans(name="main")
    assert [book.basket for book in regrouped(core(), {0: btc}).values()] == ["main", "main"]


def test_a_basket_that_keeps_its_name_is_not_renamed_by_a_coin_that_leaves():
    books = core(3)
    books[2] = books[2].having(replace(RUNNING, standing=Standing.REMOVED))
    after = regrouped(books, {0: basket_plans(name="side")[0], 1: basket_plans()[1]})
    assert [book.basket for book in after.values()] == ["side", "core", "core"]


def test_a_new_coin_takes_the_calendar_at_once_only_if_no_older_one_stays():
    btc, eth = basket_plans()
    books = core(1) | {5: replace(BOOK, id=5)}
    assert regrouped(books, {0: btc, 5: eth})[5].calendar == Calendar()
    assert regrouped(books, {5: eth})[5].calendar == RUNNING
