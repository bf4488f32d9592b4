"""Baskets, spreads and totals, through the engine."""

from datetime import date
from decimal import Decimal

import pytest

from pyca.model import DAY, HOUR, MINUTE
from tests.world import START, World, about, new_disk, rule

WEIGHTS = {"btcusd": 70, "ethusd": 20, "shibusd": 10}


def basket(**keys):
    return rule("core", **{"symbol": None, "weights": WEIGHTS, "amount": 300, "every": "7d"} | keys)


def members(world, symbols=WEIGHTS):
    return [world.book(f"core/{symbol}") for symbol in symbols]


def granted(world, symbols=WEIGHTS):
    return [book.sums.granted for book in members(world, symbols)]


def days(world, count, **keys):
    return world.run(count * DAY, step=6 * HOUR, **{"fill": True} | keys)


def test_each_member_trades_its_share_of_a_slot_at_one_time():
    world = days(World(basket(jitter="1h")).settle(fill=True), 8)
    assert [book.sums.spent for book in members(world)] == [about(420), about(120), about(60)]
    assert len({book.calendar.next_slot for book in members(world)}) == 1


def test_a_share_under_the_minimum_waits_and_grows():
    world = World(basket(weights={"btcusd": 99, "ethusd": 1}, amount=100, every="1d", catch_up=0))
    eth = days(world.settle(fill=True), 7).book("core/ethusd").sums
    assert (eth.granted, eth.forgone, eth.spent) == (8, 0, about(8))


def test_a_new_member_starts_at_the_next_slot_and_new_weights_scale_nothing():
    world = World(basket(weights={"btcusd": 1})).settle()
    world.edit(basket())
    assert granted(days(world, 6)) == [300, 0, 0]
    assert granted(days(world, 1)) == [510, 60, 30]
    assert world.debited() == about(600, "0.02")


def test_a_basket_whose_coins_are_all_replaced_does_not_trade_its_slot_again():
    world = World(basket(weights={"btcusd": 1})).settle(fill=True)
    world.edit(basket(weights={"ethusd": 1}))
    assert days(world, 6).debited() == about(300)
    assert days(world, 1).debited() == about(600)


def test_a_rule_that_becomes_a_basket_keeps_its_calendar():
    world = days(World(rule(amount=300, every="7d")).settle(fill=True), 2)
    world.edit(basket(was={"btcusd": "btc"}))
    assert granted(days(world, 4)) == [300, 0, 0]
    assert granted(days(world, 1)) == [510, 60, 30]


def test_a_lower_amount_corrects_every_member():
    world = World(basket(amount=450)).settle()
    world.edit(basket(amount=45))
    assert days(world, 1).debited() == about(45)


def test_a_pause_of_the_basket_covers_its_members_and_a_member_can_be_paused_alone():
    world = World(basket()).settle(fill=True)
    world.command("pause", "core")
    assert days(world, 8).debited() == about(300)
    world.command("resume", "core")
    world.command("pause", "core/ethusd")
    assert days(world, 7).debited() == about(540)


def test_a_coin_that_joins_a_paused_basket_is_paused():
    world = World(basket(weights={"btcusd": 1})).settle(fill=True)
    world.command("pause", "core")
    world.run(MINUTE).edit(basket())
    assert days(world, 8).debited() == about(300)


def test_a_baskets_total_is_shared_by_weight_to_the_end():
    world = days(World(basket(total=700)).settle(fill=True), 30)
    assert [float(book.sums.spent) for book in members(world)] == pytest.approx([490, 140, 70], abs=0.01)
    assert world.debited() == about(700)
    assert {book.doing.reason_kind for book in members(world)} == {"finished"}


def test_a_coin_that_left_the_basket_still_counts_towards_its_total():
    world = World(basket(total=700)).settle(fill=True)
    world.edit(basket(total=700, weights={"ethusd": 1}))
    assert days(world, 30).debited() == about(700)


def test_members_draw_on_one_reserve_in_proportion():
    world = World(basket(reserve=150, when=[{"signal": "stats.zscore", "below": 0, "pace": 2}]))
    world.set_signals(stats_zscore=-1.0)
    world.settle()
    assert [book.sums.budget for book in members(world)] == [315, 90, 45]
    assert sum(granted(world)) == 450


def test_a_restored_backup_does_not_spend_a_baskets_reserve_twice():
    weights = {"btcusd": 1, "ethusd": 1}
    world = World(
        basket(weights=weights, reserve=100, when=[{"signal": "stats.zscore", "below": 0, "pace": 2}])
    )
    backup = world.settle(fill=True).backup()
    days(world, 6.75).set_signals(stats_zscore=-1.0)
    assert days(world, 0.25).debited() == about(700)
    world.restore(backup)
    assert sum(book.sums.reserve for book in members(world.settle(), weights)) == 0


def test_rebalance_steers_new_money_to_what_is_under_its_weight():
    weights = {"btcusd": 1, "ethusd": 1}
    world = World(basket(weights=weights, amount=200, rebalance=True)).settle(fill=True)
    world.set_price("btcusd", 160_000)
    btc, eth = members(days(world, 7), weights)
    assert btc.sums.granted + eth.sums.granted == 400
    assert btc.traded.filled * 160_000 / (eth.traded.filled * 3000) == pytest.approx(1, abs=0.01)
    world.set_price("btcusd", 800_000)
    assert granted(days(world, 7), weights) == [btc.sums.granted, eth.sums.granted + 200]


def test_rebalance_uses_the_weights_while_a_price_is_missing():
    world = World(basket(rebalance=True)).settle(fill=True)
    world.set_price("btcusd", 800_000)
    world.faults["/v1/pubticker/ethusd"] = lambda send: send()._replace(status=404)
    assert granted(days(world, 7)) == [420, 120, 60]


