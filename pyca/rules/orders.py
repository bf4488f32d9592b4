"""An order, its fills, and the one table by which its state changes."""

from dataclasses import dataclass
from decimal import Decimal
from enum import Enum, StrEnum, auto
from typing import Self

from pyca.model import ZERO
from pyca.rules.records import replace

STAND_IN = "unlisted-"


class OrderState(StrEnum):
    UNKNOWN = "unknown"  # committed, with no clear answer yet
    LIVE = "live"
    CANCELLING = "cancelling"
    CLOSING = "closing"  # over, but some of its fills are still to be read
    CLOSED = "closed"  # the exchange confirmed its end
    ABSENT = "absent"  # taken not to be on the exchange; it is reopened if it turns up
    WRITTEN_OFF = "written_off"  # its fate is unknown, and what it may have spent is set aside


# A working order holds budget, and blocks its rule's next one.
WORKING = (OrderState.UNKNOWN, OrderState.LIVE, OrderState.CANCELLING, OrderState.CLOSING)


class News(Enum):
    """What can be learned of an order, or done to it."""

    SEEN_LIVE = auto()
    FILL_SEEN = auto()
    CANCEL_SENT = auto()
    ENDED = auto()  # with fills still to read
    SETTLED = auto()  # ended, and every fill is booked
    NOT_THERE = auto()
    GLIMPSED = auto()  # in a row that cannot be read
    GIVEN_UP = auto()


_ENDINGS = {News.ENDED: OrderState.CLOSING, News.SETTLED: OrderState.CLOSED}
_GONE = {News.NOT_THERE: OrderState.ABSENT, News.GIVEN_UP: OrderState.WRITTEN_OFF}


def _signs_of_life(state: OrderState) -> dict[News, OrderState]:
    # Fills alone never end an order: after a reversal they can add up to all of one that is still live.
    return {News.SEEN_LIVE: state, News.FILL_SEEN: state}


# Lookups can lag, so a sign of life undoes neither a cancel nor an end. News that is not here is a bug.
NEXT_STATES: dict[OrderState, dict[News, OrderState]] = {
    OrderState.UNKNOWN: _signs_of_life(OrderState.LIVE) | _ENDINGS | _GONE,
    OrderState.LIVE: _signs_of_life(OrderState.LIVE)
    | _ENDINGS
    | _GONE
    | {News.CANCEL_SENT: OrderState.CANCELLING},
    OrderState.CANCELLING: _signs_of_life(OrderState.CANCELLING) | _ENDINGS | _GONE,
    OrderState.CLOSING: _signs_of_life(OrderState.CLOSING) | _ENDINGS | _GONE,
    OrderState.CLOSED: _signs_of_life(OrderState.CLOSED) | dict.fromkeys(_ENDINGS, OrderState.CLOSED),
    OrderState.ABSENT: _signs_of_life(OrderState.LIVE) | _ENDINGS | {News.GLIMPSED: OrderState.UNKNOWN},
    OrderState.WRITTEN_OFF: _ENDINGS
    | {News.SEEN_LIVE: OrderState.LIVE, News.FILL_SEEN: OrderState.WRITTEN_OFF},
}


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
    booked: Decimal = ZERO  # the sum of its fills in the ledger, reversed ones and a stand-in included
    fees: Decimal = ZERO  # in the quote currency
    reversed: Decimal = ZERO
    doubted_at: float | None = None  # since when the exchange has not confirmed what the ledger holds of it
    written_off_at: float | None = None
    written_off: Decimal = ZERO  # what is set aside for it, less the fills that have shown since

    def after(self, news: News) -> Self:
        state = NEXT_STATES[self.state][news]
        return self if state is self.state else replace(self, state=state)

    @property
    def is_working(self) -> bool:
        return self.state in WORKING

    @property
    def is_unchecked(self) -> bool:
        """Found in recovery, and not yet held to its rule's terms."""
        return self.learned and not self.terms

    @property
    def is_dormant(self) -> bool:
        """Given up without a confirmed end, so it may turn up again."""
        return self.state in (OrderState.ABSENT, OrderState.WRITTEN_OFF)

    @property
    def stand_in_id(self) -> str:
        """The trade id of a fill that was reported and never listed. Real ones replace it as they come."""
        return f"{STAND_IN}{self.order_id}"

    def adds_up_to(self, executed: Decimal) -> bool:
        """An exchange may or may not lower an order's executed amount at a reversal, so either sum will do."""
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

    @property
    def is_stand_in(self) -> bool:
        return self.trade_id.startswith(STAND_IN)
