"""What the engine knows of each market, kept for as long as it can be trusted."""

import statistics
from collections.abc import Callable
from decimal import Decimal
from typing import TypeVar, cast

from pyca.engine.world import World
from pyca.errors import PycaError
from pyca.exchange import ClockWrong, ExchangeError, KeyRefused
from pyca.model import DAY, HOUR, MINUTE, FeeRates, Market, Quote

Value = TypeVar("Value")

QUOTE_LIFE = 1.0  # seconds; rules on one market share a quote, which keeps them inside the rate limit


class MarketTrouble(PycaError):
    """One market cannot be read. Rules on other markets go on."""


class Markets:
    def __init__(self, world: World) -> None:
        self._world = world
        self._known: dict[tuple[str, str], tuple[float, object]] = {}

    def _read(self, what: str, symbol: str, life: float, fetch: Callable[[str], Value]) -> Value:
        known = self._known.get((what, symbol))
        if known is None or self._world.clock.monotonic() >= known[0]:
            asked_at = self._world.clock.monotonic()
            try:
                value: object = fetch(symbol)
            except (KeyRefused, ClockWrong):
                raise
            except ExchangeError as error:
                # Remembered too, or every rule on a market that hangs would wait out a timeout of its own.
                value = MarketTrouble(f"cannot read the {what} of {symbol}: {error}")
                life = max(QUOTE_LIFE, 6 * (self._world.clock.monotonic() - asked_at))
            known = self._known[what, symbol] = (self._world.clock.monotonic() + life, value)
        if isinstance(known[1], MarketTrouble):
            raise known[1].with_traceback(None)
        return cast(Value, known[1])

    def forget(self, symbol: str) -> None:
        """After a rejection, any of these may be what changed."""
        for what in ("details", "quote", "fees"):
            self._known.pop((what, symbol), None)

    def forget_quote(self, symbol: str) -> None:
        self._known.pop(("quote", symbol), None)

    def market(self, symbol: str) -> Market:
        market = self._read("details", symbol, HOUR, self._world.exchange.market)
        if not market.accepts_orders:
            self.forget(symbol)
        return market

    def quote(self, symbol: str) -> Quote:
        return self._read("quote", symbol, QUOTE_LIFE, self._world.exchange.quote)

    def fees(self, symbol: str) -> FeeRates:
        # Fee tiers change at midnight UTC.
        return self._read("fees", symbol, DAY - self._world.now() % DAY, self._world.exchange.fee_rates)

    def median_of_last_day(self, symbol: str) -> Decimal | None:
        return self._read("candles", symbol, 10 * MINUTE, self._fetch_median)

    def _fetch_median(self, symbol: str) -> Decimal | None:
        since = self._world.now() - DAY
        closes = [
            candle.close for candle in self._world.exchange.candles(symbol, HOUR) if candle.time >= since
        ]
        return Decimal(f"{statistics.median(closes):.12g}") if closes else None
