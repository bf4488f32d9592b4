"""What `pyca doctor` says of the second key, the approved list and the fee."""

import json
from decimal import Decimal

import pytest

from pyca.model import DAY
from tests.daemon.rig import KEY
from tests.withdrawals.world import ELSEWHERE, HOME, WALLET_KEY, table

OURS = ("address", "journal", "wallet key", "transfers", "approved", "wallet fee")


@pytest.fixture
def doctor(account, run):
    def checks(code=0, options="--withdrawals"):
        printed = run(f"doctor --json --no-send {options}", code)
        assert "Sentinel" not in printed and not account.transfers.history
        found = [each for each in json.loads(printed)["checks"] if each["name"] in OURS]
        assert all(each["fix"] for each in found if each["status"] in ("warn", "fail"))
        return "\n".join(f"{each['status']} {each['name']}: {each['detail']}" for each in found)

    return checks


@pytest.mark.parametrize("options", ["", "--withdrawals"])
def test_a_sound_setup_passes_every_check(doctor, options):
    assert [line.split(":")[0] for line in doctor(options=options).splitlines()] == [
        f"ok {name}" for name in OURS
    ]


def test_one_key_that_does_both_jobs_is_warned_of(account, doctor, monkeypatch):
    account.api.key_roles[WALLET_KEY] = account.api.key_roles[KEY] = ("FundManager", "Trader")
    assert "warn wallet key: one key does both jobs: it can trade as well" in doctor()
    monkeypatch.setenv("PYCA_WITHDRAW_KEY", KEY)
    assert "warn wallet key: one key does both jobs: it is also the key that trades" in doctor(options="")


def test_a_key_that_cannot_withdraw_fails(account, doctor):
    account.api.key_roles[WALLET_KEY] = ("Auditor",)
    assert "fail wallet key: the withdrawal key lacks the Fund Manager role" in doctor(1)


def test_without_the_key_the_trading_key_reads_the_list_and_the_fee(doctor, monkeypatch):
    for name in ("PYCA_WITHDRAW_KEY", "PYCA_WITHDRAW_SECRET"):
        monkeypatch.delenv(name)
    report = doctor(options="")
    assert (
        "warn wallet key: no withdrawal key" in report
        and "ok approved" in report
        and "ok wallet fee" in report
    )
    assert "fail wallet key: no withdrawal key" in doctor(1)


def test_the_approved_list(account, doctor):
    account.transfers.remove("bitcoin", HOME)
    account.transfers.approve("bitcoin", ELSEWHERE, after=7 * DAY)
    report = doctor(1)
    assert f"fail approved: BTC: {HOME} is not on Gemini's list" in report
    assert f"warn approved: BTC: {ELSEWHERE} waits to be approved, and is not in the config" in report
    account.transfers.approve("bitcoin", HOME, after=7 * DAY)
    assert f"warn approved: BTC: {HOME} is pending" in doctor()


def test_a_fee_over_max_fee_says_when_coins_would_go(account, doctor):
    account.transfers.fees["BTC"] = Decimal("0.0002")
    assert "of 0.01 BTC, and over `max_fee`, so it waits until 0.04 BTC can go" in doctor()


def test_a_config_that_only_withdraws_needs_no_trading_key(account, run):
    gemini = {"environment": "sandbox", "base_url": account.url}
    assert "0 failures" in run("doctor", gemini=gemini, withdraw=[table()])
    assert "not a valid bitcoin address" in run(
        "doctor", 1, gemini=gemini, withdraw=[table(address=HOME[:-1] + "5")]
    )
