"""How often `pyca tune` finds an edge that is not there, when it is given several markets.

    python -m benchmarks.calibration_markets

The first market of each trial is one of the 200 in the first two rows of `benchmarks.calibration`.
"""

from benchmarks.calibration import DAYS, DOCUMENT, VARY
from benchmarks.fair_markets import fair_market
from benchmarks.timing import print_table
from pyca.backtest.grid import Grid, parse_axes
from pyca.backtest.markets import on_each_market
from pyca.backtest.study import prepare_study
from pyca.backtest.tuning import tune
from pyca.config.loading import parse_config
from pyca.signals.running import Markets

TRIALS = 200
(DAILY,) = DOCUMENT["buy"]
TWO_RULES = {"buy": [DAILY, DAILY | {"name": "ether", "symbol": "ethusd"}]}
VARY_BOTH = (
    "daily.discount=0%,0.25%,0.5%,1%,2%",
    "daily.when.0.pace=0,1",
    "ether.discount=0%,0.25%,0.5%,1%,2%",
    "ether.when.0.pace=0,1",
)
SEARCHES = (
    "one market",
    "the same, and its winner tried on a second",
    "a rule on each of two, tuned together",
)


def trial(seed: int) -> tuple[bool, bool, bool]:
    """Whether each of SEARCHES named a winner."""
    clustered = seed >= TRIALS // 2
    markets = Markets(
        {
            "btcusd": fair_market(seed, DAYS, clustered=clustered),
            "ethusd": fair_market(10_000 + seed, DAYS, clustered=clustered, first_price=2_000),
        }
    )

    def searched(document: dict, vary: tuple[str, ...]) -> tuple:
        config = parse_config(document)
        grid = Grid(document, parse_axes(vary, config))
        return tune(prepare_study(config, markets, device="cpu"), grid, confirm=False), grid

    (alone, grid), (together, _) = searched(DOCUMENT, VARY), searched(TWO_RULES, VARY_BOTH)
    return (
        alone.beats_plain,
        on_each_market(alone, grid, markets, ["ethusd"]).beats_plain,
        together.beats_plain,
    )


if __name__ == "__main__":
    counts = map(sum, zip(*map(trial, range(TRIALS)), strict=True))
    print_table(
        ["Search, with no edge", "`beats_plain`"],
        (
            [name, f"{count} of {TRIALS} ({count / TRIALS:.1%})"]
            for name, count in zip(SEARCHES, counts, strict=True)
        ),
    )
