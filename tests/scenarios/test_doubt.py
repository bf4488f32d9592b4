"""The exchange leaves an order's fate open, or answers in a way that pyca did not expect."""

from decimal import Decimal

import pytest

from pyca.exchange.gemini.practice.api import PracticeApi
from pyca.exchange.paper.exchange import PaperExchange
from pyca.model import DAY, HOUR, MINUTE
from tests.world import FEES, World, about, answer, cost, lose_reply, lose_request, rule

PLACE, STATUS, TRADES, OPEN = "/v1/order/new", "/v1/order/status", "/v1/mytrades", "/v1/orders"
NEVER_HEARD_OF = answer(400, b'{"result": "error", "reason": "Gone", "message": "Ask us tomorrow"}')
CLOSED = answer(400, b'{"result": "error", "reason": "MarketClosed", "message": "Back on Monday"}')
EMPTY = answer(200, b"[]")


def in_doubt(*rules, fault=lose_request, **settings):
    """The first order gets no answer, and no lookup says what became of it."""
    world = World(*rules or [rule()], **settings)
    world.faults = {PLACE: fault, STATUS: NEVER_HEARD_OF}
    world.settle()
    del world.faults[PLACE]
    return world


def test_an_order_of_unknown_fate_is_written_off_after_an_hour_and_the_rule_goes_on():
    world = in_doubt().run(58 * MINUTE, step=30)
    assert world.alerts() == []
    assert "Ask us tomorrow" in world.book().doing.reason

    world.run(3 * MINUTE, step=30)
    [alert] = world.said("written_off")
    assert "Ask us tomorrow" in alert
    assert "50.00 USD" in alert
    assert world.book().sums.forgone == about(50)

    world.faults = {}
    world.run(DAY, step=HOUR, fill=True)
    assert world.debited() == about(50)
    assert world.alerts() == ["written_off"]


def test_the_hour_runs_across_restarts():
    world = in_doubt()
    for _ in range(4):
        world.time.sleep(15 * MINUTE)
        assert not world.said("written_off")
        world.restart()
        world.settle()
    assert len(world.said("written_off")) == 1


def test_one_failed_lookup_after_a_long_stop_writes_nothing_off():
    world = in_doubt()
    world.time.sleep(3 * HOUR)
    world.restart()
    world.run(1)
    world.faults = {}
    world.run(5 * MINUTE, fill=True)
    assert world.debited() == about(50)
    assert not world.said("written_off")


def test_nothing_is_written_off_while_the_open_orders_cannot_be_listed():
    world = in_doubt()
    world.faults[OPEN] = answer(503)
    world.run(3 * HOUR, step=60)
    assert not world.said("written_off")


def test_a_resting_order_is_never_written_off():
    world = in_doubt(fault=lose_reply).run(3 * HOUR, step=60)
    assert not world.said("written_off")
    assert len(world.resting) == 1


def test_an_accepted_order_that_leaves_the_list_has_its_hour_from_then():
    world = World(rule()).settle().run(5 * HOUR, step=600)
    world.exchange.cancel(world.resting[0].order_id)
    world.faults = {STATUS: NEVER_HEARD_OF, "/v1/order/cancel": NEVER_HEARD_OF}
    world.run(58 * MINUTE, step=60)
    assert not world.said("written_off")
    world.run(5 * MINUTE, step=60)
    assert len(world.said("written_off")) == 1
    assert len(world.orders) == 1


def test_fills_that_show_later_move_the_sum_from_forgone_to_spent():
    world = World(rule())
    world.faults = {PLACE: lose_reply, STATUS: NEVER_HEARD_OF, TRADES: EMPTY, OPEN: EMPTY}
    world.settle().fill()
    world.run(62 * MINUTE, step=60)
    assert (world.book().sums.spent, world.book().sums.forgone) == (0, about(50))

    world.faults = {}
    sums = world.run(10 * MINUTE, step=60, fill=True).book().sums
    assert (sums.spent, sums.forgone, sums.written_off) == (world.debited(), 0, 0)
    assert len(world.orders) == 1


def test_a_written_off_order_that_turns_up_live_is_cancelled_and_its_sum_stays_forgone():
    world = World(rule())
    world.faults = {PLACE: lose_reply, STATUS: NEVER_HEARD_OF, OPEN: EMPTY}
    world.settle().run(62 * MINUTE, step=60)
    world.faults = {}
    world.run(10 * MINUTE, step=60)
    assert (len(world.orders), world.resting, world.book().sums.forgone) == (1, [], about(50))


def test_a_write_off_counts_towards_the_total():
    world = in_doubt(rule(total=120)).run(62 * MINUTE, step=60)
    world.faults = {}
    world.run(5 * DAY, step=HOUR, fill=True)
    assert world.debited() == about(70)


def test_a_write_off_counts_towards_the_limits_for_a_day():
    world = in_doubt(rule(every="2h"), limits={"USD": {"per_day": 80}}).run(62 * MINUTE, step=60)
    world.faults = {}
    assert world.run(23 * HOUR, step=HOUR, fill=True).debited() == about(30)
    assert world.run(90 * MINUTE, step=600, fill=True).debited() == about(80)


def with_hidden_trades():
    world = World(rule())
    world.api.oddities.hides_trades = True
    return world.settle()


def test_a_fill_that_is_never_listed_is_booked_at_the_orders_price_and_the_rule_goes_on():
    world = with_hidden_trades()
    world.fill()
    world.run(5 * MINUTE)
    assert world.book().sums.spent == cost(world.orders[0])
    world.run(2 * DAY, step=HOUR, fill=True).run(10 * MINUTE, step=60)
    assert world.book().sums.spent == world.debited() == about(150)
    assert world.alerts() == []


