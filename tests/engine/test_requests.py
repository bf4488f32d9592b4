"""One trade, now: exactly once, whatever happens to the process or the ledger."""

from decimal import Decimal

import pytest

from pyca.errors import ConfigError
from pyca.exchange.venues import venue_of
from pyca.ledger.requests import DamagedRequest
from pyca.model import DAY, HOUR, MINUTE
from pyca.rules.book import Outcome
from tests.world import START, World, about, answer, cost, lose_reply, lose_request, new_disk, rule

PLACE = "/v1/order/new"


def quiet_world(**settings):
    """Its one rule never trades."""
    return World(rule(enabled=False), **settings).settle()


def requests_in(world):
    return [book for book in world.ledger.books.values() if book.is_request]


def test_a_request_is_placed_at_the_next_tick_and_ends_when_it_has_filled():
    world = quiet_world()
    request = world.ask("buy", "ethusd", 300)
    [order] = world.run(0).resting
    assert cost(order) == about(300)
    ids = venue_of(world.config).client_ids
    assert ids.parse(order.client_id) == (ids.tag("once/buy/ethusd"), request.slot)

    [book] = requests_in(world.run(2 * DAY, step=HOUR, fill=True))
    assert (book.asked.outcome, book.sums.spent, book.sums.budget) == (Outcome.DONE, world.debited(), 0)
    assert sum("was bought" in event.message for event in world.events) == 1
    assert (len(world.orders), world.requests, world.alerts()) == (1, {}, [])
    assert {event.rule for event in world.events if event.kind == "filled"} == {"once/buy/ethusd"}


def test_each_request_has_its_own_budget_bound_and_expiry():
    world = quiet_world()
    world.ask("buy", "btcusd", 100, expires=HOUR, bound=Decimal(70_000))
    world.ask("buy", "btcusd", 40)
    world.ask("sell", "ethusd", "0.1", in_coins=True)
    world.run(2 * HOUR, step=600, fill=True).set_price("btcusd", 60_000)
    world.run(HOUR, step=600, fill=True)
    assert [book.sums.spent for book in requests_in(world)] == [0, about(40), Decimal("0.1")]
    [alert] = world.said("lapsed")
    assert all(words in alert for words in ("expired", "max_price 70000", "the other 100.00 USD"))


def test_a_request_stays_within_the_limits_that_rules_share():
    world = World(rule(), limits={"USD": {"per_day": 120}}).settle(fill=True)
    world.ask("buy", "btcusd", 100, expires=HOUR)
    assert world.run(2 * HOUR, step=600, fill=True).debited() == about(120)


def test_an_expired_requests_order_is_cancelled():
    world = quiet_world()
    world.ask("buy", "btcusd", 100, expires=10 * MINUTE)
    assert world.run(9 * MINUTE, step=60).resting
    assert not world.run(2 * MINUTE, step=60).resting
    assert requests_in(world)[0].sums.forgone == 100


def test_a_request_that_expired_while_pyca_was_stopped_trades_nothing():
    world = quiet_world()
    world.ask("buy", "btcusd", 100)
    world.time.sleep(DAY)
    world.restart()
    assert (world.settle().orders, world.alerts()) == ([], ["lapsed"])


@pytest.mark.parametrize("name", [None, "once/buy/btcusd"])
def test_a_pause_withdraws_a_request_for_good(name):
    world = quiet_world()
    world.ask("buy", "btcusd", 100)
    world.run(MINUTE).command("pause", name)
    world.command("resume", name)
    assert (len(world.run(HOUR, step=600).orders), world.resting) == (1, [])
    assert requests_in(world)[0].asked.outcome is Outcome.WITHDRAWN


@pytest.mark.parametrize(
    ("commands", "trades"),
    [
        ([("pause", None)], False),
        ([("pause", None), ("resume", "btc")], True),
        ([("pause", "once/buy/btcusd")], True),
    ],
)
def test_an_older_pause_covers_a_request_only_if_it_is_the_last_command_and_names_nothing(commands, trades):
    world = quiet_world()
    for command in commands:
        world.command(*command)
    world.run(MINUTE).ask("buy", "btcusd", 100)
    assert bool(world.run(MINUTE).orders) is trades


