"""Kraken's practice face as other programs see it: raw requests, the real command, and ccxt."""

import base64
import json
from decimal import Decimal
from urllib.parse import urlencode

import pytest

from pyca.exchange.kraken.practice.api import KEY, SECRET
from pyca.exchange.kraken.wire import signature
from pyca.model import Side
from pyca.text import iso
from tests.exchange.kraken.rig import URL, Rig
from tests.exchange.test_practice import practice_process

ORDER = {
    "pair": "XBTEUR",
    "type": "buy",
    "ordertype": "limit",
    "volume": "0.001",
    "price": "50000",
    "oflags": "post",
}


class Raw(Rig):
    nonce = 0

    def call(self, name, pause=10, encode=urlencode, headers=(), **terms):
        """The result, or the error."""
        self.time.sleep(pause)
        self.nonce += 1
        terms, path = {"nonce": self.nonce} | terms, f"/0/private/{name}"
        body = encode(terms).encode()
        signed = signature(path, str(terms["nonce"]), body, base64.b64decode(SECRET))
        reply = self.api("POST", URL + path, {"API-Key": KEY, "API-Sign": signed, **dict(headers)}, 0, body)
        document = json.loads(reply.body)
        assert reply.status == 200 and bool(document["error"]) != ("result" in document)
        return document["error"][0] if document["error"] else document["result"]

    def add(self, **terms):
        answer = self.call("AddOrder", **ORDER | terms)
        return answer if isinstance(answer, str) else answer["txid"][0]


@pytest.fixture
def raw():
    return Raw()


def test_the_key_signature_nonce_permission_and_counter_are_checked(raw):
    assert raw.call("Balance", headers={"API-Key": "another"}) == "EAPI:Invalid key"
    assert raw.call("Balance", headers={"API-Sign": "AAAA"}) == "EAPI:Invalid signature"
    assert raw.call("Balance", encode=json.dumps, headers={"Content-Type": "application/json"})["XXBT"]
    assert raw.call("Balance", nonce=raw.nonce) == "EAPI:Invalid nonce"
    answers = [raw.call("Balance", pause=10 * (number == 0)) for number in range(16)]
    assert answers.index("EAPI:Rate limit exceeded") == 15
    raw.api.keys[KEY] = ()
    assert raw.call("Balance") == "EGeneral:Permission denied"


def test_young_cancels_fill_the_markets_counter(raw):
    for _ in range(6):
        assert raw.call("CancelOrder", pause=0, txid=raw.add(pause=0)) == {"count": 1}
    assert raw.call("CancelOrder", pause=0, txid=raw.add(pause=0)) == "EOrder:Rate limit exceeded"


def test_a_pair_has_one_name_in_an_order_and_another_in_its_trade_which_has_no_client_id(raw):
    txid = raw.add(cl_ord_id="mine", volume="0.00123457", price="50000.1")
    raw.exchange.fill(txid)
    order = raw.call("QueryOrders", txid=txid, trades="true")[txid]
    ((trade_id, trade),) = raw.call("TradesHistory")["trades"].items()
    assert (order["descr"]["pair"], order["trades"], trade["pair"]) == ("XBTEUR", [trade_id], "XXBTZEUR")
    assert (trade["cost"], trade["fee"], type(trade["time"])) == ("61.72862", "0.37037", int)
    assert "cl_ord_id" not in trade
    balances = raw.call("Balance")
    assert Decimal(balances["ZEUR"]) + Decimal(balances["EUR.F"]) == Decimal("99937.9010")


def test_a_client_id_is_unique_only_among_open_orders(raw):
    assert raw.add(cl_ord_id="pyca-0123456789-012345678-0123456789") == "EGeneral:Invalid arguments:cl_ord_id"
    first = raw.add(cl_ord_id="mine")
    assert raw.add(cl_ord_id="mine") == "EGeneral:Invalid arguments:cl_ord_id not unique"
    raw.exchange.fill(first)
    second = raw.add(cl_ord_id="mine")
    assert raw.call("CancelOrder", cl_ord_id="mine") == {"count": 1}
    assert list(raw.call("ClosedOrders", cl_ord_id="mine")["closed"]) == [second, first]
    assert raw.call("CancelOrder", txid=first) == "EOrder:Unknown order"
    assert raw.call("CancelOrder", txid="OAAAAA-AAAAA-AAAAAA") == "EOrder:Invalid order"


def test_a_crossing_post_only_order_gets_an_id_and_is_cancelled(raw):
    txid = raw.add(price="90000")
    order = raw.call("QueryOrders", txid=txid)[txid]
    assert (order["status"], order["reason"], Decimal(order["vol_exec"])) == (
        "canceled",
        "Post only order",
        0,
    )


