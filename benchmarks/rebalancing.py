"""How far a basket ends from its weights, with `rebalance` and without, on real prices.

python -m benchmarks.rebalancing BTC_FILE ETH_FILE
"""

import statistics
import sys
from collections.abc import Mapping

from pyca import text
from pyca.backtest.comparison import backtest
from pyca.backtest.results import BasketResult
from pyca.backtest.study import prepare_study
from pyca.config.loading import parse_config
from pyca.history import load
from pyca.history.candles import Candles
from pyca.model import DAY
from pyca.signals.running import Markets

BASKET = {"name": "core", "weights": {"btcusd": 70, "ethusd": 30}, "amount": 300, "cron": "0 9 15,L * *"}
YEAR, STEP = 365 * DAY, 90 * DAY


def daily(*files: str) -> dict[str, Candles]:
    return {
        symbol: load(file).resampled(DAY) for symbol, file in zip(("btcusd", "ethusd"), files, strict=True)
    }


def shared_span(prices: Mapping[str, Candles]) -> tuple[int, int]:
    return max(int(each.time[0]) for each in prices.values()), min(
        int(each.time[-1]) for each in prices.values()
    )


def played(prices: Mapping[str, Candles], start: int, end: int) -> BasketResult:
    config = parse_config({"buy": [BASKET | {"rebalance": True}]})
    return backtest(prepare_study(config, Markets(prices), start, end, device="cpu")).baskets[0]


def windows(prices: Mapping[str, Candles], length: int) -> list[BasketResult]:
    first, last = shared_span(prices)
    return [played(prices, start, start + length) for start in range(first, last - length + 1, STEP)]


def main() -> None:
    prices = daily(*sys.argv[1:])
    first, last = shared_span(prices)
    print(f"{text.iso(first)[:10]} to {text.iso(last)[:10]}")
    for length in (YEAR, 2 * YEAR, last - first):
        results = windows(prices, length)
        nearer = sum(each.off_weights < each.twin_off_weights for each in results)
        ours = statistics.median(each.off_weights for each in results)
        fixed = statistics.median(each.twin_off_weights for each in results)
        print(
            f"{length // DAY} days: nearer in {nearer} of {len(results)}; median {ours:.1%}, against {fixed:.1%}"
        )


if __name__ == "__main__":
    main()
