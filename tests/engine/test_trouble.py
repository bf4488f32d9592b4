"""Trouble that lasts, comes and goes, or strikes one part of the exchange alone."""

import json
from decimal import Decimal

from pyca.exchange.http import Reply
from pyca.model import DAY, HOUR, MINUTE, Side
from tests.world import World, about, answer, cost, lose_request, new_disk, rule

NEW, STATUS, TRADES = "/v1/order/new", "/v1/order/status", "/v1/mytrades"
NOT_FOUND = answer(404, b'{"result":"error","reason":"OrderNotFound","message":"no"}')


def test_an_accepted_order_that_vanishes_halts_its_rule_instead_of_being_bought_again():
    world = World(rule()).settle()
    world.fill()
    world.faults = {STATUS: NOT_FOUND, TRADES: answer(200, b"[]")}
    world.run(HOUR, step=30)
    assert (len(world.orders), world.alerts()) == (1, ["halted"])
    assert "same account" in world.book().doing.reason

    world.faults = {}
    world.run(10 * MINUTE).command("resume")
    assert world.run(DAY, step=HOUR, fill=True).debited() == world.book().sums.spent == about(100)


def test_what_gemini_reported_as_executed_is_not_bought_again_even_after_resume():
    world = World(rule(discount="1%")).settle()
    world.faults = {"/v1/order/cancel": lambda send: world.fill() and send(), STATUS: NOT_FOUND}
    world.faults[TRADES] = answer(200, b"[]")
    world.run(HOUR, step=30).command("resume")
    assert len(world.run(HOUR, step=30).orders) == 1


def test_an_order_that_turns_up_late_and_live_is_cancelled_at_once():
    world = World(rule(), gemini={"nonce": "time"}).land_an_order_late()
    assert world.resting
    assert not world.run(6 * MINUTE).resting


def test_pause_cancels_while_trades_cannot_be_read():
    world = World(rule()).settle()
    world.faults[TRADES] = answer(500)
    world.run(HOUR, step=30).command("pause")
    assert not world.run(6).resting
    assert "paused" in world.run(HOUR, step=30).book().doing.reason


def test_a_pause_stops_a_tick_that_has_many_orders_to_place():
    world = World(*(rule(f"r{n}", amount=5) for n in range(20)))
    world.faults[NEW] = lambda send: world.command("pause") or send()
    assert len(world.settle().orders) == 1


def test_a_ticker_that_hangs_costs_other_markets_one_timeout():
    def hang(send):
        world.time.sleep(10)
        lose_request(send)

    world = World(*(rule(f"r{n}", symbol="ethusd", amount=5) for n in range(30)), rule())
    world.faults["/v1/pubticker/ethusd"] = hang
    began = world.time.now()
    assert world.settle().orders[0].created_at - began < 120 + 30


def test_passing_errors_and_restarts_do_not_silence_an_overdue_buy():
    world = World(rule())
    world.faults[NEW] = answer(400, b'{"result":"error","reason":"InvalidPrice","message":"no"}')
    for _ in range(4):
        world.run(40 * MINUTE, step=60).faults["/v1/orders"] = answer(502)
        world.run(6 * MINUTE, step=60).faults.pop("/v1/orders")
        world.restart()
    assert world.alerts() == ["overdue"]


def test_a_clock_at_the_edge_of_the_limit_does_not_flood():
    world = World(rule())
    world.clock.error = 29.8
    assert len(world.run(HOUR - 60, step=6.37).alerts()) <= 2


def test_a_read_only_key_is_not_called_mended_until_it_has_traded():
    world = World(rule(max_price=80_000))
    world.api.roles = ("Auditor",)
    for price in (80_000, 81_000, 80_000, 81_000):
        world.set_price("btcusd", price)
        world.run(HOUR, step=60)
    assert world.alerts() == ["key"]
    world.api.roles = ("Trader",)
    world.set_price("btcusd", 80_000)
    assert world.run(6 * MINUTE).alerts() == ["key", "key_over"]


def test_one_empty_account_is_one_alert_which_lapses_with_a_pause():
    world = World(*(rule(f"r{n}") for n in range(5)), balances={"USD": 0}).run(3 * HOUR, step=60)
    assert world.alerts() == ["funds"]
    world.command("pause")
    assert not world.run(6).ledger.incidents


def test_an_unknown_order_keeps_its_cause():
    world = World(rule())
    world.faults[NEW] = answer(400, b'{"result":"error","reason":"BrandNew","message":"no"}')
    assert "BrandNew" in world.settle().run(30).book().doing.reason


def test_a_post_only_rejection_does_not_cost_the_oldest_slot_its_turn():
    def price_falls_once(send):
        del world.faults[NEW]
        world.set_price("btcusd", 79_000)
        return send()

    world = World(rule("first"), rule("second"), limits={"USD": {"per_day": 50}})
    world.faults[NEW] = price_falls_once
    assert world.settle(fill=True).book("first").sums.spent == about(50)


