"""P9: whatever keeps a rule from trading ends by itself, or is told with its cause, its sum and a step."""

import re
from dataclasses import replace
from datetime import date
from decimal import Decimal

import pytest

from pyca.engine.words.steps import STEPS
from pyca.exchange.paper.markets import offline_market
from pyca.ledger.commands import UnreadableCommands
from pyca.model import DAY, HOUR, MINUTE, Candle, Quote, Signals
from pyca.rules.waits import HANDLING, End, Wait
from tests.stories.faults import crossed, refusal
from tests.world import START, World, about, answer, lose_request, new_disk, rule

PLACE, STATUS = "/v1/order/new", "/v1/order/status"


def failing(faults, **keys):
    world = World(rule(**keys))
    world.faults |= faults
    return world


def after_an_order(change):
    world = World(rule(discount="1%")).settle()
    change(world)
    return world


def altered(change, **keys):
    world = World(rule(**keys))
    change(world)
    return world


def fill_unlisted(world):
    world.api.oddities.hides_trades = True
    world.fill()


def close_market(world):
    world.exchange.set_market(replace(offline_market("btcusd"), status="closed"))


def jump_in_price(world):
    hours = range(START - DAY, START + 10 * DAY, HOUR)
    candles = [Candle(hour, 8e4, 8e4, 8e4, 8e4, 1) for hour in hours]
    world.exchange.set_candles("btcusd", lambda interval: candles)
    world.set_price("btcusd", 160_000)


def outbid_every_order(world):
    world.faults[PLACE] = crossed(world)


class Unreadable(list):
    def __iter__(self):
        raise UnreadableCommands("commands.json cannot be read")


def removed():
    world = World(rule()).settle()
    world.edit(rule("eth", symbol="ethusd"))
    return world


def halted():
    world = World(rule()).settle()
    world.faults = {"/v1/orders": answer(200, b"[]"), STATUS: refusal("OrderNotFound", 404)}
    return world


def repaying():
    world = World(rule(), gemini={"nonce": "time"}).land_an_order_late()
    world.fill()
    return world


SCENES = {
    Wait.NOT_STARTED: lambda: World(rule()),
    Wait.RECOVERING: lambda: World(rule()),
    Wait.IDLE: lambda: World(rule()).settle(fill=True),
    Wait.SAVING_UP: lambda: World(rule(amount=Decimal("0.001"))),
    Wait.REPAYING: repaying,
    Wait.RESTING: lambda: World(rule()),
    Wait.MARKET_UNREADABLE: lambda: failing(
        {"/v1/pubticker/btcusd": lambda send: send()._replace(status=404)}
    ),
    Wait.MARKET_CLOSED: lambda: altered(close_market),
    Wait.NO_QUOTE: lambda: altered(lambda world: world.exchange.set_quote("btcusd", Quote(None, None))),
    Wait.NO_MEDIAN: lambda: failing({"/v2/candles/btcusd/1hr": answer(200, b"[]")}, max_move="5%"),
    Wait.MISCONFIGURED: lambda: World(rule(max_order=Decimal("0.01"))),
    Wait.PRICE_BOUND: lambda: World(rule(max_price=8000)),
    Wait.MAX_MOVE: lambda: altered(jump_in_price, max_move="5%"),
    Wait.ORDER_GAP: lambda: World(rule(max_order=10, order_gap="30d")).settle(fill=True),
    Wait.LIMIT: lambda: World(rule(), limits={"USD": {"per_month": 10}}).settle(fill=True),
    Wait.FUNDS: lambda: World(rule(), balances={"USD": 0}),
    Wait.KEEP: lambda: World(sells=[rule(keep=1000)]),
    Wait.BALANCE_UNREADABLE: lambda: altered(lambda world: world.api.oddities.null_balances.add("USD")),
    Wait.REFUSED: lambda: failing({PLACE: refusal("InvalidQuantity")}),
    Wait.UNCLEAR_REFUSAL: lambda: failing({PLACE: refusal("Whim")}),
    Wait.REJECTED: lambda: altered(outbid_every_order),
    Wait.UNKNOWN: lambda: failing({PLACE: lose_request, STATUS: refusal("Whim")}),
    Wait.CANCELLING: lambda: after_an_order(
        lambda world: world.faults.update({"/v1/order/cancel": answer(503)})
    ),
    Wait.CLOSING: lambda: after_an_order(fill_unlisted),
    Wait.BUG: lambda: failing({"/v1/balances": lambda send: 1 / 0}),
    Wait.OUTAGE: lambda: after_an_order(lambda world: world.faults.update({"*": answer(503)})),
    Wait.KEY: lambda: after_an_order(lambda world: world.faults.update({"*": refusal("InvalidSignature")})),
    Wait.CLOCK: lambda: after_an_order(lambda world: setattr(world.clock, "error", 3600)),
    Wait.COMMANDS: lambda: after_an_order(lambda world: setattr(world, "commands", Unreadable())),
    Wait.PAUSED: lambda: altered(lambda world: world.command("pause")),
    Wait.HALTED: halted,
    Wait.DISABLED: lambda: World(rule(enabled=False)),
    Wait.REMOVED: removed,
    Wait.ENDED: lambda: World(rule(end=date(2025, 1, 1))),
    Wait.FINISHED: lambda: World(rule(total=50)).settle(fill=True),
}


