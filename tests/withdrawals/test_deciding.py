"""How much goes, and when."""

import json
from decimal import Decimal

import pytest

from pyca.exchange.http import Reply
from pyca.model import DAY, HOUR, MINUTE, Quote
from tests.exchange.world import sell
from tests.withdrawals.gemini import LIST, SEND
from tests.withdrawals.world import ELSEWHERE, ETH_HOME, HOME, Wallets, eth_table, table
from tests.world import answer, lose_request


def edited(change):
    def fault(send):
        reply = send()
        document = json.loads(reply.body)
        change(document)
        return reply._replace(body=json.dumps(document).encode())

    return fault


def test_all_goes_but_keep_and_the_fee(tmp_path):
    wallets = Wallets(tmp_path, table(keep="0.25"), balances={"BTC": "1.0000000099999999999"})
    outcome = wallets.run()
    assert (outcome.state, outcome.amount, outcome.fee) == ("sent", Decimal("0.74995"), Decimal("0.00005"))
    assert [(each.address, each.amount) for each in wallets.paid] == [(HOME, Decimal("0.74995"))]
    (alert,) = wallets.alerts
    assert f"sent 0.74995 BTC to {HOME} on bitcoin, for a fee of 0.00005 BTC" in alert


@pytest.mark.parametrize(
    ("above", "balance", "state"),
    [
        ("2000 USD", "0.02505", "waiting"),
        ("2000 USD", "0.02505001", "sent"),
        ("0.05 btc", "0.05005", "waiting"),
        ("0.05 BTC", "0.05005001", "sent"),
        ("2000 USD", "-0.00000001", "waiting"),
    ],
)
def test_the_threshold_is_measured_after_the_fee(tmp_path, above, balance, state):
    assert Wallets(tmp_path, table(above=above), balances={"BTC": balance}).run().state == state


def test_a_high_fee_is_waited_out_and_told_once_it_lingers(wallets):
    wallets.transfers.fees["BTC"] = Decimal("0.005")
    assert "0.5025% of 0.995 BTC" in wallets.run().reason
    assert wallets.run(after=7 * DAY).state == "waiting"
    assert not wallets.alerts
    for _ in range(3):
        wallets.run(after=DAY)
    assert len(wallets.alerts) == 1
    wallets.transfers.fees["BTC"] = Decimal("0.004")
    assert wallets.run(after=HOUR).amount == Decimal("0.996")


def test_coins_that_an_order_or_an_uncleared_deposit_holds_stay(wallets):
    wallets.exchange.place(sell(price="90000", quantity="0.6"))
    wallets.transfers.uncleared["BTC"] = Decimal("0.39")
    assert "holds 0.99 BTC for open orders, or until a deposit clears" in wallets.run().reason
    wallets.transfers.uncleared.clear()
    assert wallets.run(after=HOUR).amount == Decimal("0.39995")
    assert len(wallets.exchange.open_orders()) == 1


@pytest.mark.parametrize("loses_journal", [False, True])
def test_once_a_day_even_without_the_journal(wallets, loses_journal):
    wallets.run()
    wallets.buy(1)
    for after in (1, HOUR, DAY - HOUR - MINUTE):
        if loses_journal:
            wallets.lose_journal()
        assert wallets.run(after).state == "waiting"
    assert wallets.run(after=2 * MINUTE).state == "sent"
    assert [each.amount for each in wallets.recorded()] == [Decimal("0.99995")] * 2


@pytest.mark.parametrize("pages_forward", [True, False])
@pytest.mark.parametrize("deposits", [0, 49, 50, 130])
def test_the_owners_own_withdrawal_counts_behind_any_number_of_deposits(wallets, deposits, pages_forward):
    wallets.api.transfers.pages_forward = pages_forward
    wallets.transfers.approve("bitcoin", ELSEWHERE)
    wallets.transfers.withdraw("BTC", Decimal("0.1"), "bitcoin", ELSEWHERE)
    for _ in range(deposits):
        wallets.time.sleep(1)
        wallets.transfers.deposit("USD", Decimal(1))
    assert wallets.run(after=HOUR).why == "day"
    assert wallets.run(after=DAY).state == "sent"
    assert len(wallets.recorded()) == 1


