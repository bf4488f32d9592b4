"""The matching core: one account, trading against prices that are set from outside."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from decimal import ROUND_HALF_UP, Decimal

from pyca.clock import Clock
from pyca.exchange import Refused
from pyca.exchange.holds import BuyHold, with_larger_fee
from pyca.exchange.paper.orders import Option, PaperOrder, check_terms
from pyca.exchange.paper.trade_log import TradeLog
from pyca.model import (
    Candle,
    FeeRates,
    Market,
    OrderReport,
    OrderRequest,
    Quote,
    Side,
    Trade,
    exact_arithmetic,
)
from pyca.text import plain

CandleSource = Callable[[int], Sequence[Candle]]  # from an interval in seconds to finished candles

FIRST_ID = 73_700_000_000_000_001  # like an exchange's, past what a float can hold
_UNLIMITED = Decimal("Infinity")
_CANDLES_SERVED = 1440
_DEAD = Quote(None, None)


class PaperExchange:
    """With no `balances` there is always enough. Order and trade ids count up from `first_id`.

    A face puts the reasons of its refusals into its own exchange's words.
    """

    def __init__(
        self,
        clock: Clock,
        fees: FeeRates,
        balances: Mapping[str, Decimal] | None = None,
        first_id: int = FIRST_ID,
        buy_hold: BuyHold = with_larger_fee,
        candle_counts: Mapping[int, int] | None = None,
    ) -> None:
        self.clock = clock
        self.fees = fees
        self.fee_in_base = False  # as some exchanges charge it
        self.order_id_form: Callable[[int], str] = str  # a face may write ids as its exchange does
        self.trade_id_form: Callable[[int], str] = str
        self._buy_hold = buy_hold
        self._candle_counts = candle_counts or {}
        self._is_unlimited = balances is None
        self._totals = defaultdict(Decimal, balances or {})
        self._next_id = first_id
        self._markets: dict[str, Market] = {}
        self._ever_listed: dict[str, Market] = {}  # orders outlive a delisting
        self._quotes: dict[str, Quote] = {}
        self._candle_sources: dict[str, CandleSource] = {}
        self._orders: dict[str, PaperOrder] = {}
        self._by_client_id: dict[str, list[PaperOrder]] = {}
        self._resting: defaultdict[str, dict[str, PaperOrder]] = defaultdict(dict)
        self._trades = TradeLog()

    # The Exchange protocol.

    def clock_skew(self) -> float:
        return 0.0

    def market(self, symbol: str) -> Market:
        if (market := self._markets.get(symbol)) is None:
            raise Refused("InvalidSymbol", f"{symbol} is not a listed symbol")
        return market

    def quote(self, symbol: str) -> Quote:
        self.market(symbol)
        return self._quotes.get(symbol, _DEAD)

    def candles(self, symbol: str, interval_seconds: int) -> Sequence[Candle]:
        self.market(symbol)
        source = self._candle_sources.get(symbol)
        return source(interval_seconds) if source else ()

    def fee_rates(self, symbol: str) -> FeeRates:
        return self.fees

    def balances(self) -> Mapping[str, Decimal]:
        if self._is_unlimited:
            return defaultdict(lambda: _UNLIMITED)
        available = self._totals.copy()
        with exact_arithmetic():
            for symbol, market in self._ever_listed.items():
                for order in self._resting[symbol].values():
                    currency, amount = order.hold(market)
                    available[currency] -= amount
        return available

    def place(self, request: OrderRequest) -> OrderReport:
        return self.submit(
            request.symbol,
            request.side,
            request.price,
            request.quantity,
            request.client_id,
            "maker-or-cancel",
        )

    def cancel(self, order_id: str) -> OrderReport:
        """An order that is already filled or cancelled comes back as it is."""
        order = self._order(order_id)
        if order.is_live:
            self._close(order, "Requested")
        return order.report()

    def order_status(self, order_id: str) -> OrderReport | None:
        order = self._orders.get(order_id)
        return order.report(with_trades=True) if order else None

    def find_orders(self, client_id: str) -> Sequence[OrderReport]:
        return [order.report(with_trades=True) for order in self._by_client_id.get(client_id, ())]

    def open_orders(self) -> Sequence[OrderReport]:
        return [order.report() for orders in self._resting.values() for order in orders.values()]

    def trades(self, since: float, symbols: Collection[str] = ()) -> Iterator[Trade]:
        return self._trades.since(since)

    # The account's owner.

    def submit(
        self,
        symbol: str,
        side: Side,
        price: Decimal,
        quantity: Decimal,
        client_id: str | None = None,
        option: Option | None = None,
    ) -> OrderReport:
        """Any limit order. Unless it is maker-or-cancel, one that crosses takes the best price, in full."""
        order = self._admit(symbol, side, price, quantity, client_id, option)
        quote = self._quotes.get(symbol, _DEAD)
        touch = quote.ask if side is Side.BUY else quote.bid
        crosses = touch is not None and touch > 0 and order.reaches(touch)
        if crosses and option == "maker-or-cancel":
            self._close(order, "MakerOrCancelWouldTake")
        elif any(
            other.side is not side and order.reaches(other.price) for other in self._resting[symbol].values()
        ):
            self._close(order, "SelfCrossPrevented")
        elif crosses and touch and quote.best(side):
            self._execute(order, touch, quantity, order.created_at, is_maker=False)
        elif option == "immediate-or-cancel":
            self._close(order, "ImmediateOrCancelWouldPost")
        elif option == "fill-or-kill":
            self._close(order, "FillOrKillWouldNotFill")
        return order.report()

    def owner_trade(
        self, symbol: str, side: Side, price: Decimal, quantity: Decimal, client_id: str | None = None
    ) -> Trade:
        """An order that fills at once at this price, whatever the book shows, and pays the taker fee."""
        order = self._admit(symbol, side, price, quantity, client_id, None)
        return self._execute(order, price, quantity, order.created_at, is_maker=False)

    def deposit(self, currency: str, amount: Decimal) -> None:
        """A negative amount withdraws, and is refused if it is more than is available."""
        with exact_arithmetic():
            if amount < 0:
                self._require(currency, -amount)
            self._totals[currency] += amount

    # The world.

    def set_market(self, market: Market) -> None:
        self._markets[market.symbol] = self._ever_listed[market.symbol] = market

    def remove_market(self, symbol: str) -> None:
        """Its orders stay: they can be read and cancelled, and no price fills them."""
        self._markets.pop(symbol, None)

    def set_quote(self, symbol: str, quote: Quote) -> None:
        """A quote fills nothing; only `trade_through` and `fill` do."""
        self._quotes[symbol] = quote

    def set_candles(self, symbol: str, source: CandleSource) -> None:
        self._candle_sources[symbol] = source

    def trade_through(
        self, symbol: str, low: Decimal, high: Decimal, at: float | None = None
    ) -> Sequence[Trade]:
        """Others traded from `low` to `high`, now or `at` a past time, which later orders did not see.

        A price that only touches an order does not fill it: others were ahead in the queue.
        """
        resting, market = self._resting[symbol], self._markets.get(symbol)
        if not (resting and market and market.accepts_orders and self.quote(symbol).best(Side.BUY)):
            return ()
        time = self.clock.now() if at is None else at
        return [
            self._execute(order, order.price, None, time)
            for order in list(resting.values())
            if (0 < low < order.price if order.side is Side.BUY else high > order.price)
            and (at is None or order.created_at <= at)
        ]

    def fill(self, order_id: str, quantity: Decimal | None = None) -> Trade:
        """Fill part of a live order, or by default the rest, at its own price."""
        order = self._order(order_id)
        if not order.is_live or not (quantity is None or 0 < quantity <= order.quantity - order.executed):
            raise ValueError(f"order {order_id} does not have that much left to fill")
        return self._execute(order, order.price, quantity, self.clock.now())

    def reverse(self, trade_id: str) -> Trade:
        """Break a trade: the money goes back and the trade is marked. The order's own figures stay."""
        trade = self._trades[trade_id]
        if trade.is_reversed:
            return trade
        broken = self._trades.mark_reversed(trade)
        order = self._orders[trade.order_id]
        order.trades = tuple(broken if each is trade else each for each in order.trades)
        with exact_arithmetic():
            self._move_money(order, trade, -1)
        return broken

    def restore(self, report: OrderReport) -> None:
        """Bring back an order of an earlier process. Its past fills move no money again."""
        if report.order_id in self._orders:
            return
        with exact_arithmetic():
            hold = self._buy_hold(report.price, self.fees)
        order = PaperOrder(
            *(report.order_id, report.client_id, report.symbol, report.side, report.price, report.quantity),
            created_at=report.created_at,
            hold_per_coin=hold,
            executed=report.executed,
        )
        self._register(order)
        for trade in report.trades:
            self._record(order, trade)
        if not report.is_live:
            self._close(order, (report.reason or "Requested") if report.is_cancelled else None)
        used = (report.order_id, *(trade.trade_id for trade in report.trades))
        self._next_id = max(self._next_id, *(int(each) + 1 for each in used))

    # Views.

    @property
    def markets(self) -> Mapping[str, Market]:
        return self._markets

    @property
    def totals(self) -> Mapping[str, Decimal] | None:
        """Balances with what orders hold included; None when there is always enough."""
        return None if self._is_unlimited else self._totals.copy()

    def all_orders(self) -> Sequence[OrderReport]:
        """Every order ever accepted, with its trades, in the order of arrival."""
        return [order.report(with_trades=True) for order in self._orders.values()]

    @property
    def orders(self) -> Mapping[str, PaperOrder]:
        return self._orders

    def orders_under(self, client_id: str) -> Sequence[PaperOrder]:
        return self._by_client_id.get(client_id, ())

    def trade(self, trade_id: str) -> Trade | None:
        return self._trades.get(trade_id)

    def listing(self, symbol: str) -> Market:
        """Also of a market that has been removed."""
        return self._ever_listed[symbol]

    def resting_count(self, symbol: str) -> int:
        return len(self._resting[symbol])

    @property
    def trade_count(self) -> int:
        return len(self._trades)

    def all_trades(self) -> Sequence[Trade]:
        return tuple(self._trades)

    def candle_count(self, interval_seconds: int) -> int:
        """How many a source should serve."""
        return self._candle_counts.get(interval_seconds, _CANDLES_SERVED)

    def has_resting(self, symbol: str) -> bool:
        return bool(self._resting[symbol])

    def option_of(self, order_id: str) -> Option | None:
        return self._order(order_id).option

    def _order(self, order_id: str) -> PaperOrder:
        if (order := self._orders.get(order_id)) is None:
            raise Refused("OrderNotFound", f"Order {order_id} not found")
        return order

    def _next_number(self) -> int:
        self._next_id += 1
        return self._next_id - 1

    def _admit(
        self,
        symbol: str,
        side: Side,
        price: Decimal,
        quantity: Decimal,
        client_id: str | None,
        option: Option | None,
    ) -> PaperOrder:
        market = self.market(symbol)
        with exact_arithmetic():
            check_terms(market, price, quantity, option)
            hold = self._buy_hold(price, self.fees)
            order = PaperOrder("", client_id, symbol, side, price, quantity, self.clock.now(), hold, option)
            if not self._is_unlimited:
                self._require(*order.hold(market))
        order.order_id = self.order_id_form(self._next_number())
        self._register(order)
        return order

    def _require(self, currency: str, amount: Decimal) -> None:
        if amount > (available := self.balances()[currency]):
            raise Refused(
                "InsufficientFunds",
                f"{plain(amount)} {currency} is needed and {plain(available)} is available",
            )

    def _register(self, order: PaperOrder) -> None:
        self._orders[order.order_id] = self._resting[order.symbol][order.order_id] = order
        if order.client_id is not None:
            self._by_client_id.setdefault(order.client_id, []).append(order)

    def _close(self, order: PaperOrder, reason: str | None) -> None:
        order.is_live, order.reason, order.closed_at = False, reason, self.clock.now()
        del self._resting[order.symbol][order.order_id]

    def _execute(
        self,
        order: PaperOrder,
        price: Decimal,
        quantity: Decimal | None,
        time: float,
        *,
        is_maker: bool = True,
    ) -> Trade:
        with exact_arithmetic():
            quantity = order.quantity - order.executed if quantity is None else quantity
            market = self._ever_listed[order.symbol]
            fee = quantity * (self.fees.maker if is_maker else self.fees.taker)
            if not self.fee_in_base:
                fee *= price
                fee = fee.quantize(market.fee_step, ROUND_HALF_UP) if market.fee_step else fee
            trade_id = self.trade_id_form(self._next_number())
            trade = Trade(
                *(trade_id, order.order_id, order.client_id, order.symbol, order.side, price, quantity),
                fee=fee,
                fee_currency=market.base if self.fee_in_base else market.quote,
                time=time,
                is_maker=is_maker,
            )
            order.executed += quantity
            self._move_money(order, trade, 1)
        self._record(order, trade)
        if order.executed == order.quantity:
            self._close(order, None)
        return trade

    def _record(self, order: PaperOrder, trade: Trade) -> None:
        order.trades += (trade,)
        self._trades.add(trade)

    def _move_money(self, order: PaperOrder, trade: Trade, direction: int) -> None:
        market = self._ever_listed[order.symbol]
        coins = trade.side.sign * trade.quantity
        self._totals[market.base] += direction * coins
        self._totals[market.quote] -= direction * coins * trade.price
        self._totals[trade.fee_currency] -= direction * trade.fee