def kind_of(world):
    return world.book().doing.reason_kind if world.ledger.books else Wait.NOT_STARTED


def tick_until(world, condition):
    """With steps that grow, for up to nine days."""
    step, end = 6, world.time.now() + 9 * DAY
    while not condition() and world.time.now() < end:
        world.time.sleep(step := min(step * 1.2, 3 * HOUR))
        world.engine.tick()
    return condition()


@pytest.mark.parametrize("kind", Wait)
def test_every_kind_of_wait_ends_or_is_told_as_its_row_in_the_table_says(kind):
    handling, world = HANDLING[kind], SCENES[kind]()
    assert handling.ends_by or handling.told_by
    assert tick_until(world, lambda: kind_of(world) is kind)
    if handling.ends_by is End.AS_CONFIGURED:
        assert not tick_until(
            world, lambda: any(event.alert and event.rule == "btc" for event in world.events)
        )
    elif handling.ends_by:
        assert tick_until(world, lambda: kind_of(world) is not kind)
    else:
        assert kind in STEPS
        assert tick_until(world, lambda: handling.told_by in world.alerts())
        assert tick_until(world, lambda: "idle" in world.alerts()) or kind in (Wait.CLOCK, Wait.MAX_MOVE)


def days(world, count):
    return world.run(count * DAY, step=6 * HOUR, fill=True)


def test_a_bound_that_is_a_digit_short_is_told_after_a_week_and_then_monthly():
    world = World(rule(max_price=8000, catch_up="all")).settle()
    assert days(world, 6.75).alerts() == []
    assert not world.engine.problems()
    [alert] = days(world, 0.25).said("idle")
    for words in ("Thu 2026-01-01", "400.00 USD", "above max_price 8000", "change `max_price`"):
        assert words in alert
    assert world.engine.problems()

    world.restart()
    assert days(world, 29.5).alerts() == ["idle"]
    assert days(world, 1).alerts() == ["idle"] * 2
    assert "1,900.00 USD" in world.said("idle")[1]

    world.edit(rule(max_price=90_000, catch_up="all"), limits={"USD": {"per_day": 5000}})
    days(world, 1)
    assert (world.engine.problems(), world.ledger.incidents) == ([], {})


def test_an_amount_that_was_meant_as_coins_is_told():
    [alert] = days(World(rule(amount=Decimal("0.001"))).settle(), 8).said("idle")
    assert "under the market's minimum" in alert
    assert "`amount`, which is in USD" in alert


