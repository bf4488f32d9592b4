"""Answers about an order that are partial, doubled or at odds with each other."""

import json
from dataclasses import replace
from decimal import Decimal as D
from random import Random

import pytest

from pyca.model import DAY, HOUR, MINUTE, Side
from pyca.rules.orders import OrderState
from tests.engine.test_recovery import second_copy
from tests.stories.faults import CANCEL, EMPTY, OPEN, PLACE, STATUS, TRADES, refusal, rows_with
from tests.world import START, World, about, answer, lose_reply, lose_request, new_disk, rule

WHIM, NOT_FOUND = refusal("Whim"), refusal("OrderNotFound", 404)
ETH = rule("eth", symbol="ethusd")


def order_of(world):
    return next(world.ledger.orders())


def part(world, quantity):
    return world.exchange.fill(world.resting[0].order_id, D(quantity))


def after_a_lost_reply():
    world = World(rule())
    world.faults = {PLACE: lose_reply, OPEN: EMPTY, TRADES: EMPTY}
    world.run(2 * MINUTE, step=60).faults.pop(PLACE)
    world.time.sleep(6)
    return world


@pytest.mark.parametrize("is_filled", [False, True])
@pytest.mark.parametrize("order", [1, -1], ids=["dead first", "dead last"])
def test_a_dead_record_under_the_same_client_id_does_not_hide_the_real_order(order, is_filled):
    def with_a_dead_twin(send):
        reply = send()
        [real] = json.loads(reply.body)
        dead = real | {"order_id": "1", "id": "1", "is_live": False, "is_cancelled": True}
        rows = [dead | {"executed_amount": "0", "trades": []}, real | {"trades": []}]
        return reply._replace(body=json.dumps(rows[::order]).encode())

    world = after_a_lost_reply()
    if is_filled:
        part(world, "0.0002")
        world.exchange.cancel(world.resting[0].order_id)
    world.faults[STATUS] = with_a_dead_twin
    assert order_of(world.run(0)).order_id == world.orders[0].order_id


@pytest.mark.parametrize(("fields", "state"), [({}, OrderState.CLOSED), ({"trades": []}, OrderState.UNKNOWN)])
def test_only_a_trade_makes_a_dead_record_a_sign_of_life(fields, state):
    world = after_a_lost_reply()
    world.fill()
    world.faults[STATUS] = rows_with(executed_amount="0", **fields)
    assert order_of(world.run(0)).state is state


@pytest.mark.parametrize(("fields", "state"), [({}, OrderState.CLOSED), ({"trades": []}, OrderState.CLOSING)])
def test_an_order_that_lists_more_trades_than_it_says_it_executed_is_over(fields, state):
    world = World(rule()).settle()
    part(world, "0.0002")
    world.run(6).fill()
    world.faults[STATUS] = rows_with(executed_amount="0.0001", **fields)
    assert order_of(world.run(6)).state is state


def test_an_order_is_followed_by_its_own_id_where_the_list_lacks_its_client_id():
    world = World(rule(reprice_after="1d")).settle()
    world.faults = {OPEN: rows_with(client_order_id=None), STATUS: WHIM}
    assert world.run(2 * HOUR, step=20 * MINUTE).calls[STATUS] == 0


def test_an_order_with_an_id_is_looked_up_by_it():
    def only_by_its_id(send):
        reply = send()
        return WHIM(send) if reply.body.startswith(b"[") else reply

    world = World(rule()).settle()
    world.faults[STATUS] = only_by_its_id
    assert world.run(0, fill=True).book().sums.spent == about(50)


def test_an_order_that_only_its_status_shows_is_never_written_off():
    world = World(rule(reprice_after="1d")).settle()
    world.faults = {OPEN: EMPTY}
    assert (order_of(world.run(2 * HOUR, step=10 * MINUTE)).doubted_at, world.said("written_off")) == (
        None,
        [],
    )
    assert "rests at" in world.book().doing.reason


@pytest.mark.parametrize(
    ("faults", "lookups"),
    [
        ({STATUS: WHIM}, 3),
        ({STATUS: NOT_FOUND, TRADES: rows_with(price=None)}, 4),  # the first comes before the glimpse
        ({STATUS: rows_with(trades=[], executed_amount="0.0001")}, 3),
    ],
    ids=["error", "denied but glimpsed", "never adds up"],
)
def test_a_write_off_waits_for_three_fruitless_lookups(faults, lookups):
    world = World(rule()).settle()
    part(world, "0.0002")
    world.run(6).fill()
    world.faults = {TRADES: EMPTY, CANCEL: answer(503)} | faults
    world.calls.clear()
    world.time.sleep(5 * MINUTE)
    world.run(0)
    while not world.said("written_off") and world.calls[STATUS] < 9:
        before = world.calls[STATUS]
        world.time.sleep(HOUR)
        world.run(0)
    assert before < lookups <= world.calls[STATUS]


