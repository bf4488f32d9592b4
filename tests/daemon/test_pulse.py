"""What the daemon publishes, and what `health` and `reload` make of it."""

import json
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from pyca.config.loading import load_config, parse_config
from pyca.config.locating import locate
from pyca.config.state import StatePaths
from pyca.daemon.publisher import Publisher
from pyca.daemon.reloading import ask_for_reload
from pyca.errors import PycaError
from pyca.ledger.files import is_in_use, locked
from pyca.reports.pulse import DaemonState, Moment, read_daemon
from pyca.reports.running_config import read_running_config
from tests.daemon.rig import eventually
from tests.world import rule

CONFIG = """\
seconds_per_tick = 6.0
# urls = ["ntfy://SentinelInAComment"]
[gemini]
environment = "live"
[alerts]
urls = ["ntfy://SentinelTopic"]
ping_url = "https://example.test/SentinelPing"
[analytics.mine]
plugin = "mine.py:mood"
token = "SentinelToken"
[analytics.trend]
strength = 0.25
[[buy]]
name = "btc"
symbol = "btcusd"
amount = 25.000000000001
every = "1d"
start = 2027-01-01
end = 2028-01-01T09:00:00+02:00
"""


class Clocks:
    """The machine's two clocks, which a test moves apart."""

    def __init__(self, monkeypatch):
        self.wall, self.monotonic = 1_800_000_000.0, 1000.0
        monkeypatch.setattr(time, "time", lambda: self.wall)
        monkeypatch.setattr(time, "monotonic", lambda: self.monotonic)

    def pass_(self, seconds):
        self.wall += seconds
        self.monotonic += seconds


@pytest.fixture
def clocks(monkeypatch):
    return Clocks(monkeypatch)


@pytest.fixture
def paths(tmp_path):
    return StatePaths(tmp_path, "live")


@pytest.fixture
def config(tmp_path):
    (tmp_path / "pyca.toml").write_text(CONFIG)
    return load_config(tmp_path / "pyca.toml")


@pytest.fixture
def publisher(clocks, config, paths):
    publisher = Publisher(config, paths)
    publisher.progress()
    yield publisher
    publisher.close()


def test_a_daemon_starts_ticks_hangs_and_stops_whatever_the_wall_clock_does(publisher, paths, clocks):
    assert read_daemon(paths).state is DaemonState.STARTING
    publisher.ticked(None, [])
    for jump in (10**7, -(2 * 10**7), 10**7):
        clocks.wall += jump
        assert read_daemon(paths).verdict == "pyca is healthy"
    clocks.pass_(61)
    assert (read_daemon(paths).state, read_daemon(paths).tick_age) == (DaemonState.TICKING, 61)
    clocks.pass_(1)
    assert read_daemon(paths).verdict == "pyca is hung, and trades nothing; restart it (for 1m2s)"
    publisher.answered(200)  # one long recovery is no hang
    assert read_daemon(paths).state is DaemonState.TICKING
    publisher.close()
    assert read_daemon(paths).verdict == "pyca is not running (for 1m2s)"


def test_an_earlier_runs_pulse_is_not_taken_for_a_new_daemons(publisher, paths):
    publisher.ticked(None, [])
    publisher.close()
    with locked(paths):
        assert "has not said how it is doing" in read_daemon(paths).verdict
        assert read_running_config(paths) is None


def test_hourly_ticks_are_not_late(paths, clocks):
    publisher = Publisher(parse_config({"seconds_per_tick": 3600}), paths)
    publisher.ticked(None, [])
    clocks.pass_(3610)
    assert not read_daemon(paths).causes
    publisher.close()


def test_trouble_keeps_its_age_and_each_cause_gets_a_line(publisher, paths, clocks):
    for status in (503, None, 503, 429, 404, 200):
        publisher.answered(status)
        publisher.ticked(f"it answered\n{status}", ["btc is overdue", "eth is halted"])
        clocks.pass_(10)
    daemon = read_daemon(paths)
    assert daemon.verdict.splitlines() == [
        "no rule can trade: it answered 200 (for 1m)",
        "btc is overdue",
        "eth is halted",
    ]
    assert daemon.pulse.exchange_errors == {
        "server_error": 2,
        "no_answer": 1,
        "rate_limited": 1,
        "refused": 1,
    }
    publisher.ticked(None, [])
    assert not read_daemon(paths).causes


def test_a_quiet_hour_overwrites_one_block_twice_a_minute_and_syncs_nothing(
    publisher, paths, clocks, monkeypatch
):
    monkeypatch.setattr(os, "fsync", lambda descriptor: pytest.fail("it synced"))
    versions, files = set(), set()
    for _ in range(600):
        publisher.ticked(None, [])
        versions.add(paths.pulse.read_bytes())
        files.add((paths.pulse.stat().st_ino, paths.pulse.stat().st_size))
        clocks.pass_(6)
        assert not read_daemon(paths).causes
    assert len(versions) == 120
    assert [size for _, size in files] == [4096]


