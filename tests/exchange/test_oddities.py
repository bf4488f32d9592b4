"""The client against a practice exchange that departs from the documentation."""

from decimal import Decimal

import pytest

from pyca.config.settings import Gemini
from pyca.exchange import Refused, RetryLater, RoleMissing, UnreadableBalance
from pyca.exchange.gemini.venue import gemini
from pyca.exchange.http import Reply
from pyca.exchange.paper.markets import offline_market
from pyca.model import Side, Trade, UnreadableRow
from tests.exchange.world import World, buy


@pytest.fixture
def world():
    world = World()
    for symbol in ("ethusd", "btcgusd"):
        world.exchange.set_market(offline_market(symbol))
    return world


def trade_in(world, *symbols):
    ids = []
    for symbol in symbols:
        world.clock.sleep(1)
        ids.append(world.exchange.owner_trade(symbol, Side.BUY, Decimal(100), Decimal(1)).trade_id)
    return ids


def symbols_asked(world):
    return [each.get("symbol") for each in world.payloads if each["request"] == "/v1/mytrades"]


def test_once_refused_trades_are_read_by_symbol_oldest_first(world):
    world.api.oddities.needs_symbol = True
    ids, client = trade_in(world, *["ethusd", "btcusd"] * 60), world.client()
    for _ in range(2):
        assert [each.trade_id for each in client.trades(0, ["btcusd", "delisted", "ethusd"])] == ids
    assert symbols_asked(world).count(None) == 1
    with pytest.raises(Refused):
        list(client.trades(0))


def test_a_refusal_of_every_read_is_not_taken_for_a_missing_symbol(world):
    ids, client, api = trade_in(world, "ethusd"), world.client(), world.api
    world.api = lambda method, *rest: Reply(403, {}, b"<html>") if method == "POST" else api(method, *rest)
    with pytest.raises(RetryLater, match="403"):
        list(client.trades(0, ["btcusd"]))
    world.api = api
    assert [each.trade_id for each in client.trades(0, ["btcusd"])] == ids


def test_a_twins_trades_are_found_under_either_name(world):
    world.api.oddities.needs_symbol = world.api.oddities.names_twin = True
    ids = trade_in(world, "btcgusd", "btcusd")
    trades = list(world.client().trades(0, ["btcgusd"]))
    assert [(each.trade_id, each.symbol) for each in trades] == [(each, "btcusd") for each in ids]


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("btcgusd", "btcusd", True),
        ("paxgusd", "paxggusd", True),
        ("paxgusd", "paxusd", False),
        ("btcusdt", "btcusd", False),
    ],
)
def test_which_markets_are_twins(one, other, is_same):
    venue = gemini(Gemini())
    assert venue.is_same_market(one, other) == venue.is_same_market(other, one) == is_same


def test_hidden_trades_leave_the_executed_amount(world):
    world.api.oddities.hides_trades, client = True, world.client()
    order_id = world.exchange.fill(client.place(buy()).order_id).order_id
    report = client.order_status(order_id)
    assert (report.executed, report.trades, list(client.trades(0))) == (1, (), [])


def test_a_garbled_row_spoils_only_itself(world):
    world.api.oddities.garbled_trades = {trade_in(world, "btcusd", "ethusd")[0]}
    world.api.oddities.null_balances = {"USD"}
    client = world.client()
    assert list(map(type, client.trades(0))) == [UnreadableRow, Trade]
    assert client.balances()["BTC"] > 0
    with pytest.raises(UnreadableBalance):
        client.balances()["USD"]


def test_other_words_for_a_missing_role_and_a_stale_nonce(world):
    world.api.oddities.bare_errors = True
    world.api.oddities.reasons = {"InvalidNonce": "GenericNonceError"}
    world.api.roles = ["Auditor"]
    world.api.last_nonces[world.api.key] = int(world.clock.now() + 10) * 1000
    client = world.client()
    assert client.open_orders() == []
    with pytest.raises(RoleMissing):
        client.place(buy())
