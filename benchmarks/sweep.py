"""The sweep kernel beside vectorbt, in candle-steps (settings times candles) a second, and its memory.

    python -m benchmarks.sweep

pyca skips the candles in which a rule has nothing to do, so the hourly rule, which has none, is its worst case.
vectorbt's job is the simpler one: its orders are worked out beforehand, with no ladder, budget or limit.
"""

import tracemalloc
from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np

from benchmarks.calibration import DAYS, DOCUMENT
from benchmarks.fair_markets import fair_market
from benchmarks.timing import cpu_name, duration, gpu_name, print_table, seconds
from pyca.backtest.grid import Grid, parse_axes
from pyca.backtest.search import Search
from pyca.backtest.study import prepare_study
from pyca.backtest.tuning import tune
from pyca.backtest.verdict import Judge, period_edges
from pyca.config.loading import parse_config
from pyca.history.candles import Candles
from pyca.signals.running import Markets

CPU_TARGET = 30
RULES = {"daily": {}, "hourly": {"every": "1h", "amount": 5}}
# No choice in the kernel was made by these.
NEARBY_RULES = {"3-hourly": {"every": "3h", "amount": 9}, "weekly": {"every": "7d", "amount": 150}}
HOURS = {"daily": 24, "hourly": 1, "3-hourly": 3, "weekly": 168}
SMALL_GRID = ("when.0.pace=0:0.9:0.1", "reprice_after=1h:10h:1h", "discount=0.1%:2%:0.1%")
LARGE_GRID = ("when.0.pace=0:0.98:0.02", "reprice_after=1h:10h:1h", "discount=0.01%:2%:0.01%")


def make_search(candles: Candles, changes: dict, vary: tuple[str, ...], device: str) -> Search:
    document = {"buy": [DOCUMENT["buy"][0] | changes]}
    config = parse_config(document)
    study = prepare_study(config, Markets({"btcusd": candles}), device="cpu")
    grid = Grid(document, parse_axes(vary, config))
    edges = period_edges(study, config.rules)
    return Search(study, grid, edges[1:], device, Judge(study, config.rules, edges).spans())


def vectorbt_rate(candles: Candles, every: int) -> float:
    import vectorbt

    discounts = np.linspace(0.001, 0.02, 200)
    prices = candles.open[:, None] * (1 - discounts)
    closes = candles.close[:, None]
    is_slot = np.arange(len(candles))[:, None] % every == 0
    sizes = np.where(is_slot & (candles.low[:, None] < prices), 25 / prices, np.nan)

    def run() -> object:
        orders = vectorbt.Portfolio.from_orders(closes, sizes, price=prices, fees=0.006, init_cash=1e9)
        return orders.final_value()

    return sizes.size / seconds(run, repeats=3)


def cpu_rows(candles: Candles) -> Iterator[list[str]]:
    for name, changes in (RULES | NEARBY_RULES).items():
        search = make_search(candles, changes, SMALL_GRID, "cpu")
        numbers = np.arange(search.grid.size)
        rate = len(numbers) * len(candles) / seconds(lambda: search.sweep(numbers), repeats=3)  # noqa: B023
        row = [f"{name} ladder and tilt, {len(numbers):,} settings", f"{rate:.2e}"]
        if find_spec("vectorbt"):
            peer = vectorbt_rate(candles, HOURS[name])
            verdict = "met" if rate / peer >= CPU_TARGET else "MISSED"
            yield [*row, f"{peer:.2e}", f"{rate / peer:.0f}x", f"{CPU_TARGET}x, {verdict}"]
        else:
            yield [*row, "not installed", "", ""]


def gpu_row(candles: Candles, name: str) -> list[str]:
    search = make_search(candles, RULES[name], LARGE_GRID, "cuda")
    numbers = np.arange(search.grid.size)
    elapsed = seconds(lambda: search.digest(numbers), gpu=True, repeats=3)
    rate = len(numbers) * len(candles) / elapsed
    return [f"{name} ladder and tilt, {len(numbers):,} settings", duration(elapsed), f"{rate:.2e}"]


def memory_rows() -> Iterator[list[str]]:
    for days, vary in (
        (DAYS // 2, SMALL_GRID),
        (DAYS * 2, SMALL_GRID),
        (DAYS * 2, (*SMALL_GRID, "steps=2:6:1")),
    ):
        search = make_search(fair_market(0, days), {}, vary, "cpu")
        tracemalloc.start()
        elapsed = seconds(lambda: tune(search.study, search.grid, confirm=False), repeats=1, warmups=0)  # noqa: B023
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        candles = len(search.study.candles["btcusd"])
        yield [f"{search.grid.size:,}", f"{candles:,}", f"{peak / 2**20:.0f} MiB", duration(elapsed)]


if __name__ == "__main__":
    market = fair_market(0, DAYS, clustered=True)
    print(f"{cpu_name()}; {len(market):,} hourly candles\n")
    print_table(
        ["Sweep on the CPU, twins included", "pyca", "vectorbt", "Speed-up", "Target"], cpu_rows(market)
    )
    if model := gpu_name():
        header = [f"Sweep, twins and resampling on an {model}", "Time", "Rate"]
        print_table(header, (gpu_row(market, name) for name in RULES))
    print_table(["Settings", "Candles", "Peak memory of search and verdict", "Time"], memory_rows())
