"""What ladders and each built-in signal did on real prices, against plain DCA.

    python -m benchmarks.evidence FOLDER

FOLDER holds hourly price files named like `gemini-btcusd-1h.csv.gz`. Every rule buys $25 a day. The rules
were fixed before any was run, and each tilt is tried both ways round.
"""

import sys
import warnings
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import numpy as np

from benchmarks.timing import print_table
from pyca.backtest.grid import Grid, parse_axes
from pyca.backtest.study import prepare_study
from pyca.backtest.tuning import tune
from pyca.backtest.windows import run_windows
from pyca.config.loading import parse_config
from pyca.history import Candles, load
from pyca.model import DAY
from pyca.signals.running import Markets
from pyca.text import signed_percent

YEAR, QUARTER = 365 * DAY, 91 * DAY
WARM_UP = 61 * DAY  # so that every signal has a value from the first slot on
LADDERS = [
    *({"discount": discount, "reprice_after": "1h"} for discount in ("0.1%", "0.25%", "0.5%", "1%")),
    *({"discount": discount, "reprice_after": "6h"} for discount in ("0.5%", "1%", "2%")),
    {"discount": "5%", "reprice_after": "1d"},
    *({"discount": signal, "reprice_after": "6h"} for signal in ("levels.below", "fill_odds.discount")),
]
# Two opposite states of each signal: pace 1.5 in one, and 0.5 in the other.
STATES = {
    "regimes.trend": ({"is": "falling"}, {"is": "rising"}),
    "regimes.volatility": ({"is": "wild"}, {"is": "calm"}),
    "stats.zscore": ({"below": "-1"}, {"above": "1"}),
    "stats.drawdown": ({"above": "0.4"}, {"below": "0.1"}),
    "stats.volatility": ({"above": "0.9"}, {"below": "0.5"}),
    "stats.skewness": ({"below": "-0.5"}, {"above": "0.5"}),
    "stats.kurtosis": ({"above": "15"}, {"below": "8"}),
    "levels.below": ({"below": "0.01"}, {"above": "0.05"}),
    "levels.above": ({"above": "0.05"}, {"below": "0.01"}),
    "trend.slope": ({"below": "-0.01"}, {"above": "0.01"}),
    "trend.noise": ({"above": "0.006"}, {"below": "0.003"}),
    "herd.index": ({"above": "0.8"}, {"below": "0.6"}),
}


def candidates() -> dict[str, dict]:
    rules = {f"discount {each['discount']}, steps of {each['reprice_after']}": each for each in LADDERS}
    for signal, states in STATES.items():
        for faster, slower in (states, states[::-1]):
            words = [" ".join(*state.items()).removeprefix("is ") for state in (faster, slower)]
            when = [
                {"signal": signal, **faster, "pace": Decimal("1.5")},
                {"signal": signal, **slower, "pace": Decimal("0.5")},
            ]
            rules[f"{signal}: more when {words[0]}, less when {words[1]}"] = {"when": when, "reserve": 250}
    return rules


def document_of(symbol: str, changes: dict) -> dict:
    rule = {"name": "daily", "symbol": symbol, "amount": 25, "every": "1d"} | changes
    return {"buy": [rule], "limits": {"USDT": {"per_day": 500}}}


def grid_of(document: dict, *vary: str) -> Grid:
    return Grid(document, parse_axes(vary, parse_config(document)))


def read_series(folder: Path) -> dict[str, tuple[str, Candles]]:
    with warnings.catch_warnings(action="ignore"):
        paths = sorted(folder.glob("*-*-1h.csv*"))
        return {path.name.partition("-1h")[0]: (path.name.split("-")[1], load(path)) for path in paths}


def main(folder: Path) -> None:
    series = read_series(folder)
    # The herd is one series for each coin: the longest.
    by_length = sorted(series.values(), key=lambda each: len(each[1]))
    herd = {symbol[:3]: (symbol, candles) for symbol, candles in by_length}
    rules = candidates()
    whole, yearly, verdicts = ({name: [] for name in rules} for _ in range(3))
    searches = []
    for label, (symbol, candles) in series.items():
        markets = Markets(dict((herd | {symbol[:3]: (symbol, candles)}).values()))
        variants = [parse_config(document_of(symbol, each)).rules[0] for each in rules.values()]
        start = int(candles.time[0]) + WARM_UP
        base = prepare_study(
            parse_config(document_of(symbol, {})), markets, start, variants=variants, device="cpu"
        )
        for (name, changes), rule in zip(rules.items(), variants, strict=True):
            study = replace(base.with_rules([rule]), written=(rule,))
            grid = grid_of(document_of(symbol, changes), "amount=25")
            result = tune(study, grid, confirm=False)
            whole[name].append(result.best_wealth.lead_percent)
            verdicts[name].append(result.beats_plain)
            yearly[name] += [each.wealth.lead_percent for each in run_windows(study, YEAR, QUARTER).each]
        grid = grid_of(
            document_of(symbol, {}), "discount=0%,0.1%,0.25%,0.5%,1%,2%", "reprice_after=1h,2h,6h,12h"
        )
        result = tune(base, grid, confirm=False)
        best = ", ".join(result.best.values())
        figures = (
            *map(signed_percent, (result.best_wealth.lead_percent, result.lead_percent)),
            f"{result.p_value:.3f}",
        )
        searches.append([label, best, *figures, result.verdict])

    def row(name: str) -> list[str]:
        low, median, high = np.percentile(yearly[name], [10, 50, 90])
        spans = (
            f"{signed_percent(lead)}{'*' * beat}"
            for lead, beat in zip(whole[name], verdicts[name], strict=True)
        )
        return [
            name,
            signed_percent(median),
            f"{signed_percent(low)} to {signed_percent(high)}",
            f"{np.mean(np.array(yearly[name]) > 0):.0%}",
            *spans,
        ]

    print(f"{len(next(iter(yearly.values())))} one-year windows; * marks a pass of the test, taken alone\n")
    print_table(["Rule", "Median year", "10% to 90%", "Years ahead", *series], map(row, rules))
    print_table(["Series", "Best ladder", "In hindsight", "Out of sample", "p", "Verdict"], searches)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
