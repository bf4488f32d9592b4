"""Nobody reads the daemon's output: Ctrl-S in its terminal, or a pipe that is full."""

import os
import pty
import re
import signal
import subprocess
import sys
import termios
from contextlib import suppress

import pytest

from tests.daemon.conftest import stack
from tests.daemon.rig import Rig, eventually
from tests.world import rule

__all__ = ["stack"]


@pytest.fixture
def rig(tmp_path, user_env, stack):
    return Rig(tmp_path, user_env, stack)


def stopped_terminal(stack):
    ends = pty.openpty()
    for end in ends:
        stack.callback(os.close, end)
    termios.tcflow(ends[1], termios.TCOOFF)  # what Ctrl-S does
    return ends


def full_pipe(stack):
    ends = os.pipe()
    for end in ends:
        stack.callback(os.close, end)
        os.set_blocking(end, False)
    with suppress(BlockingIOError):
        while True:
            os.write(ends[1], b"\n" * 4096)
    os.set_blocking(ends[1], True)
    return ends


def start(rig, output):
    command = [sys.executable, "-m", "pyca", "run"]
    process = subprocess.Popen(command, cwd=rig.folder, env=rig.env, stdout=output, stderr=output)
    rig.stack.callback(process.wait)
    rig.stack.callback(process.kill)
    return process


def exit_code(process):
    eventually(lambda: process.poll() is not None, 30)
    return process.returncode


def test_it_trades_alerts_and_stops(rig):
    rig.fills_at_once = True
    rig.write_config(rule(), alerts={"fills": True})
    daemon = start(rig, stopped_terminal(rig.stack)[1])
    eventually(lambda: "bought" in rig.hook.text, 30)
    daemon.terminate()
    assert exit_code(daemon) == 0


def test_a_failure_still_exits(rig):
    rig.config.write_text("mistake = 1")
    assert exit_code(start(rig, full_pipe(rig.stack)[1])) == 78


def test_it_later_says_how_many_lines_were_lost(rig):
    # Each of these makes a line of 2 KB in the plan, which is logged at the start and at each reload.
    clauses = [{"signal": "stats.drawdown", "above": 0, "pace": 0.5}] * 40
    wordy = [rule(f"wordy-{number}", enabled=False, when=clauses) for number in range(50)]
    reader, writer = full_pipe(rig.stack)
    shown = bytearray()

    def read():
        with suppress(BlockingIOError):
            while True:
                shown.extend(os.read(reader, 1 << 16))
        return shown.decode(errors="replace")

    daemon = None
    for round_ in range(1, 5):
        rig.write_config(*wordy, *(rule(f"new-{number}") for number in range(round_)))
        if daemon:
            daemon.send_signal(signal.SIGHUP)
        daemon = daemon or start(rig, writer)
        eventually(lambda: len(rig.orders) == round_, 30)  # noqa: B023
    eventually(lambda: "new-3: placed" in read())
    daemon.terminate()
    assert exit_code(daemon) == 0
    log = read()
    (lost,) = map(int, re.findall(r"the log lost (\d+) lines", log))
    missing = 4 * len(wordy) - len(re.findall(r"wordy-\d+: buy", log))
    # The others that went are of the start: one for each disabled rule, and a few for each reload.
    assert 0 < missing <= lost <= missing + len(wordy) + 30
    assert "stopped" in log.splitlines()[-1]
