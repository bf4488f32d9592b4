"""The history commands, and `--prices` as every command takes it."""

import json
import time

import pytest

from pyca.cli import main
from pyca.cli.prices import load_prices
from pyca.clock import SystemClock
from pyca.config.loading import parse_config
from pyca.errors import UsageError
from pyca.exchange import Refused
from pyca.exchange.paper.server import serve
from pyca.exchange.practice import Practice
from pyca.history.generated import generate
from pyca.history.store import CandleStore
from pyca.model import DAY, HOUR
from pyca.signals.sync import sync_candles

MARKET = generate(1, 3)
OTHER = generate(2, 3, first_price=2000)


def trading(*symbols):
    return parse_config(
        {"buy": [{"name": name, "symbol": name, "amount": 25, "every": "1d"} for name in symbols]}
    )


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name, candles: candles.to_frame().to_csv(name)


@pytest.fixture
def run(tmp_path, user_env, monkeypatch, capsys):
    """The command line in this process, which saves importing pandas for each call."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYCA_CONFIG", raising=False)
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, user_env[name])

    def command(*arguments, code=0):
        monkeypatch.setattr("sys.argv", ["pyca", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        printed = capsys.readouterr()
        assert stopped.value.code == code, printed
        return printed

    return command


def test_import_and_show_need_no_config(run, tmp_path):
    store = tmp_path / "state" / "pyca" / "candles.db"
    prices = tmp_path / "my prices.csv"
    prices.write_text("date;close\n01.02.2024;0,00002\n02.02.2024;0,000025\n04.02.2024;0,00003\n")
    command = ("history", "import", prices.name, "--symbol", "SHIB/USD")
    assert "--symbol btcusd" in run(*command[:3], code=2).err
    assert "--date-order" in run(*command, code=1).err
    assert str(store) in run("history", "show", code=1).err
    assert not store.exists()

    imported = run(*command, "--date-order", "dmy")
    assert "added 3," in imported.out
    taken = [line.split() for line in imported.out.splitlines()]
    assert ["time", "(UTC)", '"date"', "2024-02-01", "00:00", "2024-02-04", "00:00"] in taken
    assert ["close", '"close"', "0.00002", "0.00003"] in taken
    assert "warning: my prices.csv: 1 gap" in imported.err
    assert "added 0, already had 3" in run(*command, "--date-order", "dmy").out
    assert json.loads(run("history", "show", "--symbol", "shibusd", "--json").out)["series"] == [
        {
            "symbol": "shibusd",
            "interval_seconds": DAY,
            "rows": 3,
            "first": "2024-02-01T00:00:00Z",
            "last": "2024-02-04T00:00:00Z",
            "first_close": "0.00002",
            "last_close": "0.00003",
        }
    ]
    assert "which holds shibusd" in run("history", "show", "--symbol", "btcusd", code=1).err


def test_import_reports_conflicts_and_stores_no_unfinished_candle(run, save, tmp_path):
    start = time.time() - 2 * DAY
    stored, newer = (generate(seed, 9, start=start, interval_seconds=DAY) for seed in (1, 2))
    store = CandleStore(tmp_path / "candles.db")
    store.add("btcusd", stored[:2])
    save("new.csv", newer)
    command = ("history", "import", "new.csv", "--symbol", "btcusd", "--state-dir", tmp_path)
    warnings = run(*command).err
    assert "not yet closed" in warnings
    assert "skipped 2 candles in conflict with the store" in warnings
    assert store.load("btcusd")[:2] == stored[:2]
    assert "replaced 2" in run(*command, "--replace").out
    assert store.load("btcusd")[:2] == newer[:2]
    assert store.load("btcusd").time[-1] + DAY <= time.time()


def test_sync_goes_on_past_a_symbol_that_the_exchange_does_not_list(pyca, tmp_path):
    with serve(Practice(SystemClock(), trading("btcusd"), 1, "increasing")) as url:
        rules = "".join(
            f'[[buy]]\nname = "{name}"\nsymbol = "{name}"\namount = 25\nevery = "1d"\n'
            for name in ("nosuchusd", "btcusd")
        )
        (tmp_path / "pyca.toml").write_text(f'[gemini]\nbase_url = "{url}"\n{rules}')
        result = pyca("history", "sync", code=1)
    assert "cannot sync nosuchusd" in result.stderr
    assert "btcusd: added 1,463 candles of 1h and 364 candles of 1d" in result.stdout
    table = [line.split()[:3] for line in pyca("history", "show").stdout.splitlines() if "btcusd" in line]
    assert table == [["btcusd", "1h", "1,463"], ["btcusd", "1d", "364"]]


class FlawedExchange:
    def candles(self, symbol, interval_seconds):
        if symbol != "btcusd":
            raise Refused("InvalidSymbol", "no such market")
        first, *rest = MARKET.resampled(interval_seconds).rows()
        return [first._replace(low=0.0), *rest]


def test_sync_mends_what_it_fetches_and_keeps_what_was_stored(tmp_path):
    store = CandleStore(tmp_path / "candles.db")
    store.add("btcusd", OTHER[70:])
    result = sync_candles(FlawedExchange(), store, ["ltcusd", "btcusd", "btcusd"])
    assert (result.added, result.problems) == ({"btcusd": {HOUR: 70, DAY: 3}}, {"ltcusd": "no such market"})
    assert any("kept 2 stored candles" in warning for warning in result.warnings)
    assert store.load("btcusd").low.min() > 0
    assert store.load("btcusd")[70:] == OTHER[70:]
    assert sync_candles(FlawedExchange(), store, ["btcusd"]).added == {"btcusd": {HOUR: 0, DAY: 0}}


@pytest.mark.parametrize(
    ("prices", "symbol", "symbols", "expected"),
    [
        (None, None, ["btcusd"], {}),
        (["a.csv"], None, ["ltcusd"], {"ltcusd": MARKET}),
        (["a.csv"], "ETH-USD", ["btcusd", "ltcusd"], {"ethusd": MARKET}),
        (["a.csv", "ETHUSD=b.csv"], None, ["btcusd"], {"btcusd": MARKET, "ethusd": OTHER}),
        (["year=2024.csv"], None, ["btcusd"], {"btcusd": MARKET[40:]}),
        (["btcusd=year=2024.csv", "btcusd=early.csv"], None, ["ethusd"], {"btcusd": MARKET}),
    ],
)
def test_which_symbol_a_file_serves(save, prices, symbol, symbols, expected):
    files = {"a.csv": MARKET, "b.csv": OTHER, "year=2024.csv": MARKET[40:], "early.csv": MARKET[:50]}
    for name, candles in files.items():
        save(name, candles)
    assert load_prices(prices, symbol, trading(*symbols)) == expected


@pytest.mark.parametrize(
    ("prices", "symbol", "cause"),
    [
        (["a.csv"], None, "write it as btcusd=a.csv"),
        (["btcusd="], None, "names no file"),
        (["a.csv"], "btc", "is not a symbol"),
        (["a.csv", "b.csv"], "btcusd", "different prices for the same times"),
        (["a.csv", "daily.csv"], "btcusd", "candles of 1h and daily.csv of 1d"),
    ],
)
def test_prices_that_cannot_be_placed(save, prices, symbol, cause):
    for name, candles in {"a.csv": MARKET, "b.csv": OTHER, "daily.csv": MARKET.resampled(DAY)}.items():
        save(name, candles)
    with pytest.raises(UsageError, match=cause):
        load_prices(prices, symbol, trading("btcusd", "ethusd"))


def test_a_gap_between_two_files_is_reported_on_stderr(save, capsys):
    save("a.csv", MARKET[:24])
    save("b.csv", MARKET[48:])
    load_prices(["a.csv", "b.csv"], None, trading("btcusd"))
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "1 gap, with 24 candles missing" in printed.err
