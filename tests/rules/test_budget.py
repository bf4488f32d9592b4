from dataclasses import replace
from datetime import date
from decimal import Decimal as D

import pytest

from pyca.model import DAY
from pyca.rules import budget
from pyca.rules.book import Calendar, Sums
from tests.rules.makers import UNLIMITED, basket_plans, book_with, parts_of, plan_of, sums_of
from tests.world import START


@pytest.mark.parametrize(
    ("had", "cost", "parts"),
    [
        (30, "30", (30, 20, 0)),
        (30, "10", (30, 20, 0)),
        (30, "30.5", (D("30.5"), D("19.5"), 0)),
        (30, "70", (70, 0, 0)),
        (-5, "10", (5, 10, 0)),
    ],
)
def test_spending_by_another_ledger_takes_budget_then_reserve_then_a_grant(had, cost, parts):
    assert parts_of(budget.funding(sums_of(budget=had, reserve=20), D(cost))) == parts


@pytest.mark.parametrize(
    ("spent", "minimum", "left", "is_reached"),
    [
        (0, 200, 100, False),
        ("0.5", 200, D("99.5"), True),
        (98, 2, 2, False),
        (99, 2, 1, True),
        (120, 0, 0, True),
    ],
)
def test_a_total_is_reached_when_no_order_fits_in_the_rest(spent, minimum, left, is_reached):
    book, limited = book_with(minimum, spent=spent), plan_of(total=100).rule
    assert (budget.left_of_total(book, limited), budget.has_reached_total(book, limited)) == (
        left,
        is_reached,
    )


def test_the_reserve_follows_its_edits_and_what_was_drawn_is_never_given_again():
    sums = budget.with_reserve(Sums(), D(100))
    assert parts_of(sums) == (0, 100, 0)
    sums = budget.with_reserve(sums, D(150))
    assert parts_of(sums) == (0, 150, 0)
    sums = replace(sums, reserve=D(90), spent=D(60))
    for wanted, reserve, forgone in [(120, 60, 30), (10, 0, 90), (10, 0, 90), (50, 0, 90), (80, 20, 90)]:
        sums = budget.with_reserve(sums, D(wanted))
        assert parts_of(sums) == (0, reserve, forgone)


@pytest.mark.parametrize(("unspent", "days_back"), [(0, 0), (51, 0), (52, 1), (101, 1), (151, 2)])
def test_the_size_of_a_budget_tells_the_age_of_its_oldest_slot(unspent, days_back):
    plan, book = plan_of(), book_with(budget=unspent).having(Calendar(last_slot=START))
    assert budget.oldest_unspent_slot(book, plan) == START - days_back * DAY


def test_the_rest_of_a_basket_and_write_offs_count_towards_a_total():
    limited = plan_of(total=100).rule
    assert budget.left_of_total(book_with(spent=10, forgone=5, written_off=5), limited, D(30)) == 55
    assert budget.has_reached_total(book_with(minimum=5), limited, D(96))


@pytest.mark.parametrize(("catch_up", "slots"), [(2, 2), ("all", UNLIMITED), ("3d", 3)])
def test_catch_up_in_slots(catch_up, slots):
    plan = plan_of(catch_up=catch_up)
    assert budget.catch_up_slots(plan.rule, plan.schedule, START) == slots


def test_only_rebalancing_leaves_crumbs_and_they_are_under_two_orders():
    book, rebalanced = book_with(minimum=5), basket_plans(rebalance=True)[0]
    assert [budget.is_crumb(D(amount), book, rebalanced) for amount in (9, 10)] == [True, False]
    assert not budget.is_crumb(D(0), book, plan_of())


def test_a_total_by_its_end_is_never_a_correction():
    book = book_with(newest_amount=500)
    by_end = plan_of(amount=None, total=100, start=date(2026, 1, 1), end=date(2026, 1, 9))
    assert [budget.is_lowered(book, plan.rule) for plan in (plan_of(), by_end)] == [True, False]


def test_a_correction_returns_to_the_reserve_no_more_than_it_takes_from_the_budget():
    sums = sums_of(budget=100, drawn=100, spent=100, newest_amount=100)
    after, overspent = budget.lowered(sums, D(50), D(-100))  # a reversal since the slot
    assert (parts_of(after), overspent) == ((100, 0, 0), 0)


@pytest.mark.parametrize(("held", "left"), [(50, 10), (51, 100)])
def test_a_learned_order_that_fits_the_lower_amount_shows_that_it_was_already_corrected(held, left):
    book = book_with(budget=100, newest_amount=500)
    assert budget.under_learned_slot(book, plan_of(), D(held)).budget == left
