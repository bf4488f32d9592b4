"""The idle daemon's memory on Kraken, whose list of markets is a hundred times the practice exchange's.

python -m benchmarks.kraken
"""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.daemon import idle_process, row
from benchmarks.timing import cpu_name, print_table
from pyca.clock import SystemClock
from pyca.exchange.http import Reply
from pyca.exchange.paper.server import serve
from pyca.exchange.practice import Practice
from tests.processes.rig import KrakenRig, Rig, quick_rule
from tests.world import config_of

MARKETS = 1500
PROCESSES = 3


def with_many_markets(reply: Reply) -> Reply:
    document = json.loads(reply.body)
    like = document["result"]["XXBTZUSD"]
    for coin in (f"C{number}" for number in range(MARKETS - len(document["result"]))):
        names = {"altname": f"{coin}USD", "wsname": f"{coin}/USD", "base": coin}
        document["result"][f"{coin}USD"] = like | names
    return Reply(200, reply.headers, json.dumps(document).encode())


def peak_memory(table: str) -> float:
    kind, keys = (KrakenRig, {"tier": "pro"}) if table == "kraken" else (Rig, {})
    practice = Practice(SystemClock(), config_of({table: keys}), 0, "either")

    def exchange(method: str, url: str, *rest: Any, **options: Any) -> Reply:
        reply = practice(method, url, *rest, **options)
        return with_many_markets(reply) if url.endswith("/AssetPairs") else reply

    with TemporaryDirectory() as name, serve(exchange) as url, kind(Path(name), dict(os.environ)) as rig:
        rig.url = url
        rig.configure([quick_rule("in", every="1d")], seconds_per_tick=0.2)
        return idle_process(rig, "in: bought")[0]


def main() -> None:
    print(cpu_name(), end="\n\n")
    with ThreadPoolExecutor(PROCESSES) as pool:
        kraken, gemini = (median(pool.map(peak_memory, [each] * PROCESSES)) for each in ("kraken", "gemini"))
    work = f"Idle daemon on Kraken with {MARKETS:,} markets, peak memory"
    rows = [row(work, f"{kraken:.1f} MiB", f"on Gemini {gemini:.1f} MiB", "56 MiB", kraken <= 56)]
    print_table(["Work", "pyca", "Beside", "Target"], rows)


if __name__ == "__main__":
    main()
