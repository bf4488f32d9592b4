"""What the ledger keeps of one rule. The fields of its records are the ledger's columns."""

from dataclasses import dataclass, replace
from decimal import Decimal
from enum import StrEnum
from typing import Any, Self

from pyca import text
from pyca.currencies import Pair
from pyca.model import ONE, ZERO, Side
from pyca.rules.orders import Fill, Order
from pyca.rules.waits import HANDLING, Retry, Wait


class Standing(StrEnum):
    """How the config last listed a rule."""

    ENABLED = "enabled"
    DISABLED = "disabled"
    REMOVED = "removed"


@dataclass(frozen=True, slots=True)
class Sums:
    """Where all that was granted has gone. Every change keeps granted = spent + budget + reserve + forgone."""

    granted: Decimal = ZERO
    spent: Decimal = ZERO
    budget: Decimal = ZERO  # includes what a working order holds; negative while an excess is repaid
    reserve: Decimal = ZERO
    forgone: Decimal = ZERO
    reserve_given: Decimal = ZERO
    reserve_stated: Decimal = ZERO  # the config's `reserve` as last seen, which tells an edit
    written_off: Decimal = ZERO  # the part of `forgone` that orders of unknown fate may have spent

    @property
    def is_balanced(self) -> bool:
        return self.granted == self.spent + self.budget + self.reserve + self.forgone


@dataclass(frozen=True, slots=True)
class Traded:
    """Running totals of the fills, so that a tick costs the same after a million."""

    filled: Decimal = ZERO
    gross: Decimal = ZERO  # price times quantity, without fees
    fees: Decimal = ZERO


@dataclass(frozen=True, slots=True)
class Calendar:
    """How far its slots have been closed."""

    standing: Standing = Standing.ENABLED
    schedule: str = ""  # with slot_amount, the terms under which slots last accrued
    slot_amount: Decimal = ZERO
    begins_at: int | None = None
    last_slot: int | None = None
    next_slot: float | None = None  # when it is released, jitter included


@dataclass(frozen=True, slots=True)
class Progress:
    """What carries from one order to the next."""

    step: int = 1
    last_completed_at: float | None = None


@dataclass(frozen=True, slots=True)
class Recovery:
    history_read: bool = False
    orders_learned: int = 0  # since the last recovery notice


@dataclass(frozen=True, slots=True)
class Control:
    paused: bool = False
    halted: bool = False
    last_command: str = ""


@dataclass(frozen=True, slots=True)
class Doing:
    """Its sentences are only ever shown."""

    reason_kind: Wait = Wait.NOT_STARTED
    reason: str = ""
    pace_reason: str = ""
    owed_since: float | None = None  # since when it has had budget to trade, and no fill

    @property
    def is_stopped(self) -> bool:
        return HANDLING[self.reason_kind].retry is Retry.STOPPED


Part = Sums | Traded | Calendar | Progress | Recovery | Control | Doing


@dataclass(frozen=True, slots=True)
class Book:
    id: int
    name: str
    side: Side
    symbol: str
    pair: Pair
    in_coins: bool = False  # the unit of its sums: coins, or else the quote currency
    minimum: Decimal = ZERO  # the market's smallest order when last priced, in that unit
    sums: Sums = Sums()
    traded: Traded = Traded()
    calendar: Calendar = Calendar()
    progress: Progress = Progress()
    recovery: Recovery = Recovery()
    control: Control = Control()
    doing: Doing = Doing()

    def having(self, *parts: Part) -> Self:
        """With these records in place of its own. Each is held in the field that is named after its class."""
        changes: dict[str, Any] = {type(part).__name__.lower(): part for part in parts}
        return replace(self, **changes)

    @property
    def unit(self) -> str:
        return self.pair.base if self.in_coins else self.pair.quote

    @property
    def pays_with(self) -> str:
        return self.pair.quote if self.side is Side.BUY else self.pair.base

    def money(self, amount: Decimal) -> str:
        return text.money(amount, self.unit)

    def cash_per_coin(self, price: Decimal, fee_rate: Decimal) -> Decimal:
        """A buy counts its fee; a sell counts gross proceeds."""
        return price * (1 + fee_rate) if self.side is Side.BUY else price

    def unit_cost(self, price: Decimal, fee_rate: Decimal) -> Decimal:
        """What one coin takes from the budget."""
        return ONE if self.in_coins else self.cash_per_coin(price, fee_rate)

    def held_by(self, order: Order) -> Decimal:
        return order.unbooked * self.unit_cost(order.price, order.fee_rate)

    def fee_in_quote(self, fill: Fill) -> Decimal:
        return fill.fee * fill.price if fill.fee_currency == self.pair.base else fill.fee

    def coins_of(self, fill: Fill) -> Decimal:
        """What reached or left the account. A fee taken in the coin lessens a buy, and adds to a sale."""
        return fill.quantity - (self.side.sign * fill.fee if fill.fee_currency == self.pair.base else ZERO)

    def cash_of(self, fill: Fill) -> Decimal:
        return fill.price * self.coins_of(fill) + (self.fee_in_quote(fill) if self.side is Side.BUY else ZERO)

    def cost_of(self, fill: Fill) -> Decimal:
        return self.coins_of(fill) if self.in_coins else self.cash_of(fill)

    def executed_but_unbooked(self, order: Order) -> Decimal:
        """Budget that is known to be spent, in fills that are still to be read."""
        return max(order.executed - order.booked, ZERO) * self.unit_cost(order.price, order.fee_rate)

    def on_market(self, pair: Pair) -> Self:
        return self if self.pair == pair else replace(self, pair=pair)

    def with_fill(self, fill: Fill, sign: int = 1) -> Self:
        """A sign of -1 takes a reversed fill back out."""
        cost, sums, traded = sign * self.cost_of(fill), self.sums, self.traded
        coins = sign * self.coins_of(fill)
        return self.having(
            replace(sums, spent=sums.spent + cost, budget=sums.budget - cost),
            Traded(
                traded.filled + coins,
                traded.gross + fill.price * coins,
                traded.fees + sign * self.fee_in_quote(fill),
            ),
        )
