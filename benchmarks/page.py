"""The page, `status` and `export` on large ledgers, as whole commands: `python -m benchmarks.page`."""

import argparse
import sqlite3
import subprocess
import sys
from contextlib import closing
from decimal import Decimal
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.timing import cpu_name, duration, print_table, seconds
from pyca.config.state import StatePaths
from pyca.currencies import Pair
from pyca.history.generated import generate
from pyca.history.store import CandleStore
from pyca.ledger.rows import BOOKS, FILLS, GRANTS, MARKS, ORDERS, Grant, Mark
from pyca.ledger.schema import migrate
from pyca.model import ONE, ZERO, Side, exact_arithmetic
from pyca.rules.book import Book, Sums
from pyca.rules.orders import Fill, Order, OrderState

START = 1_451_606_400  # 2016-01-01
SLOT, RATE = Decimal(25), Decimal("0.006")

# The usual way to such a page: every fill through pandas, and every fill drawn.
PEER = """
import sqlite3, sys
import pandas as pd
from matplotlib.figure import Figure
fills = pd.read_sql("SELECT time, price, quantity FROM fills", sqlite3.connect(sys.argv[1])).astype(float)
figure = Figure()
prices, values = figure.subplots(2)
prices.plot(fills.time, fills.price, ".")
values.plot(fills.time, (fills.price * fills.quantity).cumsum(), fills.time, fills.quantity.cumsum() * fills.price)
figure.savefig(sys.argv[2])
"""


def write_large_ledger(paths: StatePaths, fills: int, days: int = 3650) -> None:
    """One plain buy rule on a generated market, with a slot and an order for each fill."""
    candles = generate(7, days, start=START)
    CandleStore(paths.candles).add("btcusd", candles)
    end = float(candles.time[-1] + candles.interval_seconds)
    times = np.linspace(START, end, fills, endpoint=False).round()
    prices = np.interp(times, candles.time, candles.open)
    book = Book(
        1,
        "daily-btc",
        Side.BUY,
        "btcusd",
        Pair("BTC", "USD"),
        sums=Sums(granted=SLOT * fills, budget=SLOT * fills),
    )
    with closing(sqlite3.connect(paths.ledger)) as database, exact_arithmetic():
        migrate(database)
        for index, (time, quoted) in enumerate(zip(times.tolist(), prices.tolist(), strict=True)):
            price, key = Decimal(f"{quoted:.2f}"), str(index)
            quantity = round(SLOT / (price * (1 + RATE)), 8)
            fill = Fill(key, key, key, 1, time, price, quantity, price * quantity * RATE, "USD")
            order = Order(key, 1, price, quantity, RATE, time, OrderState.CLOSED, key)
            database.execute(
                GRANTS.store, GRANTS.row(Grant(1, int(time), time, 1, SLOT, ONE, ZERO, ZERO, ""))
            )
            database.execute(ORDERS.store, ORDERS.row(order))
            database.execute(FILLS.store, FILLS.row(fill))
            book = book.with_fill(fill)
        database.execute(BOOKS.store, BOOKS.row(book))
        database.execute(MARKS.store, MARKS.row(Mark("btcusd", Decimal(f"{candles.close[-1]:.2f}"), end)))
        database.commit()


def _timed(*arguments: object) -> float:
    command = [sys.executable, *map(str, arguments)]
    return seconds(partial(subprocess.run, command, check=True, capture_output=True), repeats=3)


def _row(work: str, elapsed: float, most_seconds: float | None, file: Path | None = None) -> list[str]:
    size = file.stat().st_size / 1e6 if file else 0
    target = ""
    if most_seconds:
        verdict = "met" if elapsed <= most_seconds and size < 5 else "MISSED"
        target = f"{most_seconds:g} s{' and 5 MB' if file else ''}, {verdict}"
    return [work, duration(elapsed), f"{size:.2f} MB" if file else "", target]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--status-fills", type=int, default=1_000_000)
    many = parser.parse_args().status_fills
    print(f"{cpu_name()}; ten years of hourly candles; median of 3, kernels already compiled\n")
    with TemporaryDirectory() as folder, TemporaryDirectory() as larger:
        paths = StatePaths(Path(folder), "demo")
        write_large_ledger(paths, 100_000)
        page, drawing, table = (Path(folder, name) for name in ("page.html", "peer.svg", "taxes.csv"))
        pyca = ("-m", "pyca", "--state-dir", folder)
        export = (*pyca, "export", "--demo", "--format", "koinly", "--out", table)
        rows = [
            _row("`report`, 100,000 fills", _timed(*pyca, "report", "--demo", "--out", page), 5, page),
            _row(
                "Peer: pandas and Matplotlib, every fill",
                _timed("-c", PEER, paths.ledger, drawing),
                None,
                drawing,
            ),
            _row("`export --format koinly`, 100,000 fills", _timed(*export), None, table),
        ]
        write_large_ledger(StatePaths(Path(larger), "demo"), many)
        rows.append(
            _row(
                f"`status`, {many:,} fills",
                _timed("-m", "pyca", "status", "--demo", "--state-dir", larger),
                1,
            )
        )
    print_table(["Work", "Time", "Size", "Target"], rows)


if __name__ == "__main__":
    main()
