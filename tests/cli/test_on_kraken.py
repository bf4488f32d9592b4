"""The commands, with a config for Kraken."""

import time
import zipfile
from pathlib import Path

import pytest
import tomlkit

from pyca.cli import main
from pyca.clock import SystemClock
from pyca.config.loading import load_config
from pyca.config.state import StatePaths
from pyca.exchange.paper.server import serve
from pyca.exchange.practice import ADDRESS, Practice
from pyca.history.generated import generate
from pyca.history.store import CandleStore
from pyca.ledger.files import open_ledger
from pyca.model import DAY, HOUR
from tests.world import KRAKEN, config_of, rule

IN_EUROS = {"limits": {"EUR": {"per_day": 500}}, "buy": [rule(symbol="btceur")]}


@pytest.fixture
def run(tmp_path, user_env, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYCA_CONFIG", raising=False)
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, user_env[name])

    def command(line, code=0):
        monkeypatch.setattr("sys.argv", ["pyca", *line.split()])
        with pytest.raises(SystemExit) as stopped:
            main()
        printed = "".join(capfd.readouterr())
        assert stopped.value.code == code, printed
        return printed

    return command


def configure(**document):
    Path("pyca.toml").write_text(tomlkit.dumps({"state_dir": "."} | IN_EUROS | document))


def ohlcvt(hours, price=60_000):
    return "".join(
        f"{hour * HOUR},{price},{price + 9},{price - 9},{price + hour % 7},1.5,12\n" for hour in hours
    )


@pytest.mark.parametrize("currency", ["EUR", "GBP", "AUD", "CHF"])
def test_init_writes_a_plan_in_the_savers_currency_that_spends_nothing_yet(run, currency):
    said = run(f"init --exchange kraken --coins btc=70,eth=30 --amount 50{currency} --every weekly")
    config = load_config(Path("pyca.toml"))
    assert (config.exchange.table, config.exchange.environment) == ("kraken", None)
    assert [each.symbol for each in config.rules] == [coin + currency.lower() for coin in ("btc", "eth")]
    said += run("check") + Path("pyca.toml").read_text()
    assert f"50.00 {currency}" in said and "Create & Modify Orders" in said
    assert not [word for word in ("USD", "$", "emini", "sandbox,") if word in said.replace("no sandbox", "")]


def test_init_gives_kraken_its_own_folder_after_a_dry_run_on_gemini(run, tmp_path):
    CandleStore(tmp_path / "state/pyca/candles.db").add("btcusd", generate(1, 2))
    run("init --exchange kraken")
    assert load_config(Path("pyca.toml")).state_dir == tmp_path / "state/pyca/kraken"
    run("check")


@pytest.mark.parametrize(
    ("flags", "cause"), [("--systemd", "real money at once"), ("--from pyca.cfg", "a plan on Gemini")]
)
def test_init_refuses_what_has_no_meaning_on_kraken(run, tmp_path, flags, cause):
    assert cause in run(f"init --exchange kraken {flags}", code=2)
    assert not list(tmp_path.iterdir())


def test_the_practice_exchanges_address_is_taken_there_and_refused_on_kraken_itself(run):
    table = {"coin": "BTC", "address": ADDRESS, "above": "2000 EUR"}
    configure(kraken=KRAKEN, withdraw=[table])
    assert ADDRESS in run("check")
    configure(kraken={"environment": "live"}, withdraw=[table])
    assert "test network" in run("check", code=78)


def test_sync_says_that_a_signal_needs_older_candles_and_the_archive_brings_them(run):
    tilted = rule(symbol="btceur", when=[{"signal": "stats.zscore", "below": -1, "pace": 0.5}])
    with serve(Practice(SystemClock(), config_of({"kraken": {}}), 1, "either")) as url:
        configure(kraken=KRAKEN | {"base_url": url}, buy=[tilted])
        said = run("history sync")
        assert "added 719 candles of 1h and 719 candles of 1d" in said
        assert "stats.zscore may have no value" in said and "import FILE.zip --symbol btceur" in said

        first = int(CandleStore(Path("candles.db")).load("btceur", HOUR).time[0]) // HOUR
        with zipfile.ZipFile("OHLCVT.zip", "w") as archive:
            archive.writestr("XBTEUR_60.csv", ohlcvt(range(first - 1000, first), 72_000))
            for other in ("XBTEUR_1.csv", "XBTEURC_60.csv", "XDGEUR_60.csv"):
                archive.writestr(other, ohlcvt(range(first - 5, first), 20))
        run("history import OHLCVT.zip --symbol btceur")
        run("history import OHLCVT.zip --symbol dogeeur")
        assert "no files of hourly etheur" in run("history import OHLCVT.zip --symbol etheur", code=1)
        assert "no value" not in run("history sync")
    candles = CandleStore(Path("candles.db")).load("btceur", HOUR)
    assert (len(candles), candles.open[0], candles.high[0], candles.volume[0]) == (1719, 72_000, 72_009, 1.5)
    assert candles.time[-1] > time.time() - DAY


@pytest.mark.parametrize(("its", "wanted"), [("gemini", "kraken"), ("kraken", "gemini")])
@pytest.mark.parametrize(
    ("file", "commands"),
    [
        ("candles.db", ("history sync", "history show", "history import a.csv --symbol btceur", "backtest")),
        ("live.db", ("status", "gains", "export", "pause", "buy btceur 20 --yes")),
    ],
)
def test_the_other_exchanges_files_are_refused_and_left_as_they_are(run, its, wanted, file, commands):
    path = Path(file).absolute()
    if file == "candles.db":
        CandleStore(path, its).add("btceur", generate(1, 2))
    else:
        with open_ledger(StatePaths(path.parent, "live", exchange=its)):
            pass
    configure(**{wanted: KRAKEN})
    Path("a.csv").write_text(ohlcvt(range(480_000, 480_010)))
    before = path.read_bytes()
    for command in (*commands, "check", "run --once"):
        assert f"of {its.title()}, and this config is for {wanted.title()}" in run(command, code=78), command
    assert path.read_bytes() == before
