import http.client
import re
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from pyca.errors import PycaError
from pyca.model import DAY
from pyca.reports.pages.dashboard import Dashboard
from pyca.reports.pages.page import build_page
from tests.reports.ledgers import saved, trade_days
from tests.world import START, World, rule


@pytest.fixture
def served(tmp_path):
    world = trade_days(World(rule(every="5d")), [80_000])
    paths = saved(world.run(15 * DAY, step=5 * DAY, fill=True), tmp_path)
    with Dashboard(0, lambda: build_page(paths, world.config, START, refreshes=True)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server, paths
        server.shutdown()


def ask(port, method="GET", path="/", **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request(method, path, headers=headers)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()


def test_only_the_page_is_served_and_only_under_a_loopback_name(served):
    server, paths = served
    address, port = server.server_address
    before = paths.ledger.read_bytes()
    assert address == "127.0.0.1"
    assert ask(port, Host="localhost:9000")[0] == 200
    for host in ("example.test", f"localhost.example.test:{port}", "127.0.0.1.example.test", ""):
        status, body = ask(port, Host=host)
        assert status == 403 and "btc" not in body
    assert ask(port, path="/live.db")[0] == 404
    assert ask(port, "POST")[0] == 501
    assert ask(port, "HEAD") == (200, "")
    assert paths.ledger.read_bytes() == before
    with pytest.raises(PycaError, match="--port"):
        Dashboard(port, str)


def test_a_ledger_that_goes_missing_is_named(served):
    server, paths = served
    paths.ledger.unlink()
    status, body = ask(server.server_address[1])
    assert status == 503 and str(paths.ledger) in body


def test_the_command_serves_until_it_is_stopped(paths, user_env):
    command = [sys.executable, "-m", "pyca", "dashboard", "--port", "0", "--state-dir", paths.folder]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=user_env, cwd=paths.folder, text=True, **pipes) as process:
        try:
            status, body = ask(int(re.search(r"127\.0\.0\.1:(\d+)", process.stdout.readline())[1]))
        finally:
            process.terminate()
        assert (process.wait(30), process.stderr.read()) == (0, "")
    assert status == 200 and "Recent decisions" in body
