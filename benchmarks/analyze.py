"""Time `pyca analyze` and each plugin, and check fill_odds: python -m benchmarks.analyze [PRICES]...

With no file it uses six years of the generated market. The first file is timed; all are checked.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.timing import cpu_name, duration, print_table, seconds
from pyca.config.loading import parse_config
from pyca.history import Candles, load
from pyca.history.generated import generate
from pyca.signals.registry import BUILT_IN
from pyca.signals.series import compute_signals

TARGET_SECONDS = 3


def python(folder: Path, *arguments: str) -> None:
    """Warm means that bytecode is cached too, whatever this shell's settings."""
    environment = os.environ | {
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
    }
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=environment)


def time_command(path: Path, folder: Path) -> None:
    config = folder / "pyca.toml"
    config.touch()
    options = ("--config", str(config), "--prices", f"btcusd={path}", "--device", "cpu")
    ours = seconds(partial(python, folder, "-m", "pyca", "analyze", *options), repeats=5)
    floor = seconds(
        partial(python, folder, "-c", "import sys, numba, pandas; pandas.read_csv(sys.argv[1])", str(path)),
        repeats=5,
    )
    verdict = f"under {TARGET_SECONDS} s, {'met' if ours < TARGET_SECONDS else 'MISSED'}"
    print_table(
        ["Whole command, warm", "Time", "Target"],
        [
            ["pyca analyze", duration(ours), verdict],
            ["importing numba and pandas, and read_csv", duration(floor), ""],
        ],
    )


def time_plugins(candles: Candles) -> None:
    markets = {"btcusd": candles}
    coins = markets | {
        f"coin{seed}usd": generate(seed, len(candles) / 24, start=candles.time[0]) for seed in (1, 2)
    }
    rows = []
    for plugin, options in [*((name, {}) for name in BUILT_IN), ("regimes", {"method": "meanshift"})]:
        config = parse_config({"analytics": {plugin: options}})
        given = coins if plugin == "herd" else markets
        elapsed = seconds(partial(compute_signals, config, given, [plugin], "cpu"), repeats=3)
        rows.append([" ".join((plugin, *options.values())), duration(elapsed / len(given))])
    print_table(["Plugin", "A value for every candle"], rows)


def fill_rate(candles: Candles, odds: float) -> str:
    """Each hour's bid uses only what was known then, so this is out of sample."""
    config = parse_config({"analytics": {"fill_odds": {"odds": odds}}})
    market = compute_signals(config, {"btcusd": candles}, ["fill_odds"], "cpu").markets["btcusd"]
    discount = market.series["fill_odds.discount"].values[:-24]
    lowest = sliding_window_view(candles.low[1:], 24).min(axis=1)
    filled = lowest < candles.close[:-24] * (1 - discount)
    return f"{filled[~np.isnan(discount)].mean():.1%} at a median of {np.nanmedian(discount):.2%}"


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        paths = [Path(each) for each in sys.argv[1:]]
        if not paths:
            paths = [folder / "generated.csv"]
            generate(0, 6 * 365).to_frame().to_csv(paths[0])
        series = {path.name: load(path).resampled(3600) for path in paths}
        first = series[paths[0].name]
        print(f"{paths[0].name}: {len(first):,} hourly candles; {cpu_name()}\n")
        time_command(paths[0], folder)
        time_plugins(first)
    print_table(
        ["Bids filled within a day", "odds = 0.5", "odds = 0.8"],
        ([name, fill_rate(candles, 0.5), fill_rate(candles, 0.8)] for name, candles in series.items()),
    )


if __name__ == "__main__":
    main()
