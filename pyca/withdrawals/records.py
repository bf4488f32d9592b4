"""What the journal holds, and what a pass reports. The values of these enums are stored, and shown in JSON."""

from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum


class Fate(StrEnum):
    SENDING = "sending"  # committed; the request may or may not have left
    UNKNOWN = "unknown"
    ABSENT = "absent"  # it is taken not to have left, and the next try keeps its id
    SENT = "sent"
    FAILED = "failed"  # the exchange took it, and then gave the coins back

    @property
    def was_taken(self) -> bool:
        return self in (Fate.SENT, Fate.FAILED)


@dataclass(frozen=True, slots=True)
class Attempt:
    """One request, or a withdrawal to the owner's address that was learned from the exchange's list."""

    number: int | None  # its row, once it is stored
    fate: Fate
    coin: str
    network: str
    address: str
    amount: Decimal
    fee: Decimal
    asked_at: float  # times are the exchange's
    tried_at: float  # the request had left by then, if it ever did
    transfer_id: str | None = None  # pyca's own; None for one that was learned
    memo: str | None = None
    total_before: Decimal | None = None
    available_before: Decimal | None = None
    was_lower: bool = False  # the balance was seen below those, so the coins may have left after all
    refusal: str | None = None  # in the exchange's words
    exchange_id: str | None = None
    row_id: str | None = None
    listed_at: float | None = None  # the time that the list gives it
    tx_hash: str | None = None
    is_complete: bool = False

    @property
    def is_in_doubt(self) -> bool:
        return self.fate in (Fate.SENDING, Fate.UNKNOWN)

    @property
    def time(self) -> float:
        return self.listed_at or self.asked_at


class State(StrEnum):
    SENT = "sent"
    READY = "ready"
    WAITING = "waiting"
    UNKNOWN = "unknown"
    BLOCKED = "blocked"

    @property
    def is_trouble(self) -> bool:
        return self in (State.UNKNOWN, State.BLOCKED)


class Why(StrEnum):
    SENT = "sent"
    READY = "ready"
    THRESHOLD = "threshold"
    DAY = "day"
    ANOTHER_PASS = "another_pass"
    FEE = "fee"
    HELD = "held"
    LEAVING = "leaving"
    ADDRESS_PENDING = "address_pending"
    UNCLEAR = "unclear"
    UNCLEAR_UNREADABLE = "unclear_unreadable"
    UNEXPLAINED = "unexplained"
    UNAPPROVED = "unapproved"
    OTHER_MEMO = "other_memo"
    KEY = "key"
    REFUSED = "refused"
    FOREIGN_FEE = "foreign_fee"
    UNREADABLE = "unreadable"
    JOURNAL = "journal"

    @property
    def state(self) -> State:
        return _STATES.get(self, State.BLOCKED)

    @property
    def may_linger(self) -> bool:
        """A wait that is sound for some days, and that nothing is sure to end."""
        return self in (Why.DAY, Why.FEE, Why.HELD, Why.LEAVING, Why.ADDRESS_PENDING)


_WAITS = (Why.THRESHOLD, Why.DAY, Why.ANOTHER_PASS, Why.FEE, Why.HELD, Why.LEAVING, Why.ADDRESS_PENDING)
_STATES = {
    Why.SENT: State.SENT,
    Why.READY: State.READY,
    **dict.fromkeys(_WAITS, State.WAITING),
    **dict.fromkeys((Why.UNCLEAR, Why.UNCLEAR_UNREADABLE, Why.UNEXPLAINED), State.UNKNOWN),
}


@dataclass(frozen=True, slots=True)
class Outcome:
    coin: str
    why: Why
    reason: str  # it is only ever shown
    amount: Decimal | None = None
    fee: Decimal | None = None

    @property
    def state(self) -> State:
        return self.why.state


@dataclass(frozen=True, slots=True)
class Standing:
    """What the last pass found of one coin."""

    coin: str
    why: Why
    reason: str
    since: float
    checked_at: float
    told_at: float | None = None
    on_exchange: Decimal | None = None
    counted_at: float | None = None  # when `on_exchange` was read
    balance_as_of: float | None = None
    stalled_since: float | None = None  # unlike `since`, it outlasts an outage, or a change of wait
    stall_told_at: float | None = None