def test_money_forgone_by_a_throttled_rule_is_told_once_and_then_summed():
    world = World(rule(max_order=10, order_gap="23h"), alerts={"idle_after": "90d"}).settle(fill=True)
    first, second = days(world, 40).said("forgone")
    assert "order_gap" in first
    assert re.search(r"1,200\.0\d USD was forgone since", second)
    assert world.alerts() == ["forgone"] * 2


def test_a_throttled_rule_that_forgoes_nothing_is_told_when_it_falls_a_week_behind():
    world = World(rule(max_order=10, order_gap="23h", catch_up="all")).settle(fill=True)
    [alert] = days(world, 20).said("idle")
    assert "Raise `max_order`" in alert


def test_slots_forgone_during_a_long_stop_are_told_and_those_caught_up_on_are_not_idle():
    world = World(rule(every="7d", catch_up=2)).settle(fill=True)
    world.time.sleep(36 * DAY)
    world.restart()
    days(world.settle(fill=True), 2)
    assert world.alerts() == ["forgone"]
    assert "100.00 USD was forgone" in world.said("forgone")[0]
    assert "while pyca was stopped" in world.said("forgone")[0]


def test_a_forgotten_pause_is_told_and_does_not_stop_the_ping():
    world = World(rule()).settle(fill=True)
    world.command("pause")
    assert days(world, 9).alerts() == ["idle"]
    assert "`pyca resume btc`" in world.said("idle")[0]
    assert not world.engine.problems()
    world.command("resume")
    assert not world.run(MINUTE).ledger.incidents


def test_a_rule_that_saves_every_slot_is_told():
    world = World(rule(when=[{"signal": "stats.zscore", "below": 0, "pace": 0}]))
    for _ in range(32):
        world.set_signals(stats_zscore=-1.0)
        world.run(6 * HOUR, step=3 * HOUR)
    [alert] = world.said("idle")
    assert "pace 0" in alert


def test_a_basket_is_told_as_one_thing():
    table = rule("core", symbol=None, weights={"btcusd": 3, "ethusd": 1}, amount=100, catch_up="all")
    world = World(table | {"max_price": {"btcusd": 1, "ethusd": 1}}).settle()
    [alert] = [event for event in days(world, 8).events if event.alert]
    assert alert.rule == "core"
    assert all(words in alert.message for words in ("800.00 USD", "For btcusd", "For ethusd"))


def test_what_a_total_has_not_traded_at_its_end_is_forgone_with_one_alert():
    table = rule(amount=None, total=300, start=date(2026, 1, 1), end=date(2026, 1, 4), max_price=90_000)
    world = days(World(table).settle(fill=True), 0.5)
    world.set_price("btcusd", 100_000)
    days(world, 5).restart()
    [alert] = days(world, 10).said("forgone")
    assert "200.00 USD of its total of 300.00 USD" in alert
    assert "max_price" in alert
    assert (world.book().sums.budget, world.alerts()) == (0, ["forgone"])


def test_the_last_slot_of_a_total_is_no_loss():
    assert days(World(rule(total=110)).settle(fill=True), 12).alerts() == []


@pytest.mark.parametrize(("outage_after", "seconds", "lasts"), [("10s", 10, 90), ("10m", 600, 763)])
def test_an_outage_is_told_on_time_with_its_length_and_so_is_its_end(outage_after, seconds, lasts):
    world = World(rule(), alerts={"outage_after": outage_after}).settle(fill=True).run(7)
    began = world.time.now()
    world.faults["*"] = answer(503)
    world.run(lasts, step=2).faults.clear()
    assert world.engine.trouble
    world.run(max(MINUTE, lasts / 10) + 2, step=2)
    alert, ending = [event for event in world.events if event.alert]
    assert seconds <= alert.time - began <= seconds * 1.1 + 6
    assert f"for {outage_after}:" in alert.message
    assert ending.kind == "outage_over"
    assert "503" not in world.book().doing.reason