@pytest.mark.parametrize("lacking", [("client_order_id", "tid"), ("order_id", "tid")])
def test_one_id_is_enough_to_tie_an_unreadable_row_to_its_rule(lacking):
    world = World(rule(), ETH).settle()
    world.exchange.fill(world.resting[0].order_id)
    world.faults = {STATUS: NOT_FOUND, CANCEL: WHIM, TRADES: rows_with(price=None, **dict.fromkeys(lacking))}
    assert order_of(world.run(10 * MINUTE, step=60)).is_working
    assert (world.engine.trouble, world.alerts()) == (None, [])


def test_an_unreadable_row_of_a_booked_trade_says_nothing_of_its_order():
    world = World(rule()).settle()
    part(world, "0.0002")
    world.run(6).faults = {OPEN: EMPTY, STATUS: NOT_FOUND, TRADES: rows_with(price=None)}
    assert world.run(10 * MINUTE, step=60).alerts() == ["halted"]


def test_a_row_with_only_a_trades_id_stops_no_rule():
    world = World(rule()).settle(fill=True)
    world.faults[TRADES] = rows_with(price=None, client_order_id=None, order_id=None)
    assert len(world.run(DAY, step=DAY).orders) == 2


def test_fills_that_add_up_only_with_a_reversed_one_do_not_end_an_order():
    world = World(rule()).settle()
    world.exchange.reverse(world.fill()[0].trade_id)
    world.faults = {STATUS: WHIM, CANCEL: WHIM}
    assert order_of(world.run(10 * MINUTE, step=60)).is_working


def test_an_order_that_its_fills_end_is_stored_as_executed():
    world = World(rule(reprice_after="1d")).settle()
    world.faults[STATUS] = WHIM
    order = order_of(world.run(10 * MINUTE, step=60, fill=True))
    assert (order.state, order.executed) == (OrderState.CLOSED, order.quantity)


def test_an_order_that_was_seen_only_in_an_unreadable_row_takes_the_whole_budget_and_later_its_figures():
    world = World(rule(max_price=1)).settle()
    backup = world.backup()
    world.edit(rule())
    world.run(0, fill=True).restore(backup)
    world.faults = {TRADES: rows_with(price=None), STATUS: WHIM}
    assert world.run(70 * MINUTE, step=5 * MINUTE).book().sums.written_off == 50
    assert world.book().doing.owed_since is None


def test_a_lookup_gives_an_order_from_an_unreadable_row_its_price_and_size():
    world = World(rule()).settle()
    world.restore(new_disk())
    world.faults[OPEN] = rows_with(price=None)
    order = order_of(world.run(6))
    assert (order.price, order.quantity) == (world.orders[0].price, world.orders[0].quantity)


def test_a_trade_gives_an_order_from_an_unreadable_row_its_price():
    world = World(rule()).settle(fill=True)
    world.restore(new_disk())
    world.faults = {TRADES: rows_with(price=None), STATUS: WHIM}
    world.run(0).faults.pop(TRADES)
    assert order_of(world.settle()).price == 80_000


def test_a_trade_that_only_replaces_a_stand_in_is_no_progress_and_no_news():
    world = World(rule())
    world.api.oddities.hides_trades = True
    world.settle().fill()
    world.run(10 * MINUTE, step=60).edit(rule(max_price=1))
    world.run(DAY - HOUR, step=HOUR).run(HOUR, step=HOUR).api.oddities.hides_trades = False
    world.restart()
    assert not next(world.settle().ledger.fills()).is_stand_in
    assert (world.book().idleness.idle_since, len(world.said("filled"))) == (START + DAY, 1)


def test_a_fill_of_a_written_off_order_beyond_its_stand_in_is_paid_from_what_was_set_aside():
    world = World(rule(reprice_after="1d"))
    world.api.oddities.hides_trades = True
    world.settle()
    world.faults = {OPEN: rows_with(executed_amount="0.0002"), STATUS: WHIM}
    world.run(10 * MINUTE, step=60).faults[OPEN] = EMPTY
    assert world.run(70 * MINUTE, step=5 * MINUTE).book().sums.written_off == about("33.91")
    part(world, "0.0004")
    world.api.oddities.hides_trades = False
    assert world.run(5 * MINUTE, step=300).book().sums.written_off == about("17.81")


@pytest.mark.parametrize(("symbol", "side"), [("ethusd", Side.BUY), ("btcusd", Side.SELL)])
def test_a_trade_with_a_rules_tag_on_another_market_or_side_is_not_its_own(symbol, side):
    world = World(rule())
    client_id = world.venue.client_ids.new("btc", START, Random(0))
    world.exchange.owner_trade(symbol, side, world.exchange.quote(symbol).bid, D("0.01"), client_id)
    assert (world.settle().book().sums.spent, len(world.resting)) == (0, 1)


