"""One rule's trading, in floats, for many settings. `sweep.cu` is the same code for a GPU.

It restates the engine for a world with no faults, and tests hold it to the engine. Between a rule's last
order and its next slot nothing can happen, so those candles are skipped.
"""

import math
from typing import Any

import numpy as np

from pyca.analytics.kernels.common.jit import in_threads, jit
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
    Floats,
    Records,
    Tape,
    record,
)
from pyca.config.fields import MAX_DISCOUNT
from pyca.model import DAY

_MAX_DISCOUNT = float(MAX_DISCOUNT)
_BOOK = record(
    *("budget", "reserve", "drawn", "spent", "minimum", "step", "is_resting", "opens_at", "cash", "funds"),
    *("price", "lots", "stale_at"),  # the working order, while `lots` is not 0
    *("fills", "day_tail", "long_tail", "day_used", "long_used", "day_peak", "long_peak"),
)
_PAST_FILL = record("time", "cash_before")

# These allocate nothing, and counting references to their arrays would cost more than their arithmetic.
_step = jit(_nrt=False, forceinline=True)


def sweep(tape: Tape, terms: Records, tilts: Floats) -> tuple[Floats, Floats]:
    """Each setting's tallies by period, and the most that it took of the daily and the monthly limit."""
    tallies, peaks = np.zeros((len(terms), tape.period_count, TALLY_WIDTH)), np.zeros((len(terms), 2))

    def run(start: int, stop: int) -> None:
        part = slice(start, stop)
        scratch = np.zeros(1, _BOOK), np.zeros(tape.ring_size, _PAST_FILL)
        _run_all(*tape[:3], terms[part], tilts[part], *scratch, tallies[part], peaks[part])

    in_threads(run, len(terms), work=len(terms) * len(tape.candles))
    return tallies, peaks


@_step
def _clause(tilt: Floats, values: Floats) -> int:
    """Where the first clause that matches begins."""
    start = 0
    while True:
        stop = start + CLAUSE_WIDTH + CONDITION_WIDTH * int(tilt[start + CONDITIONS])
        at = start + CLAUSE_WIDTH
        while at < stop and tilt[at + ABOVE] < values[int(tilt[at + SIGNAL])] < tilt[at + BELOW]:
            at += CONDITION_WIDTH
        if at == stop:
            return start
        start = stop


@_step
def _discount(tilt: Floats, clause: int, values: Floats) -> Any:
    signal = int(tilt[clause + DISCOUNT_SIGNAL])
    if signal < 0:
        return tilt[clause + DISCOUNT]
    return min(np.rint(values[signal] * 1e8) / 1e8, _MAX_DISCOUNT) if values[signal] > 0 else 0.0


@_step
def _ladder_price(terms: Any, best: float, discount: float, step: float) -> Any:
    if step >= terms.steps or discount == 0:
        return best
    return best - np.ceil(abs(best) * discount / step - 1e-7)


@_step
def _lot_cash(terms: Any, price: float) -> Any:
    return abs(price) * terms.lot_value * terms.cash_factor


@_step
def _lot_cost(terms: Any, price: float) -> Any:
    return terms.lot_size if terms.in_coins else _lot_cash(terms, price)


@_step
def _lot_hold(terms: Any, price: float) -> Any:
    """What one lot needs of the balance: cash at the taker rate, or the coins themselves."""
    return abs(price) * terms.lot_value * terms.hold_factor if terms.hold_factor else terms.lot_size


@_step
def _lots_for(room: float, cost: float) -> Any:
    # The margin keeps rounding error from losing a lot where the room is an exact number of them.
    return np.floor(max(room, 0.0) / cost * (1 + 1e-12) + 1e-6)


@_step
def _cut(lots: float, room: float, cost: float) -> Any:
    return min(lots, _lots_for(room, cost)) if lots * cost > room else lots


@_step
def _is_finished(book: Any, terms: Any) -> Any:
    return book.spent > 0 and terms.total - book.spent < book.minimum * (1 - 1e-9)


@_step
def _accrue(book: Any, terms: Any, tilt: Floats, candle: Any, values: Floats, slots: float) -> Any:
    """Returns what was granted."""
    clause = _clause(tilt, values)
    first_price = _ladder_price(terms, candle.best, _discount(tilt, clause, values), 1.0)
    minimum = terms.smallest * _lot_cost(terms, max(abs(candle.best), abs(first_price)))
    is_doubted = book.minimum > 0 and minimum > terms.total - book.spent
    book.minimum = min(minimum, 2 * book.minimum) if is_doubted else minimum
    if _is_finished(book, terms):
        return 0.0
    if candle.time < terms.end:
        reserve = book.reserve + slots * terms.reserve_per_slot
        drawn = min(terms.amount * (tilt[clause + PACE] - 1), reserve)
        drawn = max(drawn, min(reserve - terms.max_reserve, 0.0))
        carried = max(book.budget, 0.0)
        saved_up = min(carried, 2 * book.minimum) if terms.amount < 2 * book.minimum else 0.0
        allowance = terms.amount + drawn + terms.catch_up * terms.amount + saved_up
        held = book.lots * _lot_cost(terms, book.price)
        cap = max(min(max(allowance, book.minimum), terms.total - book.spent), held)
        budget, drawn_before = book.budget + slots * terms.amount + drawn, min(book.drawn, carried)
        returned = min(max(budget - cap, 0.0), drawn_before)
        book.budget, book.drawn = min(budget, cap), drawn_before - returned + max(drawn, 0.0)
        book.reserve = reserve - drawn + returned
        book.is_resting = 0
    return slots * (terms.amount + terms.reserve_per_slot)


