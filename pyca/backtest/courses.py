"""Wealth from close to close, for the worst fall on the way and the most that lay idle."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyca.backtest.results import Outcome
from pyca.backtest.study import Study
from pyca.backtest.wealth import Ending, Summary, stake_worth
from pyca.config.rules import Rule
from pyca.model import ZERO, Side
from pyca.rules.book import Book
from pyca.rules.orders import Fill

Floats = NDArray[np.float64]

_ALL = Decimal("Infinity")


class Course(NamedTuple):
    """In cash. The arrays have a value for each close of the study, so that rules can be added up."""

    final_wealth: Decimal
    final_idle: Decimal
    wealth: Floats
    paid_in: Floats
    idle: Floats


class Courses(NamedTuple):
    currency: str
    put_in: Decimal
    ways: tuple[Course, ...]  # the rule's, its twin's, and the lump sum's


def courses_of(
    study: Study,
    rule: Rule,
    book: Book,
    staked: Decimal,
    grants: Sequence[tuple[float, Decimal]],
    ways: Sequence[tuple[Sequence[Fill], Outcome]],
) -> Courses:
    candles, is_buy = study.candles[book.symbol], book.side is Side.BUY
    times = np.unique(np.concatenate([each.time for each in study.candles.values()])) + study.interval
    known = np.append(candles.open[0], candles.close)
    prices = known[np.searchsorted(candles.time + study.interval, times, side="right")]

    def so_far(entries: Iterable[tuple[float, Decimal]]) -> Floats:
        moments, amounts = np.array(list(entries), float).reshape(-1, 2).T
        return np.append(0, np.cumsum(amounts))[np.searchsorted(moments, times)]

    close, first_slot = Decimal(str(candles.close[-1])), grants[0][0]
    first_price = Decimal(
        str(candles.open[min(int(candles.time.searchsorted(first_slot)), len(candles) - 1)])
    )
    put_in = stake_worth(rule, staked, first_price)
    # In the book's unit. A sell that is sized in cash is given cash to raise, and not coins.
    given = staked if is_buy or book.in_coins else min(ways[0][1].granted, (rule.total or _ALL) * rule.weight)
    has_begun = (times > first_slot).astype(np.float64)
    by_slot = np.minimum(so_far(grants), float(given))
    by_slot[-1] = float(given)

    courses = []
    for (fills, outcome), granted in zip(ways, (by_slot, by_slot, has_begun * float(given)), strict=True):
        coins = so_far((fill.time, fill.quantity) for fill in fills)
        gross = so_far((fill.time, fill.price * fill.quantity) for fill in fills)
        fees = so_far((fill.time, book.fee_in_quote(fill)) for fill in fills)
        held = granted if is_buy else has_begun * float(staked) * prices
        spent = coins if book.in_coins else gross + is_buy * fees
        courses.append(
            Course(
                stake_worth(rule, staked, close) + outcome.gain,
                (given - outcome.spent) * (close if book.in_coins else 1),
                held + book.side.sign * (coins * prices - gross) - fees,
                granted if is_buy else has_begun * float(put_in),
                (granted - spent) * (prices if book.in_coins else 1),
            )
        )
    return Courses(book.pair.quote, put_in, tuple(courses))


def summary_of(parts: Sequence[Courses]) -> Summary:
    """Of rules that trade for one currency."""
    endings = map(_ending, zip(*(part.ways for part in parts), strict=True))
    return Summary(parts[0].currency, sum((part.put_in for part in parts), ZERO), *endings)


def _ending(courses: Sequence[Course]) -> Ending:
    wealth, paid_in, idle = np.sum([(each.wealth, each.paid_in, each.idle) for each in courses], axis=0)
    gain = wealth - paid_in
    falls = np.maximum.accumulate(np.maximum(gain, 0)) - gain
    worst = int(falls.argmax())
    final_idle = sum((each.final_idle for each in courses), ZERO)
    return Ending(
        sum((each.final_wealth for each in courses), ZERO),
        final_idle,
        max(Decimal(f"{idle.max():.8f}"), final_idle),
        Decimal(f"{falls[worst]:.8f}"),
        float(100 * falls[worst] / (wealth[worst] + falls[worst])) if falls[worst] > 0 else 0.0,
    )
