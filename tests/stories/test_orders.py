"""Placing, repricing and filling, and each guard that can hold an order up."""

from dataclasses import replace
from decimal import Decimal as D

from pyca.model import DAY, HOUR, MINUTE, Candle, Quote
from tests.stories.faults import EMPTY, PLACE, TICKER, crossed, refusal
from tests.world import START, about, answer, rule

QUIET = {"low_funds": "0s"}


def eth(**keys):
    return rule("eth", symbol="ethusd", **keys)


def test_the_first_two_days(story):
    world = story(rule(), alerts={"fills": True}).run(0).run(2 * MINUTE, step=10)
    world.run(30, step=2).fill()
    world.run(6).run(20 * MINUTE, step=30)
    assert world.run(DAY - 22 * MINUTE, step=DAY, fill=True).debited() == about(100)


def test_a_ladder_steps_nearer_and_fills_in_parts(story):
    world = story(rule(discount="1%", steps=3, every="20m")).begun()
    world.exchange.fill(world.resting[0].order_id, D("0.0002"))
    world.run(5 * MINUTE, step=60).run(5 * MINUTE, step=150)
    world.run(10 * MINUTE, step=150).set_price("btcusd", 81_000)
    assert world.run(5 * MINUTE, step=300).run(0, fill=True).debited() == about(100)


def test_a_sale_in_coins_and_one_for_cash(story):
    sells = [rule(amount="0.001 BTC", premium="1%", steps=2), eth(min_price=3001)]
    world = story(sells=sells).settle().run(5 * MINUTE, step=300, fill=True)
    world.set_price("ethusd", 3100)
    world.run(MINUTE, step=60, fill=True)


def test_a_fee_in_the_coin(story):
    world = story(rule(), sells=[eth(), rule("out", amount="0.01 BTC", premium="1%")]).begun()
    world.exchange.fee_in_base = True
    world.run(0, fill=True)


def test_an_order_is_cancelled_on_the_exchange_and_the_next_would_take(story):
    world = story(rule()).begun()
    world.exchange.cancel(world.resting[0].order_id)
    world.faults[PLACE] = crossed(world)
    world.run(18).faults = {}
    assert world.run(30, fill=True).debited() == about(50)


def test_a_refusal_that_pyca_knows_and_one_that_it_does_not(story):
    world = story(rule()).begun(fill=True)
    world.faults[PLACE] = refusal("InvalidQuantity")
    world.time.advance_to(START + DAY)
    world.run(18).faults[PLACE] = refusal("Whim")
    world.run(5 * MINUTE, step=30).faults = {}
    assert world.run(5 * MINUTE, step=60, fill=True).debited() == about(100)


def test_bounds_near_and_far(story):
    bounds = [rule("near", max_price=26_667), rule("far", max_price=26_666), rule("at", max_price=80_000)]
    world = story(*bounds).skip(61, step=61).run(MINUTE, step=60).run(16 * MINUTE, step=240)
    assert len(world.orders) == 1


def test_max_move_waits_out_a_spike(story):
    world = story(rule(max_move="5%"), sells=[rule("out", max_move="5%")])
    closes = {START - DAY - HOUR: 1.0, START - 3 * HOUR: 79_000.0, START - 2 * HOUR: 81_000.0}
    candles = [Candle(time, close, close, close, close, 1) for time, close in closes.items()]
    world.exchange.set_candles("btcusd", lambda interval: candles)
    world.set_price("btcusd", 84_000)
    world.skip(61, step=61).run(MINUTE, step=60, fill=True).set_price("btcusd", 83_999)
    assert world.run(11 * MINUTE, step=220, fill=True).debited() == about(50)


def test_max_order_and_order_gap(story):
    world = story(rule(max_order=20, order_gap="1h", discount="1%"), eth(max_price=1)).begun()
    world.exchange.fill(world.resting[0].order_id, D("0.00024"))
    world.run(5 * MINUTE, step=300).run(HOUR - 5 * MINUTE, step=HOUR, fill=True)
    assert world.run(HOUR - 2, step=HOUR).run(MINUTE, step=60, fill=True).debited() == about(40)


def test_limits_are_shared_by_the_rules_of_one_side(story):
    limits = {"USD": {"per_day": 70, "per_month": 130}}
    world = story(rule(), eth(), sells=[rule("out", premium="5%", every="30d")], limits=limits, alerts=QUIET)
    world.skip(61, step=61).run(MINUTE, step=60, fill=True).run(6)
    assert world.run(DAY + MINUTE, step=DAY + MINUTE, fill=True).debited() == about(130)