@_step
def _first_in_window(book: Any, ring: Records, tail: float, since: float) -> Any:
    while tail < book.fills and ring[int(tail) & (len(ring) - 1)].time <= since:
        tail += 1
    return tail


@_step
def _cash_since(book: Any, ring: Records, tail: float) -> Any:
    return book.cash - ring[int(tail) & (len(ring) - 1)].cash_before if tail < book.fills else 0.0


@_step
def _guard(book: Any, terms: Any, ring: Records, candle: Any, price: float, lots: float) -> Any:
    """The lots that every guard allows."""
    if price > terms.bound or candle.move >= terms.max_move:
        return 0.0
    book.day_tail = _first_in_window(book, ring, book.day_tail, candle.time - DAY)
    book.long_tail = _first_in_window(book, ring, book.long_tail, candle.time - terms.long_window)
    book.day_used = _cash_since(book, ring, book.day_tail)
    book.long_used = _cash_since(book, ring, book.long_tail)
    room = min(terms.per_day - book.day_used, terms.per_month - book.long_used)
    lots = _cut(lots, terms.max_order, _lot_cost(terms, price))
    lots = _cut(lots, room, _lot_cash(terms, price))
    return _cut(lots, book.funds, _lot_hold(terms, price))


@_step
def _act(book: Any, terms: Any, tilt: Floats, ring: Records, candle: Any, values: Floats) -> None:
    """One tick of a rule that has no order, or a stale one."""
    discount = _discount(tilt, _clause(tilt, values), values)
    step = min(book.step + 1, terms.steps) if book.lots else book.step
    price = _ladder_price(terms, candle.best, discount, step)
    if price == 0:
        return
    lots = _lots_for(min(book.budget, terms.total - book.spent), _lot_cost(terms, price))
    if book.lots and (step >= terms.steps or discount == 0) and price <= book.price:
        worthwhile = book.lots + terms.smallest
        if lots < worthwhile or _guard(book, terms, ring, candle, price, lots) < worthwhile:
            return

    book.lots, book.step = 0, step
    if lots < terms.smallest:
        book.step, book.is_resting = 1, book.budget * 100 < terms.amount  # more than dust waits on the price
    elif candle.time >= book.opens_at:
        lots = _guard(book, terms, ring, candle, price, lots)
        if lots >= terms.smallest:
            book.price, book.lots, book.stale_at = price, lots, candle.time + terms.reprice_after
            book.day_peak = max(book.day_peak, book.day_used + lots * _lot_cash(terms, price))
            book.long_peak = max(book.long_peak, book.long_used + lots * _lot_cash(terms, price))


@_step
def _fill(book: Any, terms: Any, ring: Records, candle: Any, period_end: float, tally: Floats) -> None:
    time = candle.time + terms.interval
    past = ring[int(book.fills) & (len(ring) - 1)]
    past.time, past.cash_before = time, book.cash
    book.fills += 1
    cost, cash = book.lots * _lot_cost(terms, book.price), book.lots * _lot_cash(terms, book.price)
    coins, gross = book.lots * terms.lot_size, book.lots * abs(book.price) * terms.lot_value
    book.budget -= cost
    book.spent += cost
    book.cash += cash
    book.funds -= cash if terms.hold_factor else coins
    book.lots, book.step, book.opens_at = 0, 1, time + terms.order_gap
    tally[COINS] += coins
    tally[GROSS] += gross
    tally[GROSS_SECONDS] += gross * (period_end - time)
    tally[AT_CLOSE] += coins * candle.close


@jit(_nrt=False)
def _run_all(
    candles: Records,
    signals: Floats,
    segments: Records,
    all_terms: Records,
    tilts: Floats,
    books: Records,
    ring: Records,
    tallies: Floats,
    peaks: Floats,
) -> None:
    book = books[0]
    for setting in range(len(all_terms)):
        terms, tilt = all_terms[setting], tilts[setting]
        book.budget = book.drawn = book.spent = book.minimum = book.cash = book.price = book.lots = 0
        book.fills = book.day_tail = book.long_tail = book.day_peak = book.long_peak = 0
        book.reserve, book.funds, book.opens_at = terms.reserve, terms.funds, -math.inf
        book.step = book.is_resting = 1
        tallies[setting, 0, GRANTED] = terms.reserve

        for number in range(len(segments)):
            segment = segments[number]
            first, tally = int(segment.first), tallies[setting, int(segment.period)]
            if segment.slots:
                tally[GRANTED] += _accrue(book, terms, tilt, candles[first], signals[first], segment.slots)
            for at in range(first, int(segment.stop)):
                candle = candles[at]
                if candle.time >= terms.end or (not book.lots and _is_finished(book, terms)):
                    book.lots, book.is_resting = 0, 1
                if book.is_resting:
                    break
                if not book.lots or candle.time >= book.stale_at:
                    _act(book, terms, tilt, ring, candle, signals[at])
                if book.lots and candle.reach < book.price:
                    _fill(book, terms, ring, candle, segment.period_end, tally)
        peaks[setting, 0], peaks[setting, 1] = book.day_peak, book.long_peak