def test_passes_from_a_crontab_tell_of_an_outage_that_spans_them():
    world = World(rule(), is_one_pass=True).settle(fill=True)
    world.faults["*"] = answer(503)
    for expected in ([], ["outage"], ["outage"]):
        world.restart()
        assert world.run(0).alerts() == expected
        world.time.sleep(HOUR)
    assert "for 1h" in world.said("outage")[0]


def test_a_pass_that_starts_at_the_rules_own_time_trades():
    world = World(rule(cron="0 0 * * *", jitter=None), is_one_pass=True)
    for day in (1, 2):
        world.time.sleep(2)
        world.restart()
        assert world.settle(fill=True).debited() == about(50 * day)
        world.time.sleep(DAY - world.time.now() % DAY)


def low_funds(world):
    return world.ledger.incidents["low_funds:USD"].message


def test_the_low_funds_figures_are_current_and_within_the_limits():
    world = World(rule(every="1h"), balances={"USD": 300}, limits={"USD": {"per_day": 50}}).settle(fill=True)
    assert "need 350.00 USD" in low_funds(world)
    world.exchange.deposit("USD", Decimal("-209.75"))
    assert "40.25 USD is left" in low_funds(world.run(6 * MINUTE))
    world.exchange.deposit("USD", Decimal(1000))
    assert not world.run(6 * MINUTE).ledger.incidents


def test_a_shortfall_shows_a_negative_balance_and_follows_it():
    world = World(rule(), balances={"USD": "-40.25"}).settle()
    assert "-40.25 USD is available" in world.said("funds")[0]
    world.exchange.deposit("USD", Decimal(40))
    assert "-0.25 USD is available" in world.run(2 * MINUTE).ledger.incidents["funds:USD"].message


def test_one_missing_signal_of_two_names_the_clause_that_cannot_match():
    when = [
        {"signal": "stats.zscore", "below": 0, "pace": 2},
        {"signal": "regimes.trend", "is": "rising", "pace": 0},
    ]
    world = World(rule(when=when))
    world.signals = Signals({"stats.zscore": -1.0}, world.time.now(), "regimes failed")
    [alert] = world.settle().said("analytics")
    assert '"regimes.trend is rising" cannot match' in alert
    assert "plain DCA" not in alert


def test_a_clock_that_jumps_inside_a_tick_raises_no_false_alarm_and_puts_off_no_true_one():
    world = World(rule(), rule("eth", symbol="ethusd", max_price=1))

    def jump(send):
        world.clock.error = 365 * DAY
        return send()

    world.faults[PLACE] = jump
    world.document["buy"].reverse()  # so that the order is the tick's last request
    world.restart()
    world.run(120, step=30)
    assert world.clock.error and not {"idle", "overdue"} & set(world.alerts())
    world.clock.error, world.faults = 0, {}
    world.run(38 * DAY, step=6 * HOUR, fill=True)
    assert len(world.said("idle")) == 2


def test_an_idle_alert_counts_slots_at_the_corrected_amount():
    world = World(rule(amount=450, every="30d", max_price=1)).settle()
    world.edit(rule(amount=45, every="30d", max_price=1))
    (alert,) = world.run(8 * DAY, step=DAY).said("idle")
    assert re.search(r"that is \$?45\.00", alert)


def test_what_an_earlier_slot_left_over_is_not_blamed_for_an_order_that_never_fills():
    world = World(rule(amount=25, every="10d")).settle()
    (order,) = world.resting
    world.exchange.fill(order.order_id, order.quantity - Decimal("0.000005"))
    world.exchange.cancel(order.order_id)
    assert world.run(60).book().doing.reason_kind is Wait.SAVING_UP
    (alert,) = world.run(18 * DAY, step=DAY).said("idle")
    assert "If it never fills" in alert and "saving up" not in alert


