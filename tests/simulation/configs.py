"""Each seed's own rules, and the edits that its owner makes."""

from datetime import UTC, datetime
from decimal import Decimal

from tests.world import PRICES

# Shortly before the clocks change in New York and Berlin, in spring and in autumn, and an ordinary summer.
_STARTS = [(2026, 3, 1), (2026, 3, 20), (2026, 10, 15), (2026, 6, 1)]
# A seed's cost is its number of orders, and a rule's hundredth slot tests nothing that its tenth did not.
_EVERY = {"6h": 1, "12h": 2, "1d": 6, "2d": 8, "3d": 8, "7d": 10}
_WEEKDAYS = {"*": 3, "1,3,5": 4, "0,4": 4, "0": 5}
_COINS = {"btcusd": "0.0005 BTC", "ethusd": "0.02 ETH", "shibusd": "3000000 SHIB"}


def weighted(random, weights):
    return random.choices(list(weights), list(weights.values()))[0]


def draw_start(random):
    return datetime(*random.choice(_STARTS), tzinfo=UTC).timestamp() + random.uniform(0, 5 * 86400)


def draw_settings(random):
    limit = random.choice(
        [{"per_day": 100_000}] * 2 + [{"per_day": 120}, {"per_day": 400, "per_month": 1500}]
    )
    return {
        "timezone": random.choice(["UTC", "America/New_York", "Europe/Berlin"]),
        "limits": {"USD": limit},
        "gemini": {
            "nonce": random.choice(["increasing", "time"]),
            "settle_time": random.choice(["60s", "2m", "5m"]),
        },
    }


def draw_schedule(random):
    if random.random() < 0.55:
        return {"every": weighted(random, _EVERY)}
    days = weighted(random, _WEEKDAYS)
    return {"cron": f"{random.choice([0, 30])} {random.choice([0, 1, 2, 9, 23])} * * {days}"}


def draw_price_terms(random, side, symbol):
    discount, bound = ("discount", "max_price") if side == "buy" else ("premium", "min_price")
    factor = random.uniform(0.97, 1.15) if side == "buy" else random.uniform(0.85, 1.03)
    return {
        discount: random.choice(["0%", "0%", "0.5%", "3%", "levels.below"]),
        bound: f"{PRICES[symbol] * factor:.9f}" if random.random() < 0.3 else None,
        "steps": random.choice([1, 2, 4]),
        "reprice_after": random.choice(["30s", "5m", "30m", "3h"]),
    }


def draw_rule(random, name, side):
    symbol = random.choice(["btcusd", "btcusd", "ethusd", "shibusd"])
    in_coins = side == "sell" and random.random() < 0.4
    amount = _COINS[symbol] if in_coins else random.choice(["1", "12.34", "25", "50", "100"])
    slot = Decimal(amount.split()[0])
    table = {
        "name": name,
        "symbol": symbol,
        "amount": amount,
        "catch_up": random.choice([0, 0, 1, 3, "all", "all"]),
        "jitter": random.choice([None, "0s", "1h"]),
        **draw_schedule(random),
        **draw_price_terms(random, side, symbol),
    }
    if random.random() < 0.35:
        table["reserve"] = slot * random.choice([0, 2, 10])
        table["reserve_per_slot"] = slot / 10 * random.choice([0, 0, 1])
        table["when"] = [
            {"signal": "regimes.trend", "is": "falling", "pace": random.choice(["1.5", "3"])},
            {"signal": "stats.zscore", "above": 1, "pace": random.choice(["0", "0.5"])},
        ]
    if random.random() < 0.15:
        table |= {"max_order": max(slot * Decimal("0.6"), Decimal(0 if in_coins else 6)), "order_gap": "20m"}
    if random.random() < 0.1:
        table["total"] = slot * Decimal("12.5")
    if side == "sell" and symbol == "ethusd" and random.random() < 0.5:
        table["keep"] = 1
    return table


def scaled_amount(table, factor):
    value, *coin = str(table["amount"]).split()
    return " ".join([f"{Decimal(value) * Decimal(factor):.6f}", *coin])
