"""What the engine takes every Venue to promise. A new exchange joins `TABLES`, and passes these unchanged."""

from dataclasses import replace
from decimal import Decimal
from random import Random

import pytest

from pyca.clock import VirtualClock
from pyca.config.credentials import Credentials
from pyca.config.loading import parse_config
from pyca.config.settings import Config, ExchangeTable
from pyca.exchange import ClockWrong, KeyRefused, OutcomeUnknown, Refused, RetryLater, Role
from pyca.exchange.http import Reply, TransportError
from pyca.exchange.http.recording import Recorder
from pyca.exchange.paper.moving import MovingMarket
from pyca.exchange.venue import ClientId
from pyca.exchange.venues import venue_of
from pyca.model import DAY, HOUR, OrderRequest, Side
from tests.world import START, MachineClock

TABLES = ["gemini", "kraken"]
UNCLEAR = [
    TransportError("connection reset"),
    Reply(502, {}, b"<html>Bad gateway</html>"),
    Reply(200, {}, b"<html>Checking your browser</html>"),
    Reply(200, {}, b'{"error":[],"resu'),
    Reply(200, {}, b"{}"),
    Reply(429, {}, b"slow down"),
    Reply(302, {"Location": "/elsewhere"}, b""),
]


class Rig:
    """A Transport to the venue's own practice face."""

    def __init__(self, table):
        config = parse_config({table: {"base_url": "http://127.0.0.1:1"}})
        self.venue, self.time, self.random = venue_of(config), VirtualClock(START), Random(1)
        self.machine = MachineClock(self.time)
        funds = {"USD": Decimal(100_000), "BTC": Decimal(1)}
        self.exchange = self.venue.paper_exchange(self.time, config.paper, funds)
        self.face = self.venue.face(self.exchange, self.time, "either")
        MovingMarket(self.exchange, 0, ["btcusd", "dogeusd", "ethbtc"], self.face.market)
        self.answer = None  # in place of the true one, once a signed request has been carried out
        self.signed = 0
        self.client = self.connect(self.face.credentials)

    def connect(self, credentials, transport=None):
        return self.venue.connect(self.machine, credentials, transport or self)

    def __call__(self, method, url, headers, timeout, body=b""):
        if isinstance(self.answer, TransportError) and not self.answer.sent:
            raise self.answer
        reply = self.face.transport(method, url, headers, timeout, body)
        self.signed += method == "POST"
        if method == "POST" and isinstance(self.answer, Exception):
            raise self.answer
        return self.answer if method == "POST" and self.answer else reply

    def request(self, side=Side.BUY, quantity="0.001"):
        price = self.exchange.quote("btcusd").best(side)
        client_id = self.venue.client_ids.new("rule", START, self.random)
        return OrderRequest(client_id, "btcusd", side, price, Decimal(quantity))


@pytest.fixture(params=TABLES)
def rig(request):
    return Rig(request.param)


def test_every_exchange_of_the_config_is_here():
    tables = {kind.table for kind in ExchangeTable.__subclasses__()}
    assert set(TABLES) == tables <= set(Config.model_fields)


def test_a_client_id_carries_its_rule_and_slot(rig):
    ids = rig.venue.client_ids
    for name in ("a", "core/btcusd", "épargne " * 20):
        for slot in (0, START, 2**32 + 5):
            assert ids.parse(ids.new(name, slot, rig.random)) == ClientId(ids.tag(name), slot)
    assert len({ids.new("a", START, rig.random) for _ in range(5000)}) == 5000
    assert len({ids.tag(f"rule-{number}") for number in range(200)}) == 200


def test_no_other_id_is_taken_for_a_rules(rig):
    ids = rig.venue.client_ids
    trial = ids.new_test(rig.random)
    for other in (None, "", "manual-1", "9ce3b826-7c70-4bb6-a89e-d6370e5378f6", trial):
        assert ids.parse(other) is None
        assert ids.is_test(other) is (other is trial)
    assert rig.client.place(replace(rig.request(), client_id=trial)).client_id == trial


@pytest.mark.parametrize("symbol", ["btcusd", "dogeusd", "ethbtc"])
def test_markets_are_read_by_pycas_names_with_no_key(rig, symbol):
    public = rig.connect(None)
    assert public.market(symbol) == rig.exchange.market(symbol)
    assert public.quote(symbol) == rig.exchange.quote(symbol)
    with pytest.raises(KeyRefused):
        public.balances()
    assert rig.signed == 0


def test_an_unknown_market_is_refused(rig):
    with pytest.raises(Refused):
        rig.client.market("nosuchusd")


@pytest.mark.parametrize("length", [HOUR, DAY])
def test_candles_are_finished_and_oldest_first(rig, length):
    rig.time.sleep(100)
    candles = rig.client.candles("btcusd", length)
    assert candles == rig.exchange.candles("btcusd", length)
    assert (len(candles), candles[-1].time) == (rig.venue.candle_counts[length], START - length)


def test_the_account_is_read(rig):
    assert rig.client.roles() == {Role.TRADER}
    assert rig.client.fee_rates("btcusd") == rig.exchange.fees
    balances = rig.client.balances()
    assert (balances["USD"], balances["BTC"], balances["DOGE"]) == (100_000, 1, 0)


def test_a_buy_holds_no_more_than_the_venue_says(rig):
    rig.client.place(request := rig.request(quantity="1"))
    held = 100_000 - rig.client.balances()["USD"]
    assert request.price < held <= rig.venue.buy_hold(request.price, rig.exchange.fees) + Decimal("0.001")


