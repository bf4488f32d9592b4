"""A request with no clear answer."""

import json
from decimal import Decimal

import pytest

from pyca.errors import PycaError
from pyca.exchange.http import TransportError
from pyca.model import DAY, HOUR, MINUTE
from tests.withdrawals.gemini import LIST, SEND
from tests.withdrawals.world import ELSEWHERE
from tests.world import Crash, answer, lose_reply, lose_request

NEW_REASON = answer(400, b'{"result": "error", "reason": "SomethingNew", "message": "not today"}')


def ids(wallets):
    return [each["clientTransferId"] for each in wallets.requests]


@pytest.mark.parametrize("left_out", [set(), {"destination", "withdrawalId"}])
def test_a_lost_reply_is_unknown_until_the_list_shows_it(wallets, left_out):
    wallets.api.transfers.left_out = left_out
    wallets.transfers.listing_delay = 5 * HOUR
    assert wallets.run_with({SEND: lose_reply}).state == "unknown"
    assert wallets.run(after=2 * HOUR).state == "unknown"
    wallets.buy(5)
    wallets.run(after=HOUR)
    assert wallets.run(after=3 * HOUR).why == "day"
    (recorded,) = wallets.recorded()
    assert (len(wallets.requests), recorded.amount, len(recorded.tx_hash)) == (1, Decimal("0.99995"), 64)
    assert sum("sent 0.99995 BTC" in alert for alert in wallets.alerts) == 1


@pytest.mark.parametrize(
    "fault",
    [
        lose_request,
        NEW_REASON,
        answer(429),
        answer(500),
        answer(200, b'{"result": "error", "reason": "InsufficientFunds"}'),
        answer(
            200,
            json.dumps(
                {"withdrawalId": "1", "amount": "1", "currency": "BTC", "address": ELSEWHERE}
            ).encode(),
        ),
    ],
)
def test_a_request_that_did_nothing_goes_again_after_an_hour_as_it_was(wallets, fault):
    assert wallets.run_with({SEND: fault}).state == "unknown"
    wallets.buy(1)
    assert wallets.run(after=59 * MINUTE).state == "unknown"
    assert wallets.run_with({LIST: answer(503)}, after=HOUR).state == "unknown"
    assert wallets.run().state == "sent"
    first, second = ({key: each[key] for key in each if key != "nonce"} for each in wallets.requests)
    assert first == second


def test_after_a_crash_the_hour_starts_with_the_next_pass(wallets):
    def crash(send):
        raise Crash

    with pytest.raises(Crash):
        wallets.run_with({SEND: crash})
    assert wallets.run(after=DAY).state == "unknown"
    assert wallets.run(after=HOUR + 1).state == "sent"
    assert len(set(ids(wallets))) == 1


def test_coins_that_are_leaving_are_noticed_though_new_ones_hide_the_fall(wallets):
    wallets.transfers.listing_delay = wallets.transfers.confirmation_time = 5 * HOUR
    wallets.run_with({SEND: lose_reply})
    wallets.buy(2)
    assert wallets.run(after=2 * HOUR).state == "unknown"


def test_a_lower_balance_holds_it_until_the_owner_has_looked(wallets):
    with pytest.raises(PycaError, match="no withdrawal of BTC is in doubt"):
        wallets.run(never_left="btc")
    wallets.run_with({SEND: lose_request})
    wallets.buy("-0.5")
    assert wallets.run(after=2 * HOUR).state == "unknown"
    assert "pyca withdraw --never-left BTC" in wallets.alerts[-1]
    assert wallets.run(never_left="btc").why == "day"
    assert wallets.run(after=DAY).amount == Decimal("0.49995")
    assert len(set(ids(wallets))) == 1


def test_the_owners_listed_withdrawal_explains_a_lower_balance(wallets):
    wallets.run_with({SEND: lose_request})
    wallets.transfers.approve("bitcoin", ELSEWHERE)
    wallets.transfers.withdraw("BTC", Decimal("0.5"), "bitcoin", ELSEWHERE)
    assert wallets.run(after=2 * HOUR).why == "day"
    assert wallets.run(after=DAY).amount == Decimal("0.4999")


def test_an_id_that_is_refused_again_is_given_up_only_after_a_day(wallets):
    wallets.run_with({SEND: lose_request})
    wallets.run_with({SEND: NEW_REASON}, after=2 * HOUR)
    outcome = wallets.run(after=2 * HOUR)
    assert (outcome.state, "SomethingNew (not today)" in outcome.reason) == ("blocked", True)
    assert wallets.run(after=DAY).state == "sent"
    first, second, third = ids(wallets)
    assert first == second != third


def test_a_clear_no_leaves_no_doubt(wallets):
    def fee_rises(send):
        wallets.transfers.fees["BTC"] *= 2
        return send()

    def no_connection(send):
        raise TransportError("refused", sent=False)

    assert wallets.run_with({SEND: fee_rises}).state == "blocked"
    assert "InsufficientFunds" in wallets.alerts[0]
    assert wallets.run_with({SEND: no_connection}).state == "blocked"
    assert wallets.run().amount == Decimal("0.9999")


def test_a_machine_that_sleeps_in_mid_pass_sends_nothing(wallets):
    def sleep(send):
        wallets.time.sleep(HOUR)
        return send()

    assert wallets.run_with({f"{SEND}/feeEstimate": sleep}).state == "blocked"
    assert not wallets.requests
    assert wallets.run().state == "sent"


def test_a_receipt_with_an_earlier_withdrawals_id_does_not_prove_that_nothing_left(wallets):
    def with_the_first_id(send):
        reply = send()
        document = json.loads(reply.body) | {"withdrawalId": wallets.recorded()[0].exchange_id}
        return reply._replace(body=json.dumps(document).encode())

    wallets.run()
    wallets.buy(1)
    wallets.transfers.listing_delay = 5 * HOUR
    wallets.run_with({SEND: with_the_first_id}, after=2 * DAY)
    wallets.buy("0.5")
    assert (wallets.run(after=2 * HOUR).state, len(wallets.paid)) == ("unknown", 2)
    assert (wallets.run(after=4 * HOUR).why, len(wallets.recorded())) == ("day", 2)


@pytest.mark.parametrize(("takes", "alerts"), [(DAY, 0), (30 * DAY, 1)])
def test_one_that_the_exchange_sits_on_is_told_once_after_two_days(wallets, takes, alerts):
    wallets.transfers.confirmation_time = takes
    wallets.run()
    wallets.run(after=47 * HOUR)
    assert len(wallets.alerts) == 1
    for _ in range(3):
        wallets.run(after=DAY)
    assert ["has still not shown it as done" in alert for alert in wallets.alerts[1:]] == [True] * alerts
    assert len(wallets.paid) == 1