def test_a_pulse_that_cannot_be_written_warns_once_and_comes_back(publisher, paths, clocks, caplog):
    paths.pulse.unlink()
    paths.pulse.mkdir()
    for _ in range(3):
        clocks.pass_(30)
        publisher.ticked(None, [])
    assert caplog.text.count("trading goes on") == 1
    paths.pulse.rmdir()
    clocks.pass_(30)
    publisher.ticked(None, [])
    assert not read_daemon(paths).causes


@pytest.mark.parametrize("edit", [(b'"version": 1', b'"version": 2'), (b"btc", b"eth"), (b"{", b"")])
def test_a_newer_torn_or_damaged_pulse_is_not_believed(publisher, paths, edit):
    publisher.ticked(None, ["btc is overdue"])
    paths.pulse.write_bytes(paths.pulse.read_bytes().replace(*edit))
    assert "has not said how it is doing" in read_daemon(paths).verdict


def test_readers_do_not_take_each_other_for_a_daemon(paths):
    with locked(paths):
        assert is_in_use(paths)
    paths.ledger_lock.touch()
    with ThreadPoolExecutor(4) as pool:
        assert not any(pool.map(lambda _: is_in_use(paths), range(400)))


def test_the_running_config_is_exact_holds_no_secret_and_knows_an_edit(publisher, paths, config):
    running = read_running_config(paths)
    assert b"sentinel" not in paths.running_config.read_bytes().lower()
    assert (running.config.rules, running.path) == (config.rules, config.path)
    assert running.config.analytics.plugins["trend"] == config.analytics.plugins["trend"]
    for old, new, differs in [("# urls", "#", False), ("SentinelPing", "other", True), ("1d", "2d", True)]:
        config.path.write_text(CONFIG.replace(old, new))
        assert running.differs_from(load_config(config.path)) is differs
    publisher.reloaded(load_config(config.path), Moment.now())
    assert read_running_config(paths).config.rules[0].every == 2 * 86400


def test_an_earlier_reload_does_not_answer_a_later_one(paths, config):
    publisher = Publisher(config, paths)
    publisher.ticked(None, [])
    publisher.reloaded(config, Moment.now())
    with pytest.raises(PycaError, match="has not reloaded yet"):
        ask_for_reload(paths, patience=0.01)
    threading.Timer(0.05, publisher.close).start()
    with pytest.raises(PycaError, match="stopped before"):
        ask_for_reload(paths)
    assert not paths.reload_request.exists()


@pytest.mark.parametrize(
    ("content", "mode"),
    [
        ('state_dir = "s"\n[gemini]\nenvironment = " Live"'.encode("utf-16"), "live"),
        (b'state_dir = "s"\r\n[gemini]\r\nenvironment = "live"\r\n[[buy]]\r\namount = $25', "live"),
        (b'state_dir = "s"\n[gemini]\nenvironment = sandbox', "sandbox"),
        (b'state_dir = "s"\ngemini.environment = "sandbx"', "sandbox"),
        (b'state_dir = "s"', "paper"),
    ],
)
def test_the_daemons_files_are_found_despite_mistakes(tmp_path, content, mode):
    (tmp_path / "pyca.toml").write_bytes(content)
    (tmp_path / "s").mkdir()
    (tmp_path / "s/sandbox.db").touch()
    assert locate(tmp_path / "pyca.toml", None) == StatePaths(tmp_path / "s", mode)


def test_health_loads_nothing_heavy(tmp_path, user_env, config):
    report = "import atexit, json, sys; atexit.register(lambda: print(json.dumps(list(sys.modules))))"
    command = [sys.executable, "-c", f"{report}; from pyca.cli import main; main()", "health"]
    done = subprocess.run(command, cwd=tmp_path, env=user_env, capture_output=True, text=True)
    verdict, modules = done.stdout.splitlines()
    assert done.returncode == 1 and verdict.startswith("pyca is not running. There is no live daemon in")
    assert not {"pydantic", "requests", "numpy", "rich", "bs4", "filelock", "sqlite3"} & set(
        json.loads(modules)
    )


def test_health_and_reload_beside_a_real_daemon(rig, pyca):
    paths = StatePaths(rig.state, "sandbox")
    rig.write_config()
    daemon = rig.start()
    eventually(lambda: rig.orders)
    assert pyca("health").stdout == "pyca is healthy\n"
    assert read_daemon(paths).pulse.pid == daemon.process.pid

    rig.write_config(rule(amount=40, reserve=100))
    reloaded = pyca("reload")
    assert "40" in reloaded.stdout and "its reserve is never spent" in reloaded.stderr
    good = rig.config.read_text()
    rig.config.write_text(good + "amount = $50\n")
    assert "is not valid TOML" in pyca("reload", code=78).stderr
    assert read_running_config(paths).config.rules[0].amount.value == 40

    rig.is_down = True
    eventually(lambda: read_daemon(paths).causes)
    assert "no rule can trade" in pyca("health", code=1).stdout
    rig.config.write_text(good.replace('"sandbox"', '"live"'))
    assert "a sandbox one is running there" in pyca("reload", code=1).stderr
    daemon.process.kill()
    daemon.process.wait()
    assert read_daemon(paths).state is DaemonState.STOPPED
