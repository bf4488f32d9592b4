import json
import shutil
import signal
import socket
import threading
from collections import Counter
from contextlib import suppress
from decimal import Decimal

import psutil
import pytest

from pyca.clock import SystemClock
from pyca.config.loading import parse_config
from pyca.exchange.paper.server import serve
from pyca.exchange.practice import Practice
from tests.processes.rig import quick_rule, wait_until


@pytest.mark.parametrize(
    ("nonce", "key", "account"),
    [
        ("increasing", "account", {}),
        ("time", "account", {}),
        ("increasing", "master", {"account": "primary"}),
    ],
)
def test_run_buys_and_sells_and_its_books_equal_the_exchanges(rig, nonce, key, account):
    rig.start_practice("--nonce", nonce)
    rig.environment["PYCA_API_KEY"] = f"{key}-practice"
    rig.configure([quick_rule("in")], [quick_rule("out", "ethusd")], {"nonce": nonce, **account})
    daemon = rig.start_daemon()
    rig.wait_for("in: bought")
    rig.wait_for("out: sold")
    libraries = " ".join(region.path for region in psutil.Process(daemon.pid).memory_maps())
    assert "pydantic_core" in libraries
    assert "numpy" not in libraries and "charset_normalizer" not in libraries
    assert not [
        each for each in psutil.Process(daemon.pid).net_connections() if each.status == psutil.CONN_LISTEN
    ]
    rig.wind_down(daemon, nonce)
    assert {trade.side for trade in rig.assert_ledger_equals_record(nonce)} == {"buy", "sell"}


def test_dry_run_that_trades(rig):
    practice, calls = Practice(SystemClock(), parse_config({}), 1, "either"), Counter()

    def counting(method, url, headers, timeout):
        calls[method] += 1
        calls["signed"] += any(name.lower().startswith("x-gemini") for name in headers)
        reply = practice(method, url, headers, timeout)
        if "/pubticker/" not in url:
            return reply
        # A new trade under the bid each time: left to itself, the market may only rise for minutes.
        ticker = json.loads(reply.body)
        ticker["last"] = str(Decimal(ticker["bid"]) - 500 - calls["GET"])
        return reply._replace(body=json.dumps(ticker).encode())

    rig.url = rig.enter_context(serve(counting))
    rig.configure([quick_rule("in", reprice_after="5s")], gemini={"environment": "live"})
    # The flag counts before the command too: it must never be dropped on the way to a real run.
    for arguments in (["--dry-run"], ["--dry-run", "run"]):
        daemon = rig.start_daemon(*arguments)
        rig.wait_for("in: bought")
        rig.stop(daemon)
    assert calls["GET"] > 0 == calls["POST"] == calls["signed"]
    assert Decimal(rig.status("--dry-run")["in"]["filled"]) > 0
    assert not (rig.state / "live.db").exists()


def test_a_deleted_state_folder_buys_nothing_twice_and_keeps_the_schedule(rig):
    rig.start_practice()
    rig.configure([quick_rule("in", every="1h")])
    daemon = rig.start_daemon()
    rig.wait_for("in: bought")
    next_slot = rig.status()["in"]["next_slot"]
    shutil.rmtree(rig.state)
    assert daemon.wait(30) == 1
    assert "was deleted or replaced" in rig.log

    daemon = rig.start_daemon()
    rig.wait_for("in: recovered")
    assert wait_until(lambda: rig.status()["in"]["next_slot"]) == next_slot
    rig.wind_down(daemon)
    assert len(rig.assert_ledger_equals_record()) == 1


def test_stopping_leaves_the_order_resting_and_once_picks_it_up(rig, pyca):
    rig.start_practice()
    rig.configure([quick_rule("in", every="1h", discount="10%", reprice_after="1h")])
    daemon = rig.start_daemon()
    rig.wait_for("in: placed")
    assert "another pyca" in pyca("run", env=rig.environment, code=1).stderr
    assert "Wrote" in rig.command("backup", "copy.db")
    rig.stop(daemon)
    assert "1 order left resting" in rig.log
    resting = rig.record().open_orders()
    rig.command("run", "--once")
    assert len(resting) == 1
    assert rig.record().open_orders() == resting


def test_pause_and_resume_beside_a_running_daemon_and_across_a_restart(rig, pyca):
    rig.start_practice()
    rig.configure([quick_rule("in", every="1h", discount="10%", reprice_after="1h")])
    daemon = rig.start_daemon()
    rig.wait_for("in: placed")
    assert "did you mean `in`" in pyca("pause", "inn", code=1).stderr
    rig.command("pause", "in")
    wait_until(lambda: not rig.record().open_orders())
    rig.stop(daemon)
    rig.command("run", "--once")
    assert not rig.record().open_orders()

    daemon = rig.start_daemon()
    rig.command("resume")
    rig.wait_for("in: placed")
    rig.stop(daemon)


def test_silent_stall_of_a_socket_that_drips(rig):
    def drip():
        with suppress(OSError):
            while True:
                threading.Thread(target=answer_slowly, args=[listener.accept()[0]], daemon=True).start()

    def answer_slowly(connection):
        with connection, suppress(OSError):
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n")
            while not done.wait(0.2):
                connection.sendall(b" ")

    done = threading.Event()
    listener = rig.enter_context(socket.create_server(("127.0.0.1", 0)))
    rig.callback(done.set)
    threading.Thread(target=drip, daemon=True).start()
    rig.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    rig.configure([quick_rule("in")], gemini={"timeout": "1s"})
    daemon = rig.start_daemon()
    rig.wait_for("timed out after 1s")
    assert "timed out" in wait_until(lambda: rig.status()["in"]["reason"])
    daemon.send_signal(signal.SIGINT)
    assert daemon.wait(30) == 0
