"""Where features meet: baskets, spreads and totals, under edits, pauses, restores and write-offs."""

from datetime import date
from decimal import Decimal

import pytest

from pyca.model import DAY, HOUR
from tests.world import START, World, about, answer, new_disk, rule

ROOMY = {"USD": {"per_day": 10**5}}


def basket(**keys):
    usual = {"symbol": None, "weights": {"btcusd": 70, "ethusd": 30}, "amount": 300, "every": "7d"}
    return rule("core", **usual | keys)


def days(world, count, **keys):
    return world.run(count * DAY, step=6 * HOUR, **{"fill": True} | keys)


def by_end(**keys):
    return rule(**{"amount": None, "total": 1000, "start": date(2026, 1, 1), "end": date(2026, 1, 11)} | keys)


def test_a_total_lowered_under_what_was_granted_trades_just_that():
    world = days(World(by_end(max_price=1000)).settle(), 5)
    world.edit(by_end(total=500))
    assert days(world, 6).debited() == about(500)


@pytest.mark.parametrize("catch_up", ["all", 30])
def test_an_end_put_off_after_it_passed_shares_the_rest_among_the_new_slots(catch_up):
    world = days(World(by_end(max_price=1000, catch_up=catch_up)).settle(), 11.5)
    world.edit(by_end(end=date(2026, 1, 23), catch_up=catch_up))
    assert 100 < days(world, 2).debited() < 300
    assert days(world, 10).debited() == about(1000)


@pytest.mark.parametrize("catch_up", ["all", 30])
def test_an_end_put_off_on_the_last_day_keeps_the_whole_total(catch_up):
    world = days(World(by_end(max_price=1000, catch_up=catch_up), limits=ROOMY).settle(), 9.5)
    world.edit(by_end(end=date(2026, 1, 21), max_price=1000, catch_up=catch_up))
    days(world, 3).edit(by_end(end=date(2026, 1, 21), catch_up=catch_up))
    assert days(world, 1).debited() == about(1000)


def test_a_rule_that_joins_a_basket_does_not_cost_the_basket_a_slot():
    core = {"cron": "0 9 * * mon", "weights": {"btcusd": 1}}
    world = World(basket(**core), rule("eth", symbol="ethusd", amount=10, cron="0 9 * * fri"))
    days(world.settle(), 9)  # Saturday the 10th
    before = world.debited()
    world.edit(basket(cron="0 9 * * mon", was={"ethusd": "eth"}))
    days(world, 3)
    assert world.debited() - before > 299, world.alerts()


def test_a_rule_that_joins_a_spread_basket_does_not_drop_the_rest_of_the_payday():
    core = {"cron": "0 0 1 * *", "amount": 3100, "spread": "1d"}
    world = World(
        basket(**core, weights={"btcusd": 1}), rule("eth", symbol="ethusd", amount=10, cron="0 9 * * *")
    )
    days(world.settle(fill=True), 2.5)
    world.edit(basket(**core, was={"ethusd": "eth"}))
    days(world, 28)
    assert world.debited() > 3100, world.alerts()


def test_a_coin_that_leaves_for_a_rule_of_its_own_still_counts_towards_the_total():
    world = days(World(basket(every="1d", total=1200)).settle(fill=True), 2.5)  # 900 spent
    eth = basket(every="1d", total=1200, weights={"ethusd": 1})
    world.edit(eth, rule("btc", was="core/btcusd", enabled=False))
    days(world, 6)
    assert world.debited() == about(1200, 2)


def test_a_coin_that_leaves_for_a_rule_of_its_own_does_not_refill_the_reserve():
    keys = {"every": "1d", "reserve": 300, "when": [{"signal": "indicators.rsi", "below": 30, "pace": 2}]}
    world = World(basket(**keys), analytics={"stale_after": "30d", "indicators": {}}, limits=ROOMY)
    world.set_signals(indicators_rsi=10.0)
    world.settle(fill=True)
    assert world.debited() == about(600, "0.02")
    world.edit(basket(**keys, weights={"ethusd": 1}), rule("btc", was="core/btcusd", enabled=False))
    days(world, 1)
    assert world.debited() == about(900, "0.05")