def test_a_second_copys_order_that_the_last_look_finds_stops_the_placing():
    world = World(rule(max_price=79_000), gemini={"nonce": "time"}).settle()
    other = second_copy(world).settle()
    world.set_price("btcusd", 78_000)
    other.run(MINUTE, step=60, fill=True)
    assert (len(world.run(0).orders), world.alerts()) == (1, ["halted"])


def test_an_order_is_booked_in_the_currencies_that_its_market_states_when_it_is_sent():
    world = World(rule(), limits={"USD": {"per_day": 500}, "GUSD": {"per_day": 500}})
    world.exchange.set_market(replace(world.exchange.market("btcusd"), quote="GUSD"))
    world.exchange.deposit("GUSD", D(1000))
    world.faults["/v1/symbols/details/btcusd"] = answer(404)
    world.settle().faults = {}
    assert world.run(MINUTE).resting and world.book().pair.quote == "GUSD"


def test_a_resting_order_that_recovery_finds_is_kept_at_its_own_price_and_size():
    world = World(rule(discount="1%", max_price=79_500, reprice_after="1d")).settle()
    world.set_price("btcusd", 81_000)
    world.restore(new_disk())
    assert world.settle().run(MINUTE).resting == world.orders[:1] == world.orders


def test_a_request_is_the_first_book_of_a_config_with_no_rules():
    world = World()
    world.ask("buy", "btcusd", 50)
    assert list(world.settle(fill=True).ledger.books) == [1]
    world.restore(new_disk())
    assert [(book.id, book.sums.spent) for book in world.settle().ledger.books.values()] == [(1, about(50))]


def test_a_request_is_done_once_its_rest_is_too_small_and_waits_while_all_of_it_is():
    world = World().settle()
    world.ask("buy", "ethusd", 50)
    world.ask("buy", "btcusd", D("1.5"))
    world.ask("buy", "btcusd", D("0.5"))
    order = next(order for order in world.run(0).resting if order.symbol == "btcusd")
    world.exchange.fill(order.order_id, D("0.00001"))
    world.exchange.cancel(order.order_id)
    assert world.run(12).said("request")[3:] == ["done: 0.80 USD of 1.50 USD was bought"]


def test_an_order_that_turns_up_in_the_last_look_before_its_replacement_stops_that():
    def shown_once_a_balance_is_read(send):
        return send() if world.calls["/v1/balances"] > 1 else EMPTY(send)

    world = World(rule())
    world.faults = {PLACE: lose_reply, STATUS: NOT_FOUND, OPEN: shown_once_a_balance_is_read}
    world.settle().faults.pop(PLACE)
    while not world.alerts() and world.time.now() < START + HOUR:
        world.time.sleep(30)
        world.engine.tick()
    assert (world.alerts(), len(world.orders)) == (["late"], 1)


def test_a_resting_order_that_recovery_finds_is_cancelled_if_the_total_has_no_room_for_it():
    world = World(rule(reprice_after="1d")).settle()
    world.document["buy"] = [rule(reprice_after="1d", total=30)]
    world.restore(new_disk())
    assert world.settle().run(MINUTE, fill=True).debited() == about(30)


def test_a_resting_order_that_recovery_finds_counts_towards_a_limit_with_its_fee():
    world = World(rule(reprice_after="1d"), limits={"USD": {"per_day": 70}}).settle()
    world.document["buy"].append(ETH)
    world.restore(new_disk())
    assert world.settle().run(MINUTE, fill=True).debited() == about(70)


def test_a_rule_that_is_added_later_finds_its_trades_however_old():
    world = World(rule(total=50), ETH).settle(fill=True)
    world.document["buy"] = [ETH]
    world.time.sleep(40 * DAY)
    world.restore(new_disk())
    world.settle().edit(rule(total=50), ETH)
    assert [order.symbol for order in world.run(MINUTE).orders].count("btcusd") == 1


def test_each_sides_write_offs_count_towards_its_own_limit():
    world = World(rule(every="2h"), sells=[ETH], limits={"USD": {"per_day": 80}})
    world.faults = {PLACE: lose_request, STATUS: WHIM}
    world.settle().run(70 * MINUTE, step=10 * MINUTE).faults = {}
    assert world.run(HOUR, step=HOUR, fill=True).debited() == about(30)


def test_a_sale_whose_price_cannot_be_read_does_not_hold_up_a_buy_on_its_market():
    world = World(sells=[rule("out")]).settle(fill=True)
    world.document["buy"] = [rule()]
    world.restore(new_disk())
    world.faults = {TRADES: rows_with(price=None), STATUS: WHIM}
    assert [order.side for order in world.settle().resting] == [Side.BUY]
