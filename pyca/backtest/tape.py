"""A rule and its market as the arrays that the sweep kernels read. `sweep.cu` declares the same records.

Prices are whole price steps, negated for a sell, so that on either side a higher one is the worse one.
Quantities are whole quantity steps, called lots. Every field is a float64, which holds both exactly.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyca.backtest.study import Study
from pyca.config.rules import Condition, Rule, SellRule
from pyca.exchange.venues import venue_of
from pyca.history.candles import Candles
from pyca.model import DAY, HOUR, MINUTE, ONE, FeeRates, Side
from pyca.rules.budget import catch_up_slots
from pyca.rules.ladder import smallest_quantity
from pyca.rules.schedule import Schedule

Floats = NDArray[np.float64]
Records = NDArray[Any]


def record(*names: str) -> np.dtype[Any]:
    return np.dtype([(name, np.float64) for name in names], align=True)


# `reach` is the candle's low, or a sell's high; `move` is what max_move is tested against; `close` is in cash.
CANDLE = record("time", "best", "reach", "move", "close")
# A run of candles inside one period, with slots falling due at its first candle only.
SEGMENT = record("first", "stop", "slots", "period", "period_end")
TERMS = (
    *("amount", "catch_up", "bound", "max_move", "steps", "reprice_after", "reserve", "reserve_per_slot"),
    *("total", "max_order", "order_gap", "end", "funds", "per_day", "per_month", "long_window"),
    *("interval", "in_coins", "lot_size", "lot_value", "smallest", "cash_factor", "hold_factor"),
    "max_reserve",
)
# A tally is what a setting traded in one period. GROSS_SECONDS is each fill's gross times the time left in
# the period, and AT_CLOSE its coins times the close of the candle that filled it.
COINS, GROSS, GROSS_SECONDS, AT_CLOSE, GRANTED, TALLY_WIDTH = range(6)
# A tilt is a run of clauses, of which the last always matches. Each is these four, then its conditions.
PACE, DISCOUNT, DISCOUNT_SIGNAL, CONDITIONS, CLAUSE_WIDTH = range(5)
SIGNAL, ABOVE, BELOW, CONDITION_WIDTH = range(4)
NO_SIGNAL = -1.0
PLAIN_TILT = (1.0, 0.0, NO_SIGNAL, 0.0)

# Each key of a rule, a `when` or a condition belongs in one of these. A rule that sets a key which is not
# in the first is searched by the engine.
MODELLED_KEYS = frozenset(
    {"name", "was", "enabled", "symbol", "every", "cron", "jitter", "start", "end"}
    | {"amount", "catch_up", "bound", "max_move", "steps", "reprice_after", "reserve", "reserve_per_slot"}
    | {"total", "max_order", "order_gap", "keep", "discount", "max_reserve"}
    | {"when", "all", "pace", "signal", "equals", "above", "below"}
)
ENGINE_ONLY_KEYS: frozenset[str] = frozenset({"spread", "weights", "rebalance"})

_NO_MEDIAN = 1e300  # a move that every max_move refuses
_ROUNDING = 1e-6  # of a price step: 0.3 / 0.1 is just under 3


class Tape(NamedTuple):
    """What every setting of a rule shares, given its schedule."""

    candles: Records
    signals: Floats  # by candle, then signal; NaN when missing or stale, and a label as its index
    segments: Records
    period_count: int
    ring_size: int  # a power of two, above the number of fills that a limit's window can hold


def unmodelled_keys(rule: Rule) -> list[str]:
    """The keys that this rule sets, and that the kernels know nothing of."""
    conditions = (condition for clause in rule.when for condition in clause.all)
    return [
        field.alias or name
        for table in (rule, *rule.when, *conditions)
        for name, field in type(table).model_fields.items()
        if name not in MODELLED_KEYS and getattr(table, name) != field.get_default(call_default_factory=True)
    ]


def why_unmodelled(study: Study, rule: Rule) -> str | None:
    if keys := unmodelled_keys(rule):
        return f"`{keys[0]}` is not modelled"
    if rule.basket:
        return "a basket is not modelled"
    if rule.by_end:
        return "a `total` by `end` is not modelled"
    if study.interval < MINUTE:
        return "on candles under a minute, the engine's own waits matter"
    if rule.max_move is not None and study.interval != HOUR:
        return "max_move is modelled on hourly candles only"
    if (
        rule.cron
        and rule.catch_up.seconds
        and _is_uneven(Schedule.of(rule, study.config), rule.catch_up.seconds)
    ):
        return "`catch_up` is a time, which holds more of this cron's slots on some days than on others"
    if rule.total is not None and rule.total < _dearest_minimum(study, rule):
        return "`total` can be under the market's minimum"
    if study.config.paper.balances is not None and len(study.config.rules) + len(study.floors) > 1:
        return "several rules share the funds in [paper] balances"
    return None


def _dearest_minimum(study: Study, rule: Rule) -> float:
    """With room for the largest fee or premium."""
    coins = float(smallest_quantity(study.markets[rule.symbol]))
    return coins if rule.amount.coin else 1.2 * coins * study.candles[rule.symbol].open.max()


def candle_records(study: Study, rule: Rule, *, with_moves: bool) -> Records:
    candles, step = study.candles[rule.symbol], float(study.markets[rule.symbol].price_step)
    records = np.zeros(len(candles), CANDLE)
    records["time"], records["close"] = candles.time, candles.close
    bid = np.floor(candles.open / step + _ROUNDING)
    is_buy = rule.side is Side.BUY
    records["best"] = bid if is_buy else np.where(bid > 0, -(bid + 1), 0)
    records["reach"] = np.floor((candles.low if is_buy else -candles.high) / step + _ROUNDING)
    if with_moves:
        median = _medians_of_last_day(candles)
        with np.errstate(invalid="ignore"):
            moves = (records["best"] * step - rule.side.sign * median) / median
        records["move"] = np.where(np.isfinite(median), moves, _NO_MEDIAN)
    return records


def _medians_of_last_day(candles: Candles) -> Floats:
    """Infinite where no hourly candle opened in the day before."""
    rows = np.arange(len(candles))
    earlier = rows[:, None] - np.arange(1, DAY // HOUR + 1)
    is_recent = earlier >= np.searchsorted(candles.time, candles.time - DAY)[:, None]
    closes = np.sort(np.where(is_recent, candles.close[np.maximum(earlier, 0)], np.inf), axis=1)
    count = is_recent.sum(axis=1)
    medians: Floats = (closes[rows, (count - 1) // 2] + closes[rows, count // 2]) / 2
    return medians


def signal_values(study: Study, symbol: str, names: Sequence[str]) -> Floats:
    market, time = study.signals.markets[symbol], study.candles[symbol].time
    values = np.full((len(time), max(len(names), 1)), np.nan)
    latest = market.index_at(time)
    is_usable = latest >= 0
    is_usable[is_usable] = (
        time[is_usable] - market.close_times[latest[is_usable]] <= study.config.analytics.stale_after
    )
    for column, name in enumerate(names):
        if series := market.series.get(name):
            known = series.values[latest[is_usable]]
            values[is_usable, column] = np.where(known < 0, np.nan, known) if series.labels else known
    return values


def segment_records(study: Study, rule: Rule, period_ends: Sequence[int]) -> Records:
    times = study.candles[rule.symbol].time
    opens: list[int] = times.tolist()
    slots = np.zeros(len(opens))
    schedule, begins, last = Schedule.of(rule, study.config), study.start, None
    while (release := schedule.next_release(last, begins)) is not None and release <= opens[-1]:
        candle = bisect_left(opens, release)
        slots[candle], last = schedule.due(last, begins, opens[candle])

    period = period_of(times, period_ends)
    firsts = np.flatnonzero((slots > 0) | (np.diff(period, prepend=-1) > 0))
    records = np.zeros(len(firsts), SEGMENT)
    records["first"], records["stop"] = firsts, np.append(firsts[1:], len(opens))
    records["slots"], records["period"] = slots[firsts], period[firsts]
    records["period_end"] = np.asarray(period_ends)[period[firsts]]
    return records


def period_of(moments: NDArray[Any], period_ends: Sequence[int]) -> NDArray[np.int64]:
    return np.searchsorted(period_ends[:-1], moments, side="right")


def ring_size(study: Study, rule: Rule) -> int:
    return 1 << (_long_window(study, rule) // study.interval + 2).bit_length()


def _long_window(study: Study, rule: Rule) -> int:
    limit = study.config.limits.get(study.markets[rule.symbol].quote)
    return 30 * DAY if limit and limit.per_month else DAY


@lru_cache(maxsize=64)
def _is_uneven(schedule: Schedule, seconds: int) -> bool:
    slots = islice(replace(schedule, jitter=0, start=None, end=None).releases(None, 10**9), 200)
    return len({schedule.slots_before(int(slot), seconds) for slot in slots}) > 1


def encode(study: Study, rule: Rule, signal_names: Sequence[str]) -> Floats:
    """The rule's terms and then its tilt, in one row. Each key but `every` has columns of its own."""
    config, market, sign = study.config, study.markets[rule.symbol], rule.side.sign
    schedule, paper, limit = Schedule.of(rule, config), config.paper, config.limits.get(market.quote)
    is_buy = rule.side is Side.BUY
    funds = None
    if paper.balances is not None:
        funds = paper.balances.get(market.quote if is_buy else market.base, Decimal(0))
        funds -= rule.keep if isinstance(rule, SellRule) else 0
    terms = {
        "amount": rule.amount.value,
        "catch_up": catch_up_slots(rule, schedule, schedule.next_slot(None, study.start) or study.start),
        "bound": None if rule.bound is None else math.floor(sign * rule.bound / market.price_step),
        "end": schedule.end,
        "funds": funds,
        "per_day": limit.per_day if limit else 0,
        "per_month": limit.per_month if limit else 0,
        "long_window": _long_window(study, rule),
        "interval": study.interval,
        "in_coins": bool(rule.amount.coin),
        "lot_size": market.quantity_step,
        "lot_value": market.quantity_step * market.price_step,
        "smallest": smallest_quantity(market) / market.quantity_step,
        "cash_factor": 1 + paper.maker_fee if is_buy else 1,
        "hold_factor": venue_of(config).buy_hold(ONE, FeeRates(paper.maker_fee, paper.taker_fee))
        if is_buy
        else 0,
    }
    values = [terms[name] if name in terms else getattr(rule, name) for name in TERMS]
    row = [math.inf if value is None else float(value) for value in values]

    def discount(chosen: Decimal | str) -> tuple[float, float]:
        return (0, signal_names.index(chosen)) if isinstance(chosen, str) else (float(chosen), NO_SIGNAL)

    for clause in rule.when:
        chosen = rule.discount if clause.discount is None else clause.discount
        row += (float(clause.pace), *discount(chosen), len(clause.conditions))
        for condition in clause.conditions:
            row += (signal_names.index(str(condition.signal)), *_bounds(study, rule.symbol, condition))
    return np.array([*row, 1, *discount(rule.discount), 0])


def _bounds(study: Study, symbol: str, condition: Condition) -> tuple[float, float]:
    """The values between which, exclusive, the condition holds."""
    series = study.signals.markets[symbol].series.get(str(condition.signal))
    labels = [label.casefold() for label in series.labels] if series else []
    if (wanted := (condition.equals or "").casefold()) in labels:
        position = labels.index(wanted)
        return position - 0.5, position + 0.5
    if condition.equals is not None or labels:
        return 0, 0
    above, below = condition.above, condition.below
    return -math.inf if above is None else float(above), math.inf if below is None else float(below)
