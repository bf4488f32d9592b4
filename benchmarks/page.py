"""The page and `export` on large ledgers, as whole commands: `python -m benchmarks.page`."""

import os
import sqlite3
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing
from decimal import ROUND_DOWN, Decimal
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tomlkit

from benchmarks.timing import cpu_name, duration, print_table
from pyca.config.state import StatePaths
from pyca.currencies import Pair
from pyca.history.candles import Candles
from pyca.history.generated import generate
from pyca.history.store import CandleStore
from pyca.ledger.rows import BOOKS, FILLS, GRANTS, MARKS, ORDERS, Grant, Mark
from pyca.ledger.schema import migrate
from pyca.model import ONE, ZERO, Side, exact_arithmetic
from pyca.rules.book import Book, Sums
from pyca.rules.orders import Fill, Order, OrderState

START = 1_451_606_400  # 2016-01-01
SLOT, RATE = Decimal(25), Decimal("0.006")
FILL_COUNT, MOST_SECONDS, MOST_MB, REPEATS = 100_000, 3, 3, 5
COINS = ("BTC", "ETH", "SOL", "LTC")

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


def write_large_ledger(paths: StatePaths, fills: int, rules: int = 1, days: int = 3650) -> None:
    """Buy rules on up to four generated markets, with a slot and an order for each fill, and their config."""
    markets = {coin: generate(7 + seed, days, start=START) for seed, coin in enumerate(COINS[:rules])}
    for coin, candles in markets.items():
        CandleStore(paths.candles).add(f"{coin.lower()}usd", candles)
    tables = []
    with closing(sqlite3.connect(paths.ledger)) as database, exact_arithmetic():
        migrate(database)
        for number, coin in zip(range(1, rules + 1), cycle(markets), strict=False):
            name = f"daily-{coin.lower()}" + "-too" * (number > len(markets))
            book = Book(number, name, Side.BUY, f"{coin.lower()}usd", Pair(coin, "USD"))
            _write_rule(database, book, markets[coin], fills // rules)
            # With a discount, the page also has to estimate plain DCA.
            tables.append(
                {"name": name, "symbol": book.symbol, "amount": 25, "every": "1d", "discount": "1%"}
            )
        database.commit()
    paths.file("config.toml").write_text(tomlkit.dumps({"buy": tables}))


def _write_rule(database: sqlite3.Connection, book: Book, candles: Candles, fills: int) -> None:
    end = float(candles.time[-1] + candles.interval_seconds)
    times = np.linspace(START, end, fills, endpoint=False).round()
    prices = np.interp(times, candles.time, candles.open)
    book = book.having(Sums(granted=SLOT * fills, budget=SLOT * fills))
    for index, (time, quoted) in enumerate(zip(times.tolist(), prices.tolist(), strict=True)):
        price, key = Decimal(f"{quoted:.2f}"), f"{book.id}-{index}"
        quantity = (SLOT / (price * (1 + RATE))).quantize(Decimal("1e-8"), ROUND_DOWN)
        fill = Fill(key, key, key, book.id, time, price, quantity, price * quantity * RATE, "USD")
        order = Order(key, book.id, price, quantity, RATE, time, OrderState.CLOSED, key)
        grant = Grant(book.id, int(time), time, 1, SLOT, ONE, ZERO, ZERO, "")
        database.execute(GRANTS.store, GRANTS.row(grant))
        database.execute(ORDERS.store, ORDERS.row(order))
        database.execute(FILLS.store, FILLS.row(fill))
        book = book.with_fill(fill)
    database.execute(BOOKS.store, BOOKS.row(book))
    database.execute(MARKS.store, MARKS.row(Mark(book.symbol, Decimal(f"{candles.close[-1]:.2f}"), end)))


def _row(work: str, file: Path, *arguments: object, has_target: bool = False) -> list[str]:
    """Processor time counts every process and thread, so it bounds the time on a machine with no other work."""
    elapsed, used = [], []
    for _ in range(1 + REPEATS):
        before = os.times()
        subprocess.run([sys.executable, *map(str, arguments), file], check=True, capture_output=True)
        after = os.times()
        elapsed.append(after.elapsed - before.elapsed)
        used.append(
            after.children_user + after.children_system - before.children_user - before.children_system
        )
    times, size = [statistics.median(each[1:]) for each in (elapsed, used)], file.stat().st_size / 1e6
    verdict = "met" if min(times) <= MOST_SECONDS and size < MOST_MB else "MISSED"
    target = f"{MOST_SECONDS} s and {MOST_MB} MB, {verdict}" if has_target else ""
    return [work, *map(duration, times), f"{size:.2f} MB", target]


def _rows(folder: Path) -> Iterator[list[str]]:
    one, eight = StatePaths(folder / "one", "demo"), StatePaths(folder / "eight", "demo")
    for paths, rules, work in ((one, 1, "one rule"), (eight, 8, "eight rules on four markets")):
        paths.folder.mkdir()
        write_large_ledger(paths, FILL_COUNT, rules)
        report = ("-m", "pyca", "report", "--demo", "--state-dir", paths.folder, "--out")
        yield _row(f"`report`, {work}", folder / "page.html", *report, has_target=True)
    yield _row("Peer: pandas and Matplotlib, one rule", folder / "peer.svg", "-c", PEER, one.ledger)
    export = ("-m", "pyca", "export", "--demo", "--state-dir", one.folder, "--format", "koinly", "--out")
    yield _row("`export --format koinly`", folder / "taxes.csv", *export)


def main() -> None:
    print(f"{cpu_name()}; {FILL_COUNT:,} fills; ten years of hourly candles; median of {REPEATS}, warm\n")
    with TemporaryDirectory() as folder:
        print_table(["Work", "Time", "Processor time", "Size", "Target"], list(_rows(Path(folder))))


if __name__ == "__main__":
    main()
