"""Small studies, and random configs for holding the kernels to the engine."""

from dataclasses import replace
from decimal import Decimal
from random import Random

import numpy as np

from benchmarks.fair_markets import START, fair_market
from pyca.analytics._plugin import Signal
from pyca.backtest.grid import Grid, parse_axes
from pyca.backtest.search import Search
from pyca.backtest.study import prepare_study
from pyca.backtest.verdict import Judge, period_edges
from pyca.config.loading import parse_config
from pyca.model import DAY, HOUR, MINUTE
from pyca.signals.running import Markets, Series
from pyca.text import iso

DAILY = {"name": "daily", "symbol": "btcusd", "amount": 25, "every": "1d"}
MOODS = ("glum", "level", "merry")


def study_of(document, candles, **options):
    """`candles` are btcusd's, or a dict by symbol."""
    markets = Markets(candles if isinstance(candles, dict) else {"btcusd": candles})
    return prepare_study(parse_config(document), markets, device="cpu", **options)


def grid_of(document, *vary):
    return Grid(document, parse_axes(vary, parse_config(document)))


def search_of(study, grid):
    edges = period_edges(study, study.config.rules)
    search = Search(study, grid, edges[1:])
    search.spans = Judge(study, search.tuned, edges).spans()
    return search


def with_made_up_signals(document, candles, seed=0):
    """A study whose `made.mood`, `made.level` and `made.depth` change at random, and are often missing."""
    bare = {key: value for key, value in document.items() if key not in ("buy", "sell")}
    for side in {"buy", "sell"} & document.keys():
        bare[side] = [
            rule | {"when": [], "discount" if side == "buy" else "premium": "0%"} for rule in document[side]
        ]
    study = study_of(bare, candles)
    random = np.random.default_rng(seed)
    for market in study.signals.markets.values():
        count = len(market.close_times)
        level, depth = random.normal(size=count), random.uniform(-0.002, 0.02, count)
        depth[random.random(count) < 0.02] = 0.5
        level[random.random(count) < 0.1] = depth[random.random(count) < 0.1] = np.nan
        moods = random.integers(-1, 3, count).astype(np.int16).repeat(5)[:count]
        market.series["made.mood"] = Series(Signal("", values=MOODS), moods)
        market.series["made.level"] = Series(Signal(""), level)
        market.series["made.depth"] = Series(Signal(""), depth)
    return study.with_rules(map(study.fitted, parse_config(document).rules))


def random_case(seed):
    """A config that uses every key now and then, on a market that may have gaps; and a grid of one."""
    random = Random(seed)
    interval, days = random.choice([(HOUR, 25)] * 4 + [(DAY, 200), (6 * HOUR, 80), (15 * MINUTE, 8)])
    symbol, price = random.choice(
        [("btcusd", 30_000), ("ethusd", 2_000), ("shibusd", 0.00002), ("newusd", 3)]
    )
    candles = fair_market(seed, days, clustered=True, volatility=1.0, first_price=price, interval=interval)
    if random.random() < 0.4:
        kept = np.random.default_rng(seed).random(len(candles)) > 0.05
        kept[len(candles) // 3 :][: len(candles) // 6] = False
        candles = candles[kept]
    if seed % 8 == 5:
        candles = replace(candles, open=candles.close, high=candles.close, low=candles.close)

    side = random.choice(["buy", "buy", "sell"])
    in_coins = side == "sell" and random.random() < 0.5
    rule = _random_rule(random, side, symbol, price, interval, days, in_coins)
    document = {side: [rule], "timezone": random.choice(["UTC", "America/New_York"]), "paper": {}}
    if random.random() < 0.4:
        document["limits"] = {"USD": random.choice([{"per_day": 40}, {"per_day": 90, "per_month": 300}])}
    if random.random() < 0.3:
        document["paper"] = {"maker_fee": "0.2%", "taker_fee": random.choice(["0.1%", "0.4%"])}
    if random.random() < 0.2:
        coins = Decimal(f"{400 / price:.6f}")
        document["paper"]["balances"] = {"USD": 300, symbol[:-3].upper(): coins}
        rule |= {"keep": round(coins / 4, 6)} if side == "sell" else {}
    study = with_made_up_signals(document, {symbol: candles}, seed)
    return search_of(study, grid_of(document, f"steps={rule['steps']}"))


def _random_rule(random, side, symbol, price, interval, days, in_coins):
    def sized(dollars):
        return Decimal(f"{dollars / price:.8f}") if in_coins else Decimal(str(dollars))

    discount_key, bound_key = ("discount", "max_price") if side == "buy" else ("premium", "min_price")
    discounts = ["0%", "0.2%", "1%", "3%", "made.depth"]
    amount = sized(random.choice([25, 25, 60, 0.7]))
    rule = {
        "name": f"rule-{random.randrange(1000)}",
        "symbol": symbol,
        "amount": f"{amount:f} {symbol[:-3].upper()}" if in_coins else amount,
        discount_key: random.choice(discounts),
        "steps": random.randint(1, 5),
        "reprice_after": f"{random.choice([1, 1, 2, 5, 30]) * interval - random.choice([0, 60])}s",
    }
    rule |= random.choice([{"every": "1d"}, {"every": "7h"}, {"every": "2d"}, {"cron": "30 9,21 * * *"}])
    optional = {
        "jitter": random.choice(["0", "3h"]),
        "catch_up": random.choice([0, 1, Decimal("2.5"), "all", "3d"]),
        bound_key: Decimal(f"{price * random.uniform(0.95, 1.05):.10f}"),
        "reserve": sized(100),
        "reserve_per_slot": sized(5),
        "total": sized(random.choice([150, 400])),
        "max_order": sized(random.choice([10, 30])),
        "order_gap": random.choice(["1h", "5h"]),
        "start": iso(START + random.uniform(0, 0.3) * days * DAY),
        "end": iso(START + random.uniform(0.6, 1.1) * days * DAY),
    } | ({"max_move": "1.5%"} if interval == HOUR else {})
    rule |= {key: value for key, value in optional.items() if random.random() < 0.3}
    tests = [
        {"signal": "made.mood", "is": random.choice(MOODS)},
        {"signal": "made.level", "above": Decimal("0.3")},
        {"signal": "made.level", "above": -1, "below": 0},
        {"all": [{"signal": "made.mood", "is": "glum"}, {"signal": "made.level", "below": 1}]},
    ]
    rule["when"] = [
        test
        | {"pace": random.choice([0, Decimal("0.5"), 1, 2, 3])}
        | ({discount_key: random.choice(discounts)} if random.random() < 0.4 else {})
        for test in random.sample(tests, random.randint(0, 3))
    ]
    if random.random() < 0.5:
        rule["max_reserve"] = sized(random.choice([0, 30, 120]))
    return rule
