"""The long run of the simulator: `make soak`, or `python -m tests.simulation.soak --help`."""

import argparse
import gc
import json
import os
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache, partial
from pathlib import Path

from pyca.ledger.rows import FILLS
from tests.simulation.simulation import DIALECTS, Simulation


def _hurry():
    """A fifth of a seed's time went on parsing the same rows of fills again, and on the collector."""
    FILLS.record = lru_cache(maxsize=4096)(FILLS.record)
    gc.freeze()
    gc.set_threshold(50_000)


def run_seed(seed, days, story, favoured=(), exchange="gemini"):
    began, failure = time.process_time(), None
    simulation = Simulation(seed, story, DIALECTS[exchange](), favoured)
    try:
        simulation.play(days)
    except (AssertionError, RuntimeError) as error:
        failure = str(error)
    referee = simulation.referee
    size = {
        "days": days,
        "with plans": int(simulation.has_plans),
        "orders": len(referee.record.placements),
        "trades": len(referee.record.trades()),
        "seconds": round(time.process_time() - began, 2),
    }
    tallies = {"size": size, "faults": simulation.counts, "alerts": +referee.silence.heard}
    return {"seed": seed, "failure": failure, "causes": referee.causes.named} | tallies


def _passed(journal):
    lines = journal.read_text().splitlines(keepends=True) if journal and journal.exists() else []
    results = {each["seed"]: each for each in (json.loads(line) for line in lines if line.endswith("}\n"))}
    return {seed: result for seed, result in results.items() if not result["failure"]}


def _summary(results):
    def total(part):
        return sum((Counter(result[part]) for result in results), Counter())

    for title, part in (("Faults and edits", "faults"), ("Alerts", "alerts"), ("Causes checked", "causes")):
        yield title
        yield from (f"{number:>9,}  {kind.replace('_', ' ')}" for kind, number in total(part).most_common())
    size, failed = total("size"), sum(bool(result["failure"]) for result in results)
    yield (
        f"{len(results):,} seeds, {size['with plans']:,} of them with plans, {size['days'] / 365.25:.1f} years "
        f"under faults, {total('faults').total():,} faults, {size['orders']:,} orders, {size['trades']:,} trades: "
        f"{failed} failed, in {size['seconds']:.0f} s of CPU"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=5000)
    parser.add_argument("--days", type=int, default=37, help="of faults for each seed; the calm comes after")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--story", type=int, default=40, help="lines of history to show with a failure")
    parser.add_argument("--journal", type=Path, help="keep results in this file, and skip seeds that passed")
    parser.add_argument("--favour", action="append", default=[], help="a fault or an edit to bring often")
    parser.add_argument("--exchange", choices=DIALECTS, default="gemini")
    options = parser.parse_args()

    seeds, passed = range(options.first, options.first + options.seeds), _passed(options.journal)
    results = {seed: passed[seed] for seed in seeds if seed in passed}
    run = partial(
        run_seed, days=options.days, story=options.story, favoured=options.favour, exchange=options.exchange
    )
    _hurry()
    with (
        ProcessPoolExecutor(options.jobs, initializer=_hurry) as pool,
        open(options.journal or os.devnull, "a", buffering=1) as journal,
    ):
        for result in (map if options.jobs == 1 else pool.map)(run, [n for n in seeds if n not in results]):
            results[result["seed"]] = result
            print(json.dumps(result), file=journal)
            if result["failure"]:
                print(result["failure"], end="\n\n", flush=True)
    print(*_summary(list(results.values())), sep="\n")
    sys.exit(any(result["failure"] for result in results.values()))


if __name__ == "__main__":
    main()
