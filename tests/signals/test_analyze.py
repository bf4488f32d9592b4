import json
import re
import subprocess
import sys
from dataclasses import asdict
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest

from pyca.analytics.device import choose_device
from pyca.history.options import Hints
from pyca.history.store import CandleStore
from pyca.history.whose import stated_market
from pyca.model import DAY, HOUR
from pyca.signals.analysis import analyze
from pyca.signals.first_run import deal
from pyca.signals.running import Markets
from pyca.signals.stored import stored_markets
from pyca.text import iso
from tests.signals.markets import arrays, config_with, from_closes, signals_of, three_coins, write_csv

MARKETS = three_coins(9, 90)
BTC = MARKETS["btcusd"]


@pytest.fixture
def store(tmp_path):
    store = CandleStore(tmp_path / "kept/candles.db")
    for symbol, candles in MARKETS.items():
        store.add(symbol, candles)
    return store


def test_as_of_gives_the_whole_series_value_at_that_time(pyca, tmp_path):
    files = [f"--prices={symbol}={write_csv(tmp_path / symbol, each)}" for symbol, each in MARKETS.items()]
    moment = int(BTC.time[70 * 24]) + 1800
    report = json.loads(pyca("analyze", *files, "--as-of", iso(moment), "--device", "cpu", "--json").stdout)
    assert (report["device"], report["as_of"], report["last_close_at"]) == (
        "cpu",
        iso(moment),
        iso(moment - 1800),
    )
    assert len(report["signals"]) == 15
    found = {name: value for name, value in report["signals"].items() if value is not None}
    assert found == pytest.approx(signals_of(MARKETS).at("btcusd", moment).values)


def test_stored_candles_are_explained_with_no_config(pyca, store):
    text = " ".join(pyca("analyze", "--state-dir", store.path.parent).stdout.split())
    assert f"btcusd as of {iso(int(BTC.time[-1]) + HOUR)}" in text
    drawdown = 1 - BTC.close[-1] / BTC.high.max()
    assert f"fraction The close is {drawdown:.2%} under the highest" in text
    assert "after each regime" in text and "Also here: ethusd, ltcusd" in text


@pytest.mark.parametrize(
    ("arguments", "code", "expected"),
    [
        (["--demo"], 1, "Run `pyca demo` first"),
        (["--state-dir", "elsewhere"], 1, "pyca history sync"),
        (["--symbol", "solusd"], 1, "there are btcusd, ethusd, ltcusd"),
        (["--as-of", "2001-01-01"], 1, "the first closes at 2024-01-01T01:00:00Z"),
        (["--as-of", "yesterday"], 2, "--as-of must be a date"),
        (["--device", "gpu"], 2, "--device must be auto, cpu, cuda or cuda:N"),
        (["--device", "cuda"], 1, "needs a GPU"),
        (["--plugin", "regime"], 2, "did you mean `regimes`"),
    ],
)
def test_mistakes_get_advice(pyca, store, arguments, code, expected):
    result = pyca(
        "analyze", "--state-dir", store.path.parent, *arguments, code=code, env={"CUDA_VISIBLE_DEVICES": ""}
    )
    assert expected in result.stderr


def test_the_regime_table_holds_the_returns_that_came_after():
    rows = analyze(config_with(), Markets(MARKETS), "btcusd", ["regimes"], choose_device("cpu")).regimes
    labels = arrays(signals_of(BTC, ["regimes"]))
    returns = np.diff(np.log(BTC.close))
    *regimes, overall = rows
    for row in regimes:
        trend = ("falling", "sideways", "rising").index(row.trend)
        chosen = (labels["regimes.trend"] == trend) & (
            labels["regimes.volatility"] == (row.volatility == "wild")
        )
        assert (row.candles, row.mean_per_day) == pytest.approx(
            (chosen[:-1].sum(), returns[chosen[:-1]].mean() * 24)
        )
    named = returns[labels["regimes.trend"][:-1] >= 0]
    assert (overall.candles, overall.volatility_per_year) == pytest.approx(
        (len(named), named.std() * 8760**0.5)
    )
    json.dumps(list(map(asdict, rows)), allow_nan=False)


def test_daily_candles_serve_a_moment_that_the_hourly_ones_do_not_reach(tmp_path):
    store = CandleStore(tmp_path / "candles.db")
    store.add("btcusd", BTC[-30 * 24 :])
    store.add("btcusd", BTC.resampled(DAY))
    assert stored_markets(store).candles["btcusd"].interval_seconds == HOUR
    assert stored_markets(store, as_of=BTC.time[40 * 24]).candles["btcusd"].interval_seconds == DAY


