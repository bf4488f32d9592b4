"""What watching pyca costs: `pyca health`, and orders beside ten dashboards. `python -m benchmarks.operating`"""

import os
import re
import statistics
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, build_opener

from benchmarks.daemon import add_history, row, wall_time
from benchmarks.timing import cpu_name, duration, print_table
from pyca.model import DAY
from tests.daemon.rig import Rig, eventually
from tests.processes.rig import PYCA, quick_rule

FILLS, READERS = 100_000, 10
TICK, SLOT = 0.1, 2  # seconds
ROUNDS, SECONDS = 3, 20


def read_pages(url: str, done: threading.Event) -> int:
    """Without a pause, where a browser waits 30 seconds."""
    opener, pages = build_opener(ProxyHandler({})), 0
    while not done.is_set():
        for path in ("", "metrics"):
            opener.open(url + path).read()
        pages += 1
    return pages


def lateness(arrivals: list[float], url: str, readers: int) -> tuple[list[float], int]:
    """From each slot to its order's arrival at the exchange, and how many pages were read meanwhile."""
    done = threading.Event()
    with ThreadPoolExecutor(READERS) as pool:
        reading = [pool.submit(read_pages, url, done) for _ in range(readers)]
        first = (time.time() // SLOT + 1) * SLOT
        time.sleep(SECONDS + 2 * SLOT)
        done.set()
    slots = [first + number * SLOT for number in range(SECONDS // SLOT)]
    waits = [min(moment for moment in arrivals if moment >= slot) - slot for slot in slots]
    return waits, sum(each.result() for each in reading)


def rows(rig: Rig) -> list[list[str]]:
    arrivals: list[float] = []
    rig.fills_at_once = True
    rig.before_reply = lambda path: path == "/v1/order/new" and arrivals.append(time.time())
    rule = quick_rule("in", every=f"{SLOT}s", start="2020-01-01T00:00:00Z")
    rig.write_config(rule, seconds_per_tick=TICK, limits={"USD": {"per_day": 10**7}})
    daemon = rig.start()
    daemon.await_log("in: bought")
    health, bare = wall_time(*PYCA, "health", folder=rig.folder), wall_time(sys.executable, "-c", "pass")
    daemon.stop()
    add_history(rig.state / "sandbox.db", time.time() - DAY, FILLS)
    arrivals.clear()
    daemon = rig.start()
    eventually(lambda: len(arrivals) > 2)

    command = [*PYCA, "dashboard", "--port", "0"]
    dashboard = rig.stack.enter_context(
        subprocess.Popen(command, cwd=rig.folder, stdout=subprocess.PIPE, text=True)
    )
    rig.stack.callback(dashboard.terminate)
    url = re.search(r"http://\S+", dashboard.stdout.readline())[0]
    waits: dict[int, list[float]] = {0: [], READERS: []}
    pages = 0
    for readers in [*waits] * ROUNDS:  # in turns, so that other work on the machine falls on both
        more, read = lateness(arrivals, url, readers)
        waits[readers] += more
        pages += read

    def summary(readers: int) -> str:
        return f"median {duration(statistics.median(waits[readers]))}, worst {duration(max(waits[readers]))}"

    is_on_time = max(waits[READERS]) < max(waits[0]) + TICK
    work = f"From slot to order, beside {READERS} readers ({len(waits[0])} orders, {pages} pages)"
    return [
        row("`pyca health`", duration(health), f"bare Python {duration(bare)}", "under 0.3 s", health < 0.3),
        row(work, summary(READERS), f"no reader: {summary(0)}", "the worst within a tick of it", is_on_time),
    ]


def main() -> None:
    print(f"{cpu_name()}; {FILLS:,} fills; a tick every {TICK} s", end="\n\n")
    with TemporaryDirectory() as folder, ExitStack() as stack:
        print_table(["Work", "pyca", "Beside", "Target"], rows(Rig(Path(folder), dict(os.environ), stack)))


if __name__ == "__main__":
    main()
