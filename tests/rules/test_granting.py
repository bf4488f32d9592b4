"""What a slot leaves in each budget, worked out by hand."""

from decimal import Decimal as D

import pytest

from pyca.rules.book import Traded
from pyca.rules.granting import Member, granted, reserve_draws
from pyca.rules.paydays import Release
from tests.rules.makers import UNLIMITED, basket_plans, book_with, parts_of, plan_of


def slots(count, each=50):
    return Release(count, D(each), D(each * (count - 1)), count, D(each))


def grant(member, release, catch_up=1, left=UNLIMITED):
    return granted([member], release, D(catch_up), D(left))[0]


def test_the_newest_slot_is_paced_from_a_reserve_that_it_has_just_added_to():
    share = grant(Member(book_with(reserve=10), plan_of(reserve_per_slot=5), pace=D(2)), slots(3), catch_up=9)
    assert (parts_of(share.sums), share.amount, share.paced) == ((175, 0, 0), 150, 175)


def test_the_cap_returns_what_earlier_slots_drew_and_not_what_the_newest_did():
    book = book_with(budget=100, drawn=30, reserve=50)
    assert parts_of(grant(Member(book, plan_of(), pace=D(2)), slots(1), catch_up=0).sums) == (100, 30, 70)


def test_the_cap_spares_fills_that_are_unread_and_small_slots_that_are_adding_up():
    unread = Member(book_with(budget=200), plan_of(), already_spent=D(7))
    assert parts_of(grant(unread, slots(1)).sums) == (107, 0, 143)
    for amount, kept in ((19, 20), (20, 0)):
        saving = Member(book_with(minimum=10, budget=30), plan_of(amount=amount))
        assert grant(saving, slots(1, amount), catch_up=0).sums.budget == amount + kept


def test_a_paydays_earlier_parts_are_no_catching_up():
    third_of_four = Release(1, D(25), D(0), 0, D(100), unpaid=D(25))
    member = Member(book_with(budget=500), plan_of(amount=80, every="4d", spread="1d"))
    assert grant(member, third_of_four).sums.budget == 25 + 50 + 100


def test_a_slot_of_nothing_still_lets_catch_up_count_whole_amounts():
    assert grant(Member(book_with(budget=500), plan_of()), slots(1, 0), catch_up=2).sums.budget == 100


@pytest.mark.parametrize(("left", "is_last"), [(49, True), (50, False)])
def test_a_slot_is_the_last_when_the_total_has_no_room_for_it(left, is_last):
    share = grant(Member(book_with(), plan_of(total=100)), slots(1), left=left)
    assert (share.sums.budget, share.is_last) == (left, is_last)


@pytest.mark.parametrize(
    ("rebalance", "catch_up", "budgets"),
    [(False, 1, [75, 50]), (True, 1, [75, 125]), (False, UNLIMITED, [75, 325])],
)
def test_catch_up_caps_each_coin_by_its_weight_but_a_rebalanced_basket_as_a_whole(
    rebalance, catch_up, budgets
):
    members = list(map(Member, (book_with(), book_with(budget=300)), basket_plans(rebalance=rebalance)))
    shares = granted(members, slots(1, 100), D(catch_up), UNLIMITED)
    assert [share.sums.budget for share in shares] == budgets


@pytest.mark.parametrize(("rebalance", "amounts"), [(True, [175, 25]), (False, [150, 50])])
def test_rebalancing_counts_coins_budgets_and_every_slot_that_is_due(rebalance, amounts):
    books = (book_with().having(Traded(filled=D(2))), book_with(budget=25).having(Traded(filled=D(1))))
    # They are worth 50 and 50, so with 200 more they should be 225 and 75.
    members = [
        Member(*each, price=D(25)) for each in zip(books, basket_plans(rebalance=rebalance), strict=True)
    ]
    assert [share.amount for share in granted(members, slots(2, 100), UNLIMITED, UNLIMITED)] == amounts
    assert [share.amount for share in granted(members, slots(1, 0), UNLIMITED, UNLIMITED)] == [0, 0]


def test_what_one_coin_takes_from_a_full_reserve_makes_room_for_another_to_save():
    assert reserve_draws([D(10), D(-30)], D(100), D(105)) == [10, -15]