@pytest.mark.parametrize(("amount", "is_told"), [(100, False), (Decimal("0.2"), True)])
def test_a_coin_that_rebalancing_leaves_a_crumb_is_idle_only_if_its_whole_basket_is(amount, is_told):
    weights = {"btcusd": 1, "ethusd": 1}
    world = World(rule("core", symbol=None, weights=weights, amount=amount, every="10d", rebalance=True))
    world.settle(fill=True).set_price("ethusd", 8_900)
    world.run(19 * DAY, step=12 * HOUR, fill=True)
    assert 0 < world.book("core/ethusd").sums.budget < world.book("core/ethusd").minimum
    world.set_price("ethusd", 3_000)
    world.run(5 * DAY, step=12 * HOUR, fill=True)
    assert bool(world.said("idle")) is is_told


def test_a_closed_market_holds_up_nothing_when_only_dust_is_left():
    world = World(rule(every="7d")).settle()
    world.faults["/v1/pubticker/btcusd"] = answer(404)
    world.fill()
    assert world.run(DAY, step=HOUR).book().sums.budget > 0
    assert (world.book().doing.reason_kind, world.alerts()) == (Wait.IDLE, [])


def test_a_trade_that_is_listed_late_does_not_end_the_idleness_of_later_slots():
    world = World(rule(every="5d")).settle()
    (order,) = world.resting
    world.faults = {"/v1/mytrades": answer(200, b"[]"), "/v1/order/status": answer(500)}
    world.exchange.fill(order.order_id, order.quantity / 2)
    world.run(HOUR, step=60).command("pause")
    world.run(6 * DAY, step=6 * HOUR).faults = {}
    assert world.run(7 * DAY, step=6 * HOUR).said("idle_over") == []
    assert world.book().idleness.idle_since and world.said("idle")


def test_a_correction_leaves_a_slot_that_its_pace_saved_idle():
    saving = {"every": "30d", "when": [{"signal": "regimes.trend", "is": "rising", "pace": 0}]}
    world = World(rule(amount=450, **saving))
    world.set_signals(regimes_trend="rising")
    world.settle().edit(rule(amount=45, **saving))
    assert "Its pace put those slots in the reserve" in world.run(8 * DAY, step=DAY).said("idle")[0]


def test_a_slot_that_only_repays_a_late_order_is_not_idle():
    world = World(rule(every="10d"), gemini={"nonce": "time"}).land_an_order_late()
    world.fill()
    assert world.run(19 * DAY, step=12 * HOUR).book().sums.granted == 100
    assert "idle" not in world.alerts()


def test_a_resume_during_an_outage_is_not_answered_with_a_reminder_to_resume():
    world = World(rule()).settle(fill=True)
    world.command("pause")
    world.run(3 * DAY, step=DAY).faults["*"] = answer(503)
    world.command("resume")
    assert not [alert for alert in world.run(7 * DAY, step=DAY).said("idle") if "paused" in alert]
    assert "outage" in world.alerts()


def test_a_trade_that_recovery_could_not_see_is_recovered_later_and_halts_nothing():
    world = World(rule(every="7d")).settle(fill=True).run(DAY, step=DAY)
    world.faults["/v1/mytrades"] = answer(200, b"[]")
    world.restore(new_disk())
    world.settle().faults = {}
    assert world.run(2 * DAY, step=HOUR).book().sums.spent == world.debited() > 0
    assert "halted" not in world.alerts() and "recovery" in world.alerts()


def test_a_failed_lookup_at_a_start_is_not_taken_for_another_account():
    world = World(rule()).settle(fill=True).run(HOUR, step=HOUR)
    world.faults = {"/v1/order/status": answer(500), "/v1/mytrades": answer(200, b"[]")}
    world.restart()
    assert world.settle().alerts() == []


def test_a_correction_that_leaves_only_dust_leaves_nothing_idle():
    world = World(rule(amount=100, every="30d", max_order=50, order_gap="20d")).settle(fill=True)
    world.restart()
    world.settle().edit(rule(amount=50, every="30d"))
    assert 0 < world.run(8 * DAY, step=DAY).book().sums.budget < 1 and world.said("idle") == []
