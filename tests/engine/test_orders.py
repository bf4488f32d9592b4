"""The ladder, and the guards on each order."""

from decimal import Decimal

import pytest

from pyca.model import DAY, HOUR, MINUTE, Candle, Side
from tests.world import World, about, cost, rule


def prices(world):
    return [order.price for order in world.orders]


def test_the_ladder_steps_nearer_and_then_stays_put_at_the_best_price():
    world = World(rule(discount="1.2%")).settle().run(2 * HOUR, step=30)
    assert prices(world) == [79_040, 79_520, 79_680, 80_000]
    assert len(world.resting) == 1


def test_a_sell_mirrors_the_ladder_and_rounds_up():
    world = World(sells=[rule(symbol="ethusd", premium="1%", steps=3)]).settle().run(HOUR, step=30)
    assert prices(world) == [Decimal("3030.02"), Decimal("3015.02"), Decimal("3000.01")]


def test_the_last_step_follows_the_best_price():
    world = World(rule()).settle()
    world.set_price("btcusd", 81_000)
    assert prices(world.run(4 * MINUTE)) == [80_000]
    assert prices(world.run(2 * MINUTE)) == [80_000, 81_000]


def test_new_budget_joins_the_ladder_without_restarting_it():
    world = (
        World(rule(every="1h", discount="1.2%", reprice_after="25m"))
        .settle()
        .run(HOUR + 20 * MINUTE, step=60)
    )
    assert prices(world) == [79_040, 79_520, 79_680, 80_000]
    assert cost(world.resting[0]) == about(100)
    world.fill()
    assert world.run(HOUR, step=60).orders[4].price == 79_040


def test_an_order_at_the_best_price_is_replaced_only_to_grow():
    world = World(rule(every="1h")).settle().run(HOUR + MINUTE, step=30)
    assert [round(cost(order)) for order in world.orders] == [50, 100]


def test_an_order_that_a_limit_keeps_small_is_not_churned():
    world = World(rule(every="1h"), limits={"USD": {"per_day": 50}}).settle().run(5 * HOUR, step=60)
    assert len(world.orders) == 1


@pytest.mark.parametrize(("signal", "price"), [(0.02, 78_400), (0.5, 72_000), (-1.0, 80_000)])
def test_a_discount_signal_is_clamped(signal, price):
    world = World(rule(discount="levels.below"))
    world.set_signals(levels_below=signal)
    assert prices(world.settle()) == [price]


def test_a_clause_can_set_the_discount():
    world = World(rule(discount="1%", when=[{"signal": "stats.zscore", "below": 0, "discount": "5%"}]))
    world.set_signals(stats_zscore=-1.0)
    assert prices(world.settle()) == [76_000]


def test_a_price_bound_waits_with_one_log_line_and_is_not_overdue():
    world = World(rule(max_price=79_000)).settle().run(6 * HOUR, step=30)
    assert not world.orders
    assert len([line for line in world.said("wait") if "max_price 79000" in line]) == 1
    assert world.engine.problems() == world.alerts() == []
    world.set_price("btcusd", 79_000)
    assert prices(world.run(MINUTE + 6)) == [79_000]


def test_the_daily_limit_rolls_and_counts_fees():
    world = World(rule(every="6h", catch_up="all"), limits={"USD": {"per_day": 120}})
    world.run(DAY - HOUR, step=600, fill=True)
    assert world.debited() == about(120)
    assert "limits.USD.per_day" in world.book().doing.reason
    assert world.run(DAY, step=600, fill=True).debited() == about(240)


def test_the_monthly_limit():
    world = World(rule(), limits={"USD": {"per_month": 200}}).run(29 * DAY, step=6 * HOUR, fill=True)
    assert world.debited() == about(200)
    assert world.run(2 * DAY, step=6 * HOUR, fill=True).debited() > 240


def test_open_orders_count_towards_a_limit_and_sells_count_apart():
    world = World(
        rule("a"), rule("b"), sells=[rule("c", symbol="ethusd")], limits={"USD": {"per_day": 60}}
    ).settle()
    assert [round(order.price * order.quantity) for order in world.resting] == [50, 10, 50]


