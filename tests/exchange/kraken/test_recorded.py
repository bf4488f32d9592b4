"""Replies that other projects recorded from Kraken, read by the client."""

import json
from dataclasses import replace
from decimal import Decimal as D

import pytest

from pyca.exchange import Refused, Role
from pyca.exchange.http import Reply
from pyca.exchange.http.documents import decode
from pyca.exchange.kraken import replies
from pyca.model import MINUTE, Candle, Market, OrderReport, Quote, Side, Trade
from tests.exchange.kraken.rig import Rig, result


@pytest.fixture
def recorded(test_data):
    return lambda name: Reply(200, {}, (test_data / "kraken-recorded" / f"{name}.json").read_bytes())


@pytest.fixture
def rig():
    return Rig()


def test_every_recording_has_a_test(test_data, request):
    source = request.path.read_text()
    names = [path.stem for path in (test_data / "kraken-recorded").glob("*.json")]
    assert names and not [name for name in names if f'"{name}"' not in source]


def test_the_clock_and_the_status(recorded):
    rig = Rig(start=1618001265.5)
    rig.answers["Time"] = recorded("time")
    assert rig.client.clock_skew() == 5
    errors, status = replies.envelope(decode(recorded("system_status").body))
    assert (errors, status["status"]) == ([], "online")


def test_a_market_of_today(rig, recorded):
    rig.answers["AssetPairs"] = recorded("asset_pairs_2026")
    terms = map(D, ("1e-8", "0.01", "0.06"))
    assert rig.client.market("soleur") == Market("soleur", "SOL", "EUR", *terms, "open", D("0.45"), D("1e-5"))


@pytest.mark.parametrize(
    ("symbol", "pair", "pair_id", "step"),
    [
        ("btcusd", ("BTC", "USD"), "XXBTZUSD", "0.1"),
        ("btcusdt", ("BTC", "USDT"), "XBTUSDT", "0.1"),
        ("dogeusd", ("DOGE", "USD"), "XDGUSD", "1e-7"),
        ("usdtusd", ("USDT", "USD"), "USDTZUSD", "1e-4"),
    ],
)
def test_names_that_follow_no_rule(rig, recorded, symbol, pair, pair_id, step):
    rig.answers["AssetPairs"] = recorded("asset_pairs_names_2021")
    market = rig.client.market(symbol)
    assert (market.pair, market.price_step, rig.calls[-1][1]) == (pair, D(step), {"pair": pair_id})


def test_a_quote(rig, recorded):
    rig.answers["Ticker"] = recorded("ticker")
    assert rig.client.quote("btcusdt") == Quote(D("73380.6"), D("73380.7"), D("73380.6"))
    rig.answers["Ticker"] = recorded("error_unknown_pair")
    with pytest.raises(Refused, match="Unknown asset pair"):
        rig.client.quote("btcusdt")


def test_a_candle_is_kept_only_once_it_has_stopped_changing(rig, recorded):
    rig.answers["OHLC"] = recorded("ohlc_before_commit")
    before = rig.client.candles("ethusd", MINUTE)
    rig.answers["OHLC"] = recorded("ohlc_after_commit")
    newest = Candle(1791876540, 2522.8, 2523.64, 2522.8, 2523.64, 0.37820847)
    assert rig.client.candles("ethusd", MINUTE) == [*before, newest]


def test_balances(rig, recorded):
    """The recording is of Balance, which lacks only the holds."""
    totals = json.loads(recorded("balance_2021").body)["result"]
    rig.answers["BalanceEx"] = result({asset: {"balance": total} for asset, total in totals.items()})
    balances = rig.client.balances()
    expected = {"EUR": "60", "BTC": "2.6e-7", "ETH": "8.02e-7", "XTZ": "8e-7", "ETH2": "0.025427779"}
    assert {name: balances[name] for name in expected} == {name: D(each) for name, each in expected.items()}


def test_placing(rig, recorded):
    rig.answers["AddOrder"] = recorded("add_order_limit")
    assert rig.client.place(rig.request()).order_id == "OUHXFN-RTP6W-ART4VP"
    rig.answers["AddOrder"] = recorded("error_insufficient_funds")
    with pytest.raises(Refused, match="Insufficient funds"):
        rig.client.place(rig.request())


def test_an_open_order(rig, recorded):
    rig.answers["OpenOrders"] = recorded("open_orders_post_only_uuid")
    ids = ("OABC12-XYZ34-KLMN56", "9ce3b826-7c70-4bb6-a89e-d6370e5378f6")
    terms = ("btcusdc", Side.BUY, D(20_000), D("0.0001"), 0)
    assert rig.client.open_orders() == [OrderReport(*ids, *terms, True, False, 1780582233.729133)]


def test_a_cancelled_order(rig, recorded):
    rig.answers |= {
        "ClosedOrders": recorded("closed_orders_by_cl_ord_id"),
        "CancelOrder": recorded("cancel_order"),
    }
    (order,) = rig.client.find_orders("123")
    assert (order.symbol, order.price, order.is_cancelled, order.reason) == (
        "ltcusdt",
        50,
        True,
        "User requested",
    )
    assert rig.client.cancel("O2F2HY-QIPHF-4UCMSW") == order


def test_a_filled_order(rig, recorded):
    rig.answers["ClosedOrders"] = recorded("closed_orders_filled_2021")
    order = rig.client.order_status("OPHJMI-YDCPY-POU4AJ")
    assert (order.symbol, order.executed, order.is_live, order.is_cancelled) == (
        "etheur",
        D("0.01092144"),
        False,
        False,
    )


def test_a_market_order_of_the_owners(rig, recorded):
    rig.answers["QueryOrders"] = recorded("query_orders_filled")
    order = rig.client.order_status("OGMZCL-KC6MC-ZRBGM6")
    assert (order.client_id, order.price, order.executed) == (None, D("71.05741"), D("0.1"))
    assert rig.sent("QueryTrades")[0]["txid"] == "TWA6QJ-ZO4EM-6QIHQJ"


def test_a_trade(recorded):
    rig = Rig(start=1782590000)
    rig.answers["TradesHistory"] = result(
        {"trades": {"TAAAAA-BBBBB-CCCCCC": json.loads(recorded("trade_row").body)}}
    )
    ids = ("TAAAAA-BBBBB-CCCCCC", "OSGGLD-7L567-4KBIUT", None)
    terms = (Side.SELL, D("60508.75"), D("0.00006"), D("0.02904"), "USDC")
    unlisted = Trade(*ids, None, *terms, 1782587828.681409, is_maker=False)
    assert list(rig.client.trades(0)) == [unlisted]
    rig.exchange.set_market(rig.face.market("btcusdc"))
    assert list(rig.connect().trades(0)) == [replace(unlisted, symbol="btcusdc")]


def test_a_key(rig, recorded):
    rig.answers["GetApiKeyInfo"] = recorded("api_key_info")
    assert rig.client.roles() == {Role.TRADER, Role.FUND_MANAGER}
    assert [each[:2] for each in rig.client.remarks()] == [("nonce", "warn"), ("account", "ok")]


def test_a_withdrawal(rig, recorded):
    rig.answers["WithdrawStatus"] = recorded("withdraw_status")
    (row,) = rig.venue.connect_transfers()(rig.time, rig.face.credentials, rig).withdrawals(0).withdrawals
    assert (row.time, row.coin, row.amount, row.fee, row.is_pending) == (1714923602, "USDT", 10, 3, False)
    assert (row.address, row.exchange_id[:7]) == ("4h5j43kh5j3k4hjk5h34jk5", "FTM6UXZ")
