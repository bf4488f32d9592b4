"""What the trading process costs: start-up, memory and CPU, and how they grow with history and rules.

python -m benchmarks.daemon
"""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.timing import cpu_name, duration, print_table, seconds
from pyca.config.state import StatePaths
from pyca.ledger.files import open_ledger
from pyca.model import DAY, HOUR
from tests.processes.rig import PYCA, Rig, quick_rule
from tests.world import Disk, World, rule

FILLS = TICKS = 1_000_000
MIB = 2**20


def row(work: str, ours: str, beside: str, target: str, met: bool) -> list[str]:
    return [work, ours, beside, f"{target}, {'met' if met else 'MISSED'}"]


def wall_time(*command: str, folder: Path | None = None) -> float:
    return seconds(lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True))


def add_history(path: Path, until: float, count: int = FILLS) -> None:
    """Filled orders of the first rule, one every five minutes, with their events."""
    price, quantity, fee = Decimal(50_000), Decimal("0.0002"), Decimal("0.06")

    def history() -> Iterator[tuple[str, float]]:
        # Not a list: the memory that one left free would hide a leak later on.
        return ((str(number + 1), until - 300 * (count - number)) for number in range(count))

    with closing(sqlite3.connect(path)) as ledger, ledger:
        ledger.executemany(
            "INSERT INTO orders (client_id, rule_id, price, quantity, fee_rate, placed_at, state, order_id, step,"
            " terms, learned, executed, booked, fees, reversed)"
            f" VALUES (?1, 1, '{price}', '{quantity}', '0.006', ?2, 'closed', ?1, 1, '', 0,"
            f" '{quantity}', '{quantity}', '{fee}', '0')",
            history(),
        )
        ledger.executemany(
            f"INSERT INTO fills VALUES (?1, ?1, ?1, 1, ?2, '{price}', '{quantity}', '{fee}', 'USD', 0)",
            history(),
        )
        ledger.executemany("INSERT INTO events VALUES (NULL, ?2, 'filled', ?1, 'in', 0)", history())
        cost = price * quantity + fee
        for column, each in {
            "granted": cost,
            "spent": cost,
            "filled": quantity,
            "gross": cost - fee,
            "fees": fee,
        }.items():
            (old,) = ledger.execute(f"SELECT {column} FROM books WHERE id = 1").fetchone()
            ledger.execute(f"UPDATE books SET {column} = ? WHERE id = 1", (str(Decimal(old) + count * each),))


def idle_process(rig: Rig, ready: str) -> tuple[float, float, bool]:
    """Peak MiB, share of a core, and whether NumPy is loaded, over 30 s at five ticks a second."""
    daemon = rig.start_daemon()
    rig.wait_for(ready)
    time.sleep(5)
    process = psutil.Process(daemon.pid)
    before, began = sum(process.cpu_times()[:2]), time.monotonic()
    time.sleep(30)
    share = (sum(process.cpu_times()[:2]) - before) / (time.monotonic() - began)
    peak = next(
        line for line in Path(f"/proc/{daemon.pid}/status").read_text().splitlines() if "VmHWM" in line
    )
    has_numpy = any("numpy" in region.path for region in process.memory_maps())
    rig.stop(daemon)
    return int(peak.split()[1]) / 1024, share, has_numpy


def process_rows(folder: Path) -> list[list[str]]:
    bare, helped = wall_time(sys.executable, "-c", "pass"), wall_time(*PYCA, "--help")
    with Rig(folder, dict(os.environ)) as rig:
        rig.start_practice()
        rig.configure([quick_rule("in", every="1d")], seconds_per_tick=0.2)
        memory, share, has_numpy = idle_process(rig, "in: bought")
        add_history(rig.state / "sandbox.db", time.time() - DAY)
        long_memory, _, _ = idle_process(rig, "recovering")
    numpy = f"NumPy {'is' if has_numpy else 'is not'} loaded"
    return [
        row("`pyca --help`", duration(helped), f"bare Python {duration(bare)}", "under 0.3 s", helped < 0.3),
        row("Idle daemon, peak memory", f"{memory:.1f} MiB", numpy, "56 MiB", memory <= 56 and not has_numpy),
        row("Idle daemon at five ticks a second", f"{share:.1%} of a core", "", "under 5%", share < 0.05),
        row(
            "Peak memory, a million fills",
            f"{long_memory:.1f} MiB",
            f"one fill {memory:.1f} MiB",
            "80 MiB",
            long_memory <= 80,
        ),
    ]


def world_on(paths: StatePaths, world: World) -> World:
    world.restore(sqlite3.connect(paths.ledger, factory=Disk))
    return world.settle(fill=True)


def tick_rows(folder: Path) -> list[list[str]]:
    def idle_ticks(world: World, count: int) -> None:
        for _ in range(count):
            world.time.sleep(0.2)
            world.engine.tick()

    worlds = []
    for name in ("short", "long"):
        paths = StatePaths(folder / name, "sandbox")
        with open_ledger(paths):
            pass
        worlds.append(world := world_on(paths, World(rule())))
        if name == "long":
            add_history(paths.ledger, world.time.now() - DAY)
            world_on(paths, world)
    short, long = (seconds(lambda world=world: idle_ticks(world, 6000)) / 6000 for world in worlds)

    process = psutil.Process()
    before = process.memory_info().rss / MIB
    idle_ticks(worlds[1], TICKS)
    growth = process.memory_info().rss / MIB - before
    return [
        row(
            "Idle tick, a million fills",
            f"{long * 1e6:.0f} µs",
            f"one fill {short * 1e6:.0f} µs",
            "at most twice",
            long <= 2 * short,
        ),
        row("Memory growth over a million ticks", f"{growth:.2f} MiB", "", "under 1 MiB", growth < 1),
    ]


def rate_rows() -> list[list[str]]:
    """100 rules on 100 markets, all due together each hour, and all repricing; time is virtual."""
    symbols = [f"c{number:02}usd" for number in range(100)]
    rules = [rule(symbol, symbol=symbol, every="1h", discount="1%", reprice_after="1m") for symbol in symbols]
    world = World(*rules, limits={"USD": {"per_day": 10**6}}, seconds_per_tick="0.1")
    for symbol in symbols:
        world.list_market(symbol, 100)
    times: dict[str, list[float]] = {"GET": [], "POST": []}
    api = world.api
    world.api = lambda method, *request: times[method].append(world.time.now()) or api(method, *request)
    for _ in range(3):
        world.run(HOUR / 3, step=0.1).run(2 * HOUR / 3 - 30, step=1, fill=True)
    if len({trade.symbol for trade in world.exchange.all_trades()}) != len(symbols):
        raise SystemExit("some rules never traded")

    def busiest_minute(moments: list[float]) -> int:
        return max(bisect_left(moments, moment + 60) - index for index, moment in enumerate(moments))

    public, private = busiest_minute(times["GET"]), busiest_minute(times["POST"])
    return [
        row("100 rules, public calls in the busiest minute", str(public), "", "Gemini's 120", public <= 120),
        row(
            "100 rules, private calls in the busiest minute", str(private), "", "Gemini's 600", private <= 600
        ),
    ]


def main() -> None:
    print(cpu_name(), end="\n\n")
    with TemporaryDirectory() as name:
        rows = process_rows(Path(name))
        shutil.rmtree(Path(name, "ledgers"))
        rows += tick_rows(Path(name))
    print_table(["Work", "pyca", "Beside", "Target"], rows + rate_rows())


if __name__ == "__main__":
    main()
