"""How often `pyca tune` finds an edge that is not there, and how small a real one it finds.

    python -m benchmarks.calibration

Each market is five years of hourly candles, searched over 100 settings. The engine's replay of each winner
is left out, since it changes no verdict and would take most of the time.
"""

from collections.abc import Iterable, Sequence
from decimal import Decimal

import numpy as np

from benchmarks.fair_markets import fair_market
from benchmarks.timing import print_table
from pyca.backtest.grid import Grid, parse_axes
from pyca.backtest.results import TuneResult
from pyca.backtest.spa import SIGNIFICANCE
from pyca.backtest.study import prepare_study
from pyca.backtest.tuning import tune
from pyca.config.loading import parse_config
from pyca.history.candles import Candles
from pyca.model import DAY, HOUR
from pyca.signals.running import Markets

DAYS = 1826
DOCUMENT = {
    "buy": [
        {
            "name": "daily",
            "symbol": "btcusd",
            "amount": 25,
            "every": "1d",
            "when": [
                {"signal": "stats.zscore", "above": Decimal("0.5"), "pace": 1},
                {"signal": "stats.zscore", "below": Decimal("-0.5"), "pace": 3},
            ],
        }
    ]
}
VARY = ("discount=0%,0.25%,0.5%,1%,2%", "reprice_after=1h,2h,6h,12h", "when.0.pace=0:1:0.25")
BOUNDS = ("max_price=10000:105000:5000", "discount=0%:1%:0.25%", "catch_up=all")
CYCLES = {
    "13 hours": (13 * HOUR, (0.008, 0.01, 0.012, 0.014)),
    "45 days": (45 * DAY, (0.08, 0.1, 0.12, 0.14)),
}


def searched(markets: Iterable[Candles], vary: Sequence[str] = VARY) -> list[TuneResult]:
    config = parse_config(DOCUMENT)
    grid = Grid(DOCUMENT, parse_axes(vary, config))
    studies = (prepare_study(config, Markets({"btcusd": candles}), device="cpu") for candles in markets)
    return [tune(study, grid, confirm=False) for study in studies]


def _share(flags: list[bool]) -> str:
    return f"{sum(flags)} of {len(flags)} ({np.mean(flags):.1%})"


def false_alarms() -> Iterable[list[str]]:
    kinds = {
        "steady volatility": (range(100), {}),
        "clustered volatility": (range(100, 200), {"clustered": True}),
        "clustered, moving in jumps": (range(300, 400), {"clustered": True, "jumps": True}),
        "clustered, rising 80% a year": (range(200, 250), {"clustered": True, "drift": 0.8}),
        "clustered, falling 60% a year": (range(250, 300), {"clustered": True, "drift": -0.6}),
    }
    searches = [(name, *kind, VARY) for name, kind in kinds.items()]
    searches.append(("clustered, searching `max_price`", range(400, 500), {"clustered": True}, BOUNDS))
    for name, seeds, options, vary in searches:
        results = searched((fair_market(seed, DAYS, **options) for seed in seeds), vary)
        yield [
            name,
            _share([each.beats_plain for each in results]),
            _share([each.p_value <= SIGNIFICANCE for each in results]),
            f"{np.median([each.edges_bps.max() for each in results]):+.0f}",
            f"{np.median([each.edge_bps for each in results]):+.0f}",
        ]


def detections() -> Iterable[list[str]]:
    def search_with(**cycle: float) -> list[TuneResult]:
        return searched(
            fair_market(seed, DAYS, clustered=seed % 2 == 1, **cycle) for seed in range(1000, 1050)
        )

    without = np.array([each.edges_bps for each in search_with()])
    for name, (seconds, amplitudes) in CYCLES.items():
        for amplitude in amplitudes:
            results = search_with(cycle=amplitude, cycle_seconds=seconds)
            # The most that the cycle adds to one setting's edge; the same markets without it take out the luck.
            planted = np.median([each.edges_bps for each in results] - without, axis=0).max()
            yield [
                name,
                f"{amplitude:.2%}",
                f"{planted:+.0f}",
                _share([each.beats_plain for each in results]),
                f"{np.median([each.edge_bps for each in results]):+.0f}",
            ]


if __name__ == "__main__":
    print_table(
        ["Markets with no edge", "`beats_plain`", "p of 0.05 or less", "Luckiest setting", "Out of sample"],
        false_alarms(),
    )
    print_table(["Cycle", "Amplitude", "Planted edge", "`beats_plain`", "Out of sample"], detections())
