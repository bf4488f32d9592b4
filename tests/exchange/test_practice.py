"""The practice exchange as other programs see it: raw requests, the real command, and ccxt."""

import base64
import json
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from decimal import Decimal

import pytest

from pyca.clock import SystemClock, VirtualClock
from pyca.config.credentials import Credentials
from pyca.config.loading import load_config, parse_config
from pyca.config.settings import Gemini
from pyca.exchange.gemini.client import GeminiClient
from pyca.exchange.gemini.wire import signature
from pyca.exchange.practice import Practice
from pyca.model import DAY, HOUR, OrderRequest, Side
from tests.exchange.world import KEY, SECRET, START, URL, World, buy

NEW_ORDER = {"symbol": "btcusd", "amount": "1", "price": "100", "side": "buy", "type": "exchange limit"}
PLAN = {"buy": [{"name": "sol", "symbol": "solusd", "amount": 25, "every": "1d"}]}


def post(world, path, **fields):
    world.clock.sleep(1)
    fields = {"request": path, "nonce": int(world.clock.now() * 1000)} | fields
    given = {name: value for name, value in fields.items() if value is not None}
    payload = base64.b64encode(json.dumps(given).encode()).decode()
    headers = {
        "x-gemini-apikey": KEY,
        "x-gemini-payload": payload,
        "x-gemini-signature": signature(payload, SECRET),
    }
    reply = world.api("POST", URL + path, headers, 1)
    return reply.status, json.loads(reply.body)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"request": "/v1/orders"}, "EndpointMismatch"),
        ({"request": None}, "MissingPayloadKey"),
        ({"nonce": None}, "MissingNonce"),
        ({"nonce": "soon"}, "InvalidNonce"),
        ({"amount": "1E-4"}, "InvalidQuantity"),
        ({"price": 100}, "InvalidPrice"),
        ({"price": None}, "MissingOrderField"),
        ({"side": ["buy"]}, "InvalidSide"),
        ({"type": "market"}, "InvalidOrderType"),
        ({"options": "maker-or-cancel"}, "OptionsMustBeArray"),
        ({"options": [{}]}, "UnsupportedOption"),
        ({"options": ["maker-or-cancel", "fill-or-kill"]}, "ConflictingOptions"),
        ({"client_order_id": "x" * 37}, "ClientOrderIdTooLong"),
        ({"client_order_id": 7}, "ClientOrderIdMustBeString"),
    ],
)
def test_bad_payloads_get_geminis_reasons(change, reason):
    world = World()
    status, document = post(world, "/v1/order/new", **NEW_ORDER | change)
    assert (status, document["result"], document["reason"]) == (400, "error", reason)
    assert not world.exchange.all_orders()


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [(START * 1000, START, "has not increased"), (START, START * 1000, "is not within 30 seconds")],
)
def test_a_key_keeps_the_nonce_mode_that_it_first_uses(first, second, words):
    world = World()
    assert post(world, "/v1/heartbeat", nonce=first) == (200, {"result": "ok"})
    assert words in post(world, "/v1/heartbeat", nonce=second)[1]["message"]


def test_geminis_quirks():
    world = World()
    orders = [
        post(world, "/v1/order/new", **NEW_ORDER | {"price": "101", "client_order_id": "a"})[1]
        for _ in range(3)
    ]
    assert int(orders[0]["order_id"]) > 2**53 and orders[0]["avg_execution_price"] == "101"
    assert len(post(world, "/v1/order/status", client_order_id="a")[1]) == 3
    assert "trades" not in post(world, "/v1/order/status", order_id=int(orders[0]["id"]))[1]
    assert post(world, "/v1/order/status", order_id=1)[0] == 404
    ids = [order["order_id"] for order in orders]
    for path, limit in (("/v1/mytrades", "limit_trades"), ("/v1/orders/history", "limit_orders")):
        assert [row["order_id"] for row in post(world, path, **{limit: 2})[1]] == [ids[2], ids[1]]
        assert [row["order_id"] for row in post(world, path, timestamp=0, **{limit: 2})[1]] == [
            ids[1],
            ids[0],
        ]

    for method, path, status, start in [
        ("GET", "/v1/pubticker/abcusd", 404, b"'abcusd'"),
        ("GET", "/v2/candles/abcusd/1hr", 400, b"'abcusd'"),
        ("GET", "/v2/candles/btcusd/1h", 400, b'{"result": "error", "reason": "InvalidParameterValue"'),
        ("POST", "/v1/balances", 401, b'{"result": "error", "reason": "MissingSecurityHeaders"'),
    ]:
        reply = world.api(method, URL + path, {}, 1)
        assert (reply.status, reply.body[: len(start)]) == (status, start)


def moving_market(seed):
    clock = VirtualClock(START)
    practice = Practice(clock, parse_config(PLAN), seed, "either")
    credentials = Credentials("account-practice", "practice")
    return clock, GeminiClient(Gemini(base_url=URL), clock, credentials, practice)


