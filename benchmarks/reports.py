"""`status`, `log` and `gains` on a ledger of a million fills, each as a process of its own.

python -m benchmarks.reports
"""

import os
import sqlite3
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.timing import cpu_name, duration, print_table
from pyca.config.state import StatePaths
from pyca.ledger.files import open_ledger
from tests.reports.ledgers import saved
from tests.world import START, World, rule

PYCA = (sys.executable, "-m", "pyca")
MANY, FEW = 1_000_000, 5_000
GAP = 300  # seconds between fills
CONFIG = """
state_dir = "."
gemini = { environment = "live" }
holding = [{ coin = "BTC", amount = 0.4, cost = 12000, acquired = 2021-05-01 }]
"""
BARE_READ = """
import sqlite3, decimal
rows = sqlite3.connect("live.db").execute("SELECT price, quantity, fee FROM fills ORDER BY time")
print(sum(decimal.Decimal(price) * decimal.Decimal(coins) + decimal.Decimal(fee) for price, coins, fee in rows))
"""
BEANCOUNT = """
from beancount import loader
entries, errors, _ = loader.load_string(open("books.beancount").read())
assert not errors
postings = (posting for entry in entries for posting in getattr(entry, "postings", ()))
print(f"{-sum(posting.units.number for posting in postings if posting.account == 'Income:Gains'):,.2f}")
"""


class Fill(NamedTuple):
    id: str
    rule_id: int  # 1 buys and 2 sells
    time: int
    price: str
    coins: str
    fee: str


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float  # never less than this process has, which a child starts with

    def __str__(self) -> str:
        return f"{duration(self.wall)} ({duration(self.cpu)} of CPU)"


def history(count: int) -> Iterator[Fill]:
    """The hardest order: every buy first, so that all lots are open at once, and then sales of most of them."""
    random = Random(0)
    for number in range(count):
        is_sale = number >= 0.95 * count
        price = Decimal(random.randrange(3_000_000, 9_000_000)).scaleb(-2)
        coins = Decimal(random.randrange(10_000, 30_000) * (17 if is_sale else 1)).scaleb(-8)
        fee = price * coins * Decimal("0.006")
        moment = START - GAP * (count - number)
        yield Fill(f"old-{number}", 1 + is_sale, moment, str(price), f"{coins:f}", f"{fee:f}")


def furnish(folder: Path, count: int) -> Path:
    """Each fill comes with its order, slot, events and phases."""
    folder.mkdir()
    (folder / "pyca.toml").write_text(CONFIG)
    paths = saved(World(rule(), sells=[rule("out")]).settle(), folder)
    with closing(sqlite3.connect(paths.ledger)) as ledger, ledger:
        ledger.execute("CREATE TEMP TABLE old (id, rule_id, time, price, coins, fee)")
        ledger.executemany("INSERT INTO old VALUES (?, ?, ?, ?, ?, ?)", history(count))
        ledger.executescript("""
            INSERT INTO orders (client_id, rule_id, price, quantity, fee_rate, placed_at, state, order_id, step,
                    terms, learned, executed, booked, fees)
                SELECT id, rule_id, price, coins, '0.006', time, 'closed', id, 1, '', 0, coins, coins, fee FROM old;
            INSERT INTO fills SELECT id, id, id, rule_id, time, price, coins, fee, 'USD', 0 FROM old;
            INSERT INTO grants (rule_id, slot, time, slots, amount, pace, forgone, reserve, reason)
                SELECT rule_id, time, time, 1, '10', '1', '0', '0', '' FROM old;
            WITH kinds (kind) AS (VALUES ('slot'), ('placed'), ('filled'))
                INSERT INTO events SELECT NULL, time, kind, coins || ' BTC at ' || price, name, 0
                FROM old CROSS JOIN books ON books.id = rule_id CROSS JOIN kinds;
            WITH kinds (kind) AS (VALUES ('resting'), ('idle'))
                INSERT INTO phases SELECT rule_id, time, kind, '' FROM old CROSS JOIN kinds;
        """)
    with open_ledger(StatePaths(folder, "live")):  # as a daemon's start does, this tallies them
        return folder


