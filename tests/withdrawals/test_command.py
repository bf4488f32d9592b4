"""`pyca withdraw` over real HTTP: its output, its exit codes, and where its key may go."""

import json
import sys

import psutil
import pytest

from tests.daemon.rig import SECRET, Daemon, eventually
from tests.withdrawals.world import HOME, WALLET_KEY, table
from tests.world import rule

WALLET_ENV = {"PYCA_WITHDRAW_KEY": WALLET_KEY, "PYCA_WITHDRAW_SECRET": SECRET}


@pytest.fixture
def capsys(capfd):
    """This command logs to a file descriptor."""
    return capfd


def test_a_preview_then_a_withdrawal_then_a_wait(account, run):
    (ready,) = json.loads(run("withdraw --preview --json"))["withdrawals"]
    assert ready | {"reason": ""} == {
        "coin": "BTC",
        "state": "ready",
        "reason": "",
        "amount": "0.99995",
        "fee": "0.00005",
    }
    assert not account.transfers.history
    assert f"0.99995 BTC to {HOME}" in run("withdraw")
    assert json.loads(run("withdraw --json"))["withdrawals"][0]["state"] == "waiting"
    assert len(account.transfers.history) == 1


def test_what_stops_it_has_an_exit_code_and_sends_nothing(account, run, monkeypatch):
    assert "--every" in run("withdraw --every soon", 2)
    account.is_down = True
    assert "blocked" in run("withdraw", 1)
    account.is_down = False
    account.write_config(withdraw=[table(address=HOME[:-1] + "5")])
    assert "not a valid bitcoin address" in run("withdraw", 78)
    account.write_config()
    assert "has no [[withdraw]] table" in run("withdraw", 78)
    account.write_config(withdraw=[table()])
    for name in WALLET_ENV:
        monkeypatch.delenv(name)
    assert "no withdrawal key" in run("withdraw", 78)  # though the trading key is at hand
    assert not account.transfers.history


def test_it_keeps_running_follows_its_config_and_shows_no_secret_anywhere(account, stack):
    account.write_config(withdraw=[table(above="2 BTC")])
    account.hook.hangs = True  # so that the child which sends the alert can be looked at
    command = [sys.executable, "-m", "pyca", "withdraw", "--every", "1s", "--verbose"]
    log = account.folder / "withdraw.log"
    process = Daemon(stack, command, log, cwd=account.folder, env=account.env | WALLET_ENV)
    process.await_log("waiting")
    account.write_config(withdraw=[table(above="0.5 BTC")])
    eventually(lambda: account.hook.attempts, 120)
    (child,) = psutil.Process(process.process.pid).children()
    assert "Sentinel" not in str((child.environ(), child.cmdline()))
    account.hook.hangs = False
    account.hook.released.set()
    eventually(lambda: "sent 0.99995 BTC" in account.hook.text, 120)
    process.stop()
    stored = b"".join(path.read_bytes() for path in account.state.iterdir())
    assert HOME.encode() in stored and b"Sentinel" not in stored
    assert "Sentinel" not in process.log + account.hook.text


def test_the_daemon_given_the_key_by_mistake_says_so_and_neither_uses_it_nor_passes_it_on(account):
    account.write_config(rule(), withdraw=[table(above="0.01 BTC")], alerts={"fills": True})
    account.fills_at_once = account.hook.hangs = True
    daemon = account.start(env=WALLET_ENV)
    daemon.await_log("set it only where `pyca withdraw` runs")
    eventually(lambda: account.hook.attempts, 120)
    children = psutil.Process(daemon.process.pid).children()
    assert children and "Sentinel" not in str([child.environ() for child in children])
    account.hook.released.set()
    daemon.stop()
    assert WALLET_KEY not in account.api.last_nonces and "Sentinel" not in daemon.log
    assert not account.transfers.history
