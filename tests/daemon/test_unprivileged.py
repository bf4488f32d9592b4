"""The daemon as the unit runs it: another user, a read-only install, no home, and a key handed over."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

import pyca as package
from pyca.model import HOUR, Candle
from tests.daemon.rig import Daemon, Rig, eventually
from tests.world import rule

NOBODY = 65534
AS_NOBODY = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "cwd": "/"}

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can run the daemon as another user")


def python_for_nobody(env):
    """This Python may be in root's home, so the system's of the same version serves too."""
    for python in (sys.executable, "/usr/bin/python{}.{}".format(*sys.version_info)):
        with suppress(OSError):
            if not subprocess.run([python, "-c", "import pydantic"], env=env, **AS_NOBODY).returncode:
                return python
    pytest.skip("no other user may read this Python or its packages")


def test_the_daemon_and_its_analytics_run_unprivileged_and_root_leaves_no_file_behind(stack, user_env):
    # Not tmp_path, which only its owner can enter.
    (folder := Path(stack.enter_context(TemporaryDirectory()))).chmod(0o755)
    install, cache = folder / "install", folder / "cache"
    shutil.copytree(Path(package.__file__).parent, install / "pyca", ignore=shutil.ignore_patterns("*.nb?"))
    rig = Rig(folder, user_env, stack)
    rig.write_config(
        rule(when=[{"signal": "stats.volatility", "above": 0, "pace": 0.5}]),
        gemini={"credentials_dir": "/nonexistent"},
        alerts={"withdraw_above": {"ETH": 1}},
    )
    now = int(rig.clock.now()) // HOUR * HOUR
    hours = [Candle(now - age * HOUR, 100, 107, 100, 100 + age % 7, 1) for age in range(1400, 0, -1)]
    rig.exchange.set_candles("btcusd", lambda interval: hours if interval == HOUR else [])
    for own in (rig.state, cache):
        own.mkdir(0o700)
    for path in (rig.state, cache, rig.config, *(folder / "key").iterdir()):
        os.chown(path, NOBODY, NOBODY)
    env = {
        "HOME": "/nonexistent",
        "PYTHONPATH": f"{install}:{sysconfig.get_path('purelib')}",
        "CREDENTIALS_DIRECTORY": str(folder / "key"),
        "CACHE_DIRECTORY": str(cache),
    }
    command = [python_for_nobody(env), "-m", "pyca", "run", "--config", rig.config]
    daemon = Daemon(stack, command, folder / "daemon.log", env=env, umask=0o077, **AS_NOBODY)

    daemon.await_log("analytics run on cpu")
    signals = eventually(lambda: next(rig.state.glob("sandbox-signals.json"), None))
    assert json.loads(signals.read_text())["readings"]["stats"]["btcusd"]["values"]["stats.volatility"] > 0
    assert list(cache.rglob("*.nbc")), "the compiled kernels were not kept"
    eventually(lambda: rig.orders and rig.hook.messages)

    subprocess.run([sys.executable, "-m", "pyca", "pause"], cwd=folder, env=user_env, check=True)
    daemon.await_log("paused")
    daemon.stop()
    assert {path.stat().st_uid for path in rig.state.iterdir()} == {NOBODY}
