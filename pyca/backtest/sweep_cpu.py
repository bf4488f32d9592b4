"""One rule's trading, in floats, with a setting in each lane of a vector. `sweep.cu` does the same on a GPU.

It restates the engine for a world with no faults, and tests hold it to the engine. Between a rule's last
order and its next slot nothing can happen, so the candles in which every lane rests are skipped.
"""

import math
from typing import Any

import numpy as np

from pyca.analytics.kernels.common.arrays import ceil_div
from pyca.analytics.kernels.common.jit import in_threads, inner, jit, whole
from pyca.analytics.kernels.common.lanes import any_lane, ceil, fields, floor, greater, lesser, where
from pyca.analytics.kernels.common.simd import LANES, load, read, splat, store, write
from pyca.backtest.tape import (
    ABOVE,
    AT_CLOSE,
    BELOW,
    CLAUSE_WIDTH,
    COINS,
    CONDITION_WIDTH,
    CONDITIONS,
    DISCOUNT,
    DISCOUNT_SIGNAL,
    GRANTED,
    GROSS,
    GROSS_SECONDS,
    PACE,
    SIGNAL,
    TALLY_WIDTH,
    TERMS,
    Floats,
    Records,
    Tape,
)
from pyca.config.fields import MAX_DISCOUNT
from pyca.model import DAY

_MAX_DISCOUNT = float(MAX_DISCOUNT)
_BOOK = (
    *("budget", "reserve", "drawn", "spent", "minimum", "step", "is_awake", "opens_at", "cash", "funds"),
    *("price", "lots", "stale_at"),  # the working order, while `lots` is not 0
    *("day_used", "long_used", "day_peak", "long_peak"),
)
_as_book, _as_terms = fields(*_BOOK), fields(*TERMS)
_INTERVAL, _LONG_WINDOW = (TERMS.index(name) * LANES for name in ("interval", "long_window"))

_step = inner(forceinline=True)


def sweep(tape: Tape, terms: Floats, tilts: Floats, tallies: Floats) -> Floats:
    """Fill in each setting's tallies by period. Return the most that it took of the daily and monthly limit."""
    count, groups = len(terms), ceil_div(len(terms), LANES)
    settings = np.minimum(np.arange(groups * LANES), count - 1).reshape(groups, LANES)
    terms, tilts = (np.ascontiguousarray(each[settings].swapaxes(1, 2)) for each in (terms, tilts))
    peaks = np.empty((groups, 2, LANES))
    # Neighbouring settings take about as long as each other, so the threads take turns.
    turns = min(groups, 64)

    def run(start: int, stop: int) -> None:
        book, tally = _aligned(len(_BOOK)), _aligned(tape.period_count * TALLY_WIDTH)
        scratch = book, np.empty(tape.ring_size), _aligned(tape.ring_size), tally
        for group in (group for turn in range(start, stop) for group in range(turn, groups, turns)):
            book[:] = tally[:] = 0
            _run_lanes(*tape[:3], terms[group], tilts[group], *scratch)
            part = tallies[group * LANES : (group + 1) * LANES]
            part[:], peaks[group] = tally.T[: len(part)].reshape(part.shape), book[-2:]

    in_threads(run, turns, work=count * len(tape.candles))
    return peaks.swapaxes(1, 2).reshape(-1, 2)[:count]


