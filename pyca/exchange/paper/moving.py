"""A generated market in real time. Prices are a function of the seed and the time, so nothing runs idle."""

import math
import zlib
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import partial

from pyca.currencies import CASH, pair_of
from pyca.exchange.paper.exchange import PaperExchange
from pyca.exchange.paper.feed import quote_at
from pyca.exchange.paper.markets import MarketTerms
from pyca.model import DAY, Candle, Quote

SYMBOLS = (
    *("btcusd", "ethusd", "shibusd", "pepeusd", "avaxusd"),
    *("btcgusd", "ethgusd", "btcgbp", "btcsgd", "ethbtc"),
)

# In dollars, when the market opens.
_COINS = {"BTC": 80_000, "ETH": 3_000, "SHIB": 2e-5, "PEPE": 1e-5, "AVAX": 30, "DOGE": 0.2, "LINK": 15}
_NOT_DOLLARS = {"GBP": 1.3, "EUR": 1.1, "SGD": 0.75, "AUD": 0.65, "CAD": 0.7, "CHF": 1.2, "JPY": 0.0065}
_CASH = dict.fromkeys(CASH, 1.0) | _NOT_DOLLARS
_OTHER_COIN = 100

_STEP = 0.25  # seconds between prices
_MAX_STEPS = 1000  # sampled over the time since the last request, however long that was
_HALF_SPREAD = 0.0002  # wider than most moves, so that an order on a fresh quote seldom crosses
_SWEEP = 0.002  # how far from the price the largest trades reach
# Layers of noise, each four times as slow and twice as tall as the last, add up to a random walk.
_PERIODS = [_STEP * 4**layer for layer in range(15)]
_HEIGHTS = [0.5 * math.sqrt(period / (365 * DAY)) for period in _PERIODS]
_MASK = 2**64 - 1


class MovingMarket:
    """Lists the symbols on the exchange."""

    def __init__(
        self,
        exchange: PaperExchange,
        seed: int,
        symbols: Iterable[str],
        terms: MarketTerms,
    ) -> None:
        self._exchange = exchange
        self._seed = seed
        self._opened_at = exchange.clock.now()
        self._step = 0
        self._history: dict[tuple[str, int], dict[int, Candle]] = {}
        self._opening_levels: dict[str, float] = {}
        for symbol in dict.fromkeys(symbols):
            guess = pair_of(symbol)
            for currency in guess:
                self._opening_levels[currency] = self._level(currency, 0)
            exchange.set_market(terms(symbol, dollars(guess.base) / dollars(guess.quote)))
            exchange.set_candles(symbol, partial(self._candles, symbol))
            self._set_quote(symbol)

    def advance(self) -> None:
        """Trade through everything that happened since the last call, and quote the present."""
        previous, latest = self._step, int((self._exchange.clock.now() - self._opened_at) / _STEP)
        if latest <= previous:
            return
        self._step = latest
        for symbol in self._exchange.markets:
            for step in range(previous + 1, latest + 1, math.ceil((latest - previous) / _MAX_STEPS)):
                if not self._exchange.has_resting(symbol):
                    break
                price, stream = self._price(symbol, step * _STEP), self._stream(symbol)
                low, high = (
                    Decimal(price * (1 + sign * _SWEEP * _noise(stream + sign, step) ** 4))
                    for sign in (-1, 1)
                )
                self._exchange.trade_through(symbol, low, high, self._opened_at + step * _STEP)
            self._set_quote(symbol)

    def _set_quote(self, symbol: str) -> None:
        price = self._price(symbol, self._step * _STEP)
        step = self._exchange.market(symbol).price_step
        below, middle, above = (quote_at(price * (1 + sign * _HALF_SPREAD), step) for sign in (-1, 0, 1))
        self._exchange.set_quote(symbol, Quote(below.bid, above.ask, middle.last))

    def _stream(self, name: str) -> int:
        return zlib.crc32(f"{self._seed} {name}".encode()) << 8

    def _level(self, currency: str, elapsed: float) -> float:
        if currency in _CASH:
            return 0.0
        stream, level = self._stream(currency), 0.0
        for layer, (period, height) in enumerate(zip(_PERIODS, _HEIGHTS, strict=True)):
            index, share = divmod(elapsed / period + layer * 0.618, 1)
            before, after = _noise(stream + layer, int(index)), _noise(stream + layer, int(index) + 1)
            level += height * (before + (after - before) * share)
        return level

    def _price(self, symbol: str, elapsed: float) -> float:
        market = self._exchange.market(symbol)
        base, quote = (
            dollars(currency) * math.exp(self._level(currency, elapsed) - self._opening_levels[currency])
            for currency in (market.base, market.quote)
        )
        return base / quote

    def _candles(self, symbol: str, interval: int) -> Sequence[Candle]:
        end = int(self._exchange.clock.now()) // interval * interval
        known = self._history.get((symbol, interval), {})
        starts = range(end - self._exchange.candle_count(interval) * interval, end, interval)
        candles = {start: known.get(start) or self._candle(symbol, start, interval) for start in starts}
        self._history[symbol, interval] = candles
        return list(candles.values())

    def _candle(self, symbol: str, start: int, interval: int) -> Candle:
        market = self._exchange.market(symbol)
        digits = -market.price_step.adjusted()
        times = (start + interval * part // 3 - self._opened_at for part in range(4))
        prices = [round(self._price(symbol, elapsed), digits) for elapsed in times]
        turnover = 300 * interval * math.exp(_noise(self._stream(symbol), start))  # dollars
        volume = round(turnover / dollars(market.base), 6)
        return Candle(start, prices[0], max(prices), min(prices), prices[-1], volume)


def has_rough_price(coin: str) -> bool:
    return coin in _COINS or coin in _CASH


def dollars(currency: str) -> float:
    """A currency's worth when the market opens."""
    return _CASH.get(currency) or _COINS.get(currency, _OTHER_COIN)


def _noise(stream: int, index: int) -> float:
    """From -1 to 1, and always the same for the same arguments: the SplitMix64 mixer."""
    bits = (stream * 0xD1342543DE82EF95 + index * 0x9E3779B97F4A7C15) & _MASK
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & _MASK
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & _MASK
    return (bits ^ bits >> 31) / 2**63 - 1
