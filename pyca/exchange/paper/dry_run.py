"""An exchange's public prices with paper orders. Nothing here can make a private call."""

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal

from pyca.exchange import Exchange, ExchangeError
from pyca.exchange.paper.exchange import PaperExchange
from pyca.model import Candle, FeeRates, Market, OrderReport, OrderRequest, Quote, Trade

_log = logging.getLogger(__name__)


class DryRunExchange:
    def __init__(self, public: Exchange, paper: PaperExchange) -> None:
        self._public = public
        self._paper = paper
        self._last_prices: dict[str, Decimal] = {}

    def clock_skew(self) -> float:
        return self._public.clock_skew()

    def market(self, symbol: str) -> Market:
        market = self._public.market(symbol)
        self._paper.set_market(market)
        return market

    def quote(self, symbol: str) -> Quote:
        """Every quote that is read also fills the orders that it has passed."""
        if symbol not in self._paper.markets:
            self.market(symbol)
        quote = self._public.quote(symbol)
        self._paper.set_quote(symbol, quote)
        # `last` is a later price only once it changes: the trade behind it may be hours old.
        news = []
        if quote.last is not None and quote.last > 0:
            news = [quote.last] if quote.last != self._last_prices.get(symbol, quote.last) else []
            self._last_prices[symbol] = quote.last
        if quote.bid is not None and quote.ask is not None:
            # An offer under a resting buy would have met it first, and likewise a bid over a sell.
            self._paper.trade_through(symbol, min([quote.ask, *news]), max([quote.bid, *news]))
        return quote

    def candles(self, symbol: str, interval_seconds: int) -> Sequence[Candle]:
        return self._public.candles(symbol, interval_seconds)

    def fee_rates(self, symbol: str) -> FeeRates:
        return self._paper.fee_rates(symbol)

    def balances(self) -> Mapping[str, Decimal]:
        return self._paper.balances()

    def place(self, request: OrderRequest) -> OrderReport:
        self.quote(request.symbol)  # the book that the order meets, and the `last` that precedes it
        return self._paper.place(request)

    def cancel(self, order_id: str) -> OrderReport:
        self._catch_up([self._paper.order_status(order_id)])
        return self._paper.cancel(order_id)

    def order_status(self, order_id: str) -> OrderReport | None:
        self._catch_up([self._paper.order_status(order_id)])
        return self._paper.order_status(order_id)

    def find_orders(self, client_id: str) -> Sequence[OrderReport]:
        self._catch_up(self._paper.find_orders(client_id))
        return self._paper.find_orders(client_id)

    def open_orders(self) -> Sequence[OrderReport]:
        self._catch_up(self._paper.open_orders())
        return self._paper.open_orders()

    def trades(self, since: float, symbols: Collection[str] = ()) -> Iterator[Trade]:
        return self._paper.trades(since)

    def _catch_up(self, orders: Iterable[OrderReport | None]) -> None:
        for symbol in sorted({order.symbol for order in orders if order and order.is_live}):
            try:
                self.quote(symbol)
            except ExchangeError as error:
                # No price, no fill. One delisted symbol must not hide the other rules' orders.
                _log.debug("no price to fill %s by: %s", symbol, error)
