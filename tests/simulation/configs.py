"""Each seed's own rules."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

from pyca.model import DAY, HOUR
from tests.simulation.referee.timetable import Timetable

PRICES = {"btcusd": 80_000, "ethusd": 3_000, "shibusd": 0.0000123, "btcgusd": 80_000}
BALANCES = {"USD": 10**7, "GUSD": 10**7, "BTC": 1000, "ETH": 10**5, "SHIB": 10**13}
ZONES = ["UTC", "America/New_York", "Europe/Berlin"]

# Shortly before the clocks change in New York and Berlin, in spring and in autumn, and an ordinary summer.
_STARTS = [(2026, 3, 1), (2026, 3, 20), (2026, 10, 15), (2026, 6, 1)]
# A seed's cost is its number of orders, and a rule's hundredth slot tests nothing that its tenth did not.
_EVERY = {"6h": 1, "12h": 2, "1d": 8, "2d": 12, "3d": 15, "7d": 20}
_DAYS = {"* * *": 3, "* * 1,3,5": 4, "* * 0,4": 4, "* * 0": 5, "1,15 * *": 2, "3 * *": 1}
_HOURS = [0, 1, 2, 9, 18, 23]
_SYMBOLS = {"btcusd": 4, "ethusd": 3, "shibusd": 2, "btcgusd": 1}
_COINS = {"btcusd": "0.0005 BTC", "ethusd": "0.02 ETH", "shibusd": "3000000 SHIB", "btcgusd": "0.0005 BTC"}


def weighted(random, weights):
    return random.choices(list(weights), list(weights.values()))[0]


def draw_start(random):
    return datetime(*random.choice(_STARTS), tzinfo=UTC).timestamp() + random.uniform(0, 5 * 86400)


def draw_settings(random, dialect):
    limit = random.choice(
        [{"per_day": 100_000}] * 2 + [{"per_day": 120}, {"per_day": 400, "per_month": 1500}]
    )
    return {
        "timezone": random.choice(ZONES),
        "limits": {"USD": limit, "GUSD": limit},
        "alerts": {"idle_after": random.choice(["1d", "2d", "7d"])},
        **dialect.draw_settings(random),
    }


def draw_schedule(random):
    if random.random() < 0.45:
        return {"every": weighted(random, _EVERY), "cron": None}
    return _draw_cron(random, weighted(random, _DAYS))


def _draw_cron(random, days):
    return {"every": None, "cron": f"{random.choice([0, 30])} {random.choice(_HOURS)} {days}"}


def draw_move(random, table):
    """Other times, at the same frequency. None if no cron has that frequency."""
    alike = {"1d": "* * *", "7d": "* * 0"}
    if table["every"]:
        return _draw_cron(random, alike[table["every"]]) if table["every"] in alike else None
    days = table["cron"].split(maxsplit=2)[2]
    if days in alike.values() and random.random() < 0.15:
        return {"every": "1d" if days == alike["1d"] else "7d", "cron": None}
    shift = random.choice([0, 0, 1, -1])
    dates, _, weekdays = days.split()
    return _draw_cron(
        random, f"{_shifted(dates, shift, range(1, 29))} * {_shifted(weekdays, shift, range(7))}"
    )


def _shifted(field, shift, days):
    if field == "*":
        return field
    return ",".join(str(days[(days.index(int(day)) + shift) % len(days)]) for day in field.split(","))


def draw_bound(side, table, factor):
    """A basket's has every market, of which the owner writes those that it holds."""
    bounds = {symbol: f"{price * (factor or 1):.9f}" for symbol, price in PRICES.items()}
    bound = bounds if "weights" in table else bounds[table["symbol"]]
    return {"max_price" if side == "buy" else "min_price": factor and bound}


def draw_price_terms(random, side, table):
    factor = random.uniform(0.97, 1.15) if side == "buy" else random.uniform(0.85, 1.03)
    return {
        "discount" if side == "buy" else "premium": random.choice(["0%", "0%", "0.5%", "3%", "levels.below"]),
        **draw_bound(side, table, factor if random.random() < 0.3 else None),
        "steps": random.choice([1, 2, 4]),
        "reprice_after": random.choice(["30s", "5m", "30m", "3h"]),
    }


def draw_rule(random, name, side):
    symbol = weighted(random, _SYMBOLS)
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
    }
    table |= draw_price_terms(random, side, table)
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


def draw_weights(random):
    symbols = random.sample(["btcusd", "ethusd", "shibusd"], random.choice([2, 2, 2, 3]))
    return {symbol: random.choice([1, 10, 20, 33, 70]) for symbol in symbols}


def draw_plan(random, name, side, now):
    """A basket, a spread, a total by an end, or several of them at once."""
    table = draw_rule(random, name, side)
    while (period := Timetable.of(table, "UTC").period) < 2 * DAY:
        table |= draw_schedule(random)  # each of a plan's slots is several orders
    kinds = random.choice(["b", "b", "b", "s", "s", "t", "t", "bs", "bt", "st", "bst"])
    if "b" in kinds and " " not in table["amount"]:
        del table["symbol"]
        table |= {"weights": draw_weights(random), "keep": None}
        table |= draw_price_terms(random, side, table)
        table["rebalance"] = side == "buy" and random.random() < 0.5
    if "s" in kinds:
        parts = random.choice([2, 3])
        table["spread"] = f"{period // parts // HOUR}h" if table["every"] else f"{int(period // DAY // 2)}d"
    if "t" in kinds:
        amount, *coin = table.pop("amount").split()
        start = datetime.fromtimestamp(int(now + random.uniform(0, 3 * DAY)), UTC)
        table |= dict.fromkeys(("reserve", "reserve_per_slot", "when")) | {
            "total": " ".join([str(Decimal(amount) * 10), *coin]),
            "start": start,
            "end": start + timedelta(seconds=int(max(random.uniform(12, 35) * DAY, 1.2 * period))),
            "catch_up": random.choice([None, None, 1]),
        }
    return table


def draw_request(random, symbols):
    """Some are for a market that no rule trades."""
    side, symbol = (
        random.choice(["buy", "buy", "sell"]),
        random.choice([*symbols, weighted(random, _SYMBOLS)]),
    )
    in_coins = side == "sell" and random.random() < 0.5
    factor = random.choice([None, None, None, random.uniform(0.9, 1.1)])
    return {
        "side": side,
        "symbol": symbol,
        "amount": _COINS[symbol].split()[0] if in_coins else random.choice(["12.34", "50", "100"]),
        "expires": random.choice([HOUR, DAY, DAY, 3 * DAY]),
        "in_coins": in_coins,
        "bound": factor and Decimal(f"{PRICES[symbol] * factor:.9f}"),
    }
