"""Whatever the weights, the paces and the schedule, money is neither made nor lost in the sharing."""

from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from fractions import Fraction

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from pyca.errors import ConfigError
from pyca.model import DAY, HOUR, exact_arithmetic
from pyca.rules import budget, paydays
from pyca.rules.baskets import pooled
from pyca.rules.book import Calendar, Sums
from pyca.rules.granting import Member, granted
from pyca.rules.plans import plans_of
from pyca.rules.shares import is_dust, part_of, split
from tests.rules.makers import BOOK, UNLIMITED
from tests.world import START, config_of, rule

SYMBOLS = ("btcusd", "ethusd", "solusd")


def decimals(least, most, places):
    return st.decimals(Decimal(least), Decimal(most), places=places)


amounts = st.sampled_from([0, 2, 8, 12]).flatmap(lambda places: decimals("1", "1e9", places))
weights = decimals("0.000001", "1e6", 6)


@given(amounts, st.lists(weights, min_size=1, max_size=30))
def test_shares_add_up_exactly_and_none_is_off_by_a_visible_amount(amount, weights):
    shares = split(amount, weights)
    assert sum(map(Fraction, shares)) == amount
    for share, weight in zip(shares, weights, strict=True):
        assert abs(Fraction(share) - Fraction(amount) * Fraction(weight) / Fraction(sum(weights))) < 1e-8


def test_what_rounding_leaves_goes_to_the_share_that_it_cut_most():
    assert split(Decimal(1), [Decimal(1), Decimal(2)]) == [Decimal("0.33333333"), Decimal("0.66666667")]


@settings(max_examples=50, deadline=None)
@given(
    st.lists(weights, min_size=3, max_size=3),
    st.lists(st.tuples(st.integers(1, 5), *[decimals("0", "3", 2)] * 3), max_size=10),
    decimals("0", "500", 2),
    st.booleans(),
)
def test_pace_only_moves_cash_between_a_baskets_slots_and_its_reserve(weights, slots, reserve, rebalance):
    table = rule(symbol=None, weights=dict(zip(SYMBOLS, weights, strict=True)), reserve_per_slot=1)
    plans = plans_of(config_of({"buy": [table | {"rebalance": rebalance}]}))
    books = [BOOK.having(budget.with_reserve(Sums(), reserve)), BOOK, BOOK]
    with exact_arithmetic():
        for count, *paces in slots:
            members = [
                Member(*each[:2], True, each[2], Decimal(7)) for each in zip(books, plans, paces, strict=True)
            ]
            release = paydays.Release(count, Decimal(25), Decimal(25 * (count - 1)), count, Decimal(25))
            shares = granted(members, release, UNLIMITED, UNLIMITED)
            assert sum(share.amount for share in shares) == 25 * count
            books = pooled([book.having(share.sums) for book, share in zip(books, shares, strict=True)])
            assert all(book.sums.is_balanced and book.sums.reserve >= 0 for book in books)
        held = sum(book.sums.budget + book.sums.reserve for book in books)
        assert held == reserve + 26 * sum(count for count, *_ in slots)


schedules = st.sampled_from(
    [{"every": every} for every in ("7h", "1d", "10d")]
    + [{"cron": cron, "every": None} for cron in ("30 2 * * *", "0 9 15,L * *", "0 1,13 * * mon-fri")]
)


@settings(max_examples=60, deadline=None)
@given(
    amounts,
    schedules,
    st.sampled_from([None, "5h"]),
    st.integers(0, 300 * DAY),
    st.integers(DAY, 70 * DAY),
    st.lists(st.integers(HOUR, 9 * DAY), min_size=1, max_size=5),
)
def test_a_total_by_its_end_adds_up_exactly(total, schedule, spread, offset, length, gaps_between_ticks):
    start, end = (datetime.fromtimestamp(START + offset + after, UTC) for after in (0, length))
    table = rule(amount=None, total=total, start=start, end=end, spread=spread, **schedule)
    try:
        [plan] = plans_of(config_of({"buy": [table], "timezone": "Europe/Berlin"}))
    except ConfigError:
        assume(False)  # no slot falls in that time
    book, now, paid = replace(BOOK, calendar=Calendar(begins_at=START)), START + offset, Decimal(0)
    with exact_arithmetic():
        while paydays.next_release(book, plan) is not None:
            now += gaps_between_ticks[now % len(gaps_between_ticks)] + 1
            book, release = paydays.released(book, plan, now, paid)
            paid += release.amount + release.earlier if release else 0
    assert paid == total
    assert book.calendar.last_slot < end.timestamp()


def test_a_share_keeps_every_place_of_a_fine_amount():
    assert part_of(Decimal("3e-12"), Fraction(1, 3)) == Decimal("1e-12")


def test_dust_is_under_a_hundredth():
    assert [is_dust(Decimal(amount), Decimal(100)) for amount in ("0.999", 1)] == [True, False]
