"""Candles replayed as a market, with no look ahead."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from decimal import Decimal
from itertools import groupby
from math import inf
from operator import attrgetter

from pyca.exchange.paper.exchange import PaperExchange
from pyca.model import ZERO, Candle, Quote, exact_arithmetic

_DEAD = Quote(None, None)
_opening_time = attrgetter("time")


class CandleFeed:
    """Drives one symbol, whose market the caller sets. `candles` are oldest first, and may have gaps."""

    def __init__(
        self, exchange: PaperExchange, symbol: str, candles: Sequence[Candle], interval_seconds: int
    ) -> None:
        self._exchange = exchange
        self._symbol = symbol
        self._candles = candles
        self._count = len(candles)
        self._interval = interval_seconds
        self._now = -inf
        self._finished = 0
        self._current = candles[0] if self._count else None  # the first that has not finished
        self._quoted: tuple[float, Decimal] | None = None
        self._quote = _DEAD
        self._merged: dict[int, list[Candle]] = {}
        exchange.set_candles(symbol, self._served)

    def advance(self, now: float) -> None:
        self._now = now = max(now, self._now)
        while (candle := self._current) and candle.time + self._interval <= now:
            self._finished += 1
            if self._exchange.has_resting(self._symbol):
                # The candle's last moment: an order placed at its close has not seen these prices.
                at = candle.time + self._interval - 0.001
                self._exchange.trade_through(self._symbol, _price(candle.low), _price(candle.high), at)
            elif candle.time + 2 * self._interval <= now:
                self._finished = bisect_right(
                    self._candles, now - self._interval, self._finished, key=_opening_time
                )
            self._current = self._candles[self._finished] if self._finished < self._count else None
        self._set_quote()

    def _set_quote(self) -> None:
        if (market := self._exchange.markets.get(self._symbol)) is None:
            return
        candle = self._current
        if candle and candle.time <= self._now and 0 < candle.open < inf:
            price = candle.open
        else:
            price = self._candles[self._finished - 1].close if self._finished else 0.0
        if self._quoted != (price, market.price_step):
            self._quoted = (price, market.price_step)
            self._quote = quote_at(price, market.price_step)
        self._exchange.set_quote(self._symbol, self._quote)

    def _served(self, interval: int) -> Sequence[Candle]:
        """Longer candles are merged from the feed's own; shorter ones do not exist."""
        rows = self._exchange.candle_count(interval)
        if interval == self._interval:
            return self._candles[max(self._finished - rows, 0) : self._finished]
        if interval % self._interval or not self._finished:
            return ()
        merged = self._merged.setdefault(interval, [])
        end = self._now // interval * interval
        start = max(merged[-1].time + interval if merged else -inf, end - rows * interval)
        first, last = (
            bisect_left(self._candles, moment, 0, self._finished, key=_opening_time)
            for moment in (start, end)
        )
        for bucket, parts in groupby(self._candles[first:last], lambda candle: candle.time // interval):
            _, opens, highs, lows, closes, volumes = zip(*parts, strict=True)
            merged.append(
                Candle(bucket * interval, opens[0], max(highs), min(lows), closes[-1], sum(volumes))
            )
        del merged[:-rows]
        return tuple(merged)


def quote_at(price: float, step: Decimal) -> Quote:
    """The tightest book at a price: dead if that is missing, or under one step."""
    with exact_arithmetic():
        bid = _price(price) // step * step
        return Quote(bid, bid + step, bid) if bid else _DEAD


def _price(number: float) -> Decimal:
    # Through text, so that 0.1 is 0.1 and not the float just beside it.
    return Decimal(str(number)) if 0 < number < inf else ZERO