def beancount_books(count: int) -> str:
    """It orders lots by date alone, so each fill has a day of its own."""
    lines = ['1900-01-01 open Assets:Coins "FIFO"\n1900-01-01 open Assets:Cash\n1900-01-01 open Income:Gains']
    for number, fill in enumerate(history(count)):
        gross, fee = Decimal(fill.price) * Decimal(fill.coins), Decimal(fill.fee)
        lines.append(f'{date(2000, 1, 1) + timedelta(number)} * ""')
        if fill.rule_id == 1:
            lines.append(f"  Assets:Coins {fill.coins} BTC {{{{{gross + fee} USD}}}}\n  Assets:Cash")
        else:
            lines.append(
                f"  Assets:Coins -{fill.coins} BTC {{}}\n  Assets:Cash {gross - fee} USD\n  Income:Gains"
            )
    return "\n".join(lines)


def cost(folder: Path, *command: str, repeats: int = 5) -> Cost:
    """Medians. The last output is left in the folder."""

    def once() -> Cost:
        with (folder / "out").open("w") as out:
            began = time.perf_counter()
            process = subprocess.Popen(command, cwd=folder, stdout=out, stderr=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"{command} failed")
        return Cost(
            time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6
        )

    return Cost(*map(statistics.median, zip(*(once() for _ in range(repeats)), strict=True)))


def verdict(ours: Cost, seconds: float, megabytes: float | None = None) -> str:
    is_met = ours.wall < seconds and ours.megabytes < (megabytes or float("inf"))
    return f"{seconds:g} s{f' and {megabytes} MB' if megabytes else ''}, {'met' if is_met else 'MISSED'}"


def rows(folder: Path) -> Iterator[list[object]]:
    long, short = furnish(folder / "long", MANY), furnish(folder / "short", 1)
    day = f"{datetime.fromtimestamp(START - GAP * MANY // 2, UTC):%Y-%m-%d}"
    for line in ("status", f"log --on {day}"):
        ours, theirs = (cost(each, *PYCA, *line.split()) for each in (long, short))
        yield [f"`pyca {line}`", ours, f"one fill: {theirs}", verdict(ours, 1)]

    bare = cost(long, sys.executable, "-c", BARE_READ, repeats=3)
    for line in (
        "gains",
        "gains --method hifo",
        "gains --format 8949",
        "gains --json",
        "gains --method hifo --json",
    ):
        ours = cost(long, *PYCA, *line.split(), repeats=3)
        yield [
            f"`pyca {line}`",
            f"{ours}, {ours.megabytes:.0f} MB",
            f"only reading and adding them: {bare}",
            verdict(ours, 20, 500),
        ]

    few = furnish(folder / "few", FEW)
    (few / "pyca.toml").write_text(CONFIG.partition("holding")[0])
    (few / "books.beancount").write_text(beancount_books(FEW))
    theirs, their_gain = cost(few, sys.executable, "-c", BEANCOUNT, repeats=3), (few / "out").read_text()
    ours, our_gain = cost(few, *PYCA, "gains"), (few / "out").read_text().partition("Left")[0].split()[-2]
    if abs(Decimal(our_gain.replace(",", "")) - Decimal(their_gain.replace(",", ""))) > Decimal("0.01"):
        raise SystemExit(f"pyca gained {our_gain}, and Beancount {their_gain}")
    yield [f"`pyca gains`, {FEW:,} fills", ours, f"Beancount: {theirs}", ""]


def main() -> None:
    print(f"{cpu_name()}; {MANY:,} fills", end="\n\n")
    with TemporaryDirectory() as name:
        print_table(["Work", "pyca", "Beside", "Target"], rows(Path(name)))


if __name__ == "__main__":
    main()
