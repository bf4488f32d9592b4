"""The client and its real transport against canned HTTP replies."""

import hashlib
import hmac
import json
import logging
from collections import Counter
from decimal import Decimal
from email.utils import formatdate

import pytest
import requests
import responses
from hypothesis import given
from hypothesis import strategies as st

from pyca.clock import VirtualClock
from pyca.config.credentials import Credentials
from pyca.config.settings import Gemini
from pyca.exchange import KeyRefused, OutcomeUnknown, Refused, RetryLater, UnclearRefusal, UnreadableBalance
from pyca.exchange.gemini import replies
from pyca.exchange.gemini.client import GeminiClient
from pyca.exchange.http.documents import Unreadable, decode
from pyca.model import HOUR, Candle, FeeRates, Market, Side, Trade, UnreadableRow
from tests.exchange.world import KEY, SECRET, START, URL, buy, payload_of, quote

DATE = {"Date": formatdate(START, usegmt=True)}
ORDER = {
    "order_id": "73700000000000123",
    "client_order_id": "pyca-1",
    "symbol": "BTCUSD",
    "side": "buy",
    "price": "100.00",
    "original_amount": "1",
    "executed_amount": "0",
    "is_live": True,
    "is_cancelled": False,
    "timestampms": START * 1000,
}
TRADE = {
    "tid": 2**53 + 1,
    "order_id": ORDER["order_id"],
    "type": "Buy",
    "price": "100.00",
    "amount": "0.25",
    "fee_currency": "USD",
    "fee_amount": "0.15",
    "aggressor": False,
    "timestampms": START * 1000 + 789,
}
DETAILS = {
    "symbol": "BTCUSD",
    "base_currency": "BTC",
    "quote_currency": "USD",
    "tick_size": 1e-8,
    "quote_increment": 0.01,
    "min_order_size": "0.00001",
    "status": "open",
}


def error(reason, message="no"):
    return {"result": "error", "reason": reason, "message": message}


@pytest.fixture
def mock():
    with responses.RequestsMock(assert_all_requests_are_fired=False) as mock:
        yield mock


@pytest.fixture
def answer(mock):
    def answer(path, body, status=200, method="POST", headers=None):
        content = body if isinstance(body, str | bytes | Exception) else json.dumps(body)
        mock.upsert(method, URL + path, body=content, status=status, headers=DATE | (headers or {}))

    answer("/v1/pubticker/btcusd", {}, method="GET")
    return answer


@pytest.fixture
def client(answer):
    return GeminiClient(Gemini(base_url=URL), VirtualClock(START), Credentials(KEY, SECRET))


def test_a_placement_is_signed_post_only_and_in_plain_decimals(client, answer, mock):
    answer("/v1/order/new", ORDER | {"price": "0.00000001", "original_amount": "1000"})
    client.place(buy("1E-8", "1E+3"))
    request = mock.calls[-1].request
    signed = hmac.new(SECRET.encode(), request.headers["X-GEMINI-PAYLOAD"].encode(), hashlib.sha384)
    assert request.headers["X-GEMINI-SIGNATURE"] == signed.hexdigest()
    assert (request.headers["X-GEMINI-APIKEY"], request.headers["Content-Length"]) == (KEY, "0")
    assert not request.body
    assert payload_of(request.headers) == {
        "request": "/v1/order/new",
        "nonce": START * 1000,
        "client_order_id": "pyca-1",
        "symbol": "btcusd",
        "amount": "1000",
        "price": "0.00000001",
        "side": "buy",
        "type": "exchange limit",
        "options": ["maker-or-cancel"],
    }


DOUBTFUL = [
    (429, error("RateLimit")),
    (429, error("InvalidNonce")),
    (500, error("System")),
    (500, error("OrderNotFound")),
    (502, ""),
    (503, error("Maintenance")),
    (504, "<html>Gateway Time-out</html>"),
    (307, ""),
    (408, error("InvalidPrice")),
    (404, "not found"),
    (403, "<html>blocked</html>"),
    (400, error("NeverHeardOf")),
    (400, {"reason": 7}),
    (200, ""),
    (200, b"\xff\xfe\x00"),
    (200, json.dumps(ORDER)[:60]),
    (200, "[" * 100_000),
    (200, error("OrderNotFound")),
    (200, {}),
    (200, ORDER | {"order_id": "5", "client_order_id": "pyca-other"}),
    (200, ORDER | {"executed_amount": "NaN"}),
    (200, ORDER | {"executed_amount": "2"}),
    (200, ORDER | {"is_cancelled": True}),
    (200, ORDER | {"is_live": "false"}),
    (200, ORDER | {"trades": [TRADE | {"order_id": "6"}]}),
    (200, requests.ConnectionError()),
    (200, requests.ReadTimeout()),
]