@pytest.mark.parametrize(
    ("terms", "said"),
    [
        ({"price": "50000.01"}, "EOrder:Tick size check failed"),
        ({"volume": "0.00005"}, "EOrder:Order minimum not met"),
        ({"price": "1"}, "EOrder:Cost minimum not met"),
        ({"volume": "5"}, "EOrder:Insufficient funds"),
        ({"price": "+5"}, "EGeneral:Invalid arguments:price"),
        ({"oflags": "fciq,fcib"}, "EGeneral:Invalid arguments:oflags"),
        ({"pair": "NOPE"}, "EQuery:Unknown asset pair"),
        ({"deadline": "2020-01-01T00:00:00Z"}, "EService:Deadline elapsed"),
        ({"deadline": iso(2 * 10**9)}, "EGeneral:Invalid arguments:deadline"),
    ],
)
def test_a_bad_order_is_refused(raw, terms, said):
    assert (raw.add(**terms), raw.exchange.all_orders()) == (said, [])


def test_validate_places_nothing_and_the_exchanges_status_binds(raw):
    assert list(raw.call("AddOrder", **ORDER, validate="true")) == ["descr"]
    raw.api.status = "cancel_only"
    assert (raw.add(), raw.exchange.all_orders()) == ("EService:Market in cancel_only mode", [])


def test_start_is_exclusive_and_by_default_misses_an_order_that_opened_before_it(raw):
    txid = raw.add()
    raw.time.sleep(100)
    closed_at = raw.exchange.fill(txid).time
    assert not raw.call("ClosedOrders", start=closed_at - 1)["closed"]
    assert raw.call("ClosedOrders", start=closed_at - 1, closetime="close")["count"] == 1
    assert raw.call("TradesHistory", start=closed_at)["count"] == 0


def test_pages_hold_fifty_newest_first(raw):
    trades = [
        raw.exchange.owner_trade("btceur", Side.BUY, Decimal(1000), Decimal("0.001")) for _ in range(60)
    ]
    first = raw.call("ClosedOrders", with_cursor="true")
    second = raw.call("ClosedOrders", with_cursor="true", cursor=first["cursor"]["next"])
    assert (len(first["closed"]), first["count"], second["cursor"]["next"]) == (50, 0, None)
    assert [*first["closed"], *second["closed"]] == [each.order_id for each in reversed(trades)]
    assert raw.call("ClosedOrders", ofs=50) == {"closed": second["closed"], "count": 60}


def test_the_last_of_720_candles_is_still_forming(raw):
    answer = json.loads(raw.api("GET", f"{URL}/0/public/OHLC?pair=ETHUSD&interval=60&since=1", {}).body)[
        "result"
    ]
    rows = answer["XETHZUSD"]
    assert (len(rows), rows[-2][0], rows[-1][0]) == (720, answer["last"], raw.time.now())


def test_ccxt_places_reads_and_cancels(tmp_path, user_env):
    with practice_process(tmp_path, user_env, "--exchange", "kraken") as config:
        import ccxt

        kraken = ccxt.kraken({"apiKey": KEY, "secret": SECRET, "enableRateLimit": False})
        kraken.urls["api"] = dict.fromkeys(kraken.urls["api"], config.kraken.url)
        assert {"BTC/EUR", "DOGE/USD", "ETH/BTC"} <= set(kraken.load_markets())

        ticker = kraken.fetch_ticker("BTC/EUR")
        price = round(ticker["bid"] * 0.9, 1)
        order = kraken.create_order("BTC/EUR", "limit", "buy", 0.001, price, {"postOnly": True})
        found = kraken.fetch_order(order["id"])
        assert (found["status"], found["price"], found["postOnly"]) == ("open", price, True)
        assert [each["id"] for each in kraken.fetch_open_orders()] == [order["id"]]
        assert kraken.fetch_balance()["EUR"]["used"] == pytest.approx(price * 0.001 * 1.008, abs=1e-4)
        kraken.cancel_order(order["id"])
        assert [each["status"] for each in kraken.fetch_closed_orders()] == ["canceled"]

        kraken.create_order("BTC/EUR", "limit", "buy", 0.001, round(ticker["ask"] * 1.02, 1))
        assert [(each["symbol"], each["amount"]) for each in kraken.fetch_my_trades()] == [("BTC/EUR", 0.001)]
        assert kraken.fetch_trading_fee("BTC/EUR")["maker"] == 0.004
        assert len(kraken.fetch_ohlcv("BTC/EUR", "1d")) == 720
        with pytest.raises(ccxt.InsufficientFunds):
            kraken.create_order("BTC/EUR", "limit", "buy", 1000, price)