def test_a_member_that_becomes_a_rule_with_its_own_share_keeps_its_budget():
    world = World(basket()).settle()
    world.edit(
        rule("btc", was="core/btcusd", amount=210, every="7d"),
        rule("eth", symbol="ethusd", was="core/ethusd", amount=90, every="7d"),
    )
    days(world.run(60), 1)
    assert world.debited() == about(300, "0.02")


def test_a_typo_is_corrected_after_a_lost_ledger():
    world = World(rule(amount=450, every="7d")).settle()
    world.restore(new_disk())
    world.settle().run(60)
    world.edit(rule(amount=45, every="7d"))
    days(world.run(60), 1)
    assert world.debited() == about(45, "0.3")  # a learned order is funded without its fee


def test_a_restore_does_not_apply_an_old_correction_to_a_later_slot():
    world = World(rule(amount=500)).settle(fill=True)
    backup = world.backup()
    world.edit(rule(amount=50))
    days(world, 2.5).run(DAY / 2 + 600, step=HOUR)
    assert len(world.resting) == 1
    world.restore(backup)
    world.settle().run(600, step=60).run(600, step=60, fill=True)
    assert world.debited() == about(650, "0.05")


def test_a_restore_after_spread_was_removed_keeps_the_next_payday():
    keys = {"cron": "0 0 1 * *", "amount": 3100}
    world = days(World(rule(**keys, spread="1d"), limits=ROOMY).settle(fill=True), 17)
    world.edit(rule(**keys))
    backup = days(world, 1).backup()
    days(world, 2).restore(backup)
    days(world.settle(fill=True), 14)  # 4 February
    assert world.debited() == about(6200, "0.05")


def test_a_lost_ledger_with_a_resting_part_keeps_the_payday():
    world = World(rule(amount=700, every="7d", spread="1d", start=date(2026, 1, 1))).settle(fill=True)
    days(world, 2.5).run(DAY / 2 + 600, step=HOUR)
    assert world.resting
    world.restore(new_disk())
    world.settle().run(60)
    assert (world.book().payout.payday - START) / DAY == 0


def test_a_typo_fixed_during_a_pause_under_spread_does_not_hold_up_the_next_part():
    world = World(rule(amount=4000, every="28d", spread="7d"))
    world.command("pause")
    world.time.sleep(5)
    world.settle().edit(rule(amount=400, every="28d", spread="7d"))
    world.run(60).command("resume")
    days(world, 13)
    assert world.debited() == about(100), (world.book().doing, world.alerts())


def test_swapping_a_baskets_coins_while_stopped_keeps_the_slot_that_fell_due():
    world = World(basket(weights={"btcusd": 1})).settle(fill=True)
    world.time.sleep(7 * DAY)
    world.document["buy"] = [basket(weights={"ethusd": 1})]
    world.restart()
    days(world.settle(fill=True), 1)
    assert world.debited() == about(600, "0.02"), world.alerts()


def test_a_trade_that_replaces_a_stand_in_frees_nothing_that_was_written_off():
    world = World(rule(every="7d")).settle()
    gone = answer(400, b'{"result": "error", "reason": "Gone", "message": "Ask us tomorrow"}')
    world.faults = {"/v1/mytrades": answer(200, b"[]"), "/v1/order/status": gone, "/v1/order/cancel": gone}
    [order] = world.resting
    world.exchange.fill(order.order_id, Decimal("0.00025"))
    world.run(30)
    world.exchange.cancel(order.order_id)
    world.run(2 * HOUR, step=60)
    written_off = world.book().sums.written_off
    assert written_off > 29 and world.book().sums.spent > 20
    del world.faults["/v1/mytrades"]
    world.run(600, step=60)
    assert (world.book().sums.written_off, len(world.orders)) == (written_off, 1)