@pytest.mark.parametrize("symbol", ["btcusd", "shibusd", "solusd"])
@pytest.mark.parametrize("side", Side)
def test_orders_at_the_best_price_fill_within_seconds(symbol, side):
    clock, client = moving_market(seed=0)
    market = client.market(symbol)
    for _ in range(20):
        clock.sleep(1)
        price = client.quote(symbol).best(side)
        order = client.place(OrderRequest("pyca-1", symbol, side, price, market.quantity_min))
        clock.sleep(10)
        assert client.order_status(order.order_id).executed == order.quantity


def test_the_market_is_seeded_and_has_geminis_depth_of_history():
    (clock, client), (_, twin), (_, other) = (moving_market(seed) for seed in (1, 1, 2))
    days = client.candles("ethusd", DAY)
    assert days == twin.candles("ethusd", DAY) != other.candles("ethusd", DAY)
    hours = client.candles("ethusd", HOUR)
    assert (len(days), len(hours)) == (364, 1463)
    assert days[-1].close == hours[-1].close == float(client.quote("ethusd").last)
    assert all(0 < each.low <= min(each.open, each.close) <= each.high for each in hours)
    clock.sleep(HOUR)
    assert client.candles("ethusd", HOUR)[:-1] == hours[1:]


@contextmanager
def practice_process(folder, env, *arguments, stop=signal.SIGTERM):
    command = [sys.executable, "-m", "pyca", "practice", "--port", "0", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, env=env, text=True, **pipes) as process:
        try:
            assert "listening" in process.stderr.readline()
            (folder / "practice.toml").write_bytes(process.stdout.buffer.read1())
            yield load_config(folder / "practice.toml")
            process.send_signal(stop)
            assert (process.wait(10), process.stderr.read()) == (0, "")
        finally:
            process.kill()


def test_the_printed_config_trades_with_a_master_key_and_time_nonces(tmp_path, user_env):
    arguments = ("--nonce", "time", "--state-dir", 'my "state"')
    with practice_process(tmp_path, user_env, *arguments, stop=signal.SIGINT) as config:
        assert (len(config.buy), len(config.sell), config.gemini.nonce) == (1, 1, "time")
        assert config.state_dir == tmp_path / 'my "state"'
        settings = config.gemini.model_copy(update={"account": "primary"})
        client = GeminiClient(settings, SystemClock(), Credentials("master-practice", "practice"))
        deadline = time.monotonic() + 30
        while not (trades := list(client.trades(0))) and time.monotonic() < deadline:
            client.place(buy(client.quote("btcusd").bid, "0.001"))
        assert trades[0].fee == trades[0].price * Decimal("0.000006")


def test_ccxt_places_reads_and_cancels(tmp_path, user_env):
    with practice_process(tmp_path, user_env) as config:
        import ccxt

        assert config.state_dir.is_relative_to(tmp_path / "state" / "pyca" / "practice")
        gemini = ccxt.gemini({"apiKey": "account-practice", "secret": "practice", "enableRateLimit": False})
        gemini.urls["api"] = dict.fromkeys(gemini.urls["api"], config.gemini.url)
        gemini.options["fetchCurrencies"]["webApiEnable"] = False
        gemini.options["fetchMarketsFromAPI"]["fetchDetailsForAllSymbols"] = True
        symbol = next(
            market["symbol"] for market in gemini.load_markets().values() if market["id"] == "btcusd"
        )

        price = round(gemini.fetch_ticker(symbol)["bid"] * 0.9, 2)
        order = gemini.create_order(symbol, "limit", "buy", 0.001, price, {"postOnly": True})
        found = gemini.fetch_order(order["id"])
        assert (found["status"], found["price"], found["postOnly"]) == ("open", price, True)
        assert [each["id"] for each in gemini.fetch_open_orders()] == [order["id"]]
        assert gemini.fetch_balance()["USD"]["used"] == pytest.approx(price * 0.001 * 1.012)
        assert gemini.cancel_order(order["id"])["status"] == "canceled"

        ask = gemini.fetch_order_book(symbol)["asks"][0][0]
        assert gemini.create_order(symbol, "limit", "buy", 0.001, ask * 1.02)["status"] == "closed"
        assert len(gemini.fetch_my_trades(symbol)) == len(gemini.fetch_trades(symbol)) == 1
        assert gemini.fetch_trading_fees()[symbol]["maker"] == 0.006
        assert len(gemini.fetch_ohlcv(symbol, "1d")) == 364
        assert gemini.fetch_ticker_v2(symbol)["high"] > 0 and gemini.fetch_tickers()[symbol]["last"] > 0
        with pytest.raises(ccxt.InsufficientFunds):
            gemini.create_order(symbol, "limit", "buy", 1000, price)


def test_a_busy_port_is_a_clear_error(pyca):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = pyca("practice", "--port", taken.getsockname()[1], code=1, timeout=60)
    assert "already in use; choose another --port" in result.stderr
    assert not result.stdout
