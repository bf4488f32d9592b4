"""`pyca run` as a real process, watched as systemd, a webhook and a monitor would watch it."""

import os
import resource
import threading
import time

import psutil

from pyca.ledger.files import read_ledger
from tests.daemon.rig import KEY, SECRET, TOKEN, Systemd, eventually
from tests.world import rule


def test_systemd_sees_ready_status_and_a_watchdog_that_stops_when_a_tick_hangs(rig):
    rig.write_config()
    systemd, answering = Systemd(rig.stack), threading.Event()
    rig.before_reply = lambda path: answering.wait(60)
    daemon = rig.start(env=systemd.env)
    eventually(lambda: "READY=1" in systemd.lines)  # before Gemini has said a word
    assert (systemd.status, systemd.feeds) == ("STATUS=sandbox: starting", 0)
    answering.set()
    eventually(lambda: "btc: a buy of 0.00062" in systemd.status)
    assert any(line.startswith("STATUS=sandbox: recovering") for line in systemd.lines)
    systemd.await_feeds(3)

    # Each tick reads this file, and reading a pipe with no writer never returns.
    os.mkfifo(pipe := rig.state / "sandbox-commands.json")
    with pipe.open("w") as writer:
        time.sleep(0.3)
        feeds = systemd.feeds
        time.sleep(1.1)
        assert systemd.feeds == feeds
        pipe.unlink()
        writer.write('{"version": 1, "commands": []}')
    systemd.await_feeds(1)
    daemon.stop()
    assert "STOPPING=1" in systemd.lines


def test_the_watchdog_is_fed_inside_a_long_tick_and_between_hourly_ticks(rig):
    rig.write_config(seconds_per_tick=3600)
    systemd, feeds_by_request = Systemd(rig.stack), []
    rig.before_reply = lambda path: (time.sleep(0.15), feeds_by_request.append(systemd.feeds))
    daemon = rig.start(env=systemd.env)
    eventually(lambda: "recovering" in systemd.status)
    assert feeds_by_request[-1] >= 2
    systemd.await_feeds(2)
    daemon.reload()
    daemon.await_log("the config was reloaded")  # and not an hour later


def test_an_outage_gives_one_alert_and_one_notice_while_the_watchdog_is_fed(rig):
    rig.write_config(alerts={"outage_after": "1s", "ping_url": rig.hook.ping_url, "overdue_after": "1m"})
    rig.is_down = True
    systemd = Systemd(rig.stack)
    daemon = rig.start(env=systemd.env)
    daemon.await_log("Gemini has not answered for")
    systemd.await_feeds(3)
    assert systemd.status.startswith("STATUS=sandbox: waiting: ")
    assert rig.hook.pings == 0
    rig.is_down = False
    eventually(lambda: rig.orders and rig.hook.pings)
    daemon.stop()
    with read_ledger(rig.state / "sandbox.db") as ledger:
        assert len(ledger.runs(0, time.time())) == 1  # so `pyca log` does not take the outage for a stop
    assert rig.hook.text.count("Gemini has not answered") == rig.hook.text.count("Gemini answers again") == 1


def test_a_hanging_webhook_and_monitor_delay_no_order(rig):
    rig.hook.hangs = rig.fills_at_once = True
    alerts = {"urls": [f"{rig.hook.url}?rto=600"], "ping_url": rig.hook.ping_url, "fills": True}
    rig.write_config(rule(every="1s", amount=5), alerts=alerts)
    daemon = rig.start(env={"PYTHONPROFILEIMPORTTIME": "1"})
    eventually(lambda: rig.hook.attempts >= 2)
    placed = len(rig.orders)
    # The sender gives up only after a minute, so orders that waited for it would miss this deadline.
    eventually(lambda: len(rig.orders) >= placed + 2, 30)
    process = psutil.Process(daemon.process.pid)
    (sender,) = [child for child in process.children() if "apprise" in str(child.cmdline())]
    assert TOKEN not in str([sender.cmdline(), sender.environ()])
    imported = {line.rpartition("| ")[2].strip() for line in daemon.log.splitlines()}
    assert imported & {"pydantic", "apprise", "numpy", "pandas"} == {"pydantic"}


def test_the_ping_stops_once_a_buy_is_overdue_and_resumes_with_its_fill(rig):
    rig.write_config(alerts={"urls": [], "ping_url": rig.hook.ping_url, "overdue_after": "1s"})
    daemon = rig.start()
    daemon.await_log("the dead-man ping is held back: btc is overdue")
    time.sleep(0.3)
    pings = rig.hook.pings
    time.sleep(0.7)
    assert rig.hook.pings == pings > 0
    with rig.lock:
        rig.exchange.fill(rig.exchange.open_orders()[0].order_id)
    eventually(lambda: rig.hook.pings > pings)