def test_a_regimes_profile_is_what_counting_its_days_gives():
    *profiles, any_day = analyze(
        config_with(), Markets(MARKETS), "btcusd", ["regimes"], choose_device("cpu")
    ).profiles
    closes, trends = BTC.close[23::24], arrays(signals_of(BTC, ["regimes"]))["regimes.trend"][23::24]
    assert any_day.days == (trends >= 0).sum()
    by_trend = [each for each in profiles if each.signal == "regimes.trend"]
    assert len(by_trend) == len(set(trends[trends >= 0])) > 1
    for profile in by_trend:
        number = ("falling", "sideways", "rising").index(profile.name)
        spells = [len(list(days)) for trend, days in groupby(trends) if trend == number]
        assert (profile.days, profile.spells, profile.longest_spell_days) == (
            sum(spells),
            len(spells),
            max(spells),
        )
        week = [closes[day + 7] / closes[day] - 1 for day in range(len(closes) - 7) if trends[day] == number]
        assert (profile.followed[0].cases, profile.followed[0].median) == pytest.approx(
            (len(week), np.median(week))
        )


@pytest.mark.parametrize(
    ("name", "column", "market"),
    [
        ("gemini-ethusd-1h.csv", "", "ethusd"),
        ("ETH-USD.csv", "", "ethusd"),
        ("Binance_SOLUSDT_d.csv", "", "solusdt"),
        ("btcusd.csv", "LTC/USD", "ltcusd"),
        ("prices-usd.csv", "", None),
        ("btcusd-and-ethusd.csv", "", None),
    ],
)
def test_a_file_may_say_whose_prices_it_holds(tmp_path, name, column, market):
    rows = (f"2024-01-0{day},{day}" + (column and f",{column}") for day in range(1, 4))
    (tmp_path / name).write_text("\n".join(("date,close" + (column and ",symbol"), *rows)))
    assert stated_market(str(tmp_path / name), Hints()) == market


@pytest.mark.parametrize(("name", "heading"), [("ETH-USD.csv", "ethusd"), ("prices.csv", "prices.csv")])
def test_a_file_is_never_headed_by_another_market(pyca, tmp_path, name, heading):
    write_csv(tmp_path / name, MARKETS["ethusd"][:48])
    printed = pyca("analyze", "--prices", name, "--plugin", "indicators", "--out", "page.html").stdout
    assert printed.startswith(f"{heading} as of ")
    assert f"<h2>{heading}</h2>" in (tmp_path / "page.html").read_text("utf-8")


def test_a_redenomination_is_named_in_the_result_and_on_the_page(pyca, tmp_path):
    write_csv(tmp_path / "doge.csv", from_closes([0.1] * 30 + [100] * 30))
    result = pyca("analyze", "--prices", "doge.csv", "--plugin", "indicators", "--json", "--out", "page.html")
    for told in (
        result.stderr,
        *json.loads(result.stdout)["warnings"],
        (tmp_path / "page.html").read_text("utf-8"),
    ):
        assert "jumps 1,000-fold" in re.sub("<[^>]*>", "", told)


def test_a_first_run_deals_out_only_the_chosen_plugins_kernels():
    assert deal(["indicators"], 8) == []
    assert deal(["trend", "stats"], 8) == [["denoise"], ["moments"], ["noise"]]
    assert deal(["trend", "stats"], 2) == [["denoise"], ["moments", "noise"]]


def test_the_samples_compile_all_that_the_plugins_need():
    code = """
from numba.core.dispatcher import Dispatcher
from pyca.analytics.device import choose_device
from pyca.analytics.kernels.samples import SAMPLES, call_samples
from pyca.signals.analysis import analyze
from pyca.signals.registry import BUILT_IN
from pyca.signals.first_run import deal
from pyca.signals.running import Markets
from tests.signals.markets import config_with, three_coins
import gc
def loaded():
    kernels = (each for each in gc.get_objects() if isinstance(each, Dispatcher))
    return {(each.__name__, str(signature)) for each in kernels for signature in each.signatures}
call_samples(list(SAMPLES))
before = loaded()
analyze(config_with(), Markets(three_coins(9, 90)), "btcusd", BUILT_IN, choose_device("cpu"))
print(len(before) > 7, loaded() - before)
"""
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True) == "True set()\n"
