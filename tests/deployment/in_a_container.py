"""`make test-container`: the image, run as compose.yaml says, against `pyca practice`. The tests run in order."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
import requests

from tests.deployment.account import KEY, PRINT_RECORD, RULES, assert_same_trades
from tests.deployment.compose import Container, Engine
from tests.deployment.debian import require, run, wheels
from tests.processes.rig import Rig, wait_until

PASSWORD = "several unrelated words"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("practice"), dict(os.environ)) as rig:
        rig.start_practice("--state-dir", "unused")
        yield rig.url


@pytest.fixture(scope="module")
def engine(tmp_path_factory, url):
    require("debootstrap", "buildah")
    folder = tmp_path_factory.mktemp("clone")
    table = f'[gemini]\nenvironment = "sandbox"\nbase_url = "{url}"\nsettle_time = "2s"\n'
    secrets = {f"secrets/{name}": value for name, value in (KEY | {"dashboard_password": PASSWORD}).items()}
    for name, content in (secrets | {"plan/pyca.toml": table + RULES}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(f"{content}\n")
    run("chmod", "-R", "go=", "plan", "secrets", cwd=folder)
    run("chown", "-R", "1000", "plan", "secrets", cwd=folder)
    engine = Engine(folder)
    engine.build()
    yield engine
    shutil.rmtree(folder / "images")


def ask(url, password=PASSWORD):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(url, auth=("me", password), timeout=300)


def test_every_dependency_has_a_wheel_for_a_raspberry_pi():
    assert list(wheels("aarch64").glob("numba-*aarch64.whl"))


def test_the_gpu_argument_asks_for_cupy_and_a_wrong_one_is_refused(engine):
    # Its 2 GB of libraries are not among the wheels, so the build gets as far as asking.
    assert "cupy-cuda13x" in engine.build("--build-arg", "GPU=cuda13", code=1)
    assert re.search("^GPU must be", engine.build("--build-arg", "GPU=yes", code=1), re.MULTILINE)


def test_it_trades_analyses_reloads_and_shows_its_page_without_root_or_capabilities(engine):
    with Container(engine, "daemon") as daemon, Container(engine, "dashboard") as dashboard:
        print(examined := daemon.pyca("doctor"))
        assert not re.search("^warn +(permissions|ledger)", examined, re.MULTILINE)
        assert daemon.health()[0] == 1
        daemon.start().await_log("plain: bought")
        daemon.await_log("analytics run on")
        assert daemon.health() == (0, "pyca is healthy\n")
        process = Path(f"/proc/{daemon.process.pid}/status").read_text().splitlines()
        assert {"Uid:" + "\t1000" * 4, f"CapPrm:\t{0:016}", f"CapEff:\t{0:016}"} <= set(process)

        plan = engine.folder / "plan/pyca.toml"
        run("sed", "-i", "s/amount = 25/amount = 31/", plan)  # which replaces the file, as editors do
        assert "31" in daemon.pyca("reload")

        # A chroot shares this machine's network, so the address is loopback, and not compose.yaml's.
        dashboard.start(*dashboard.service["command"], "--host", "127.0.0.1", "--port", "0").await_log(
            "Showing"
        )
        page = re.search(r"http://\S+", dashboard.log)[0]
        assert ask(page, "a guess").status_code == 401
        assert (ask(page).status_code, ask(page + "health").status_code) == (200, 200)
        assert 'pyca_rule_state{rule="plain",state="active"} 1.0' in ask(page + "metrics").text
        assert dashboard.exec("test", "-e", "/run/secrets/api_secret").returncode == 1
        daemon.pyca("backup", "/var/lib/pyca/backup.db")
        daemon.stop()
        assert (ask(page).status_code, ask(page + "health").status_code) == (200, 503)
        dashboard.stop()
        assert not re.search("analytics:|not on a volume", daemon.log), daemon.log
        assert daemon.written_outside_mounts() == dashboard.written_outside_mounts() == set()


def test_it_turns_unhealthy_when_ticks_hang_and_then_exits_to_be_restarted(engine):
    with Container(engine, "daemon") as daemon:
        daemon.start().await_log("plain: bought")
        assert daemon.health()[0] == 0
        os.mkfifo(pipe := engine.folder / "state/sandbox-commands.json")  # the tick that opens it waits
        wait_until(lambda: daemon.health()[0], 180)
        assert "pyca is hung" in daemon.health()[1]
        pipe.unlink()
        assert daemon.runner.wait(360) == 1
        assert "in _tick" in daemon.log


def test_it_loses_nothing_when_it_is_replaced(engine, url):
    with Container(engine, "daemon") as killed:
        killed.start().await_log("plain: bought")
    with Container(engine, "daemon") as daemon:
        daemon.start().await_log("plain: bought")
        daemon.pyca("pause")
        daemon.await_log("paused; slots are forgone", times=2)
        daemon.stop()
    with Container(engine, "daemon") as last:
        # Before it runs, so that nothing can have been recovered from the exchange.
        assert_same_trades(last.pyca("export"), run(sys.executable, "-c", PRINT_RECORD, url))
        assert [rule["state"] for rule in json.loads(last.pyca("status", "--json"))["rules"]] == [
            "paused"
        ] * 2


def test_state_that_is_not_on_a_volume_gets_a_warning(engine):
    with Container(engine, "daemon", has_volume=False) as daemon:
        assert "/var/lib/pyca is not on a volume" in daemon.pyca("doctor")
        daemon.start("run", "--dry-run").await_log("WARNING /var/lib/pyca is not on a volume")
        daemon.stop()
        assert "/var/lib/pyca/paper.db" in daemon.written_outside_mounts()
