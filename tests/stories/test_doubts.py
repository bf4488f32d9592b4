"""The exchange leaves an order's fate open, or changes its story."""

from decimal import Decimal as D

from pyca.exchange.gemini.practice.api import PracticeApi
from pyca.exchange.paper.exchange import PaperExchange
from pyca.model import DAY, HOUR, MINUTE
from tests.stories.faults import CANCEL, EMPTY, OPEN, PLACE, STATUS, TRADES, refusal, rows_with
from tests.world import FEES, START, about, answer, lose_reply, lose_request, new_disk, rule

WHIM, NOT_FOUND = refusal("Whim"), refusal("OrderNotFound", 404)


def first_order_meets(world, faults):
    world.skip(61, step=61).faults = faults
    world.run(MINUTE, step=60).faults.pop(PLACE)
    return world


def written_off(story):
    world = story(rule())
    world.faults = {PLACE: lose_reply, STATUS: WHIM, TRADES: EMPTY, OPEN: EMPTY}
    return world.begun().skip(62 * MINUTE, step=10 * MINUTE)


def part(world, quantity):
    return world.exchange.fill(world.resting[0].order_id, D(quantity))


def test_a_lost_reply(story):
    world = first_order_meets(story(rule()), {PLACE: lose_reply}).run(6)
    assert len(world.orders) == 1


def test_a_lost_request(story):
    world = first_order_meets(story(rule()), {PLACE: lose_request})
    assert not world.run(114).orders
    assert len(world.run(36).orders) == 1


def test_a_lost_request_and_a_restart(story):
    world = first_order_meets(story(rule()), {PLACE: lose_request})
    world.time.sleep(HOUR)
    world.restart()
    assert not world.run(90, step=30).orders
    assert len(world.run(30, step=30).orders) == 1


def test_an_order_lands_late_and_later_slots_repay_it(story):
    world = story(rule(), gemini={"nonce": "time"}).land_an_order_late()
    world.fill()
    assert world.run(5 * MINUTE, step=300).run(DAY, step=DAY).debited() == about(100)


def test_an_order_lands_late_beside_the_one_that_replaced_it(story):
    held_up = []
    world = story(rule(), gemini={"nonce": "time"})
    world.faults[PLACE] = lambda send: lose_request(held_up.append(send))
    world.begun().faults = {}
    world.skip(5 * MINUTE, step=100).time.sleep(-5 * MINUTE)
    held_up[0]()
    world.time.sleep(5 * MINUTE)
    assert len(world.run(12).resting) == 1


def test_an_order_is_written_off(story):
    world = first_order_meets(story(rule()), {PLACE: lose_request, STATUS: WHIM})
    world.run(HOUR - 1, step=10 * MINUTE).run(MINUTE, step=30).faults = {}
    assert world.run(DAY, step=DAY, fill=True).debited() == about(50)


def test_a_written_off_order_fills_in_parts(story):
    world = written_off(story)
    part(world, "0.0002")
    world.faults = {OPEN: EMPTY}
    world.run(5 * MINUTE, step=300).fill()
    assert world.run(5 * MINUTE, step=300).book().sums.forgone == 0


def test_a_written_off_order_turns_up_live_and_is_lost_again(story):
    world = written_off(story)
    world.faults = {STATUS: WHIM, CANCEL: WHIM}
    world.run(5 * MINUTE, step=300).faults[OPEN] = EMPTY
    assert world.run(80 * MINUTE, step=20 * MINUTE).book().sums.forgone == about(50)


def test_a_resting_order_leaves_the_list_and_no_lookup_says_why(story):
    world = story(rule()).begun()
    world.faults = {OPEN: EMPTY, STATUS: WHIM, CANCEL: WHIM}
    world.run(MINUTE, step=30).run(4 * MINUTE, step=120).faults = {}
    assert world.run(MINUTE, step=30, fill=True).debited() == about(50)


def test_a_fill_ends_an_order_that_cannot_be_looked_up(story):
    world = story(rule()).begun()
    world.faults[STATUS] = WHIM
    world.fill()
    assert world.run(6 * MINUTE, step=120).book().sums.spent == about(50)


def test_a_cancel_is_not_confirmed_and_then_races_a_fill(story):
    world = story(rule(discount="1%")).begun()
    world.faults[CANCEL] = answer(503)
    world.run(5 * MINUTE, step=300).run(MINUTE)
    world.faults[CANCEL] = lambda send: part(world, "0.0002") and send()
    assert world.run(MINUTE, step=60, fill=True).debited() == about(50)


