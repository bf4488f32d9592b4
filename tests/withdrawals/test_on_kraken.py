"""Where withdrawing from Kraken differs."""

import json
from decimal import Decimal

import pytest

from pyca.config.state import OfAnotherExchange
from pyca.exchange.kraken.practice.api import WITHDRAW_KEY
from pyca.exchange.kraken.transfer_replies import may_be_on
from pyca.model import DAY, HOUR, MINUTE
from tests.exchange.kraken.rig import result
from tests.withdrawals.kraken import SEND, KrakenWire
from tests.withdrawals.world import ELSEWHERE, ETH_HOME, HOME, Wallets, eth_table, table
from tests.world import lose_reply


@pytest.fixture
def wallets(tmp_path):
    return Wallets(tmp_path, table(network=None, keep="0.25"), wire=KrakenWire)


def test_the_fee_comes_out_of_what_is_sent_and_keep_is_left(wallets):
    outcome = wallets.run()
    assert (outcome.state, outcome.amount, outcome.fee) == ("sent", Decimal("0.74995"), Decimal("0.00005"))
    assert [(each.address, each.amount) for each in wallets.paid] == [(HOME, outcome.amount)]
    assert wallets.exchange.balances()["BTC"] == Decimal("0.25")


def test_a_lost_reply_is_never_followed_by_a_second_payment(wallets):
    wallets.transfers.listing_delay = 3 * HOUR
    assert wallets.run_with({SEND: lose_reply}).state == "unknown"
    wallets.buy("0.1")
    assert [wallets.run(after).state for after in (MINUTE, HOUR, 2 * HOUR)] == ["unknown"] * 2 + ["waiting"]
    assert len(wallets.paid) == len(wallets.recorded()) == 1


@pytest.mark.parametrize("held_for", [HOUR, 20 * DAY])
def test_one_that_is_cancelled_on_kraken_is_taken_out_of_the_books(wallets, held_for):
    def cancelled(send):
        document = json.loads(send().body)
        return result([row | {"status": "Pending", "status-prop": "canceled"} for row in document["result"]])

    wallets.transfers.listing_delay = MINUTE
    wallets.transfers.confirmation_time = 30 * DAY
    wallets.run()
    wallets.run(after=held_for)
    assert len(wallets.recorded()) == 1
    wallets.run_with({"/0/private/WithdrawStatus": cancelled})
    assert wallets.recorded() == []


def test_a_fee_that_rises_after_its_estimate_is_refused(wallets):
    def raise_the_fee(send):
        wallets.transfers.fees["BTC"] = Decimal("0.01")
        return send()

    assert "Max fee exceeded" in wallets.run_with({SEND: raise_the_fee}).reason
    assert not wallets.paid


def test_only_the_saved_address_that_equals_the_configs_is_used(wallets):
    wallets.transfers.approve("bitcoin", ELSEWHERE)
    wallets.transfers.remove("bitcoin", HOME)
    assert wallets.run().state == "blocked"
    wallets.transfers.approve("bitcoin", HOME, after=HOUR)
    assert (wallets.run().state, wallets.paid) == ("waiting", [])
    wallets.run(HOUR)
    assert [each.address for each in wallets.paid] == [HOME]


def test_a_saved_memo_that_is_not_the_configs_blocks(wallets):
    wallets.api.transfers.memos[HOME] = "77"
    assert "the memo 77" in wallets.run().reason and not wallets.paid


def test_coins_on_hold_wait_and_the_rest_go(wallets):
    wallets.transfers.uncleared["BTC"] = Decimal("0.999")
    assert (wallets.run().state, wallets.paid) == ("waiting", [])
    wallets.transfers.uncleared["BTC"] = Decimal("0.6")
    assert wallets.run(DAY).amount == Decimal("0.39995")


@pytest.mark.parametrize("network", ["ethereum", "arbitrum"])
def test_an_address_that_is_saved_for_two_networks_is_paid_on_the_configs(tmp_path, network):
    wallets = Wallets(tmp_path, eth_table(network=network), balances={"ETH": 5}, wire=KrakenWire)
    for each in ("arbitrum", "ethereum", "optimism"):
        wallets.transfers.approve(each, ETH_HOME)
    wallets.run()
    assert [each.network for each in wallets.paid] == [network]


def test_pyca_never_chooses_between_networks(tmp_path):
    wallets = Wallets(tmp_path, eth_table(), balances={"ETH": 5}, wire=KrakenWire)

    def with_a_new_network(send):
        reply = send()
        row = reply.body[reply.body.index(b"[{") + 1 : -2]
        return reply._replace(body=reply.body.replace(row, row.replace(b"Hex", b"Newnet") + b"," + row))

    outcome = wallets.run_with({"/0/private/WithdrawAddresses": with_a_new_network})
    assert (outcome.state, wallets.paid) == ("blocked", [])
    assert "Ether (Hex); Ether (Newnet)" in outcome.reason


@pytest.mark.parametrize(
    ("method", "networks"),
    [
        ("Ether (Hex)", {"ethereum", "solana"}),
        ("Tether USD (ERC20)", {"ethereum"}),
        ("Tether USD (TRC20)", set()),
        ("ETH - Arbitrum One", {"arbitrum"}),
        ("ETH - Arbitrum Nova", set()),
        ("USDC - Base", {"base"}),
        ("USDC", {"ethereum", "solana"}),
        ("USDC - Avalanche C-Chain", {"avalanche"}),
    ],
)
def test_a_methods_name_rules_networks_out(method, networks):
    assert {
        each for each in ("ethereum", "arbitrum", "base", "avalanche", "solana") if may_be_on(each, method)
    } == networks


@pytest.mark.parametrize(
    ("permissions", "settings", "cause"),
    [
        (["query-funds"], {}, 'lacks "Withdraw Funds"'),
        (["query-funds", "withdraw-funds", "add-withdraw-address"], {}, "add or change withdrawal addresses"),
        (["query-funds", "withdraw-funds"], {"query_to": "1700000000"}, "miss a withdrawal"),
    ],
)
def test_a_key_that_is_unfit_sends_nothing(wallets, permissions, settings, cause):
    wallets.api.keys[WITHDRAW_KEY], wallets.api.key_settings = permissions, settings
    outcome = wallets.run()
    assert (outcome.state, wallets.paid) == ("blocked", []) and cause in outcome.reason


def test_a_journal_of_geminis_is_refused_and_left_as_it_is(tmp_path, wallets):
    gemini = Wallets(tmp_path)
    gemini.paths = wallets.paths
    gemini.run()
    before = gemini.paths.journal.read_bytes()
    with pytest.raises(OfAnotherExchange, match="is a journal of Gemini"):
        wallets.run()
    assert (gemini.paths.journal.read_bytes(), wallets.paid) == (before, [])
