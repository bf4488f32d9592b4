"""`pyca backtest` beside backtesting.py, and the whole `pyca tune` command.

python -m benchmarks.backtest
"""

import subprocess
import sys
import tempfile
import warnings
from importlib.util import find_spec
from pathlib import Path

import tomlkit

from benchmarks.calibration import DAYS, VARY
from benchmarks.fair_markets import fair_market, write_csv
from benchmarks.timing import Row, cpu_name, duration, print_rows, print_table, seconds
from pyca.backtest.comparison import backtest
from pyca.backtest.study import prepare_study
from pyca.config.loading import parse_config
from pyca.history.candles import Candles
from pyca.signals.running import Markets

CANDLES = 65_699
TUNE_TARGET_SECONDS = 5
DAILY = {"name": "daily", "symbol": "btcusd", "amount": 25, "every": "1d"}
RULES = {
    "plain daily rule": DAILY,
    "daily ladder, and its twin": DAILY | {"discount": "0.5%", "reprice_after": "2h"},
}
TILT = [
    {"signal": "stats.zscore", "above": 0.5, "pace": 1},
    {"signal": "stats.zscore", "below": -0.5, "pace": 3},
]


def peer_seconds(candles: Candles) -> float:
    from backtesting import Backtest, Strategy

    class Daily(Strategy):
        def init(self) -> None:
            pass

        def next(self) -> None:
            if len(self.data) % 24 == 0:
                self.buy(size=max(int(25 / self.data.Close[-1]), 1))

    # It trades whole units only, so the unit here is a millionth of a coin.
    frame = candles.to_frame().rename(columns=str.title).tz_localize(None) / 1e6
    with warnings.catch_warnings(action="ignore"):
        return seconds(lambda: Backtest(frame, Daily, cash=1e9, commission=0.006).run(), repeats=1, warmups=0)


def backtest_seconds(rule: dict, candles: Candles) -> float:
    config = parse_config({"buy": [rule]})
    return seconds(
        lambda: backtest(prepare_study(config, Markets({"btcusd": candles}))), repeats=3, warmups=0
    )


def tune_seconds(rule: dict, vary: tuple[str, ...], cycle: float, seed: int) -> float:
    """A fresh process each time: imports, reading the file, signals, sweep, verdict and the engine's replay."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pyca.toml").write_text(tomlkit.dumps({"buy": [rule]}))
        write_csv(fair_market(seed, DAYS, clustered=True, cycle=cycle), Path(folder, "prices.csv"))
        options = ["--config", "pyca.toml", "--prices", "prices.csv", "--device", "cpu"]
        command = [sys.executable, "-m", "pyca", "tune", *options, *(f"--vary={each}" for each in vary)]
        return seconds(
            lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True), repeats=3
        )


if __name__ == "__main__":
    print(f"{cpu_name()}\n")
    market = fair_market(0, CANDLES / 24, clustered=True)
    if find_spec("backtesting"):
        theirs = peer_seconds(market)
        print_rows(
            Row(
                f"{name}, {len(market):,} candles",
                backtest_seconds(rule, market),
                "backtesting.py",
                theirs,
                4,
            )
            for name, rule in RULES.items()
        )
    else:
        print("No backtest rows: backtesting.py is not installed; it comes with pyca-dca[bench]\n")
    searches = {
        "ladders": (DAILY, ("discount=0%:2.25%:0.25%", "reprice_after=1h:10h:1h"), 0),
        "ladders and a tilt": (DAILY | {"when": TILT}, VARY, 0),
        "the same, with a winner to replay in full": (DAILY | {"when": TILT}, VARY, 0.02),
    }
    rows = []
    for name, search in searches.items():
        # The engine's replay takes longer for a setting that places more orders, so markets differ.
        times = [tune_seconds(*search, seed) for seed in range(2)]
        verdict = "met" if max(times) < TUNE_TARGET_SECONDS else "MISSED"
        rows.append([name, ", ".join(map(duration, times)), f"{TUNE_TARGET_SECONDS} s, {verdict}"])
    print_table(["`pyca tune`, 100 settings, five years", "Whole command, on two markets", "Target"], rows)
