"""What is particular to Kraken: signing, ids, errors, nonces, rate counters, names and paging."""

import base64
import json
from datetime import datetime
from decimal import Decimal
from random import Random
from uuid import UUID

import pytest

from pyca.exchange import (
    KeyRefused,
    NoncesUnusable,
    OrderNotFound,
    OutcomeUnknown,
    Refused,
    RetryLater,
    Role,
    RoleMissing,
    UnclearRefusal,
    UnreadableBalance,
)
from pyca.exchange.http.recording import Recorder
from pyca.exchange.kraken.client_ids import KrakenClientIds
from pyca.exchange.kraken.practice.api import KEY, SECRET, TRADING
from pyca.exchange.kraken.wire import signature
from pyca.exchange.venue import ClientId
from pyca.model import DAY, HOUR, MINUTE, FeeRates, Side, UnreadableRow
from tests.exchange.kraken.rig import Rig, error, result
from tests.world import START


@pytest.fixture
def rig():
    return Rig()


def test_the_signature():
    body = b"nonce=1616492376594&ordertype=limit&pair=XBTUSD&price=37500&type=buy&volume=1.25"
    assert signature("/0/private/AddOrder", "1616492376594", body, base64.b64decode(SECRET)) == (
        "1CuEb+6W4vWMpjLXXRP4/5ucendCneh8RxNYPzK7L4vgThuf21XByU3BJwHKedhlicUHqOrOVaYrEeE+scku4Q=="
    )


def test_the_form_of_a_client_id_never_changes():
    ids = KrakenClientIds()
    assert ids.parse("e40605e6-dca1-4069-a55b-900123456789") == ClientId("e40605e6", START)
    made = ids.new("btc", START, Random(0))
    assert made.startswith("e40605e6-dca1-4069-a55b-900")
    for each in (made, ids.new_test(Random(0))):
        assert (str(UUID(each)), UUID(each).version) == (each, 4)


def test_an_id_that_comes_back_in_capitals_and_without_dashes_is_the_same(rig):
    placed = rig.client.place(rig.request())

    def respell(listing):
        for row in listing["open"].values():
            row["cl_ord_id"] = row["cl_ord_id"].replace("-", "").upper()
        return listing

    rig.answers["OpenOrders"] = respell
    assert rig.connect().find_orders(placed.client_id) == [placed]


@pytest.mark.parametrize("clock_error", [0, -25, 25])
def test_an_order_is_post_only_and_expires_by_krakens_clock(rig, clock_error):
    rig.machine.error = clock_error
    rig.client.place(request := rig.request(quantity="0.00010"))
    (sent,) = rig.sent("AddOrder")
    assert 15 <= datetime.fromisoformat(sent.pop("deadline")).timestamp() - START <= rig.venue.flight_time
    terms = {
        "pair": "XXBTZEUR",
        "type": "buy",
        "ordertype": "limit",
        "volume": "0.0001",
        "oflags": "post,fciq",
    }
    assert sent == terms | {"nonce": sent["nonce"], "price": sent["price"], "cl_ord_id": request.client_id}


@pytest.mark.parametrize(
    ("errors", "kind"),
    [
        (["EOrder:Insufficient funds"], Refused),
        (["EGeneral: Invalid arguments: volume"], Refused),
        (["EOrder:Invalid price:XBT/EUR price can only be specified up to 1 decimals."], Refused),
        (["EService:Market in cancel_only mode", "WGeneral:Soon"], Refused),
        (["EOrder:Rate limit exceeded"], Refused),
        (["EAPI:Invalid key"], KeyRefused),
        (["EAuth:Account temporary disabled"], KeyRefused),
        (["EGeneral:Permission denied"], RoleMissing),
        (["EAPI:Rate limit exceeded"], RetryLater),
        (["EService:Throttled: 1767225700"], RetryLater),
        (["EGeneral:Temporary lockout"], RetryLater),
        (["EGeneral:Invalid arguments:cl_ord_id not unique"], OutcomeUnknown),
        (["EService:Deadline elapsed"], OutcomeUnknown),
        (["EAPI:Invalid nonce"], OutcomeUnknown),
        (["EOrder:Insufficient funds", "EGeneral:Internal error"], OutcomeUnknown),
        (["EOrder:Unknown order"], UnclearRefusal),
        (["EOrder:Never seen before"], UnclearRefusal),
        (["WGeneral:A warning, and no result"], OutcomeUnknown),
    ],
)
def test_only_a_known_error_proves_that_no_order_exists(rig, errors, kind):
    rig.answers["AddOrder"] = error(*errors)
    with pytest.raises(kind) as failure:
        rig.client.place(rig.request())
    assert isinstance(failure.value, KeyRefused) is issubclass(kind, KeyRefused)
    assert isinstance(failure.value, UnclearRefusal) is (kind is UnclearRefusal)
    assert len(rig.sent("AddOrder")) == 1