@pytest.mark.parametrize(("status", "body"), DOUBTFUL, ids=range(len(DOUBTFUL)))
def test_doubt_is_unknown_for_writes_and_never_not_found_for_reads(client, answer, mock, status, body):
    for path in ("/v1/order/new", "/v1/order/cancel", "/v1/order/status"):
        answer(path, body, status, headers={"Location": f"{URL}/v1/order/new"})
    with pytest.raises(OutcomeUnknown):
        client.place(buy())
    with pytest.raises(OutcomeUnknown):
        client.cancel(ORDER["order_id"])
    with pytest.raises(RetryLater):
        client.order_status(ORDER["order_id"])
    with pytest.raises(RetryLater):
        client.find_orders("pyca-1")
    assert [call.request.method for call in mock.calls].count("POST") == 4


@pytest.mark.parametrize(
    "change", [{"price": "101"}, {"original_amount": "2"}, {"side": "sell"}, {"symbol": "ethusd"}]
)
def test_a_receipt_for_other_terms_is_doubt(client, answer, change):
    answer("/v1/order/new", ORDER | change)
    with pytest.raises(OutcomeUnknown, match="another order"):
        client.place(buy())


@pytest.mark.parametrize(
    ("status", "reason"), [(400, "InvalidPrice"), (400, "MarketNotOpen"), (406, "InsufficientFunds")]
)
def test_a_clear_no_is_refused(client, answer, status, reason):
    answer("/v1/order/new", error(reason), status)
    with pytest.raises(Refused) as refusal:
        client.place(buy())
    assert (type(refusal.value), refusal.value.reason) == (Refused, reason)


@pytest.mark.parametrize("reason", ["ApiKeyIpFilteringFailure", "RemoteAddressForbidden"])
def test_an_ip_filter_is_named(client, answer, reason):
    answer("/v1/balances", error(reason), 403)
    with pytest.raises(KeyRefused, match="trusted IPs"):
        client.balances()


def test_only_gemini_can_say_that_an_order_does_not_exist(client, answer):
    answer("/v1/order/status", error("OrderNotFound"), 404)
    assert (client.order_status("1"), client.find_orders("pyca-1")) == (None, [])
    answer("/v1/order/status", [])
    assert client.find_orders("pyca-1") == []
    answer("/v1/order/status", error("EndpointNotFound"), 404)
    with pytest.raises(Refused):
        client.find_orders("pyca-1")


@pytest.mark.parametrize("wrap", [lambda row: row, lambda row: [row]])
def test_an_orders_trades_inherit_its_names_and_keep_large_ids(client, answer, wrap):
    trades = [TRADE | {"tid": 2**53 + 3, "break": "full"}, TRADE | {"break": "manual"}]
    answer("/v1/order/status", wrap(ORDER | {"executed_amount": "0.5", "trades": trades}))
    (report,) = client.find_orders("pyca-1")
    assert [(each.trade_id, each.client_id, each.symbol, each.is_reversed) for each in report.trades] == [
        ("9007199254740993", "pyca-1", "btcusd", False),
        ("9007199254740995", "pyca-1", "btcusd", True),
    ]


def test_odd_rows_are_left_out_unless_they_may_be_ours(client, answer):
    stop_order = {"order_id": "9", "type": "market stop", "client_order_id": "mine"}
    answer("/v1/orders", [stop_order, ORDER])
    answer("/v1/mytrades", [{"tid": 1, "type": "Liquidation"}, TRADE])
    assert [report.client_id for report in client.open_orders()] == ["pyca-1"]
    assert [trade.fee for trade in client.trades(0)] == [Decimal("0.15")]

    answer("/v1/orders", [ORDER | {"price": None}])
    answer("/v1/mytrades", [TRADE | {"client_order_id": "pyca-1", "fee_amount": "?"}])
    order_id, trade_id = ORDER["order_id"], str(TRADE["tid"])
    assert client.open_orders() == [UnreadableRow("pyca-1", order_id, None, "`price` is not a number")]
    assert list(client.trades(0)) == [
        UnreadableRow("pyca-1", order_id, trade_id, "`fee_amount` is not a number")
    ]


