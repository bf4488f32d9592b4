"""`make test-systemd`: the service guide, followed on a Debian under qemu. The tests run in order, on one machine."""

import json
import re
import shlex
import time

import pytest

from pyca.exchange.gemini.practice.api import SECRET, WITHDRAW_KEY
from pyca.exchange.practice import ADDRESS
from tests.deployment.account import KEY, PRINT_RECORD, RULES, assert_same_trades
from tests.deployment.debian import ROOT, require
from tests.deployment.machine import Machine, make_disk

GUIDE = (ROOT / "docs/guide/service.md").read_text()
INSTALL, INIT = (block.splitlines() for block in re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL)[:2])
URL = "http://127.0.0.1:8080"
CONFIG, COMMANDS = "/etc/pyca/pyca.toml", "/var/lib/pyca/sandbox-commands.json"
WALLET_KEY = {"withdraw_key": WITHDRAW_KEY, "withdraw_secret": SECRET}
WITHDRAW = f'\n[[withdraw]]\ncoin = "BTC"\nnetwork = "bitcoin"\naddress = "{ADDRESS}"\nabove = "2000 USD"\n'


def day_to_day(purpose):
    """The last command in that row of the guide's table."""
    return re.search(rf"^\| {purpose} \|.*`(.+)`", GUIDE, re.MULTILINE)[1]


def unit(machine, name):
    return machine.run(f"systemctl show pyca --value -p {name}").strip()


def journal(machine):
    return machine.run("journalctl -u pyca -b -o cat")


def await_another_buy(machine):
    before = journal(machine).count("plain: bought")
    machine.wait_for(lambda: journal(machine).count("plain: bought") > before)


def await_restart(machine, pid):
    machine.wait_for(lambda: unit(machine, "MainPID") not in ("0", pid))
    await_another_buy(machine)


def edit(machine, old, new):
    machine.run(f"sudo sed -i {shlex.quote(f's/{old}/{new}/')} {CONFIG}")


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    require("debootstrap", "qemu-system-x86_64", "mke2fs")
    folder = tmp_path_factory.mktemp("machine")
    make_disk(folder, INSTALL)
    with Machine(folder) as machine:
        machine.boot()
        print(machine.run("systemctl --version | head -1"))
        machine.run("sudo systemd-run --unit practice /opt/pyca/bin/pyca practice --state-dir /unused")
        machine.wait_for(lambda: "is listening" in machine.run("journalctl -u practice"))
        yield machine
    (folder / "disk").unlink()


def test_the_guides_steps_start_a_service_that_trades(machine):
    printed = machine.run("\n".join(INIT))
    table = f'[gemini]\nbase_url = "{URL}"\nsettle_time = "5s"'
    starter = machine.run("cat pyca.toml")
    config = starter[: starter.index("[limits.USD]")].replace("[gemini]", table) + RULES
    assert "/var/lib/pyca" in config and "/etc/pyca/credentials" in config
    machine.run(f"printf %s {shlex.quote(config)} > pyca.toml")
    for step in re.findall(r"^  (.+)", printed, re.MULTILINE):
        typed = next((value for name, value in KEY.items() if f"ask-password {name}" in step), None)
        print(f"$ {step}\n{machine.run(step, typed)}", end="")
    await_another_buy(machine)
    assert "active (running)" in (shown := machine.run(day_to_day("see its state in one line")))
    assert "sandbox: " in shown
    assert "plain" in machine.run(day_to_day("see your savings"))
    assert machine.run(day_to_day("ask whether it is well")) == "pyca is healthy\n"


def test_it_runs_its_analytics_inside_its_sandbox(machine):
    machine.wait_for(lambda: "analytics run on" in journal(machine))
    machine.wait_for(lambda: "regimes.trend" in machine.run("sudo cat /var/lib/pyca/sandbox-signals.json"))
    signals = json.loads(machine.run("sudo cat /var/lib/pyca/sandbox-signals.json"))
    assert signals["readings"]["regimes"]["ethusd"]["values"]["regimes.trend"]
    assert machine.run("sudo find /var/cache/pyca -name '*.nbi'")
    process = machine.run(f"sudo cat /proc/{unit(machine, 'MainPID')}/status")
    assert {"Seccomp:\t2", "NoNewPrivs:\t1", f"CapEff:\t{0:016}"} <= set(process.splitlines())


def test_a_reload_takes_an_edit_and_fails_on_one_that_the_daemon_refuses(machine):
    pid, reload = unit(machine, "MainPID"), day_to_day("change the plan")
    edit(machine, "amount = 25", "amount = 31")
    machine.run(reload)
    assert "31" in machine.run("sudo grep amount /var/lib/pyca/sandbox-running.json")
    # The second is a valid config, which only the daemon knows that it cannot take.
    for old, new in [("amount = 31", "amount = $31"), (":8080", ":8081")]:
        edit(machine, old, new)
        assert machine.attempt(reload)[0] == 1
        edit(machine, new, old)
    assert "can change only with a restart" in journal(machine)
    await_another_buy(machine)
    assert (unit(machine, "MainPID"), unit(machine, "ActiveState")) == (pid, "active")


def test_it_comes_back_from_sigkill(machine):
    pid = unit(machine, "MainPID")
    machine.run(f"sudo kill -KILL {pid}")
    await_restart(machine, pid)


