"""The daemon's analytics, as real child processes against the practice exchange."""

import json
import logging
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from pyca.clock import SystemClock
from pyca.config.state import StatePaths
from pyca.daemon.analytics import AnalyticsProcess, seconds_to_next_run
from pyca.exchange.http import Reply
from pyca.exchange.paper.server import serve
from pyca.exchange.practice import Practice
from pyca.history.store import CandleStore
from pyca.model import DAY, HOUR, Signals
from pyca.text import iso
from tests.signals.markets import config_with, reading, signals_of

PLUGIN = """
import json, os, pathlib, time
import numpy as np
from pyca.analytics import Signal, signal_plugin
here = pathlib.Path(__file__)

@signal_plugin(value=Signal("A value."))
def signals(candles, scale: float = 1):
    {body}
    return {{"value": candles.close * scale}}
"""
HANG = "here.with_suffix('.pid').write_text(str(os.getpid())); sum(range(10**15))"  # never lets go of the GIL


class Exchange:
    def __init__(self):
        self.practice = Practice(SystemClock(), config_with(), 1, "increasing")
        self.is_down = False

    def __call__(self, *request):
        return Reply(503, {}, b"maintenance") if self.is_down else self.practice(*request)


class World:
    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack
        self.paths = StatePaths(folder / "state", "sandbox")
        self.exchange = Exchange()
        self.url = stack.enter_context(serve(self.exchange))

    def config(self, *signals, analytics=None, **plugins):
        tables = {}
        for name, body in plugins.items():
            (self.folder / f"{name}.py").write_text(PLUGIN.format(body=body))
            tables[name] = {"plugin": f"{name}.py:signals"}
        when = reading(*signals, *(f"{name}.value" for name in plugins))
        return config_with(
            self.folder / "pyca.toml", tables | (analytics or {}), {"base_url": self.url}, when=when
        )

    def start(self, config, **options):
        process = AnalyticsProcess(config, self.paths, **options)
        self.stack.callback(process.stop)
        process.start()
        return process


@pytest.fixture
def world(tmp_path):
    with ExitStack() as stack:
        yield World(tmp_path, stack)


