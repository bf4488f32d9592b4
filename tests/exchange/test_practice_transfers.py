"""The practice exchange's withdrawals, as Gemini's specification describes them."""

import base64
import json
import uuid
from decimal import Decimal
from itertools import count

import pytest

from pyca.clock import VirtualClock
from pyca.exchange.gemini.practice.api import KEY, SECRET, WITHDRAW_KEY, PracticeApi
from pyca.exchange.gemini.wire import signature
from pyca.model import DAY, HOUR
from tests.exchange.world import START, URL, paper, sell

SEND = "/v2/withdraw/bitcoin/btc"


class Account:
    def __init__(self):
        self.clock = VirtualClock(START)
        self.exchange = paper(self.clock, BTC=2)
        self.api = PracticeApi(self.exchange, self.clock)
        self.transfers = self.api.transfers.account
        self.transfers.approve("bitcoin", "home")
        self.nonces = count(1)

    def call(self, path, key=WITHDRAW_KEY, **parameters):
        fields = {"request": path, "nonce": next(self.nonces)} | parameters
        payload = base64.b64encode(json.dumps(fields).encode()).decode()
        headers = {"X-GEMINI-APIKEY": key, "X-GEMINI-PAYLOAD": payload}
        headers["X-GEMINI-SIGNATURE"] = signature(payload, SECRET)
        return json.loads(self.api("POST", URL + path, headers).body)

    def balance(self):
        (row,) = self.call("/v1/balances", showPendingBalances=True)
        return [row[key] for key in ("amount", "available", "availableForWithdrawal", "pendingWithdrawal")]


@pytest.fixture
def account():
    return Account()


def test_each_key_does_one_job(account):
    assert account.call(SEND, KEY, address="home", amount="1")["reason"] == "MissingRole"
    assert account.call("/v1/orders")["reason"] == "MissingRole"
    assert account.call("/v1/roles") == {"isAuditor": False, "isFundManager": True, "isTrader": False}
    assert account.call(f"{SEND}/feeEstimate", KEY, address="home", amount="1")["fee"] == 0.00005


def test_a_withdrawal_is_held_at_once_listed_late_and_confirmed_later(account):
    receipt = account.call(SEND, address="home", amount="1", clientTransferId=str(uuid.uuid4()))
    assert account.balance() == ["2", "0.99995", "0.99995", "1.00005"]
    assert account.call("/v2/transfers") == []
    account.clock.sleep(60)
    (row,) = account.call("/v2/transfers")
    assert (row["status"], row["withdrawalId"]) == ("Pending", receipt["withdrawalId"])
    assert not {"clientTransferId", "txHash"} & row.keys()
    account.clock.sleep(HOUR)
    assert account.balance() == ["0.99995", "0.99995", "0.99995", "0"]
    assert account.call("/v2/transfers")[0]["status"] == "Complete"


def test_a_repeated_id_pays_twice(account):
    same = str(uuid.uuid4())
    for _ in range(2):
        account.call(SEND, address="home", amount="0.5", clientTransferId=same)
    assert account.exchange.totals["BTC"] == Decimal("0.9999")


def test_a_new_address_waits_a_week(account):
    account.call("/v1/approvedAddresses/bitcoin/request", address="new", label="mine")
    account.clock.sleep(7 * DAY - 1)
    rows = account.call("/v1/approvedAddresses/account/bitcoin")["approvedAddresses"]
    assert [row["status"] for row in rows] == ["active", "pending-time"]
    assert account.call(SEND, address="new", amount="1")["result"] == "error"
    account.clock.sleep(1)
    assert account.call(SEND, address="new", amount="1")["amount"] == "1"
    account.call("/v1/approvedAddresses/bitcoin/remove", address="new")
    assert account.call(SEND, address="new", amount="0.1")["result"] == "error"


def test_neither_an_orders_coins_nor_uncleared_ones_can_leave(account):
    account.exchange.place(sell(quantity="1"))
    account.transfers.uncleared["BTC"] = Decimal("0.5")
    assert account.balance() == ["2", "1", "0.5", "0"]
    assert account.call(SEND, address="home", amount="0.5")["reason"] == "InsufficientFunds"
    assert account.call(SEND, address="home", amount="0.49995")["fee"] == "0.00005"


def test_the_list_holds_fifty_at_most_newest_first(account):
    for number in range(1, 61):
        account.clock.sleep(1)
        account.transfers.deposit("USD", Decimal(number))

    def amounts(**terms):
        return [int(row["amount"]) for row in account.call("/v2/transfers", **terms)]

    assert amounts() == list(range(60, 50, -1))
    assert amounts(limit_transfers=500, timestamp=(START + 5) * 1000) == list(range(55, 5, -1))
    assert amounts(currency="BTC") == []