def test_it_comes_back_from_a_hang(machine):
    pid = unit(machine, "MainPID")
    machine.run(f"sudo -u pyca mkfifo {COMMANDS}")  # the tick that opens it waits, as on a dead disk
    machine.wait_for(lambda: "is hung" in machine.attempt(day_to_day("ask whether it is well"))[1])
    machine.run(f"sudo rm {COMMANDS}")
    await_restart(machine, pid)
    assert "Watchdog timeout" in journal(machine)
    assert "in _tick" in journal(machine)


@pytest.mark.parametrize(
    ("spoil", "mend", "status"),
    [
        (f"sudo sed -i '1i typo = 1' {CONFIG}", f"sudo sed -i 1d {CONFIG}", "78"),
        ("sudo mv /etc/pyca/credentials/api_key /root", "sudo mv /root/api_key /etc/pyca/credentials", "243"),
    ],
    ids=["config", "key"],
)
def test_a_mistake_stops_it_once_and_does_not_loop(machine, spoil, mend, status):
    machine.run(spoil)
    starts = journal(machine).count("Starting pyca")
    assert machine.attempt("sudo systemctl restart pyca")[0] == 1
    time.sleep(70)  # twice RestartSec
    assert (unit(machine, "ActiveState"), unit(machine, "ExecMainStatus")) == ("failed", status)
    assert journal(machine).count("Starting pyca") == starts + 1
    assert status != "78" or "`typo` is not a known key" in journal(machine)
    machine.run(f"{mend} && sudo systemctl start pyca")
    await_another_buy(machine)


def test_after_all_that_it_stops_cleanly_with_the_exchanges_own_record(machine):
    machine.run(day_to_day("cancel orders and stop trading"))
    machine.wait_for(lambda: len(set(re.findall(r"(plain|tilted): paused;", journal(machine)))) == 2)
    machine.run("sudo systemctl stop pyca")
    assert (unit(machine, "Result"), unit(machine, "ExecMainStatus")) == ("success", "0")
    record = machine.run(shlex.join(["/opt/pyca/bin/python", "-c", PRINT_RECORD, URL]))
    assert_same_trades(machine.run("sudo -u pyca pyca export 2>/dev/null"), record)
    assert KEY["api_key"] not in journal(machine)


def test_it_starts_with_the_machine_after_a_power_cut_and_waits_for_the_exchange(machine):
    machine.run("sudo systemctl start pyca && sync")
    machine.pull_the_plug()
    machine.boot()
    machine.wait_for(lambda: "waiting" in unit(machine, "StatusText"))
    assert (unit(machine, "ActiveState"), unit(machine, "NRestarts")) == ("active", "0")
    rules = json.loads(machine.run("sudo -u pyca pyca status --json"))["rules"]
    assert [rule["state"] for rule in rules] == ["paused", "paused"]


def test_the_withdrawal_guides_steps_add_a_unit_that_sends_once(machine):
    machine.run("sudo systemd-run --unit practice /opt/pyca/bin/pyca practice --state-dir /unused")
    machine.wait_for(lambda: "is listening" in machine.run("journalctl -b -u practice"))
    machine.run(f"printf %s {shlex.quote(WITHDRAW)} | sudo tee -a {CONFIG}")
    guide = (ROOT / "docs/guide/withdrawals.md").read_text()
    printed = machine.run(re.search(r"`(sudo pyca init .+?)`", guide)[1])
    for step in re.findall(r"^  (.+)", printed, re.MULTILINE):
        typed = next((value for name, value in WALLET_KEY.items() if f"ask-password {name}" in step), None)
        print(f"$ {step}\n{machine.run(step, typed)}", end="")
    assert machine.run("systemctl is-active pyca-withdraw.timer pyca").split() == ["active", "active"]
    for _ in range(2):
        machine.run("sudo systemctl start pyca-withdraw.service")
    (coin,) = json.loads(machine.run("sudo -u pyca pyca status --json"))["withdrawals"]
    assert (coin["count"], coin["state"]) == (1, "waiting")
    passes = machine.run("journalctl -u pyca-withdraw -o cat")
    assert ADDRESS in passes and WITHDRAW_KEY not in passes


def test_the_trading_user_cannot_read_the_withdrawal_key_or_change_where_coins_go(machine):
    for name, value in WALLET_KEY.items():
        path = f"/etc/pyca/withdraw-credentials/{name}"
        assert machine.run(f"sudo -u pyca-withdraw cat {path}").strip() == value
        code, output = machine.attempt(f"sudo -u pyca cat {path}")
        assert code == 1 and "Permission denied" in output
    for path in (CONFIG, "/var/lib/pyca-withdraw", "/var/lib/pyca-withdraw/sandbox-withdrawals.db"):
        machine.run(f"sudo -u pyca test -r {path} -a ! -w {path}")
    daemon = f"/proc/{unit(machine, 'MainPID')}"
    given = machine.run(f"sudo ls {daemon}/root/run/credentials/pyca.service").split()
    assert given == ["api_key", "api_secret"]
    assert WITHDRAW_KEY not in machine.run(f"sudo cat {daemon}/environ")


def test_the_withdrawal_units_exposure_is_at_most_1_5(machine):
    report = machine.run("systemd-analyze security --no-pager pyca-withdraw.service")
    exposure = float(re.search(r"Overall exposure level for \S+: (\d+\.\d)", report)[1])
    print(f"pyca-withdraw.service has an exposure of {exposure}")
    assert exposure <= 1.5, report