def eventually(look, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def settled(process):
    eventually(lambda: not process.latest("btcusd").pending)
    return process.latest("btcusd")


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def pid_of(plugin):
    path = plugin.with_suffix(".pid")
    return int(eventually(lambda: path.exists() and path.read_text()))


def test_a_new_install_gets_the_backtests_values_and_keeps_them(world, caplog, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR")
    caplog.set_level(logging.INFO)
    config = world.config("stats.drawdown", analytics={"device": "cpu"})
    process = world.start(config)
    assert process.latest("btcusd") == Signals(pending=True)
    assert process.latest("ethusd") == Signals()

    signals = settled(process)
    store = CandleStore(world.paths.candles)
    whole = signals_of(store.load("btcusd", HOUR), ["stats"], daily={"btcusd": store.load("btcusd", DAY)})
    assert signals.problem is None
    assert 0 <= time.time() - signals.as_of < 2 * HOUR
    assert signals.values == pytest.approx(whole.at("btcusd", signals.as_of).values)
    assert len(signals.values) == 5
    assert caplog.text.count("analytics run on cpu") == 1
    assert any((world.paths.folder / "cache/numba").rglob("*.nbi"))

    process.stop()
    assert AnalyticsProcess(config, world.paths).latest("btcusd").values == signals.values
    edited = world.config("stats.drawdown", analytics={"stats": {"window": "9d"}})
    assert not AnalyticsProcess(edited, world.paths).latest("btcusd").values


def test_each_faulty_plugin_fails_alone(world):
    config = world.config(
        good="print('{not json'); os.write(1, b'noise')",
        raises="1 / 0",
        crashes="os.abort()",
        hoards="np.ones(3 << 30, np.uint8)",
    )
    signals = settled(world.start(config))
    assert list(signals.values) == ["good.value"]
    assert signals.problem.split("; ") == [
        "plugin crashes crashed (Aborted)",
        "plugin hoards ran out of memory",
        "plugin raises raised ZeroDivisionError: division by zero",
    ]


def test_a_hanging_plugin_holds_up_no_other_and_ends_with_a_stop(world):
    process = world.start(world.config(good="pass", hangs=HANG))
    pid = pid_of(world.folder / "hangs.py")
    eventually(lambda: "good.value" in process.latest("btcusd").values)
    assert not has_ended(pid)
    process.stop()
    eventually(lambda: has_ended(pid), 10)


def test_a_hanging_plugin_is_killed_at_the_time_limit(world):
    signals = settled(world.start(world.config(hangs=HANG), time_limit=2))
    assert "plugin hangs took longer than 2 s" in signals.problem
    assert not signals.values


@pytest.mark.skipif(sys.platform != "linux", reason="the kernel's help is Linux's own")
def test_a_child_dies_with_its_parent(world):
    world.config(hangs=HANG)
    script = f"""
import time
from pathlib import Path
from pyca.config.state import StatePaths
from pyca.daemon.analytics import AnalyticsProcess
from pyca.text import iso
from tests.signals.markets import config_with, reading
folder = Path({str(world.folder)!r})
plugin = {{"hangs": {{"plugin": "hangs.py:signals"}}}}
config = config_with(folder / "pyca.toml", plugin, {{"base_url": "{world.url}"}}, when=reading("hangs.value"))
AnalyticsProcess(config, StatePaths(folder, "sandbox")).start()
time.sleep(300)
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parents[2]) as parent:
        try:
            pid = pid_of(world.folder / "hangs.py")
        finally:
            parent.kill()
    eventually(lambda: has_ended(pid), 10)


def test_a_plugin_sees_no_secret_and_runs_at_low_priority(world, monkeypatch):
    for name in ("PYCA_API_KEY", "PYCA_API_SECRET", "CREDENTIALS_DIRECTORY", "ANY_OTHER_TOKEN"):
        monkeypatch.setenv(name, "sentinel")
    spy = "here.with_suffix('.json').write_text(json.dumps([dict(os.environ), os.nice(0)]))"
    assert settled(world.start(world.config(spy=spy))).problem is None
    environment, niceness = json.loads((world.folder / "spy.json").read_text())
    assert "sentinel" not in environment.values()
    assert niceness >= 10


def test_an_outage_is_explained_and_the_next_round_recovers(world):
    world.exchange.is_down = True
    process = world.start(world.config(analytics={"every": "1s"}, good="pass"))
    signals = settled(process)
    assert not signals.values
    assert "btcusd candles are not up to date" in signals.problem
    world.exchange.is_down = False
    eventually(lambda: process.latest("btcusd").values)
    assert process.latest("btcusd").problem is None


def test_a_plain_rule_only_syncs_until_a_reload_asks_for_a_signal(world):
    process = world.start(world.config())
    assert process.latest("btcusd") == Signals()
    eventually(lambda: CandleStore(world.paths.candles).intervals("btcusd") == [HOUR, DAY])
    process.reconfigure(world.config(mine="pass"))
    assert settled(process).values["mine.value"] > 0
    process.reconfigure(
        world.config("mine.value", analytics={"mine": {"plugin": "mine.py:signals", "scale": -1}})
    )
    assert settled(process).values["mine.value"] < 0


def test_syncing_loads_no_numba(world):
    script = f"""
import sys, pathlib
from pyca.config.settings import Gemini
from pyca.signals.jobs import sync
from pyca.exchange.gemini.venue import gemini
connect = gemini(Gemini(base_url="{world.url}")).connect
print(sync(connect, pathlib.Path("candles.db"), ["btcusd"], False), "numba" in sys.modules)
"""
    assert (
        subprocess.check_output([sys.executable, "-c", script], cwd=world.folder, text=True) == "{} False\n"
    )


def test_cuda_without_a_gpu_is_a_clear_problem(world, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    signals = settled(world.start(world.config("stats.zscore", analytics={"device": "cuda"})))
    assert not signals.values
    assert 'device "cuda" needs a GPU' in signals.problem


@pytest.mark.parametrize("saved", ['{"version": 2}', "{torn", "[]"])
def test_saved_values_that_cannot_be_used_are_replaced_unless_a_newer_pyca_wrote_them(world, saved):
    world.paths.folder.mkdir()
    path = world.paths.file("signals.json")
    path.write_text(saved)
    process = world.start(world.config(good="pass"))
    assert settled(process).values
    process.stop()
    assert (path.read_text() == saved) == ("version" in saved)


def test_runs_fall_just_after_candles_close():
    assert [seconds_to_next_run(10 * HOUR + past, HOUR) for past in (5, 20, 3000)] == [15, HOUR, 620]


def test_a_changed_file_is_picked_up_and_a_stale_one_gives_no_value(world):
    def save(value, age):
        days = (iso(time.time() - (age + each) * DAY)[:10] for each in (2, 1, 0))
        (world.folder / "fng.csv").write_text("date,value\n" + "".join(f"{day},{value}\n" for day in days))

    save(20, age=0)
    process = world.start(
        world.config("mood.value", analytics={"mood": {"plugin": "csv", "file": "fng.csv"}})
    )
    assert settled(process).values == {"mood.value": 20}
    save(70, age=0)
    eventually(lambda: process.latest("btcusd").values == {"mood.value": 70})
    save(70, age=4)
    eventually(lambda: not process.latest("btcusd").values)
    assert "stale" in process.latest("btcusd").problem