@pytest.mark.parametrize("side", Side)
def test_an_order_is_found_in_every_way_and_by_a_new_process(rig, side):
    placed = rig.client.place(request := rig.request(side))
    assert (placed.is_live, placed.executed) == (True, 0)
    assert (
        OrderRequest(placed.client_id, placed.symbol, placed.side, placed.price, placed.quantity) == request
    )
    assert rig.exchange.option_of(placed.order_id) == "maker-or-cancel"
    rig.time.sleep(60)
    client = rig.connect(rig.face.credentials)
    assert client.order_status(placed.order_id) == placed
    assert client.find_orders(request.client_id) == client.open_orders() == [placed]


def test_a_cancel_tells_what_had_filled(rig):
    placed = rig.client.place(request := rig.request())
    fill = rig.exchange.fill(placed.order_id, Decimal("0.0004"))
    for _ in range(2):
        ended = rig.client.cancel(placed.order_id)
        assert (ended.is_live, ended.is_cancelled, ended.executed) == (False, True, fill.quantity)
    assert rig.client.open_orders() == []
    assert rig.client.order_status(placed.order_id).trades == (fill,)
    assert rig.client.find_orders(request.client_id)[0].trades == (fill,)


def test_a_cancel_that_comes_too_late_shows_the_fill(rig):
    placed = rig.client.place(rig.request())
    rig.exchange.fill(placed.order_id)
    ended = rig.client.cancel(placed.order_id)
    assert (ended.is_live, ended.is_cancelled, ended.executed) == (False, False, placed.quantity)


def test_an_order_that_would_take_trades_nothing(rig):
    report = rig.client.place(replace(rig.request(), price=rig.exchange.quote("btcusd").ask))
    assert (report.is_live, report.is_cancelled, report.executed) == (False, True, 0)
    assert report.reason and not rig.exchange.all_trades()


@pytest.mark.parametrize("quantity", ["500", "0.00000001"])
def test_a_refusal_means_that_no_order_exists(rig, quantity):
    with pytest.raises(Refused):
        rig.client.place(request := rig.request(quantity=quantity))
    assert not rig.exchange.all_orders() and rig.client.find_orders(request.client_id) == []


def test_an_order_that_never_was_is_said_to_be_absent(rig):
    assert rig.client.order_status(rig.exchange.order_id_form(12345)) is None


@pytest.mark.parametrize("answer", UNCLEAR, ids=repr)
def test_an_unclear_answer_is_doubt_and_nothing_is_sent_again(rig, answer):
    rig.client.market("btcusd")
    rig.answer = answer
    with pytest.raises(OutcomeUnknown):
        rig.client.place(request := rig.request())
    (order,) = rig.exchange.all_orders()
    with pytest.raises(OutcomeUnknown):
        rig.client.cancel(order.order_id)
    rig.answer = None
    assert [each.order_id for each in rig.client.find_orders(request.client_id)] == [order.order_id]


@pytest.mark.parametrize("answer", UNCLEAR, ids=repr)
def test_a_failed_read_is_never_taken_for_an_empty_one(rig, answer):
    client, placed = rig.client, rig.client.place(rig.request())
    list(client.trades(0))
    rig.answer = answer
    for read in (
        lambda: client.order_status(placed.order_id),
        lambda: client.find_orders(placed.client_id),
        client.open_orders,
        lambda: list(client.trades(0)),
        client.balances,
    ):
        with pytest.raises(RetryLater):
            read()


def test_a_request_that_never_left_may_be_tried_later(rig):
    rig.client.market("btcusd")
    rig.client.clock_skew()
    rig.answer = TransportError("connection refused", sent=False)
    with pytest.raises(RetryLater):
        rig.client.place(rig.request())


def test_trades_come_oldest_first_each_once_with_their_client_ids(rig):
    price, ids = rig.exchange.quote("btcusd").bid, rig.venue.client_ids
    for number in range(620):
        client_id = ids.new("rule", START, rig.random) if number % 7 == 0 else None
        rig.exchange.owner_trade("btcusd", Side.BUY, price, Decimal("0.0001"), client_id)
        rig.time.sleep(number % 3)  # so that some share a moment
    everything = list(rig.exchange.all_trades())
    assert list(rig.client.trades(0)) == everything
    since = everything[301].time
    assert list(rig.client.trades(since)) == [each for each in everything if each.time >= since]


def test_nothing_is_signed_while_the_clock_is_wrong(rig):
    rig.machine.error = 10
    assert rig.client.clock_skew() == pytest.approx(10, abs=1)
    rig.machine.error = -45
    for call in (rig.client.clock_skew, rig.client.balances, lambda: rig.client.place(rig.request())):
        with pytest.raises(ClockWrong):
            call()
    assert rig.signed == 0
    rig.machine.error = 0
    assert rig.client.place(rig.request()).is_live


def test_a_wrong_secret_is_the_keys_fault_and_is_never_shown(rig):
    client = rig.connect(Credentials(rig.face.credentials.key, "d3Jvbmc="))
    with pytest.raises(KeyRefused) as refusal:
        client.balances()
    assert refusal.value.fix and "d3Jvbmc" not in str(refusal.value)


def test_no_secret_that_is_echoed_reaches_an_error_or_a_record(rig):
    key, secret = rig.face.credentials.key, rig.face.credentials.secret
    recorder = Recorder(rig, rig.time, rig.venue.unpack)
    recorder.hide(secret)
    client = rig.connect(rig.face.credentials, recorder)
    client.roles()
    rig.answer = Reply(500, {}, f"no luck for {key} and {secret}".encode())
    with pytest.raises(RetryLater) as failure:
        client.balances()
    for text in (str(failure.value), recorder.as_json()):
        assert "no luck" in text and key not in text and secret not in text