def test_a_dry_run_labels_its_alerts_and_neither_pings_nor_signs(rig, pyca):
    alerts = {"ping_url": rig.hook.ping_url, "withdraw_above": {"USD": 1}}
    rig.write_config(alerts=alerts, paper={"balances": {"USD": 5000}})
    pyca("run", "--dry-run", "--once", env={"PYCA_API_KEY": KEY, "PYCA_API_SECRET": SECRET})
    assert rig.hook.titles == ["pyca (dry run): time to withdraw"]
    assert rig.hook.pings == 0
    assert {method for method, _ in rig.calls} == {"GET"}


def test_the_alert_of_a_full_disk_goes_out_and_so_does_its_end(rig):
    rig.fills_at_once = True
    rig.write_config(rule(every="1s", amount=5))
    daemon = rig.start()
    eventually(lambda: rig.orders)
    # No file of the daemon's, or of its children's, can take another byte.
    limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
    eventually(lambda: rig.hook.messages)
    assert rig.hook.titles == ["pyca (sandbox): ledger unwritable"]
    placed = len(rig.orders)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, limits)
    eventually(lambda: len(rig.orders) > placed and "ledger writable" in rig.hook.text)


def test_reloads_take_a_new_plan_and_key_refuse_bad_ones_and_leak_no_secret(rig, pyca):
    alerts = {"urls": [f"{rig.hook.url}\n"], "ping_url": f"{rig.hook.ping_url}\n"}
    rig.write_config(alerts=alerts)
    systemd = Systemd(rig.stack)
    daemon = rig.start("--verbose", env=systemd.env)
    eventually(lambda: rig.orders)

    rig.write_config(
        rule(amount="lots"), alerts=alerts | {"url": rig.hook.url}, gemini={"api_secret": SECRET}
    )
    daemon.reload()
    eventually(lambda: systemd.lines.count("READY=1") == 2)
    assert "RELOADING=1" in systemd.lines
    refused = pyca("run", "--verbose", code=78)

    rig.api.key, rig.api.secret = f"{KEY}2", f"{SECRET}2"
    eventually(lambda: "nothing trades: Gemini refused the API key" in rig.hook.text)
    rig.write_key(rig.api.key, rig.api.secret)
    rig.write_config(rule(), rule("eth", symbol="ethusd"), alerts=alerts)
    daemon.reload()
    eventually(lambda: [order.symbol for order in rig.orders] == ["btcusd", "ethusd"])
    daemon.stop()
    assert rig.hook.text.count("the config was not reloaded, and the old one stays") == 1
    assert "`amount` must be a plain number" in rig.hook.text
    assert "Gemini accepts the key again" in rig.hook.text

    pyca("report", "--out", "page.html")
    outputs = [daemon.log, rig.hook.text, *systemd.lines, refused.stdout, refused.stderr]
    files = [rig.folder / "page.html", *(path for path in rig.state.rglob("*") if path.is_file())]
    assert "POST /v1/order/new" in daemon.log
    assert rig.state / "sandbox-alerts.json" in files
    assert not [each for each in outputs if "sentinel" in each.lower()]
    assert not [path for path in files if b"sentinel" in path.read_bytes().lower()]


def test_the_first_error_of_a_master_key_names_the_setting(rig, pyca):
    rig.api.key = "master-Sentinel"
    rig.write_key(rig.api.key, SECRET)
    rig.write_config()
    assert "set gemini.account" in pyca("run", "--once", code=1).stderr
    assert rig.hook.titles == ["pyca (sandbox): key refused"]
    assert 'account = "primary"' in rig.hook.text


def test_doctor_works_beside_the_daemon_on_one_increasing_key(rig, pyca):
    rig.api.nonce, rig.fills_at_once = "increasing", True
    rig.write_config(rule(every="1s", amount=5), limits={"USD": {"per_day": 10**6}})
    daemon = rig.start("--verbose")
    eventually(lambda: rig.orders)
    assert "pyca is running on it" in pyca("doctor", "--no-send").stdout
    placed = len(rig.orders)
    eventually(lambda: len(rig.orders) > placed)
    assert "HTTP 400" not in daemon.log

    (rig.state / "sandbox.db").unlink()
    assert daemon.process.wait(60) == 1
    assert "pyca has stopped" in rig.hook.text