@pytest.mark.parametrize("damage", [{"timestampms": None}, {"tid": None}, {"client_order_id": 7}])
def test_an_unreadable_trade_without_a_client_id_is_named_by_its_order(client, answer, damage):
    answer("/v1/mytrades", [TRADE | {"tid": 2**53 + 2}, TRADE | damage, None])
    rows = [(type(row), row.order_id) for row in client.trades(START)]
    assert Counter(rows) == Counter(
        [(Trade, ORDER["order_id"]), (UnreadableRow, ORDER["order_id"]), (UnreadableRow, None)]
    )


def test_a_full_page_of_trades_with_no_time_ends_the_read(client, answer):
    answer("/v1/mytrades", [TRADE | {"tid": tid, "timestampms": None} for tid in range(60)])
    with pytest.raises(RetryLater, match="has a time"):
        list(client.trades(0))


@pytest.mark.parametrize(
    "body", [error("MarketClosed", "back\nat 9"), {"error": "MarketClosed", "message": "back at 9"}]
)
def test_an_unknown_refusal_of_a_placement_is_doubt_in_geminis_words(client, answer, body):
    answer("/v1/order/new", body, 400)
    with pytest.raises(UnclearRefusal) as refusal:
        client.place(buy())
    assert (refusal.value.reason, str(refusal.value)) == (
        "MarketClosed",
        "Gemini refused: MarketClosed (back at 9)",
    )


@pytest.mark.parametrize("body", [error("NoSuchOrder"), {"error": "OrderNotFound"}, error("Order not found")])
def test_other_wordings_of_no_such_order(client, answer, body):
    answer("/v1/order/status", body, 404)
    assert (client.order_status("1"), client.find_orders("pyca-1")) == (None, [])


def test_a_receipt_may_name_the_twin_market(client, answer):
    answer("/v1/order/new", ORDER)
    assert client.place(buy(symbol="btcgusd")).symbol == "btcgusd"


def test_balances_are_true_and_default_to_zero(client, answer):
    rows = [
        {"type": "exchange", "currency": "usd", "available": 12.5},
        {"type": "exchange", "currency": "BTC", "available": "-0.0000000001"},
        {"type": "margin", "currency": "USD", "available": "900"},
        {"type": "exchange", "currency": "$ODD", "available": None},
    ]
    answer("/v1/balances", rows)
    balances = client.balances()
    assert [balances[currency] for currency in ("USD", "BTC", "ETH")] == [
        Decimal("12.5"),
        Decimal("-1e-10"),
        0,
    ]


@pytest.mark.parametrize(
    "row", [{"currency": "USD", "available": None}, {"currency": None, "available": "5"}]
)
def test_an_unreadable_balance_is_not_zero_and_spares_the_others(client, answer, row):
    answer("/v1/balances", [row, {"currency": "BTC", "available": "2"}])
    balances = client.balances()
    assert balances["BTC"] == 2
    with pytest.raises(UnreadableBalance) as failure:
        balances["USD"]
    assert failure.value.currency == "USD"


def test_market_data(client, answer):
    answer("/v1/symbols/details/btcusd", DETAILS, method="GET")
    steps = map(Decimal, ("1e-8", "0.01", "0.00001"))
    assert client.market("btcusd") == Market("btcusd", "BTC", "USD", *steps)
    answer("/v1/symbols/details/btcusd", DETAILS | {"product_type": "swap"}, method="GET")
    assert not client.market("btcusd").accepts_orders

    answer("/v1/pubticker/btcusd", {"bid": None, "ask": "0", "last": "5"}, method="GET")
    assert client.quote("btcusd") == quote(None, 0, 5)

    rows = [[(START - age * HOUR) * 1000, 1, 3, 0.5, 2, 9] for age in (0, 1, 2)]
    answer("/v2/candles/btcusd/1hr", rows, method="GET")
    assert client.candles("btcusd", HOUR) == [Candle(START - age * HOUR, 1, 3, 0.5, 2, 9) for age in (2, 1)]
    with pytest.raises(Refused, match="no 2h candles"):
        client.candles("btcusd", 2 * HOUR)


@pytest.mark.parametrize("status", [400, 500])
@pytest.mark.parametrize("padding", [0, 145, 5000])
def test_server_text_is_one_short_line_without_secrets(client, answer, caplog, status, padding):
    caplog.set_level(logging.DEBUG, "pyca")
    answer("/v1/order/new", error("InvalidPrice", f"{'x' * padding}\n\x1b{SECRET} {KEY}"), status)
    with pytest.raises((Refused, OutcomeUnknown)) as failure:
        client.place(buy())
    message = str(failure.value)
    assert "sentin" not in message + caplog.text
    assert message.isprintable() and len(message) < 250
    assert caplog.text.count("POST /v1/order/new") == 1


