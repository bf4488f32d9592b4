"""What the ledger keeps of one rule. The fields of its records are the ledger's columns."""

from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from fractions import Fraction
from typing import Any, Self

from pyca import text
from pyca.currencies import Pair
from pyca.model import ONE, ZERO, Side
from pyca.rules.orders import Fill, Order
from pyca.rules.records import replace
from pyca.rules.shares import part_of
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
    drawn: Decimal = ZERO  # the part of `budget` that came from the reserve, as of the newest slot
    newest_amount: Decimal = ZERO  # the `amount` under which that slot stands; 0 if pyca derived it
    newest_drawn: Decimal = ZERO  # what that slot drew; negative if it saved
    departed: Decimal = ZERO  # not of this book: what coins took along from its basket to other tables

    @property
    def used(self) -> Decimal:
        """What counts towards `total`."""
        return self.spent + self.written_off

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
    accrued_to: int | None = None  # behind last_slot when that was learned from an order
    closed_out: int | None = None  # the `end` of which the owner has been told


@dataclass(frozen=True, slots=True)
class Move:
    """What an edit of its schedule has left, until the next slot is granted."""

    moved_to: int | None = None  # that slot
    usual_schedule: str = ""  # the one that an edit of the frequency replaced, in case it comes back
    usual_slot: int | None = None


@dataclass(frozen=True, slots=True)
class Payout:
    """The newest payday of a table with `spread`, under the terms that it began with."""

    payday: int | None = None
    part_gap: int = 0
    parts: int = 0
    parts_paid: int = 0
    payable: Decimal = ZERO
    unpaid: Decimal = ZERO

    @property
    def parts_left(self) -> int:
        return self.parts - self.parts_paid

    def covers(self, slot: int) -> bool:
        return self.payday is not None and slot <= self.part(self.parts - 1)

    def part(self, index: int) -> int:
        return (self.payday or 0) + index * self.part_gap


@dataclass(frozen=True, slots=True)
class Idleness:
    """What has not traded, until the owner is told of it."""

    idle_since: float | None = None  # the oldest slot since its last fill
    idle_sum: Decimal = ZERO  # of those slots
    idle_noticed_at: float | None = None  # when that slot was closed
    idle_told_at: float | None = None
    untold: Decimal = ZERO  # forgone, and not by the owner's choice
    was_away: bool = False  # some of that is from slots that pyca was not there for
    forgone_told_at: float | None = None
    obstacle: Wait = Wait.NOT_STARTED  # the last thing that held it up since it was up to date
    obstacle_words: str = ""

    def after_slots(self, oldest: float, amount: Decimal, now: float) -> Self:
        since, noticed_at = self.idle_since or oldest, self.idle_noticed_at or now
        return replace(self, idle_since=since, idle_sum=self.idle_sum + amount, idle_noticed_at=noticed_at)

    def after_forgoing(self, amount: Decimal, *, was_away: bool) -> Self:
        return replace(self, untold=self.untold + amount, was_away=self.was_away or was_away)

    def told(self, now: float) -> Self:
        return replace(self, untold=ZERO, was_away=False, forgone_told_at=now)

    def held_up_by(self, kind: Wait, words: str) -> Self:
        # What is left over from a slot that has traded holds nothing up.
        if kind is Wait.IDLE or (kind is Wait.SAVING_UP and self.idle_since is None):
            return (
                replace(self, obstacle=Wait.NOT_STARTED, obstacle_words="") if self.obstacle_words else self
            )
        is_obstacle = HANDLING[kind].told_by is not None and kind is not Wait.RESTING
        return replace(self, obstacle=kind, obstacle_words=words) if is_obstacle else self

    def scaled(self, ratio: Fraction) -> Self:
        return replace(self, idle_sum=part_of(self.idle_sum, ratio))

    def ended(self) -> Self:
        return replace(self, idle_since=None, idle_sum=ZERO, idle_noticed_at=None)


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
    paused_at: float | None = None
    joined_at: float | None = None  # when it was added to a ledger that had other rules, if that is known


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


class Outcome(StrEnum):
    OPEN = ""
    DONE = "done"
    EXPIRED = "expired"
    WITHDRAWN = "withdrawn"
    RESTORED = "restored"  # another ledger may have traded it
    HALTED = "halted"


@dataclass(frozen=True, slots=True)
class Asked:
    """Set in the book of a request for one trade. Once it has an outcome, it places nothing more."""

    asked_at: float | None = None
    asked_amount: Decimal = ZERO
    asked_bound: Decimal = ZERO  # 0 for none
    expires_at: float = 0
    outcome: Outcome = Outcome.OPEN


def request_label(side: Side, symbol: str) -> str:
    return f"once/{side}/{symbol}"


Part = Asked | Sums | Traded | Calendar | Move | Payout | Idleness | Progress | Recovery | Control | Doing


@dataclass(frozen=True, slots=True)
class Book:
    id: int
    name: str
    side: Side
    symbol: str
    pair: Pair
    in_coins: bool = False  # the unit of its sums: coins, or else the quote currency
    minimum: Decimal = ZERO  # the market's smallest order when last priced, in that unit
    basket: str = ""
    sums: Sums = Sums()
    traded: Traded = Traded()
    calendar: Calendar = Calendar()
    move: Move = Move()
    payout: Payout = Payout()
    idleness: Idleness = Idleness()
    progress: Progress = Progress()
    recovery: Recovery = Recovery()
    control: Control = Control()
    doing: Doing = Doing()
    asked: Asked = Asked()

    def having(self, *parts: Part) -> Self:
        """With these records in place of its own. Each is held in the field that is named after its class."""
        changes: dict[str, Any] = {type(part).__name__.lower(): part for part in parts}
        return replace(self, **changes)

    @property
    def is_request(self) -> bool:
        return self.asked.asked_at is not None

    @property
    def label(self) -> str:
        """Its name as the owner and its orders know it. All requests on one side of a market share one."""
        return request_label(self.side, self.symbol) if self.is_request else self.name

    @property
    def table_name(self) -> str:
        return self.basket or self.label

    @property
    def last_payday(self) -> int | None:
        """The newest closed slot of the schedule itself, as against a part of one."""
        return self.payout.payday or self.calendar.last_slot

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