def test_trades_that_are_listed_at_last_replace_what_stood_in_for_them():
    world = with_hidden_trades()
    [order] = world.resting
    world.exchange.fill(order.order_id, Decimal("0.0002"))
    world.run(5 * MINUTE)
    assert (world.book().traded.filled, len(world.resting)) == (Decimal("0.0002"), 1)
    world.fill()
    world.run(5 * MINUTE)
    assert world.book().traded.filled == order.quantity

    world.api.oddities.hides_trades = False
    world.run(10 * MINUTE, step=60)
    assert [fill.trade_id for fill in world.ledger.fills()] == [
        trade.trade_id for trade in world.orders[0].trades
    ]
    assert (world.book().sums.spent, world.alerts(), len(world.orders)) == (world.debited(), [], 1)


@pytest.mark.parametrize(("tick", "settle_time"), [(6, "2m"), (1, "1s"), (Decimal("0.1"), "1s")])
def test_an_unknown_refusal_is_shown_in_the_exchanges_words_with_a_growing_wait_and_one_alert(
    tick, settle_time
):
    world = World(rule(), seconds_per_tick=tick, gemini={"settle_time": settle_time})
    world.faults[PLACE] = CLOSED
    while not world.calls[PLACE]:
        world.run(float(tick))
    assert world.run(MINUTE, step=float(tick)).calls[PLACE] <= 12
    world.run(20 * HOUR, step=120)
    assert 40 <= world.calls[PLACE] <= 60
    assert "Back on Monday" in world.book().doing.reason
    assert world.alerts() == ["refused"]
    assert "Back on Monday" in world.said("refused")[0]

    world.faults = {}
    assert world.run(35 * MINUTE, step=60, fill=True).debited() == about(50)
    assert not world.ledger.incidents


def test_an_order_that_exists_in_spite_of_an_unknown_refusal_is_not_sent_again():
    world = World(rule())
    world.faults[PLACE] = lambda send: send() and CLOSED(send)
    world.settle().run(HOUR, step=60, fill=True)
    assert (len(world.orders), world.book().sums.spent) == (1, about(50))


def test_an_unreadable_trade_holds_up_only_its_own_rule():
    world = World(rule(), rule("eth", symbol="ethusd", every="1m")).settle()
    world.fill()
    world.api.oddities.garbled_trades.add(world.orders[0].trades[0].trade_id)
    world.restart()
    world.run(90, fill=True)
    world.run(10 * MINUTE, fill=True)
    assert world.book("eth").sums.spent > 300
    assert world.book().sums.spent == cost(world.orders[0])
    assert len([order for order in world.orders if order.symbol == "btcusd"]) == 1


def test_while_a_trade_cannot_be_read_its_rule_says_so():
    world = World(rule()).settle().run(4 * MINUTE + 30)
    world.fill()
    world.api.oddities.garbled_trades.add(world.orders[0].trades[0].trade_id)
    assert "price" in world.run(90).book().doing.reason


def test_a_lost_ledger_does_not_buy_again_a_slot_whose_trade_cannot_be_read():
    world = World(rule()).settle(fill=True)
    world.api.oddities.garbled_trades.add(world.orders[0].trades[0].trade_id)
    world.restore(World().disk)
    world.run(3 * HOUR, step=60, fill=True)
    assert len(world.orders) == 1
    assert world.run(DAY, step=HOUR, fill=True).debited() == about(100)


def test_an_unreadable_balance_holds_up_only_the_rules_that_pay_with_it():
    world = World(rule(), sells=[rule("out", symbol="ethusd")], alerts={"withdraw_above": {"USD": 1}})
    world.api.oddities.null_balances.add("USD")
    world.settle().run(2 * HOUR, step=300, fill=True)
    assert [order.symbol for order in world.orders] == ["ethusd"]
    assert "USD" in world.book().doing.reason
    assert "0.00" not in world.book().doing.reason
    assert world.alerts() == ["overdue"]


def test_a_trade_that_comes_back_under_its_twin_symbol_is_booked_by_its_client_id():
    world = World(rule(symbol="btcgusd"), balances={"GUSD": 1000}, limits={"GUSD": {"per_day": 500}})
    world.list_market("btcgusd", 80_000)
    world.api.oddities.names_twin = True
    world.settle(fill=True)
    world.restore(World().disk)
    world.settle(fill=True).run(HOUR, step=600, fill=True)
    assert (len(world.orders), world.book().sums.spent) == (1, about(50))


def test_a_fee_in_the_coin_comes_off_the_coins_and_is_told_at_its_worth():
    world = World(rule(), balances={"USD": 1000})
    world.exchange.fee_in_base = True
    world.settle(fill=True)
    book, balances = world.book(), world.exchange.balances()
    assert (book.traded.filled, book.sums.spent) == (balances["BTC"], 1000 - balances["USD"])
    assert "a fee of 0.30 USD" in world.said("filled")[0]


def move_to_another_account(world):
    funds = {"USD": Decimal(1000)}
    world.exchange = PaperExchange(world.time, FEES, funds, first_id=5_000_000)
    world.list_market("btcusd", 80_000)
    world.api = PracticeApi(world.exchange, world.time)


@pytest.mark.parametrize("days_idle", [0, 60])
def test_the_owner_is_told_once_that_the_key_is_for_another_account(days_idle):
    world = World(rule(every="90d")).settle(fill=True)
    world.time.sleep(HOUR + days_idle * DAY)
    world.restart()
    assert world.settle().alerts() == []

    move_to_another_account(world)
    for _ in range(2):
        world.restart()
        world.settle()
    assert world.alerts() == ["account"]
    assert "50.00 USD" in world.said("account")[0]