def test_a_refusal_that_comes_with_an_order_id_is_doubt(rig):
    body = {"error": ["EOrder:Insufficient funds"], "result": {"txid": ["OAAAAA-BBBBB-CCCCCC"]}}
    rig.answers["AddOrder"] = result(None)._replace(body=json.dumps(body).encode())
    with pytest.raises(OutcomeUnknown):
        rig.client.place(rig.request())


def test_an_order_stands_though_the_look_at_it_is_refused(rig):
    rig.answers["QueryOrders"] = error("EAPI:Invalid key")
    assert rig.client.place(rig.request()).is_live


def test_a_number_is_never_sent_as_the_id_to_cancel(rig):
    with pytest.raises(OrderNotFound):
        rig.client.cancel("0")
    assert not rig.calls


@pytest.mark.parametrize(
    ("said", "most", "free_after"),
    [
        ("EAPI:Invalid key", 5, 1200),
        ("EGeneral:Temporary lockout", 1, 1200),
        (f"EService:Throttled: {START + 700}", 1, 110),
    ],
)
def test_kraken_is_left_alone_where_calling_on_would_bring_a_lockout(rig, said, most, free_after):
    rig.answers["BalanceEx"] = error(said)
    for _ in range(600):
        with pytest.raises((KeyRefused, RetryLater), match=said):
            rig.client.balances()
        rig.time.sleep(1)
    assert len(rig.sent("BalanceEx")) == most
    rig.answers.clear()
    rig.time.sleep(free_after)
    assert rig.client.balances()["BTC"] == 1


def test_a_secret_that_is_not_base64_is_never_sent(rig):
    with pytest.raises(KeyRefused, match="base64"):
        rig.connect(secret="not_base64!").balances()
    assert not rig.calls


def test_a_missing_permission_is_named(rig):
    rig.api.keys[KEY] = TRADING[:3]
    assert rig.client.roles() == {Role.AUDITOR}
    with pytest.raises(RoleMissing, match="Create & Modify Orders"):
        rig.client.place(rig.request())


def test_a_record_holds_no_account_number(rig):
    recorder = Recorder(rig, rig.time, rig.venue.unpack)
    rig.venue.connect(rig.time, rig.face.credentials, recorder).roles()
    assert "query-funds" in recorder.as_json() and "AA00" not in recorder.as_json()


def test_processes_share_a_keys_nonce_and_counter_and_each_key_has_its_own_file(rig, tmp_path):
    rig.api.keys["other"] = TRADING
    clients = [rig.connect(tmp_path / "live-nonce.json", key) for key in (KEY, KEY, "other")]
    for _ in range(30):
        rig.machine.error = -rig.machine.error or 10
        for client in clients:
            client.open_orders()
    assert (len(rig.sent("OpenOrders")), rig.api.rate_errors) == (90, 0)
    files = list(tmp_path.glob("*.json"))
    assert len(files) == 2 and not any(KEY in path.name + path.read_text() for path in files)


@pytest.mark.parametrize(
    "content",
    [
        "",
        "[1]",
        '{"version": 1, "milliseconds": 1e30, "counter": [1e9, 0]}',
        '{"version": 1, "counter": "x"}',
    ],
)
def test_a_damaged_nonce_file_neither_stops_calls_nor_spoils_the_key(rig, tmp_path, content):
    rig.connect(tmp_path / "nonce.json").balances()
    next(tmp_path.glob("*.json")).write_text(content)
    rig.time.sleep(1)
    rig.connect(tmp_path / "nonce.json").balances()
    assert (rig.api.last_nonces[KEY], rig.time.now()) == ((START + 1) * 1000, START + 1)


def test_a_mark_a_little_ahead_is_passed_and_one_far_ahead_needs_a_new_key(rig):
    rig.api.last_nonces[KEY] = (START + 60) * 1000
    assert rig.client.balances()["BTC"] == 1
    rig.api.last_nonces[KEY], rig.calls = START * 10**9, []
    with pytest.raises(NoncesUnusable, match="make a new key"):
        rig.client.balances()
    assert len(rig.calls) == 4


