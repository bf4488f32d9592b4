from dataclasses import replace
from decimal import Decimal as D

import pytest

from pyca.currencies import Pair
from pyca.model import DAY, Side
from pyca.rules import budget
from pyca.rules.book import Book, Calendar, Sums
from pyca.rules.plans import plans_of
from tests.world import START, config_of, rule


def sums_of(**parts):
    parts = {name: D(amount) for name, amount in parts.items()}
    return Sums(granted=sum(parts.values()), **parts)


def parts_of(sums):
    assert sums.is_balanced
    return sums.budget, sums.reserve, sums.forgone


def book_with(minimum=1, **parts):
    return Book(1, "btc", Side.BUY, "btcusd", Pair("BTC", "USD"), minimum=D(minimum), sums=sums_of(**parts))


def plan_of(**keys):
    return plans_of(config_of({"buy": [rule(**keys)]}))[0]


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