def test_fills_are_reported_and_listed_only_later(story):
    world = story(rule(discount="1%", reprice_after="1h")).begun()
    world.api.oddities.hides_trades = True
    first = part(world, "0.0002")
    world.run(3 * MINUTE, step=30)
    part(world, "0.0001")
    world.run(3 * MINUTE, step=30).fill()
    world.run(3 * MINUTE, step=30).api.oddities.hides_trades = False
    world.api.oddities.garbled_trades = {each.trade_id for each in world.orders[0].trades} - {first.trade_id}
    world.run(5 * MINUTE, step=300).api.oddities.garbled_trades = set()
    assert world.run(5 * MINUTE, step=300).book().sums.spent == world.debited()


def test_the_fills_of_a_closed_order_are_listed_in_time(story):
    world = story(rule()).begun()
    part(world, "0.0002")
    world.fill()
    world.api.oddities.hides_trades = True
    world.run(6).faults[STATUS] = WHIM
    world.run(30, step=30).api.oddities.hides_trades = False
    assert world.run(2 * MINUTE, step=60).book().sums.spent == world.debited()


def test_a_fill_is_reversed(story):
    world = story(rule()).begun()
    trade = part(world, "0.0002")
    world.skip(6, step=6).exchange.reverse(trade.trade_id)
    world.run(5 * MINUTE, step=300).run(12, fill=True).run(6 * MINUTE, step=360)
    assert world.debited() == about(50)


def test_a_fill_is_reversed_before_it_is_seen(story):
    world = story(rule()).begun()
    world.exchange.reverse(world.fill()[0].trade_id)
    assert world.run(12, fill=True).debited() == about(50)


def test_a_reversal_of_an_old_fill_shows_in_the_daily_audit(story):
    world = story(rule(every="60d")).begun(fill=True).skip(20 * DAY, step=20 * DAY)
    world.exchange.reverse(world.orders[0].trades[0].trade_id)
    assert world.run(23 * HOUR, step=23 * HOUR).alerts() == []
    assert world.run(HOUR, step=HOUR).alerts()[0] == "reversed"


def test_an_accepted_order_vanishes(story):
    world = story(rule()).begun()
    world.api.oddities.hides_trades = True
    part(world, "0.0002")
    world.skip(6, step=6).faults = {OPEN: EMPTY, STATUS: NOT_FOUND}
    world.run(3 * MINUTE, step=30).run(DAY, step=DAY).command("resume")
    world.run(0)


def test_an_open_order_is_listed_in_a_row_that_cannot_be_read(story):
    world = first_order_meets(
        story(rule()), {PLACE: lose_reply, OPEN: rows_with(price=None), STATUS: NOT_FOUND}
    )
    assert len(world.run(2 * HOUR, step=20 * MINUTE).orders) == 1
    world.faults = {}
    world.run(MINUTE, step=60)


def test_an_order_that_was_given_up_shows_in_a_row_that_cannot_be_read(story):
    world = story(rule())
    world.faults = {PLACE: lose_reply, OPEN: EMPTY, STATUS: NOT_FOUND, TRADES: EMPTY}
    world.begun().fill()
    world.command("pause")
    world.skip(3 * MINUTE, step=60).faults = {STATUS: NOT_FOUND, TRADES: rows_with(price=None)}
    world.run(5 * MINUTE, step=300).run(HOUR, step=15 * MINUTE)


def test_a_lost_ledger_meets_a_trade_that_cannot_be_read(story):
    world = story(rule()).begun(fill=True)
    world.restore(new_disk())
    world.faults = {TRADES: rows_with(price=None), STATUS: WHIM}
    world.run(2 * MINUTE, step=60).run(HOUR, step=15 * MINUTE).faults = {}
    assert world.run(5 * MINUTE, step=300).debited() == about(50)


def test_trades_are_listed_without_their_client_id(story):
    world = story(rule()).begun()
    world.faults = {TRADES: rows_with(client_order_id=None, price=None), STATUS: WHIM}
    part(world, "0.0002")
    world.run(5 * MINUTE, step=300).faults[TRADES] = rows_with(client_order_id=None)
    assert world.run(5 * MINUTE, step=300).book().sums.spent == world.debited()


def test_a_row_that_could_be_any_rules_stops_them_all(story):
    world = story(rule()).begun(fill=True)
    world.faults[TRADES] = rows_with(client_order_id=None, order_id=None, tid=None)
    world.time.advance_to(START + DAY)
    assert len(world.run(0).orders) == 1


def test_the_key_is_for_another_account(story):
    world = story(rule(every="90d")).begun(fill=True)
    world.time.sleep(HOUR)
    for lookup in (lambda send: send(), WHIM, NOT_FOUND):
        world.faults[STATUS] = lookup
        world.restart()
        world.run(6)
    world.faults, world.exchange = {}, PaperExchange(world.time, FEES, {"USD": D(1000)}, first_id=1)
    world.list_market("btcusd", 80_000)
    world.api = PracticeApi(world.exchange, world.time)
    for _ in range(2):
        world.restart()
        world.run(6)
    assert world.alerts() == ["account"]