def test_nothing_is_signed_without_a_date_or_a_key(client, mock):
    with pytest.raises(KeyRefused, match="PYCA_API_KEY"):
        GeminiClient(Gemini(base_url=URL), VirtualClock(START)).balances()
    assert not mock.calls
    mock.replace("GET", f"{URL}/v1/pubticker/btcusd", json={}, headers={"Date": "soon"})
    with pytest.raises(RetryLater, match="Date"):
        client.place(buy())
    assert [call.request.method for call in mock.calls] == ["GET"]


ODD_VALUES = st.sampled_from(
    [
        None,
        True,
        "",
        "NaN",
        "sNaN",
        "-Infinity",
        "1e999999",
        "-1",
        -1,
        10**50,
        float("nan"),
        [],
        {},
        [[]],
        "\0",
    ]
)


@given(st.data(), ODD_VALUES)
def test_any_odd_field_is_unreadable_or_harmless(data, value):
    row, parse = data.draw(
        st.sampled_from(
            [
                (ORDER | {"trades": [], "reason": "Requested"}, replies.order),
                (TRADE | {"symbol": "BTCUSD", "client_order_id": "a"}, replies.trade),
                (DETAILS, replies.market),
                ({"bid": "1", "ask": "2", "last": "1"}, replies.quote),
                ({"api_maker_fee_bps": 60, "api_taker_fee_bps": 120}, replies.fee_rates),
            ]
        )
    )
    document = decode(json.dumps(row | {data.draw(st.sampled_from(sorted(row))): value}).encode())
    try:
        record = parse(document)
    except Unreadable:
        return
    values = [getattr(record, name) for name in record.__slots__]
    assert all(each.is_finite() and abs(each) < 10**41 for each in values if isinstance(each, Decimal))


def test_every_recorded_reply_parses(client, answer, test_data):
    bodies = {path.stem: path.read_bytes() for path in (test_data / "gemini-recorded").glob("*.json")}

    answer("/v1/balances", bodies.pop("balances_sandbox_2026"))
    assert client.balances()["USD"] == Decimal("99966.89444")
    answer("/v1/notionalvolume", bodies.pop("notionalvolume"))
    assert client.fee_rates("btcusd") == FeeRates(Decimal("0.001"), Decimal("0.0035"))
    answer("/v1/mytrades", bodies.pop("mytrades"))
    assert [each.trade_id for each in client.trades(0)] == ["72876941", "72876950", "72877196"]

    answer("/v1/order/new", bodies.pop("order_new_live"))
    assert client.place(buy("4500")).is_live
    answer("/v1/order/new", bodies.pop("error_invalid_symbol"), 400)
    with pytest.raises(Refused, match="InvalidSymbol"):
        client.place(buy())
    answer("/v1/order/cancel", bodies.pop("order_cancel_ok"))
    assert client.cancel("265555413").reason == "Requested"
    answer("/v1/order/cancel", bodies.pop("order_cancel_already_filled"))
    filled = client.cancel("266029865")
    assert (filled.is_live, filled.is_cancelled, filled.executed) == (False, False, 1)
    answer("/v1/order/status", bodies.pop("order_status_maker_sell_with_trades"))
    (trade,) = client.order_status("54516439535").trades
    assert (trade.side, trade.fee, trade.is_maker) == (Side.SELL, Decimal("0.003206"), True)

    answer("/v1/symbols/details/btcusd", bodies.pop("symbol_details_btcusd_2026"), method="GET")
    assert client.market("btcusd").quantity_step == Decimal("1e-8")
    for row in json.loads(bodies.pop("symbol_details_2023")):
        symbol = row["symbol"].lower()
        answer(f"/v1/symbols/details/{symbol}", row, method="GET")
        market = client.market(symbol)
        assert float(market.price_step) == row["quote_increment"]
        assert market.accepts_orders == (symbol not in ("gusdusd", "btcgusdperp"))
    answer("/v1/pubticker/btcusd", bodies.pop("pubticker_btcusd"), method="GET")
    assert client.quote("btcusd") == quote("11381.50", "11388.08", "11381.47")

    assert set(bodies) == {"book_btcusd"}  # the client never asks for the book
