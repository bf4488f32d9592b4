"""Twelve one-year windows, beside one whole backtest of the same hourly candles.

    python -m benchmarks.windows

Each figure is the median processor time of three fresh `pyca backtest` processes. Two years are the least that
hold twelve windows a month apart, and so the hardest case.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import tomlkit

from benchmarks.fair_markets import fair_market, write_csv
from benchmarks.timing import cpu_name, duration, print_table

WINDOWS, TARGET = 12, 4
DAYS = 365 + 30 * (WINDOWS - 1)
DAILY = {"name": "daily", "symbol": "btcusd", "amount": 25, "every": "1d"}
TILT = [
    {"signal": "indicators.rsi", "below": 40, "pace": 2},
    {"signal": "indicators.rsi", "above": 60, "pace": 0.5},
]
RULES = {
    "a ladder and a tilt": DAILY
    | {"discount": "0.5%", "reprice_after": "2h", "when": TILT, "max_reserve": 500},
    "the same with a `spread`, which only the engine models": DAILY
    | {"discount": "0.5%", "reprice_after": "2h", "when": TILT, "max_reserve": 500, "spread": "12h"},
}


def processor_seconds(folder: str, *options: str) -> float:
    command = [
        sys.executable,
        "-m",
        "pyca",
        "backtest",
        "--config=pyca.toml",
        "--prices=prices.csv",
        "--json",
    ]
    before = os.times()
    report = subprocess.run([*command, *options], cwd=folder, check=True, capture_output=True).stdout
    after = os.times()
    assert len(json.loads(report).get("windows") or ()) == (WINDOWS if options else 0)
    return after.children_user + after.children_system - before.children_user - before.children_system


def row(name: str, rule: dict, folder: str) -> list[str]:
    Path(folder, "pyca.toml").write_text(tomlkit.dumps({"buy": [rule]}))
    pairs = [(processor_seconds(folder), processor_seconds(folder, "--window=365d")) for _ in range(3)]
    whole, windowed = map(statistics.median, zip(*pairs, strict=True))
    verdict = "met" if windowed <= TARGET * whole else "MISSED"
    return [name, duration(whole), duration(windowed), f"{windowed / whole:.2f}x", f"{TARGET}x, {verdict}"]


if __name__ == "__main__":
    print(f"{cpu_name()}\n")
    with tempfile.TemporaryDirectory() as folder:
        write_csv(fair_market(0, DAYS, clustered=True), Path(folder, "prices.csv"))
        print_table(
            ["Rule", "One whole backtest", "That, and twelve windows", "Ratio", "Target"],
            (row(name, rule, folder) for name, rule in RULES.items()),
        )