def _aligned(vectors: int) -> Floats:
    memory = np.empty((vectors + 1) * LANES)
    return memory[-memory.ctypes.data % 64 // 8 :][: vectors * LANES].reshape(vectors, LANES)


@_step
def _pace_and_discount(tilt: Floats, signals: Floats, at: int) -> tuple[Any, Any]:
    """From the first clause that matches. The lanes' clauses differ only in their numbers."""
    first_value = at * signals.shape[1]
    pace = discount = signal = splat(0.0)
    is_open, start = pace == 0, 0
    while any_lane(is_open):
        holds, place = is_open, start + CLAUSE_WIDTH * LANES
        for _ in range(whole(read(tilt, start + CONDITIONS * LANES))):
            value = read(signals, first_value + whole(read(tilt, place + SIGNAL * LANES)))
            holds = (
                holds
                & (load(tilt, place + ABOVE * LANES) < value)
                & (load(tilt, place + BELOW * LANES) > value)
            )
            place += CONDITION_WIDTH * LANES
        pace = where(holds, load(tilt, start + PACE * LANES), pace)
        discount = where(holds, load(tilt, start + DISCOUNT * LANES), discount)
        signal = where(holds, load(tilt, start + DISCOUNT_SIGNAL * LANES), signal)
        is_open, start = is_open & ~holds, place
    for column in range(signals.shape[1] if any_lane(signal >= 0) else 0):
        value = read(signals, first_value + column)
        depth = np.rint(value * 1e8) / 1e8 if value > 0 else 0.0
        discount = where(signal == column, lesser(splat(depth), _MAX_DISCOUNT), discount)
    return pace, discount


@_step
def _ladder_price(terms: Any, best: float, discount: Any, step: Any) -> Any:
    return where(
        (terms.steps <= step) | (discount == 0), best, best - ceil(abs(best) * discount / step - 1e-7)
    )


@_step
def _lot_cash(terms: Any, price: Any) -> Any:
    return abs(price) * terms.lot_value * terms.cash_factor


@_step
def _lot_cost(terms: Any, price: Any) -> Any:
    return where(terms.in_coins != 0, terms.lot_size, _lot_cash(terms, price))


@_step
def _lots_for(room: Any, cost: Any) -> Any:
    # The margin keeps rounding error from losing a lot where the room is an exact number of them.
    return floor(greater(room, 0.0) / cost * (1 + 1e-12) + 1e-6)


@_step
def _cut(lots: Any, room: Any, cost: Any) -> Any:
    is_over = lots * cost > room
    return where(is_over, lesser(lots, _lots_for(room, cost)), lots) if any_lane(is_over) else lots


@_step
def _is_finished(book: Any, terms: Any) -> Any:
    return (book.spent > 0) & (terms.total - book.spent < book.minimum * (1 - 1e-9))


@_step
def _accrue(book: Any, terms: Any, candle: Any, pace: Any, discount: Any, slots: float) -> Any:
    """Returns what was granted."""
    left = terms.total - book.spent
    first_price = _ladder_price(terms, candle.best, discount, splat(1.0))
    minimum = terms.smallest * _lot_cost(terms, greater(abs(first_price), abs(candle.best)))
    book.minimum = where((book.minimum > 0) & (minimum > left), lesser(minimum, 2 * book.minimum), minimum)
    is_granted = ~_is_finished(book, terms)
    runs = is_granted & (terms.end > candle.time)

    reserve = book.reserve + slots * terms.reserve_per_slot
    drawn = greater(lesser(terms.amount * (pace - 1), reserve), lesser(reserve - terms.max_reserve, 0.0))
    carried = greater(book.budget, 0.0)
    saved_up = where(terms.amount < 2 * book.minimum, lesser(carried, 2 * book.minimum), 0.0)
    allowance = terms.amount + drawn + terms.catch_up * terms.amount + saved_up
    cap = greater(lesser(greater(allowance, book.minimum), left), book.lots * _lot_cost(terms, book.price))
    budget, drawn_before = book.budget + slots * terms.amount + drawn, lesser(book.drawn, carried)
    returned = lesser(greater(budget - cap, 0.0), drawn_before)
    book.budget = where(runs, lesser(budget, cap), book.budget)
    book.drawn = where(runs, drawn_before - returned + greater(drawn, 0.0), book.drawn)
    book.reserve = where(runs, reserve - drawn + returned, book.reserve)
    book.is_awake = where(runs, 1.0, book.is_awake)
    return where(is_granted, slots * (terms.amount + terms.reserve_per_slot), 0.0)


@_step
def _guard(book: Any, terms: Any, candle: Any, price: Any, lots: Any) -> Any:
    """The lots that every guard allows."""
    # What one lot needs of the balance: cash at the taker rate, or the coins themselves.
    hold = where(terms.hold_factor != 0, abs(price) * terms.lot_value * terms.hold_factor, terms.lot_size)
    room = lesser(terms.per_day - book.day_used, terms.per_month - book.long_used)
    lots = _cut(lots, terms.max_order, _lot_cost(terms, price))
    lots = _cut(_cut(lots, room, _lot_cash(terms, price)), book.funds, hold)
    return where((price > terms.bound) | (terms.max_move <= candle.move), 0.0, lots)


@_step
def _act(book: Any, terms: Any, candle: Any, discount: Any, acts: Any) -> None:
    """One tick of the lanes that have no order, or a stale one."""
    has_order = book.lots != 0
    step = where(has_order, lesser(book.step + 1, terms.steps), book.step)
    price = _ladder_price(terms, candle.best, discount, step)
    wanted = _lots_for(lesser(book.budget, terms.total - book.spent), _lot_cost(terms, price))
    lots = _guard(book, terms, candle, price, wanted)
    is_no_nearer = ((step >= terms.steps) | (discount == 0)) & (price <= book.price)
    acts = acts & (price != 0) & ~(has_order & is_no_nearer & (lots < book.lots + terms.smallest))

    is_short = acts & (wanted < terms.smallest)
    places = acts & (book.opens_at <= candle.time) & (lots >= terms.smallest)
    book.step = where(is_short, 1.0, where(acts, step, book.step))
    # More than dust waits on the price.
    book.is_awake = where(is_short & (book.budget * 100 < terms.amount), 0.0, book.is_awake)
    book.lots = where(places, lots, where(acts, 0.0, book.lots))
    book.price = where(places, price, book.price)
    book.stale_at = where(places, candle.time + terms.reprice_after, book.stale_at)
    cash = lots * _lot_cash(terms, price)
    book.day_peak = where(places, greater(book.day_peak, book.day_used + cash), book.day_peak)
    book.long_peak = where(places, greater(book.long_peak, book.long_used + cash), book.long_peak)


@_step
def _add(tallies: Floats, period: int, field: int, amounts: Any) -> None:
    place = (period * TALLY_WIDTH + field) * LANES
    store(tallies, place, load(tallies, place) + amounts)


@_step
def _fill(book: Any, terms: Any, candle: Any, time: float, segment: Any, tallies: Floats, fills: Any) -> None:
    lots, period = where(fills, book.lots, 0.0), whole(segment.period)
    cost, cash = lots * _lot_cost(terms, book.price), lots * _lot_cash(terms, book.price)
    coins, gross = lots * terms.lot_size, lots * abs(book.price) * terms.lot_value
    book.budget, book.spent, book.cash = book.budget - cost, book.spent + cost, book.cash + cash
    book.funds = book.funds - where(terms.hold_factor != 0, cash, coins)
    book.lots, book.step = book.lots - lots, where(fills, 1.0, book.step)
    book.opens_at = where(fills, time + terms.order_gap, book.opens_at)
    _add(tallies, period, whole(COINS), coins)
    _add(tallies, period, whole(GROSS), gross)
    _add(tallies, period, whole(GROSS_SECONDS), gross * (segment.period_end - time))
    _add(tallies, period, whole(AT_CLOSE), coins * candle.close)


@_step
def _window(book: Any, times: Floats, cash: Floats, tail: int, head: int, since: float) -> tuple[int, Any]:
    """Move a limit's window to start after `since`. Return its first entry, and the cash used in it."""
    mask = len(times) - 1
    while tail < head and read(times, tail & mask) <= since:
        tail += 1
    return tail, (book.cash - load(cash, (tail & mask) * LANES) if tail < head else splat(0.0))


@jit(_nrt=False)
def _run_lanes(
    candles: Records,
    signals: Floats,
    segments: Records,
    all_terms: Floats,
    tilt: Floats,
    books: Floats,
    times: Floats,
    cash_before: Floats,
    tallies: Floats,
) -> None:
    """`times` and `cash_before` are a ring, with an entry for each candle in which any lane was filled."""
    book, terms = _as_book(books), _as_terms(all_terms)
    book.reserve, book.funds, book.opens_at, book.step = (
        terms.reserve,
        terms.funds,
        splat(-math.inf),
        splat(1.0),
    )
    store(tallies, GRANTED * LANES, terms.reserve)
    head = day_tail = long_tail = whole(0)

    for number in range(len(segments)):
        segment = segments[number]
        for at in range(whole(segment.first), whole(segment.stop)):
            candle = candles[at]
            pace, discount = _pace_and_discount(tilt, signals, at)
            if at == segment.first and segment.slots:
                granted = _accrue(book, terms, candle, pace, discount, segment.slots)
                _add(tallies, whole(segment.period), whole(GRANTED), granted)
            stops = (terms.end <= candle.time) | ((book.lots == 0) & _is_finished(book, terms))
            book.lots, book.is_awake = where(stops, 0.0, book.lots), where(stops, 0.0, book.is_awake)
            if not any_lane(book.is_awake != 0):
                break
            day_tail, book.day_used = _window(book, times, cash_before, day_tail, head, candle.time - DAY)
            since = candle.time - read(all_terms, _LONG_WINDOW)
            long_tail, book.long_used = _window(book, times, cash_before, long_tail, head, since)
            acts = (book.is_awake != 0) & ((book.lots == 0) | (book.stale_at <= candle.time))
            if any_lane(acts):
                _act(book, terms, candle, discount, acts)
            fills = (book.lots != 0) & (book.price > candle.reach)
            if any_lane(fills):
                time, entry = candle.time + read(all_terms, _INTERVAL), head & (len(times) - 1)
                write(times, entry, time)
                store(cash_before, entry * LANES, book.cash)
                head += 1
                _fill(book, terms, candle, time, segment, tallies, fills)
