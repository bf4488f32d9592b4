"""The slips that people make, and the terminals that they have."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from pyca.cli import main
from pyca.cli.context import on_real_prices
from pyca.config.loading import load_config, parse_text
from pyca.config.state import StatePaths
from pyca.history.generated import generate
from pyca.ledger.commands import CommandFile
from pyca.ledger.files import open_ledger

NAME = "é埃"
RULE = f'[[buy]]\nname = "{NAME}"\nsymbol = "btcusd"\namount = 25\nevery = "1d"\nreserve = 10\n'
SANDBOX = '[gemini]\nenvironment = "sandbox"\n'


@pytest.fixture
def run(tmp_path, user_env, monkeypatch, capsys):
    """The command line in this process, with a config; it returns all that was printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYCA_CONFIG", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", user_env["XDG_STATE_HOME"])
    (tmp_path / "pyca.toml").write_text(RULE, "utf-8")

    def command(line, code=0):
        monkeypatch.setattr("sys.argv", ["pyca", *line.split()])
        with pytest.raises(SystemExit) as stopped:
            main()
        printed = "".join(capsys.readouterr())
        assert stopped.value.code == code, printed
        return printed

    return command


@pytest.fixture
def played(run):
    run("demo --config pyca.toml --days 2")


@pytest.mark.parametrize(
    ("line", "code", "advice"),
    [
        ("restore copy.db", 2, "copy the backup over the ledger"),
        ("help", 2, "pyca --help"),
        ("--json check", 2, "`pyca check --json`"),
        ("--config pyca.toml", 2, "a command is missing"),
        ("check mine.toml", 2, "--config mine.toml"),
        ("report --demo page.html", 2, "--out page.html"),
        ("backtest btc.csv", 2, "--prices btc.csv"),
        ("status --state-dir pyca.toml", 1, "is a file"),
        ("init --config pyca.toml/new.toml", 1, "is a file"),
        ("report --out page.pdf", 1, "writes no .pdf"),
        ("status --demo", 1, "`pyca demo` creates it"),
        ("status", 1, "give the --config or --state-dir"),
        ("history import none.csv --symbol bitcoin", 1, "bitcoin does not end in a currency"),
    ],
)
def test_a_slip_is_answered_with_what_to_type(run, line, code, advice):
    assert advice in run(line, code)


@pytest.mark.parametrize(
    ("added", "advice"),
    [
        ("[alerts]\nmax_price = 5", "between a [[buy]] or [[sell]] line and the next [table]"),
        ('[alerts]\nurls = "json://127.0.0.1:1"', "urls = [...]"),
        ('name = "second"', "a [[buy]] or [[sell]] line of its own"),
    ],
)
def test_a_line_added_at_the_end_of_a_config_is_shown_its_place(run, tmp_path, added, advice):
    (tmp_path / "pyca.toml").write_text(RULE + added, "utf-8")
    assert advice in run("check", 78)


def test_files_land_where_people_mean_them_to(run, played, tmp_path):
    assert "add --demo" in run("status", 1)
    assert "--demo" not in run("pause", 1)
    run("export --demo --out=~/fills.csv")
    assert (tmp_path / "fills.csv").read_text("utf-8") in run("export --demo --out -")
    assert not (tmp_path / "-").exists()
    assert "is a folder" in run("backup --demo state", 1)


def test_an_import_says_when_only_the_sandbox_will_see_it(run, tmp_path):
    generate(1, 2).to_frame().to_csv("btc.csv")
    (tmp_path / "pyca.toml").write_text(SANDBOX + RULE, "utf-8")
    assert "add --dry-run" in run("history import btc.csv")
    assert "add --dry-run" not in run("history import btc.csv --dry-run")


def test_a_dry_run_keeps_the_sandboxs_prices_out_of_the_live_candles():
    assert on_real_prices(parse_text(SANDBOX + RULE)).gemini.url == "https://api.gemini.com"
    practice = parse_text(f'{SANDBOX}base_url = "http://127.0.0.1:1"\n{RULE}')
    assert on_real_prices(practice).gemini.url == "http://127.0.0.1:1"


def test_a_mistake_in_a_rule_does_not_stand_in_the_way_of_pause(run, tmp_path):
    paths = StatePaths(tmp_path / "books", "sandbox")
    with open_ledger(paths):
        pass
    config = f'state_dir = "books"\n{SANDBOX}{RULE}'
    (tmp_path / "pyca.toml").write_text(config.replace("state_dir", "statedir"), "utf-8")
    assert "statedir" in run("pause", 78)
    assert not CommandFile(paths).read()
    (tmp_path / "pyca.toml").write_text(config.replace("amount", "amuont"), "utf-8")
    assert "amuont" in run("pause")
    assert [command.action for command in CommandFile(paths).read()] == ["pause"]


def test_a_name_in_utf8_is_never_taken_for_another_encoding(run, tmp_path):
    name = "埃瞅廖囱埃瞅廖囱埃"
    run("init --config starter.toml")
    path = tmp_path / "starter.toml"
    path.write_text(path.read_text().replace("daily-btc", name), "utf-8")
    assert load_config(path).rules[0].name == name


def test_a_config_that_passes_check_can_become_a_service(run, tmp_path):
    (tmp_path / "pyca.toml").write_text(SANDBOX + RULE, "utf-16")
    assert "if that is now" in run("check")
    assert "pyca.service" in run("init --systemd")


def test_a_terminal_without_utf8_gets_escapes_and_an_export_stays_whole(pyca, played):
    plain = {"PYTHONIOENCODING": "ascii"}
    assert r"\xe9\u57c3" in pyca("status", "--demo", env=plain).stdout
    assert f",{NAME}," in pyca("export", "--demo", env=plain).stdout


@pytest.mark.parametrize(("line", "code"), [("check", 0), ("doctor --config missing.toml", 78)])
def test_a_closed_pipe_leaves_the_exit_code_alone(run, user_env, line, code):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as closed:
        arguments = [sys.executable, "-m", "pyca", *line.split()]
        result = subprocess.run(arguments, stdout=closed, stderr=subprocess.PIPE, env=user_env)
    assert (result.returncode, result.stderr) == (code, b"")


def test_a_full_disk_is_one_line(run, user_env):
    with open("/dev/full", "w") as full:
        arguments = [sys.executable, "-m", "pyca", "check"]
        result = subprocess.run(arguments, stdout=full, stderr=subprocess.PIPE, env=user_env, text=True)
    assert result.returncode == 1
    assert result.stderr.endswith("No space left on device\n") and result.stderr.count("\n") == 1


def test_a_narrow_terminal_cuts_no_number(run, played, user_env):
    def on_terminal(line):
        screen, terminal = pty.openpty()
        environment = user_env | {"COLUMNS": "40", "TERM": "xterm"}
        with subprocess.Popen(
            [sys.executable, "-m", "pyca", *line.split()], stdout=terminal, env=environment
        ):
            os.close(terminal)
            shown = b""
            with open(screen, "rb", buffering=0) as output, suppress(OSError):  # how Linux ends a terminal
                while chunk := output.read(4096):
                    shown += chunk
        return shown.decode()

    assert "60.00 USD" in on_terminal("status --demo --verbose")
    (series,) = json.loads(run("history show --demo --json"))["series"]
    assert series["last_close"] in on_terminal("history show --demo")