@pytest.mark.parametrize(("tier", "drain"), [("starter", 0.33), ("intermediate", 0.5), ("pro", 1)])
def test_each_tier_is_kept_to_and_used(tier, drain):
    rig = Rig(tier)
    for _ in range(200):
        rig.client.cancel(rig.client.place(rig.request()).order_id)
    assert rig.api.rate_errors == 0
    began = rig.time.now()
    for _ in range(200):
        rig.client.balances()
    assert rig.api.rate_errors == 0 and rig.time.now() - began <= 201 / drain


@pytest.mark.parametrize("surprise", [{"tier": "starter"}, {"history_cost": 4}])
def test_a_counter_that_is_stricter_than_thought_slows_pyca_down(surprise):
    rig = Rig("pro")
    setattr(rig.api if "tier" in surprise else rig.api.oddities, *next(iter(surprise.items())))
    rig.time.sleep(HOUR)
    for _ in range(100):
        assert list(rig.client.trades(0)) == []
    assert rig.api.rate_errors == 1


def test_public_calls_are_spaced_a_second_apart(rig):
    for _ in range(64):
        rig.client.quote("btceur")
    assert rig.time.now() - START >= 60


def test_krakens_own_name_for_a_market_gets_a_hint(rig):
    with pytest.raises(Refused, match="pyca calls it btceur"):
        rig.client.market("xbteur")


def test_a_new_market_is_found_without_asking_for_the_list_each_time(rig):
    for _ in range(20):
        with pytest.raises(Refused):
            rig.client.market("adaeur")
    rig.exchange.set_market(rig.face.market("adaeur", 0.5))
    rig.time.sleep(10 * MINUTE)
    assert rig.client.market("adaeur").base == "ADA"
    assert rig.sent("AssetPairs").count({}) == 2


def test_the_same_pair_on_another_venue_is_passed_over(rig):
    rig.answers["AssetPairs"] = lambda pairs: pairs | {"XBTEUR:BTNL": pairs["XXBTZEUR"]}
    rig.client.quote("btceur")
    assert rig.sent("Ticker") == [{"pair": "XXBTZEUR"}]


def test_what_earns_rewards_can_be_spent_but_not_credit_or_stakes(rig):
    rig.answers["BalanceEx"] = result(
        {
            "XXBT": {"balance": "1", "hold_trade": "0.25"},
            "XBT.F": {"balance": 2, "hold_trade": 0},
            "XXBT.F": {"balance": "4", "hold_trade": "0"},
            "XBT.M": {"balance": "8", "hold_trade": "0"},
            "ZEUR": {"balance": "10", "hold_trade": "0", "credit": "500", "credit_used": "0"},
            "XETH": {"balance": None},
            "ETH.F": {"balance": "1", "hold_trade": "0"},
        }
    )
    balances = rig.client.balances()
    assert (balances["BTC"], balances["EUR"], balances["SOL"]) == (Decimal("6.75"), 10, 0)
    with pytest.raises(UnreadableBalance):
        balances["ETH"]


@pytest.mark.parametrize(
    ("maker", "rates"), [({"XXBTZEUR": {"fee": "-0.02"}}, ("0", "0.008")), (None, ("0.008", "0.008"))]
)
def test_a_rebate_is_no_fee_and_a_flat_rate_is_both(rig, maker, rates):
    rig.answers["TradeVolume"] = result({"fees": {"XXBTZEUR": {"fee": "0.8000"}}, "fees_maker": maker})
    assert rig.client.fee_rates("btceur") == FeeRates(*map(Decimal, rates))


def test_a_length_of_candle_that_kraken_lacks_is_refused(rig):
    with pytest.raises(Refused, match="no 6h candles"):
        rig.client.candles("btceur", 6 * HOUR)


def test_a_trade_of_an_order_that_rested_long_and_was_dropped_still_gets_its_client_id(rig):
    placed = rig.client.place(rig.request())
    rig.time.sleep(9 * DAY)
    rig.exchange.fill(placed.order_id)
    rig.api.oddities.forgets_finished = True
    assert [each.client_id for each in rig.connect().trades(rig.time.now() - HOUR)] == [placed.client_id]


def test_a_trade_that_shows_before_its_order_is_joined_later(rig):
    placed, client = rig.client.place(rig.request()), rig.connect()
    rig.exchange.fill(placed.order_id)
    rig.answers |= {"QueryOrders": result({}), "ClosedOrders": result({"closed": {}, "count": 0})}
    assert [each.client_id for each in client.trades(0)] == [None]
    rig.answers.clear()
    assert [each.client_id for each in client.trades(0)] == [placed.client_id]


def test_orders_are_looked_up_once_for_their_trades(rig):
    for _ in range(120):
        rig.exchange.owner_trade("btceur", Side.BUY, Decimal(70_000), Decimal("0.0001"))
    assert list(rig.client.trades(0)) == list(rig.client.trades(0))
    assert (len(rig.sent("TradesHistory")), len(rig.sent("QueryOrders")), rig.sent("ClosedOrders")) == (
        4,
        3,
        [],
    )


