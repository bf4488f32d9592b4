"""Whole commands, each in a new process: `python -m benchmarks.commands PRICES [--beside CHECKOUT] [ROWS]...`.

PRICES are years of hourly candles. CHECKOUT is a folder with another version of pyca, to run in turn with this
one. ROWS are `gpu` and `cpu`, for searches, and `first`, for the first `analyze` after an install.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.timing import cpu_name, duration, print_table

CONFIG = """
[[buy]]
name = "daily"
symbol = "btcusd"
amount = 25
every = "1d"
reserve = 2000
reserve_per_slot = 5

[[buy.when]]
signal = "stats.zscore"
below = -1
pace = 2
"""
TILTS = ("when.0.pace=1:3:0.1", "when.0.below=-2.4:0:0.1")
GRIDS = {
    "84,000": ("discount=0%:1.95%:0.05%", *TILTS, "reprice_after=1h,2h,6h,12h"),
    "21,000": ("discount=0%:1.8%:0.2%", *TILTS, "reprice_after=1h,2h,6h,12h"),
    # No choice in the search was made by these.
    "50,400": ("reserve=0:3500:500", "steps=1:6:1", "discount=0.5%,1%", *TILTS),
    "6,300": ("reserve=0,1000", "steps=1:6:1", "discount=1%", *TILTS),
}


class Command:
    def __init__(self, folder: Path, prices: Path, checkouts: list[Path]) -> None:
        (folder / "pyca.toml").write_text(CONFIG)
        self.folder, self.checkouts = folder, checkouts
        self.options = ("--config", "pyca.toml", "--prices", f"btcusd={prices}", "--json")

    def run(
        self, checkout: Path, arguments: tuple[str, ...], environment: dict[str, str]
    ) -> tuple[float, dict]:
        path = os.pathsep.join([str(checkout), os.environ.get("PYTHONPATH", "")])
        start = time.perf_counter()
        output = subprocess.check_output(
            [sys.executable, "-m", "pyca", *arguments, *self.options],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": path} | environment,
        )
        return time.perf_counter() - start, json.loads(output)

    def tune(self, grid: str, device: str, target: str, cores: int | None = None) -> list[str]:
        arguments = ("tune", "--device", device, *(f"--vary={each}" for each in GRIDS[grid]))
        every_core = os.sched_getaffinity(0)
        os.sched_setaffinity(0, sorted(every_core)[:cores])  # the commands inherit it
        # The first round compiles, and is not counted.
        rounds = [[self.run(each, arguments, {}) for each in self.checkouts] for _ in range(4)][1:]
        os.sched_setaffinity(0, every_core)
        verdicts = {(found["verdict"], str(found["best"])) for _, found in rounds[0]}
        assert len(verdicts) == 1, verdicts
        work = f"tune, {grid} settings, {device}" + (f", {cores} cores" if cores else "")
        return [work, *medians(rounds), target]

    def first_analyze(self) -> list[str]:
        def once(checkout: Path) -> tuple[float, dict]:
            empty = tempfile.mkdtemp(dir=self.folder)
            return self.run(checkout, ("analyze",), {"NUMBA_CACHE_DIR": empty, "CUPY_CACHE_DIR": empty})

        return ["first analyze", *medians([list(map(once, self.checkouts)) for _ in range(3)]), "6 s"]


def medians(rounds: list[list[tuple[float, dict]]]) -> list[str]:
    ours, *others = (statistics.median(elapsed for elapsed, _ in runs) for runs in zip(*rounds, strict=True))
    return [duration(ours), *(f"{duration(other)}, {other / ours:.2f}x" for other in others)]


def rows(command: Command, wanted: list[str]):
    if "gpu" in wanted:
        yield command.tune("84,000", "auto", "5 s")
        yield command.tune("50,400", "auto", "")
    if "cpu" in wanted:
        yield command.tune("21,000", "cpu", "2x commit 84221b7", cores=2)
        yield command.tune("6,300", "cpu", "", cores=2)
    if "first" in wanted:
        yield command.first_analyze()


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("prices", type=Path)
    parser.add_argument("rows", nargs="*", default=["gpu", "cpu", "first"])
    parser.add_argument("--beside", type=Path)
    given = parser.parse_intermixed_args()
    checkouts = [Path(__file__).parents[1], *filter(None, [given.beside])]
    print(f"{cpu_name()}; the median of three processes\n")
    with tempfile.TemporaryDirectory() as folder:
        command = Command(Path(folder), given.prices.resolve(), [each.resolve() for each in checkouts])
        print_table(
            ["Command", "Time", *["Beside"] * bool(given.beside), "Target"], rows(command, given.rows)
        )


if __name__ == "__main__":
    main()