@pytest.mark.parametrize("fault", [lose_reply, lose_request])
def test_a_request_survives_a_lost_answer_a_restart_and_a_reload(fault):
    world = quiet_world()
    world.ask("buy", "btcusd", 100)
    world.faults[PLACE] = fault
    world.run(0).faults.clear()
    world.restart()
    world.settle().edit(rule(enabled=False, amount=5))
    assert world.run(HOUR, step=60, fill=True).debited() == about(100)
    assert requests_in(world)[0].asked.outcome is Outcome.DONE


def test_a_written_off_request_is_not_sent_again():
    world = quiet_world()
    world.ask("buy", "btcusd", 100)
    world.faults = {PLACE: lose_request, "/v1/order/status": answer(500)}
    world.run(2 * HOUR, step=60)
    assert (world.calls[PLACE], world.alerts(), world.requests) == (1, ["written_off"], {})


def test_a_lost_ledger_finds_requests_on_markets_outside_the_config_and_charges_each_alone():
    world = World(rule(), limits={"USD": {"per_day": 400}}).settle(fill=True)
    for amount in (100, 200):
        world.ask("buy", "ethusd", amount)
    world.run(MINUTE, fill=True).restore(new_disk())
    world.settle().ask("buy", "ethusd", 100)
    world.run(10 * MINUTE, step=60, fill=True)
    assert [book.sums.spent for book in requests_in(world)] == [about(100), about(200), about(50, "0.02")]
    assert world.alerts() == ["recovery"]


@pytest.mark.parametrize("has_file", [True, False])
def test_a_lost_ledger_cancels_an_open_request_and_says_so(has_file):
    world = quiet_world()
    world.ask("buy", "ethusd", 100)
    world.exchange.fill(world.run(0).resting[0].order_id, Decimal("0.01"))
    if not has_file:
        world.requests.clear()
    world.restore(new_disk())
    world.settle().run(HOUR, step=600)
    assert (len(world.orders), world.resting, world.alerts()) == (1, [], ["lapsed"])
    assert requests_in(world)[0].sums.spent == world.debited()


@pytest.mark.parametrize("then", ["fills", "is withdrawn"])
def test_a_request_that_is_open_in_a_restored_backup_lapses(then):
    world = quiet_world()
    world.ask("buy", "btcusd", 100, bound=Decimal(70_000))
    backup = world.run(MINUTE).backup()
    world.set_price("btcusd", 60_000)
    if then == "is withdrawn":
        world.command("pause")
    spent = world.run(2 * MINUTE, fill=True).debited()
    world.commands.clear()
    world.events.clear()
    world.restore(backup)
    assert world.settle().run(HOUR, step=600, fill=True).debited() == spent
    assert world.alerts() == ["lapsed"]


def test_a_file_that_outlives_its_request_trades_nothing():
    world = quiet_world()
    request = world.ask("buy", "btcusd", 100)
    world.run(MINUTE, fill=True).requests[request.slot] = request
    assert (len(world.run(MINUTE, fill=True).orders), world.requests) == (1, {})


def test_a_damaged_request_is_told_once_and_stops_nothing():
    world = World(rule())
    world.requests[START] = DamagedRequest(START, "its file cannot be read")
    assert (len(world.settle().orders), world.alerts()) == (1, ["lapsed"])


def test_a_rule_and_the_requests_cannot_share_a_name():
    world = World(rule("once/buy/btcusd")).settle(fill=True)
    world.ask("buy", "btcusd", 100)
    world.ask("buy", "ethusd", 100)
    assert (world.run(MINUTE, fill=True).debited(), world.alerts()) == (about(150), ["lapsed"])
    with pytest.raises(ConfigError, match="name of trades made with `pyca buy`"):
        world.edit(rule("once/buy/btcusd"), rule("once/buy/ethusd", symbol="ethusd"))


def test_a_basket_takes_over_an_earlier_rules_name_only_with_was():
    world = World(rule("core/btcusd")).settle(fill=True)
    table = rule("core", symbol=None, weights={"btcusd": 1})
    with pytest.raises(ConfigError, match="name of an earlier rule"):
        world.edit(table)
    world.edit(table | {"was": {"btcusd": "core/btcusd"}})
    assert world.run(MINUTE).book("core/btcusd").basket == "core"
