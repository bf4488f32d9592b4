"""The long run of the simulator: `make soak`, or `python -m tests.simulation.soak --help`."""

import argparse
import gc
import os
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache
from itertools import repeat

from pyca.ledger.rows import FILLS
from tests.simulation.simulation import Simulation


def _hurry():
    """A fifth of a seed's time went on parsing the same rows of fills again, and on the collector."""
    FILLS.record = lru_cache(maxsize=4096)(FILLS.record)
    gc.freeze()
    gc.set_threshold(50_000)


def run_seed(seed, days, story):
    simulation = Simulation(seed, story)
    try:
        simulation.play(days)
    except (AssertionError, RuntimeError) as failure:
        return Counter(), Counter(), str(failure)
    size = Counter(
        orders=len(simulation.referee.record.placements), trades=len(simulation.exchange.all_trades())
    )
    return simulation.counts, size, None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=1000)
    parser.add_argument("--days", type=int, default=37, help="of faults for each seed; the calm comes after")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--story", type=int, default=40, help="lines of history to show with a failure")
    options = parser.parse_args()

    began, faults, size, failures = time.monotonic(), Counter(), Counter(), 0
    with ProcessPoolExecutor(options.jobs, initializer=_hurry) as pool:
        seeds = range(options.first, options.first + options.seeds)
        for seed_faults, seed_size, failure in pool.map(
            run_seed, seeds, repeat(options.days), repeat(options.story)
        ):
            faults += seed_faults
            size += seed_size
            if failure:
                failures += 1
                print(failure, end="\n\n", flush=True)
    for kind, number in faults.most_common():
        print(f"{number:>9,}  {kind.replace('_', ' ')}")
    print(
        f"{options.seeds:,} seeds, {options.seeds * options.days / 365.25:.1f} years under faults, "
        f"{faults.total():,} faults, {size['orders']:,} orders, {size['trades']:,} trades: "
        f"{failures} failed, in {time.monotonic() - began:.0f} s"
    )
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