def test_funds_run_low_then_short_and_a_deposit_ends_both(story):
    world = story(rule(), balances={"USD": 80}).skip(61, step=61).run(MINUTE, step=60, fill=True)
    world.run(DAY, step=DAY, fill=True).exchange.deposit("USD", D(1000))
    assert world.run(5 * MINUTE, step=150, fill=True).debited() == about(100)


def test_low_funds_count_only_the_buys_that_will_come(story):
    rules = [
        rule(),
        eth(every="30d", amount=20),
        rule("capped", amount=10, total=25),
        rule("paused"),
        rule("off", enabled=False),
        rule("in-btc", symbol="ethbtc", amount=D("0.001")),
    ]
    limits = {"USD": {"per_day": 200, "per_month": 1000}, "BTC": {"per_day": D("0.0005")}}
    funds = {"USD": 300, "BTC": D("0.003")}
    world = story(*rules, sells=[rule("out", premium="5%")], balances=funds, limits=limits)
    world.command("pause", "paused")
    world.begun(fill=True).run(5 * MINUTE, step=300)
    dollars, coins = (incident.message for incident in world.ledger.incidents.values())
    assert "need 385.00 USD" in dollars and "need 0.0035 BTC" in coins


def test_keep_and_withdraw_above(story):
    alerts = {"withdraw_above": {"BTC": D("0.999"), "SHIB": 1, "ETH": 4}}
    sells = [rule(amount="0.002 BTC", keep=D("0.999"))]
    world = story(sells=sells, balances={"BTC": 1, "SHIB": 2, "ETH": 5}, alerts=alerts)
    world.api.oddities.null_balances.add("SHIB")
    world.skip(61, step=61).run(MINUTE, step=60).run(12).exchange.deposit("ETH", D(-1))
    assert world.run(12, fill=True).exchange.balances()["BTC"] == D("0.999")


def test_a_buy_stays_clear_of_pycas_own_sale(story):
    world = story(sells=[rule("out")]).begun()
    world.set_price("btcusd", 90_000)
    world.edit(rule(), eth(), sells=[rule("out")])
    assert world.run(0).resting[1].price == D("80000")


def test_a_market_that_closes_goes_quiet_and_cannot_be_read(story):
    world = story(rule()).begun(fill=True)
    market = world.exchange.market("btcusd")
    world.exchange.set_market(replace(market, status="closed"))
    world.time.advance_to(START + DAY)
    world.run(6).exchange.set_market(market)
    world.exchange.set_quote("btcusd", Quote(None, None))
    world.run(12).faults[TICKER] = lambda send: send()._replace(status=404)
    world.run(30).faults = {}
    world.set_price("btcusd", 80_000)
    world.api.oddities.null_balances.add("USD")
    world.run(MINUTE, step=30).api.oddities.null_balances.clear()
    assert world.run(MINUTE, step=30, fill=True).debited() == about(100)


def test_rules_that_cannot_trade_as_they_are_written(story):
    rules = [
        rule("small-total", total=D("0.5")),
        rule("small-order", max_order=D("0.5")),
        rule("small-slot", amount=D("0.5")),
        rule("no-candles", max_move="5%"),
        rule("free", symbol="shibusd", discount="5%"),
    ]
    world = story(*rules)
    world.exchange.set_quote("shibusd", Quote(D("1e-9"), D("2e-9")))
    world.faults["/v2/candles/btcusd/1hr"] = EMPTY
    assert not world.skip(61, step=61).run(MINUTE, step=60).orders


def test_a_market_whose_currencies_are_not_what_its_name_says(story):
    world = story(rule(), sells=[eth(amount="1 ETH")])
    world.exchange.set_market(replace(world.exchange.market("btcusd"), quote="GUSD"))
    world.exchange.set_market(replace(world.exchange.market("ethusd"), base="WETH"))
    assert not world.skip(61, step=61).run(MINUTE, step=60).orders


def test_a_resting_order_is_left_be_while_its_market_cannot_be_priced(story):
    world = story(rule(discount="1%")).begun()
    world.exchange.set_quote("btcusd", Quote(None, D(80_000)))
    world.run(5 * MINUTE, step=300).faults[TICKER] = answer(404)
    assert len(world.run(MINUTE, step=30).resting) == 1


def test_a_total_is_reached(story):
    world = story(rule(total=70), eth(total=52)).begun(fill=True)
    assert world.run(2 * DAY, step=DAY, fill=True).debited() == about(120, "0.02")