def test_the_oldest_slot_goes_first():
    world = World(rule("young", start="2026-01-01T06:00"), rule("old"), balances={"USD": 0}).run(
        7 * HOUR, step=600
    )
    world.exchange.deposit("USD", Decimal("50.3"))
    world.run(2 * MINUTE, fill=True)
    assert (round(world.book("old").sums.spent), world.book("young").sums.spent) == (50, 0)


def test_the_balance_is_tested_at_the_taker_rate():
    (order,) = World(rule(), balances={"USD": 50}).settle().orders
    assert order.price * order.quantity * Decimal("1.012") == about(50)


def test_the_largest_keep_binds_every_rule():
    sells = [
        rule("a", symbol="ethusd", amount="1 ETH"),
        rule("b", symbol="ethusd", amount="1 ETH", keep="1.95"),
    ]
    world = World(sells=sells, balances={"ETH": 2}).run(3 * DAY, step=HOUR, fill=True)
    assert world.exchange.totals["ETH"] == Decimal("1.95")
    assert "keep" in world.book("a").doing.reason


def test_keep_binds_a_buy_that_pays_in_the_kept_coin():
    world = World(
        rule(symbol="ethbtc", amount="0.01"),
        sells=[rule("keeper", keep="0.995", min_price=10**6)],
        balances={"BTC": 1},
        limits={"BTC": {"per_day": 1}},
    )
    assert (
        Decimal("0.995")
        <= world.run(2 * DAY, step=HOUR, fill=True).exchange.totals["BTC"]
        < Decimal("0.9951")
    )


def test_a_quote_currency_without_a_limit_waits():
    world = World(rule(symbol="btcgusd"))
    world.list_market("btcgusd", 80_000)
    assert not world.settle().orders
    assert "[limits.GUSD]" in world.book().doing.reason


def test_max_order_and_order_gap_spread_a_budget():
    world = World(rule(amount=100, max_order=40, order_gap="1h")).run(5 * HOUR, step=60, fill=True)
    assert [round(cost(order)) for order in world.orders] == [40, 40, 20]
    assert world.orders[1].created_at - world.orders[0].created_at >= HOUR


def test_a_buy_never_crosses_pycas_own_sell():
    world = World(rule(start="2026-01-01T00:10"), sells=[rule("sell", reprice_after="1d")]).settle()
    world.set_price("btcusd", 81_000)
    buy = next(order for order in world.run(15 * MINUTE).resting if order.side is Side.BUY)
    assert buy.price == 80_000


@pytest.mark.parametrize(("side", "price"), [("buy", 90_000), ("sell", 70_000)])
def test_max_move_waits_out_a_spike_with_one_alert(side, price):
    guarded = rule(max_move="10%")
    world = World(guarded) if side == "buy" else World(sells=[guarded])
    hours = range(int(world.time.now()) - DAY, int(world.time.now()) + DAY, HOUR)
    world.exchange.set_candles(
        "btcusd", lambda interval: [Candle(hour, 8e4, 8e4, 8e4, 8e4, 1) for hour in hours]
    )
    world.set_price("btcusd", price)
    assert not world.run(3 * HOUR, step=60).orders
    assert world.alerts() == ["max_move"]
    world.set_price("btcusd", 82_000)
    assert world.run(2 * MINUTE).orders


def test_an_order_that_the_exchange_cancels_is_placed_again():
    world = World(rule()).settle()
    world.exchange.cancel(world.resting[0].order_id)
    assert cost(world.run(12).resting[0]) == about(50)


def test_low_funds_are_announced_once_and_ahead_of_time():
    world = World(rule(), balances={"USD": 500}).run(2 * DAY + HOUR, step=HOUR, fill=True)
    assert world.alerts() == []
    assert world.run(4 * DAY, step=HOUR, fill=True).alerts() == ["low_funds"]


def test_withdraw_above_reminds_once_until_the_coins_have_moved():
    world = World(rule(), balances={"USD": 10**6}, alerts={"withdraw_above": {"BTC": "0.001"}})
    assert world.run(4 * DAY, step=HOUR, fill=True).alerts() == ["withdraw"]
    world.exchange.deposit("BTC", -world.exchange.totals["BTC"])
    assert world.run(3 * DAY, step=HOUR, fill=True).alerts() == ["withdraw", "withdraw"]


def test_fills_alert_only_when_asked_to():
    assert World(rule()).settle(fill=True).alerts() == []
    assert World(rule(), alerts={"fills": True}).settle(fill=True).alerts() == ["filled"]