def test_under_rebalance_catch_up_caps_the_whole_basket():
    bounds = dict.fromkeys(WEIGHTS, Decimal("1e-9"))
    world = days(World(basket(rebalance=True, every="1d", catch_up=1, max_price=bounds)).settle(), 6)
    assert sum(book.sums.budget for book in members(world)) == 600


def test_a_paused_member_does_not_starve_a_rebalanced_basket():
    world = World(basket(rebalance=True, every="1d")).settle(fill=True)
    world.command("pause", "core/btcusd")
    assert days(world, 10).debited() == about(300 + 10 * 90, "0.05")


@pytest.mark.parametrize("has_backup", [False, True])
def test_a_slot_that_one_members_order_covers_is_closed_for_all(has_backup):
    world = World(basket(rebalance=True)).settle(fill=True)
    disk = world.backup() if has_backup else new_disk()
    days(world, 7, fill=False)
    for order in world.resting:
        (world.exchange.fill if order.symbol == "btcusd" else world.exchange.cancel)(order.order_id)
    spent = world.debited()
    world.restore(disk)
    assert days(world.settle(), 6).debited() == spent
    assert days(world, 1).debited() - spent == about(300, "0.02")


def spread(amount=70, **keys):
    return rule(**{"amount": amount, "every": "7d", "spread": "1d"} | keys)


def test_spread_pays_a_payday_out_in_equal_parts_each_with_its_own_time():
    world = days(World(spread()).settle(fill=True), 9)
    assert [int(order.client_id.split("-")[2], 16) for order in world.orders] == [
        START + day * DAY for day in range(10)
    ]
    assert (world.book().sums.granted, world.debited()) == (100, about(100))


def test_the_parts_follow_the_length_of_each_pay_period():
    world = World(
        spread(300, cron="0 0 15,L * *", every=None), start=START + 13 * DAY, timezone="America/New_York"
    )
    days(world.settle(), 16.5)
    assert (len(world.orders), world.book().sums.granted) == (16, 300)
    days(world, 15)
    assert (len(world.orders), world.book().sums.granted) == (31, 600)


@pytest.mark.parametrize(("catch_up", "budget"), [(0, 30), (1, 100)])
def test_under_spread_catch_up_counts_whole_paydays(catch_up, budget):
    world = World(spread(catch_up=catch_up)).settle(fill=True)
    world.time.sleep(23 * DAY)
    assert world.run(MINUTE).book().sums.budget == budget


@pytest.mark.parametrize("edit", [{"amount": 140}, {"spread": None}, {"spread": "12h"}])
def test_an_edit_of_a_spread_plan_applies_from_the_next_payday(edit):
    world = days(World(spread()).settle(fill=True), 2)
    world.edit(spread(**edit))
    assert (days(world, 4.5).book().sums.granted, len(world.orders)) == (70, 7)


def test_a_corrected_typo_is_not_paid_out_for_the_rest_of_the_payday():
    world = days(World(spread(700)).settle(fill=True), 0.5)
    world.edit(spread(140))
    assert days(world, 6).debited() == about(140)


@pytest.mark.parametrize("schedule", [{}, {"cron": "0 0 * * thu", "every": None}])
@pytest.mark.parametrize("has_backup", [False, True])
def test_after_a_lost_ledger_a_payday_still_pays_its_amount_and_no_more(schedule, has_backup):
    world = days(World(spread(**schedule), start=START - (HOUR if schedule else 0)).settle(fill=True), 1.5)
    disk = world.backup() if has_backup else new_disk()
    days(world, 8).restore(disk)
    assert days(world.settle(), 4).debited() == about(140, "0.02")
    assert days(world, 1).debited() == about(150, "0.02")


def exit_plan(**keys):
    table = {"symbol": "ethusd", "amount": None, "total": "2 ETH", "cron": "0 9 1 * *"}
    return rule("exit", **table | {"start": date(2026, 1, 1), "end": date(2027, 1, 1)} | keys)


def year(world, share=1):
    return world.run(share * 366 * DAY, step=3 * DAY, fill=True)


def test_a_total_by_its_end_trades_exactly_in_equal_slots():
    world = year(World(sells=[exit_plan()], limits={"USD": {"per_day": 5000}}).settle())
    assert {order.quantity for order in world.orders} == {Decimal("0.166666"), Decimal("0.166667")}
    assert (len(world.orders), world.book("exit").traded.filled, world.alerts()) == (12, 2, [])


@pytest.mark.parametrize("keys", [{}, {"spread": "7d"}])
def test_a_total_by_its_end_survives_an_outage_and_a_lost_ledger(keys):
    world = year(World(sells=[exit_plan(**keys)], limits={"USD": {"per_day": 5000}}).settle(), 0.3)
    world.time.sleep(70 * DAY)
    year(world, 0.2).restore(new_disk())
    year(world.settle(), 0.4)
    assert sum(order.executed for order in world.orders) == 2


def test_a_lower_total_is_shared_over_the_slots_left_and_scales_nothing():
    world = World(sells=[exit_plan(total="1.2 ETH", min_price=5000)]).settle().run(DAY, step=HOUR)
    world.edit(sells=[exit_plan(total="0.65 ETH", min_price=5000)])
    assert world.run(31 * DAY, step=DAY).book("exit").sums.budget == Decimal("0.15")


def test_a_basket_can_have_a_total_by_its_end_and_a_spread():
    dates = {"start": date(2026, 1, 1), "end": date(2026, 1, 25)}
    world = days(World(basket(amount=None, total=1000, spread="2d", **dates)).settle(fill=True), 26)
    assert (sum(granted(world)), world.debited()) == (1000, about(1000, "0.02"))
