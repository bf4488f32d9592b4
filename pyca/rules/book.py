"""A rule's books and orders. Every change here keeps granted = spent + budget + reserve + forgone."""

from dataclasses import dataclass, replace
from decimal import Decimal
from enum import StrEnum
from typing import Self

from pyca import text
from pyca.model import ZERO, Side


class Standing(StrEnum):
    """How the config last listed a rule."""

    ENABLED = "enabled"
    DISABLED = "disabled"
    REMOVED = "removed"


class OrderState(StrEnum):
    UNKNOWN = "unknown"  # committed, with no clear answer yet
    LIVE = "live"
    CANCELLING = "cancelling"
    CLOSING = "closing"  # over, but some of its fills are still to be read
    CLOSED = "closed"  # the exchange confirmed its end
    ABSENT = "absent"  # taken not to be on the exchange; it is reopened if it turns up

    @property
    def is_working(self) -> bool:
        return self not in (OrderState.CLOSED, OrderState.ABSENT)


@dataclass(frozen=True, slots=True)
class Order:
    client_id: str
    rule_id: int
    price: Decimal
    quantity: Decimal
    fee_rate: Decimal
    placed_at: float
    state: OrderState = OrderState.UNKNOWN
    order_id: str | None = None
    step: int = 1
    terms: str = ""  # the rule's price terms when placed; other terms mean that it must be replaced
    learned: bool = False  # found on the exchange, and not written by this ledger
    executed: Decimal = ZERO  # as the exchange reports it
    booked: Decimal = ZERO  # the sum of its fills in the ledger, reversed ones included
    fees: Decimal = ZERO
    reversed: Decimal = ZERO

    def adds_up_to(self, executed: Decimal) -> bool:
        """Gemini does not say whether a reversal lowers an order's executed amount, so either sum will do."""
        return executed in (self.booked, self.booked - self.reversed)

    @property
    def unbooked(self) -> Decimal:
        """The quantity that can still turn into fills."""
        most = self.executed if self.state is OrderState.CLOSING else self.quantity
        return max(most - self.booked + self.reversed, ZERO)


@dataclass(frozen=True, slots=True)
class Fill:
    trade_id: str
    order_id: str
    client_id: str
    rule_id: int
    time: float
    price: Decimal
    quantity: Decimal
    fee: Decimal
    fee_currency: str
    is_reversed: bool = False


@dataclass(frozen=True, slots=True)
class Book:
    id: int
    name: str
    side: Side
    symbol: str
    in_coins: bool = False  # the unit of the five sums below: coins, or else the quote currency
    granted: Decimal = ZERO
    spent: Decimal = ZERO
    budget: Decimal = ZERO  # includes what a working order holds; negative while an excess is repaid
    reserve: Decimal = ZERO
    forgone: Decimal = ZERO

    filled: Decimal = ZERO
    gross: Decimal = ZERO  # price times quantity, without fees
    fees: Decimal = ZERO
    base: str = ""  # both are empty until the market has been read
    quote: str = ""
    minimum: Decimal = ZERO  # the market's smallest order when last priced, in the book's unit

    standing: Standing = Standing.ENABLED
    schedule: str = ""  # with slot_amount, the terms under which slots last accrued
    slot_amount: Decimal = ZERO
    reserve_given: Decimal = ZERO
    reserve_stated: Decimal = ZERO  # the config's `reserve` as last seen, which tells an edit
    begins_at: int | None = None
    last_slot: int | None = None
    next_slot: float | None = None  # when it is released, jitter included
    step: int = 1
    last_completed_at: float | None = None

    history_read: bool = False
    orders_learned: int = 0  # since the last recovery notice
    paused: bool = False
    halted: bool = False
    last_command: str = ""

    reason_kind: str = ""
    reason: str = ""
    pace_reason: str = ""
    owed_since: float | None = None  # since when it has had budget to trade, and no fill

    @property
    def is_balanced(self) -> bool:
        return self.granted == self.spent + self.budget + self.reserve + self.forgone

    @property
    def pays_with(self) -> str:
        return self.quote if self.side is Side.BUY else self.base

    def money(self, amount: Decimal) -> str:
        return text.money(amount, self.base if self.in_coins else self.quote)

    def cash_per_coin(self, price: Decimal, fee_rate: Decimal) -> Decimal:
        """A buy counts its fee; a sell counts gross proceeds."""
        return price * (1 + fee_rate) if self.side is Side.BUY else price

    def unit_cost(self, price: Decimal, fee_rate: Decimal) -> Decimal:
        """What one coin takes from the budget."""
        return Decimal(1) if self.in_coins else self.cash_per_coin(price, fee_rate)

    def held_by(self, order: Order) -> Decimal:
        return order.unbooked * self.unit_cost(order.price, order.fee_rate)

    def fee_in_quote(self, fill: Fill) -> Decimal:
        # Gemini charges in the quote currency; this keeps the books in one unit if that ever changes.
        return fill.fee * fill.price if fill.fee_currency == self.base else fill.fee

    def cash_of(self, fill: Fill) -> Decimal:
        return fill.price * fill.quantity + (self.fee_in_quote(fill) if self.side is Side.BUY else ZERO)

    def cost_of(self, fill: Fill) -> Decimal:
        return fill.quantity if self.in_coins else self.cash_of(fill)

    def executed_but_unbooked(self, order: Order) -> Decimal:
        """Budget that is known to be spent, in fills that are still to be read."""
        return max(order.executed - order.booked, ZERO) * self.unit_cost(order.price, order.fee_rate)

    def on_market(self, base: str, quote: str) -> Self:
        return self if (self.base, self.quote) == (base, quote) else replace(self, base=base, quote=quote)

    def with_fill(self, fill: Fill, sign: int = 1) -> Self:
        """A sign of -1 takes a reversed fill back out."""
        cost = sign * self.cost_of(fill)
        return replace(
            self,
            spent=self.spent + cost,
            budget=self.budget - cost,
            filled=self.filled + sign * fill.quantity,
            gross=self.gross + sign * fill.price * fill.quantity,
            fees=self.fees + sign * self.fee_in_quote(fill),
        )

    def funding(self, learned_cost: Decimal) -> Self:
        """Make the budget cover spending that another ledger decided: from the reserve, then as a grant."""
        shortfall = learned_cost - max(self.budget, ZERO)
        if shortfall <= 0:
            return self
        drawn = min(shortfall, self.reserve)
        return replace(
            self,
            budget=self.budget + shortfall,
            reserve=self.reserve - drawn,
            granted=self.granted + shortfall - drawn,
        )