@pytest.mark.parametrize("has_cursors", [True, False])
def test_trades_that_arrive_between_pages_hide_and_repeat_none(rig, has_cursors):
    def trade():
        return rig.exchange.owner_trade("btceur", Side.BUY, Decimal(70_000), Decimal("0.0001"))

    earlier = [trade() for _ in range(250)]
    rig.api.oddities.has_cursors = has_cursors
    rig.answers["TradesHistory"] = lambda page: trade() and page
    assert list(rig.client.trades(0)) == earlier


def test_pages_that_never_move_on_are_an_error(rig):
    rig.answers["TradesHistory"] = result({"trades": {}, "cursor": {"next": "again"}})
    with pytest.raises(RetryLater, match="do not move on"):
        list(rig.client.trades(0))


def test_a_row_without_its_client_id_does_not_prove_the_order_absent(rig):
    placed = rig.client.place(rig.request())
    rig.answers["OpenOrders"] = lambda listing: listing["open"][placed.order_id].pop("cl_ord_id") and listing
    with pytest.raises(RetryLater):
        rig.connect().find_orders(placed.client_id)


def test_an_unreadable_row_says_whose_it_is_and_hides_no_other(rig):
    first, second = (rig.client.place(rig.request()) for _ in range(2))
    fills = [rig.exchange.fill(each.order_id, Decimal("0.0001")) for each in (first, second)]
    rig.api.oddities.garbled_trades = {fills[0].trade_id}
    garbled = UnreadableRow(first.client_id, first.order_id, fills[0].trade_id, "`price` is not a number")
    assert list(rig.client.trades(0)) == [garbled, fills[1]]
    rig.answers["OpenOrders"] = lambda listing: listing["open"][first.order_id].update(vol=None) or listing
    rows = rig.client.open_orders()
    assert [(type(row) is UnreadableRow, row.client_id) for row in rows] == [
        (True, first.client_id),
        (False, second.client_id),
    ]


def test_dates_put_on_the_key_while_pyca_runs_do_not_make_a_filled_order_look_absent(rig):
    placed = rig.client.place(rig.request())
    assert rig.client.find_orders(placed.client_id) == [placed]
    rig.exchange.fill(placed.order_id)
    stranger = rig.connect()  # it has no client id to go by
    assert stranger.find_orders(rig.request().client_id) == []
    rig.api.key_settings["query_to"] = str(START - DAY)
    rig.answers |= {"QueryOrders": result({}), "ClosedOrders": result({"closed": {}, "count": 0})}
    with pytest.raises(KeyRefused, match="only part"):
        rig.client.find_orders(placed.client_id)
    for client in (rig.client, stranger):
        with pytest.raises(KeyRefused, match="only part"):
            client.order_status(placed.order_id)


@pytest.mark.parametrize("call", ["AddOrder", "CancelOrder"])
@pytest.mark.parametrize(
    ("said", "symbol", "waits"),
    [
        ("EOrder:Rate limit exceeded", "btceur", True),
        ("EOrder:Rate limit exceeded", "etheur", False),
        ("EOrder:Domain rate limit exceeded", "btceur", True),
        ("EOrder:Domain rate limit exceeded", "etheur", True),
    ],
)
def test_a_full_counter_of_orders_holds_back_the_markets_that_it_covers(rig, call, said, symbol, waits):
    placed = rig.client.place(rig.request())
    rig.answers[call] = error(said)
    with pytest.raises(Refused, match=said):
        rig.client.place(rig.request()) if call == "AddOrder" else rig.client.cancel(placed.order_id)
    rig.answers.clear()
    began = rig.time.now()
    rig.client.place(rig.request(symbol, "0.01"))
    assert (rig.time.now() - began >= 9) is waits


def test_the_owners_trailing_stop_is_nobodys_and_hides_no_order(rig):
    placed = rig.client.place(rig.request())

    def with_stop(listing):
        row = listing["open"][placed.order_id]
        terms = row["descr"] | {"ordertype": "trailing-stop", "price": "+15.0000%"}
        listing["open"]["OAAAAA-BBBBB-CCCCCC"] = row | {"cl_ord_id": None, "descr": terms}
        return listing

    rig.answers["OpenOrders"] = with_stop
    ours, theirs = rig.client.open_orders()
    assert (ours, theirs.client_id, theirs.order_id) == (placed, None, "OAAAAA-BBBBB-CCCCCC")