def test_a_list_that_cannot_be_read_whole_sends_nothing(wallets):
    wallets.api.transfers.pages_forward = False
    for _ in range(60):
        wallets.time.sleep(1)
        wallets.transfers.deposit("BTC", Decimal("0.01"))
    assert wallets.run().state == "blocked"
    assert wallets.run(after=DAY + HOUR).state == "sent"


@pytest.mark.parametrize(
    "row",
    [
        {"type": "Withdrawal", "currency": "btc", "amount": None},
        {"type": "Withdrawal"},
        {"type": "SomethingNew", "currency": "BTC"},
        {"type": "Withdrawal", "currency": "BTC", "timestampms": "soon"},
    ],
)
def test_a_row_that_may_be_a_withdrawal_counts_as_one(wallets, row):
    row = {"timestampms": int(wallets.time.now() * 1000)} | row
    assert wallets.run_with({LIST: edited(lambda rows: rows.append(row))}).state in ("waiting", "blocked")
    assert not wallets.requests


def test_only_an_active_address_is_used(wallets):
    wallets.transfers.remove("bitcoin", HOME)
    wallets.transfers.approve("litecoin", HOME)
    wallets.transfers.approve("bitcoin", ELSEWHERE)
    for _ in range(2):
        assert wallets.run(after=HOUR).why == "unapproved"
    assert len(wallets.alerts) == 1
    wallets.transfers.approve("bitcoin", HOME, after=7 * DAY)
    outcome = wallets.run()
    assert (outcome.state, "active at Thu 2026-01-08" in outcome.reason) == ("waiting", True)
    assert not wallets.requests
    assert wallets.run(after=7 * DAY).state == "sent"


def test_case_matters_in_an_address_only_where_it_is_part_of_it(tmp_path):
    legacy = "1BvBMSEYstWetqTFn5Au4m4GFg7xJaNVN2"
    wallets = Wallets(tmp_path, table(address=legacy), eth_table(), balances={"BTC": 1, "ETH": "10.1234567"})
    wallets.transfers.addresses.clear()
    wallets.transfers.approve("bitcoin", legacy.lower())
    wallets.transfers.approve("ethereum", ETH_HOME.lower())
    assert [each.state for each in wallets.withdrawer().run()] == ["blocked", "sent"]
    assert wallets.paid[0].amount == Decimal("10.122956")


def test_a_memo_goes_with_it(tmp_path):
    plan = table(
        coin="XRP", network="xrpl", address="rHb9CJAWyB4rj91VRWn96DkukG4bwdtyTh", memo=0, above="10 XRP"
    )
    wallets = Wallets(tmp_path, plan, balances={"XRP": 100})
    assert "with the memo 0" in wallets.run().reason
    assert wallets.paid[0].memo == "0"


def test_a_preview_sends_writes_and_tells_nothing(wallets, tmp_path):
    (outcome,) = wallets.withdrawer().preview()
    assert (outcome.state, outcome.amount) == ("ready", Decimal("0.99995"))
    assert not (wallets.requests or wallets.alerts or wallets.paths.journal.exists())


@pytest.mark.parametrize(
    "faults",
    [
        {LIST: answer(503)},
        {LIST: answer(200, b"{}")},
        {"/v1/balances": edited(lambda rows: rows[0].pop("availableForWithdrawal"))},
        {"/v1/approvedAddresses/account/bitcoin": lose_request},
        {f"{SEND}/feeEstimate": edited(lambda row: row.update(fee=-1))},
        {f"{SEND}/feeEstimate": edited(lambda row: row.update(currency="ETH"))},
    ],
)
def test_whatever_cannot_be_read_blocks_and_is_told_once_and_so_is_its_end(wallets, faults):
    for _ in range(3):
        assert wallets.run_with(faults, after=HOUR).state == "blocked"
    assert (len(wallets.requests), len(wallets.alerts)) == (0, 1)
    wallets.buy(-1)
    wallets.run(after=HOUR)
    assert "all is well again" in wallets.alerts[1]