def test_part_fills_do_not_get_around_order_gap():
    world = World(rule(amount=450, max_order=50, order_gap="1d")).settle()
    for _ in range(10):
        for order in world.resting:
            world.exchange.fill(
                order.order_id, round((order.quantity - order.executed) * Decimal("0.9"), 8) or None
            )
        world.run(6 * MINUTE, step=30)
    assert world.debited() == about(50, slack=1)


def test_a_total_under_the_minimum_says_so():
    assert "`total` is under" in World(rule(symbol="ethusd", total=2)).settle().book().doing.reason


def test_a_slot_is_not_forgone_because_the_last_fill_is_still_unread():
    world = World(rule(every="8m", catch_up=0, discount="1%")).settle()
    world.faults = {"/v1/order/cancel": lambda send: world.fill() and send(), STATUS: answer(502)}
    world.faults[TRADES] = answer(200, b"[]")
    world.run(6 * MINUTE + 30).faults.clear()
    assert cost(world.run(MINUTE).resting[0]) == about(50)


def test_a_disabled_rule_recovers_its_currencies():
    world = World(rule()).settle(fill=True)
    world.document["buy"] = [rule(enabled=False)]
    world.restore(new_disk())
    assert (world.settle().book().pair.base, world.book().pair.quote) == ("BTC", "USD")


def test_a_new_ledger_warns_once_of_pyca_orders_under_another_name():
    world = World(rule("old")).settle(fill=True)
    world.document["buy"] = [rule("new")]
    world.restore(new_disk())
    world.run(0)
    assert "`was`" in world.said("stranger")[0]
    world.restart()
    assert world.settle().alerts() == ["stranger"]


def test_runs_that_end_with_recovery_get_over_an_unknown_order():
    world = World(rule())
    world.faults[NEW] = answer(502)
    world.settle().faults.clear()
    world.restart()
    while world.engine.is_recovering:  # as `run --once` does
        world.time.sleep(0.2)
        world.engine.tick()
    assert cost(world.resting[0]) == about(50)


def test_recovery_reads_on_when_pages_are_shorter_than_asked_for():
    def fifty_at_most(send):
        reply = send()
        return Reply(reply.status, reply.headers, json.dumps(json.loads(reply.body)[-50:]).encode())

    world = World(rule())
    for _ in range(120):
        world.time.sleep(1)
        world.exchange.owner_trade("ethusd", Side.BUY, Decimal(3000), Decimal("0.001"))
    world.settle(fill=True).faults[TRADES] = fifty_at_most
    world.restore(new_disk())
    assert world.settle(fill=True).debited() == about(50)


def test_an_order_that_a_reversal_makes_whole_again_is_not_forgotten():
    world = World(rule(amount=100)).settle()
    (order,) = world.resting
    first = world.exchange.fill(order.order_id, Decimal("0.0007"))
    world.run(10 * MINUTE).exchange.reverse(first.trade_id)
    world.exchange._orders[order.order_id].executed = Decimal(0)  # as Gemini may do
    world.exchange.fill(order.order_id, order.quantity - first.quantity)
    assert len(world.run(10 * MINUTE).resting) == 1
    assert world.run(HOUR, step=60, fill=True).debited() == world.book().sums.spent == about(100)


def test_fills_that_were_never_listed_count_once_and_everywhere():
    world = World(
        rule(discount="1%"), rule("other", start="2026-01-01T01:00"), limits={"USD": {"per_day": 50}}
    )
    world.settle().faults = {
        "/v1/order/cancel": lambda send: world.fill() and send(),
        STATUS: NOT_FOUND,
        TRADES: answer(200, b"[]"),
    }
    world.run(2 * HOUR, step=30).command("resume")
    assert (len(world.orders), world.book().sums.spent) == (1, about(50))
    world.faults.clear()
    world.run(10 * MINUTE)
    assert [fill.trade_id for fill in world.ledger.fills()] == [world.exchange.all_trades()[0].trade_id]
    assert (world.book().sums.spent, world.book().sums.forgone) == (world.debited(), 0)


def test_a_lower_bound_cancels_while_trades_cannot_be_read():
    world = World(rule()).settle()
    world.faults[TRADES] = answer(500)
    world.run(HOUR, step=30).edit(rule(max_price=70_000))
    assert not world.run(6).resting


def test_a_learned_order_is_kept_only_if_the_rule_could_place_it():
    world = World(rule(amount=450)).settle()
    world.restore(new_disk())
    assert len(world.settle().orders) == len(world.resting) == 1
    world.document["limits"] = {"USD": {"per_day": 50}}
    world.restore(new_disk())
    assert cost(world.settle().resting[0]) == about(50)


def test_an_old_resume_does_not_lift_a_new_halt():
    world = World(rule()).settle()
    backup = world.backup()
    world.command("resume")
    world.fill()
    world.time.sleep(HOUR)
    world.faults = {STATUS: NOT_FOUND, TRADES: answer(200, b"[]")}
    world.restore(backup)
    assert world.run(HOUR, step=30).book().control.halted
    assert len(world.orders) == 1