def test_jitter_does_not_carry_the_last_slot_of_a_total_past_its_end():
    lost = []
    for name in "abcd":
        world = World(by_end(name=name, total=300, end=date(2026, 1, 4), cron="0 18 * * *", jitter="12h"))
        world.settle().run(4 * DAY, step=HOUR, fill=True)
        lost.append(round(300 - world.debited()))
    assert not any(lost), lost


def test_a_coin_that_joins_a_paused_and_renamed_basket_is_paused():
    world = World(basket(weights={"btcusd": 1})).settle(fill=True)
    world.command("pause", "core")
    renamed = {"name": "main", "was": {"btcusd": "core/btcusd"}}
    world.run(60).edit(basket(weights={"btcusd": 1}) | renamed)
    world.run(60).edit(basket() | renamed)
    days(world, 8)
    assert world.debited() == about(300)


@pytest.mark.parametrize("lives_on", [True, False])
def test_the_rest_of_a_spread_payday_is_paid_once_when_coins_leave(lives_on):
    keys = {"cron": "0 0 1 * *", "spread": "1d"}
    world = days(World(basket(**keys, amount=3100)).settle(fill=True), 9.5)
    ether = rule("eth", symbol="ethusd", was="core/ethusd", amount=3100, **keys)
    world.edit(
        basket(**keys, amount=3100, weights={"ethusd": 1}) if lives_on else ether,
        rule("btc", was="core/btcusd", amount=3100, **keys),
    )
    assert days(world, 21).debited() == about(3100, "0.05")
    assert (world.book("btc").sums.granted == 700) is lives_on


def test_a_pause_of_one_basket_does_not_reach_another_that_a_coin_moves_to():
    world = World(basket(), basket(weights={"shibusd": 1}) | {"name": "fun"}, limits=ROOMY).settle(fill=True)
    moved = {"name": "fun", "was": {"ethusd": "core/ethusd"}}
    world.edit(basket(weights={"btcusd": 1}), basket(weights={"shibusd": 1, "ethusd": 1}) | moved)
    world.run(60).command("pause", "core")
    assert [world.run(60).book(name).control.paused for name in ("core/btcusd", "fun/shibusd")] == [
        True,
        False,
    ]


def test_a_total_that_stops_short_of_the_smallest_order_says_so():
    world = days(World(rule(symbol="ethusd", amount=4, total=10)).settle(fill=True), 3)
    assert "total of 10.00 USD, but for 2.00 USD, which is too little" in world.book().doing.reason


def test_a_restore_from_before_a_move_goes_on_by_the_schedule_that_has_traded_since():
    world = days(World(rule(cron="0 9 * * mon,wed,fri")).settle(), 2)
    backup = world.backup()
    world.edit(rule(cron="0 9 * * sun,tue,thu"))
    spent = days(world, 6).debited()  # to Friday the 9th
    world.restore(backup)
    assert days(world.settle(), 3).debited() - spent == about(50)  # on Sunday


@pytest.mark.parametrize("comes_back_enabled", [True, False])
def test_a_rule_that_was_out_of_the_config_during_recovery_gets_no_second_reserve(comes_back_enabled):
    world = World(rule(reserve=100), rule("eth", symbol="ethusd")).settle(fill=True)
    world.faults["*"] = answer(503)
    world.restore(new_disk())
    world.run(0).edit(rule("eth", symbol="ethusd"))
    world.faults = {}
    world.settle().settle().edit(rule(reserve=100, enabled=comes_back_enabled), rule("eth", symbol="ethusd"))
    world.run(60).edit(rule(reserve=100), rule("eth", symbol="ethusd"))
    assert world.run(60).book().sums.spent and world.book().sums.reserve == 0
