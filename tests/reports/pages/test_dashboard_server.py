"""Who the dashboard answers, and what it tells a monitor."""

import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import requests

from pyca.daemon.publisher import Publisher
from pyca.errors import ConfigError
from pyca.ledger.files import locked
from pyca.reports.pages.dashboard import Dashboard
from pyca.reports.pages.password import FILE_VARIABLE, VARIABLE, password_from_environment

PASSWORD = "über: secret"


@pytest.fixture
def serve(paths):
    def start(build=lambda: "the page", **options):
        server = stack.enter_context(Dashboard(0, build, lambda: paths, **options))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        return server.url

    with ExitStack() as stack:
        yield start


def ask(url, method="GET", **options):
    with requests.Session() as session:
        session.trust_env = False
        return session.request(method, url, timeout=60, **options)


def test_health_is_200_only_while_the_daemon_is_well(serve, paths, busy):
    url = serve() + "health"
    assert (ask(url).status_code, ask(url).text) == (503, "pyca is not running\n")
    with locked(paths):
        daemon = Publisher(busy.config, paths)
        daemon.ticked(None, [])
        assert (ask(url).status_code, ask(url, "HEAD").status_code) == (200, 200)
        daemon.ticked(None, ["btc is overdue"])
        assert (ask(url).status_code, ask(url).text) == (503, "btc is overdue\n")
        daemon.close()
    assert ask(url, headers={"Host": "example.test"}).status_code == 403


def test_ten_readers_share_a_slow_page_and_hold_up_no_monitor(serve):
    builds, begun, may_finish = [], threading.Event(), threading.Event()

    def build():
        begun.set()
        builds.append(may_finish.wait(60))
        return "the page"

    url = serve(build)
    with ThreadPoolExecutor(10) as pool:
        pages = [pool.submit(ask, url) for _ in range(10)]
        begun.wait(60)
        assert (ask(url + "metrics").status_code, ask(url + "health").status_code, builds) == (200, 503, [])
        may_finish.set()
        assert {page.result().text for page in pages} == {"the page"}
    assert len(builds) < 10


def test_a_password_guards_every_path_and_a_wrong_one_locks_nobody_out(serve):
    url = serve(password=PASSWORD)
    for method, path in [
        ("GET", ""),
        ("HEAD", ""),
        ("POST", ""),
        *(("GET", p) for p in ("health", "metrics", "x")),
    ]:
        reply = ask(url + path, method)
        assert (reply.status_code, reply.headers["WWW-Authenticate"][:6]) == (401, "Basic ")
    wrong = [{"auth": ("me", each)} for each in ("", "über", f"{PASSWORD} ", PASSWORD.upper())]
    wrong += [{"headers": {"Authorization": each}} for each in ("Basic", "Basic é!", f"Bearer {PASSWORD}")]
    with ThreadPoolExecutor(21) as pool:
        assert set(pool.map(lambda options: ask(url, **options).status_code, wrong * 3)) == {401}
    for auth in (("", PASSWORD), ("anyone", PASSWORD.encode())):
        assert ask(url, auth=auth, headers={"Host": "pi.lan:8722"}).text == "the page"
    assert ask(url, "POST", auth=auth).status_code == 501


@pytest.mark.parametrize("host", ["localhost", "127.0.0.2"])
def test_any_loopback_address_needs_no_password(serve, host):
    assert ask(serve(host=host)).text == "the page"


@pytest.mark.parametrize(
    ("host", "password", "code", "words"),
    [("0.0.0.0", "", 78, VARIABLE), ("::", "", 78, VARIABLE), ("", "x", 2, "is not an address")],
)
def test_other_hosts_are_refused_without_one(pyca, paths, host, password, code, words):
    arguments = ("dashboard", "--port", 0, "--state-dir", paths.folder, "--host", host)
    assert words in pyca(*arguments, code=code, env={VARIABLE: password}, timeout=60).stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_password_file_is_read_as_people_save_it(tmp_path, monkeypatch, encoding):
    monkeypatch.setenv(FILE_VARIABLE, str(path := tmp_path / "password"))
    with pytest.raises(ConfigError, match="cannot read"):
        password_from_environment()
    path.write_text("\r\n", encoding)
    with pytest.raises(ConfigError, match="must hold"):
        password_from_environment()
    path.write_text(f"{PASSWORD}\r\n", encoding)
    assert password_from_environment() == PASSWORD


def test_the_command_serves_metrics_whatever_becomes_of_the_config(paths, user_env):
    config = paths.folder / "pyca.toml"
    config.write_text('state_dir = "."\n[gemini]\nenvironment = "live"\n')
    command = [sys.executable, "-m", "pyca", "dashboard", "--port", "0", "--config", config]
    with subprocess.Popen(
        command, env=user_env | {VARIABLE: "x"}, text=True, stdout=subprocess.PIPE
    ) as process:
        try:
            url = re.search(r"http://\S+", process.stdout.readline())[0] + "metrics"
            assert ask(url).status_code == 401
            for spoil in (lambda: config.write_text(config.read_text() + "amount = $5"), config.unlink):
                spoil()
                lines = ask(url, auth=("", "x")).text.splitlines()
                assert 'pyca_rule_state{rule="btc",state="stopped"} 1.0' in lines
                assert 'pyca_needs{kind="bad_config",rule=""} 1.0' in lines
        finally:
            process.terminate()