def test_a_stale_balance_is_not_acted_on(wallets):
    wallets.plan(table(above="2 BTC"))
    wallets.run()
    wallets.buy(2)
    stale = edited(lambda rows: rows[0].update(_timestamp="2025-12-31T00:00:00Z"))
    assert "an older balance" in wallets.run_with({"/v1/balances": stale}, after=HOUR).reason


def test_a_dead_market_gives_no_price(wallets):
    wallets.exchange.set_quote("btcusd", Quote(Decimal(10**9), Decimal(1)))
    assert "give `above` in BTC" in wallets.run().reason


def test_a_wrong_clock_cannot_shorten_the_day(wallets):
    wallets.run()
    wallets.buy(1)
    wallets.clock.error = 2 * DAY
    assert "clock" in wallets.run(after=HOUR).reason
    assert len(wallets.requests) == 1


def test_a_fault_of_the_key_names_this_key(wallets):
    wallets.api.secret = "another"
    assert "set PYCA_WITHDRAW_KEY and PYCA_WITHDRAW_SECRET" in wallets.run().reason
    wallets.api.secret, wallets.api.nonce = "practice", "time"
    assert 'set withdraw_nonce = "time"' in wallets.run().reason
    wallets.document["gemini"] = wallets.document["gemini"] | {"withdraw_nonce": "time"}
    wallets.plan(table())
    wallets.api.key_roles[wallets.credentials.key] = ("Trader",)
    assert "lacks the Fund Manager role" in wallets.run().reason
    assert not wallets.requests


def test_an_alert_that_fails_waits_for_the_next_pass(wallets):
    wallets.alerts_fail = True
    wallets.run()
    wallets.alerts_fail = False
    for _ in range(2):
        wallets.run(after=HOUR)
    assert [alert.split("\n")[0] for alert in wallets.alerts] == ["pyca (sandbox): withdrawn"]


def test_an_account_with_no_list_of_addresses_is_told_at_once_to_add_one(wallets):
    body = b'{"result": "error", "reason": "CryptoAddressWhitelistsNotEnabled", "message": "no"}'
    outcome = wallets.run_with({"/v1/approvedAddresses/account/bitcoin": lambda send: Reply(400, {}, body)})
    assert outcome.why == "unapproved" and not wallets.requests
    assert "add it on Gemini's site" in wallets.alerts[0]


def test_a_long_wait_is_told_once_though_outages_break_it_up(wallets):
    wallets.transfers.fees["BTC"] = Decimal("0.005")
    for _ in range(5):
        assert wallets.run(after=3 * DAY).why == "fee"
        assert wallets.run_with({LIST: answer(503)}, after=HOUR).why == "unreadable"
    (alert,) = wallets.alerts
    assert "`max_fee`" in alert


def test_a_day_that_never_ends_is_told(wallets):
    wallets.transfers.approve("bitcoin", ELSEWHERE)
    for _ in range(10):
        wallets.transfers.withdraw("BTC", Decimal("0.001"), "bitcoin", ELSEWHERE)
        assert wallets.run(after=23 * HOUR).why == "day"
    (alert,) = wallets.alerts
    assert "once a day" in alert


def test_a_pass_that_breaks_says_so_and_what_it_sent(tmp_path):
    def bug(send):
        raise RuntimeError(wallets.credentials.secret)

    wallets = Wallets(tmp_path, table(), eth_table(), balances={"BTC": 1, "ETH": 5})
    with pytest.raises(RuntimeError):
        wallets.run_with({"/v1/approvedAddresses/account/ethereum": bug})
    (alert,) = wallets.alerts
    assert "sent 0.99995 BTC" in alert and "RuntimeError" in alert
    assert wallets.credentials.secret not in alert
