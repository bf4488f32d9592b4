"""An order on the paper exchange, and what makes one valid."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from pyca.exchange import Refused
from pyca.model import ZERO, Market, OrderReport, Side, Trade

Option = Literal["maker-or-cancel", "immediate-or-cancel", "fill-or-kill"]

_TOO_LARGE = Decimal(10) ** 24


@dataclass(slots=True)
class PaperOrder:
    order_id: str
    client_id: str | None
    symbol: str
    side: Side
    price: Decimal
    quantity: Decimal
    created_at: float
    hold_per_coin: Decimal  # of a buy, fixed by the fees when it was placed
    option: Option | None = "maker-or-cancel"
    executed: Decimal = ZERO
    is_live: bool = True
    reason: str | None = None  # why it was cancelled
    trades: tuple[Trade, ...] = ()
    closed_at: float | None = None

    def report(self, *, with_trades: bool = False) -> OrderReport:
        return OrderReport(
            self.order_id,
            self.client_id,
            self.symbol,
            self.side,
            self.price,
            self.quantity,
            self.executed,
            self.is_live,
            self.reason is not None,
            self.created_at,
            self.reason,
            self.trades if with_trades else (),
        )

    def hold(self, market: Market) -> tuple[str, Decimal]:
        remaining = self.quantity - self.executed
        if self.side is Side.SELL:
            return market.base, remaining
        return market.quote, remaining * self.hold_per_coin

    def reaches(self, price: Decimal) -> bool:
        return self.price >= price if self.side is Side.BUY else self.price <= price


def check_terms(market: Market, price: Decimal, quantity: Decimal, option: Option | None) -> None:
    name = market.symbol.upper()
    if not market.accepts_orders or (market.status == "post_only" and option != "maker-or-cancel"):
        raise Refused("MarketNotOpen", f"The market for {market.symbol} is {market.status}")
    if not _on_step(price, market.price_step):
        raise Refused("InvalidPrice", f"Invalid price for symbol {name}: {price}")
    if not _on_step(quantity, market.quantity_step) or quantity < market.quantity_min:
        raise Refused("InvalidQuantity", f"Invalid quantity for symbol {name}: {quantity}")
    if price * quantity < market.cost_min:
        raise Refused("CostTooSmall", f"An order on {name} must be worth {market.cost_min} or more")


def _on_step(number: Decimal, step: Decimal) -> bool:
    return number.is_finite() and step <= number < _TOO_LARGE and not number % step
