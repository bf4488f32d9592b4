"""Which slots count as not traded, and when that is told."""

from datetime import date
from decimal import Decimal as D

import pytest

from pyca.ledger.rows import GrantKind
from pyca.model import DAY, HOUR, MINUTE
from tests.world import START, World, about, answer, rule

LOW = {"signal": "stats.zscore", "below": 0, "pace": 2}
FRESH = {"stale_after": "90d"}
SOON = {"idle_after": "3d"}


def after_a_stop(world, seconds):
    world.time.sleep(seconds)
    world.restart()
    return world.settle()


def days(world, count, fill=False):
    return world.run(count * DAY, step=DAY, fill=fill)


def basket(**keys):
    return rule("core", **{"symbol": None, "weights": {"btcusd": 3, "ethusd": 1}, "amount": 100} | keys)


def trickling(**keys):
    """It trades 1 USD a day, so its fills end no idleness but that of its oldest slot."""
    return rule(**{"max_order": 1, "order_gap": "23h", "catch_up": "all"} | keys)


def test_slots_that_come_in_one_go_are_dated_by_their_own_times_and_get_an_hour():
    world = after_a_stop(World(trickling(), alerts=SOON).settle(fill=True), 5 * DAY)
    assert world.run(50 * MINUTE, step=10 * MINUTE, fill=True).said("idle") == []
    assert "due Fri 2026-01-02" in world.run(20 * MINUTE, step=10 * MINUTE, fill=True).said("idle")[0]


def test_the_oldest_unspent_slot_is_found_past_slots_that_a_pause_forwent():
    world = World(trickling(amount=400), alerts={"idle_after": "4d"}).settle(fill=True)
    world.command("pause")
    days(world, 2).command("resume")
    assert "due Thu 2026-01-01" in days(world.run(0, fill=True), 2).said("idle")[0]


def test_what_was_drawn_from_the_reserve_does_not_make_a_budget_look_older():
    world = World(rule(when=[LOW], reserve=50, max_price=79_000), alerts=SOON, analytics=FRESH)
    world.set_price("btcusd", 78_000)
    days(world.settle(fill=True), 4, fill=True).set_price("btcusd", 80_000)
    world.set_signals(stats_zscore=-1.0)
    assert days(world, 3).said("idle") == []
    assert "due Tue 2026-01-06" in days(world, 1).said("idle")[0]


def test_an_idle_rule_is_behind_until_its_oldest_slot_is_half_as_old():
    def spend(amount):
        world.edit(trickling(max_order=amount, order_gap="1m"))
        world.time.sleep(2 * MINUTE)
        return world.run(0, fill=True)

    world = days(World(trickling(max_price=1), alerts={"idle_after": "6d"}).settle(), 7)
    assert spend(200).said("idle_over") == []  # the oldest of four slots is three days old
    assert spend(50).said("idle_over") == ["no longer behind"]


def test_slots_that_an_outage_keeps_from_being_granted_get_an_hour_from_the_start():
    world = World(rule(), alerts=SOON).settle(fill=True)
    world.time.sleep(5 * DAY)
    world.faults["*"] = answer(503)
    world.restart()
    assert world.run(50 * MINUTE, step=10 * MINUTE).said("idle") == []
    assert "250.00 USD" in world.run(20 * MINUTE, step=10 * MINUTE).said("idle")[0]


@pytest.mark.parametrize(("catch_up", "alerts"), [(D("0.6"), []), (D("0.5"), ["forgone"])])
def test_forgone_money_is_told_from_half_a_slot(catch_up, alerts):
    assert days(World(rule(max_price=1, catch_up=catch_up)).settle(), 1).alerts() == alerts


@pytest.mark.parametrize(
    ("slots", "words"), [(1, "as `catch_up` lets no more wait"), (2, "while pyca was stopped")]
)
def test_a_stop_is_blamed_only_for_slots_that_it_missed(slots, words):
    world = World(rule(catch_up=0), alerts={"overdue_after": "9d"}).settle()
    world.exchange.cancel(world.resting[0].order_id)
    assert words in after_a_stop(world, slots * DAY).said("forgone")[0]


def test_slots_that_fall_before_an_end_that_has_passed_are_forgone_and_told():
    world = after_a_stop(World(rule(end=date(2026, 1, 4))).settle(fill=True), 5 * DAY)
    assert [grant.kind for grant in world.ledger.grants(1)] == [GrantKind.GRANTED, GrantKind.PAST_END]
    [alert] = world.said("forgone")
    assert "with 100.00 USD not traded, which stays in your account. To trade it" in alert


def test_an_end_tells_of_the_coin_that_is_furthest_behind_once():
    world = World(basket(end=date(2026, 1, 2), total=1000))
    world.faults["/v1/pubticker/ethusd"] = answer(404)
    [alert] = after_a_stop(days(world.settle(fill=True), 1), DAY).said("forgone")
    assert "with 25.00 USD not traded" in alert and "cannot read the quote of ethusd" in alert
    assert world.book("core/ethusd").sums.budget == 25


def test_a_disabled_rule_is_not_told_of_its_end():
    world = World(rule(end=date(2026, 1, 2), max_price=1)).settle()
    world.edit(rule(end=date(2026, 1, 2), enabled=False))
    assert days(world, 2).alerts() == []


def test_a_grant_says_whether_it_went_without_signals():
    clauses = [LOW, {"signal": "stats.drawdown", "above": 0, "pace": 1}]
    world = World(rule(when=clauses, reserve=50), analytics=FRESH).settle(fill=True)
    world.set_signals(stats_zscore=-1.0)
    days(world, 1, fill=True)
    assert [grant.kind for grant in world.ledger.grants(1)] == [GrantKind.WITHOUT_SIGNALS, GrantKind.GRANTED]
    assert "the reserve is 0.00 USD" in world.said("slot")[1]


def test_a_total_by_its_end_is_granted_in_equal_slots_with_no_amount_to_correct():
    world = World(rule(amount=None, total=90, start=date(2026, 1, 1), end=date(2026, 1, 4))).settle(fill=True)
    book = days(world, 1, fill=True).book()
    assert (book.sums.spent, book.sums.newest_amount, book.calendar.slot_amount) == (about(60), 0, 0)


def test_a_moved_slot_stays_noted_until_a_payday_is_granted():
    keys = {"spread": "6h"}
    world = World(rule(cron="0 0 * * *", **keys)).settle()
    world.edit(rule(cron="0 3 * * *", **keys))
    assert world.run(7 * HOUR, step=7 * HOUR).book().move.moved_to == START + DAY + 3 * HOUR
    world.command("pause")
    assert days(world, 1).book().move.moved_to == START + DAY + 3 * HOUR
    world.command("resume")
    assert days(world, 1).book().move.moved_to is None
