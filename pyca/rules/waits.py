"""Every kind of thing that a rule can be doing or waiting for, and how pyca treats each."""

from enum import Enum, StrEnum, auto
from typing import NamedTuple

from pyca.events import Trouble


class Wait(StrEnum):
    """The values are stored in ledgers."""

    NOT_STARTED = ""
    RECOVERING = "recovering"
    IDLE = "idle"
    SAVING_UP = "too_small"
    REPAYING = "repaying"
    RESTING = "resting"

    MARKET_UNREADABLE = "market"
    MARKET_CLOSED = "closed"
    NO_QUOTE = "dead"
    NO_MEDIAN = "no_median"
    MISCONFIGURED = "config"
    PRICE_BOUND = "bound"
    MAX_MOVE = "max_move"
    ORDER_GAP = "order_gap"
    LIMIT = "limit"
    FUNDS = "funds"
    KEEP = "keep"
    BALANCE_UNREADABLE = "balance"

    REFUSED = "refused"
    UNCLEAR_REFUSAL = "unclear_refusal"
    REJECTED = "rejected"
    UNKNOWN = "unknown"
    CANCELLING = "cancelling"
    CLOSING = "closing"
    BUG = "bug"

    OUTAGE = "outage"
    KEY = "key"
    CLOCK = "clock"
    COMMANDS = "commands"

    PAUSED = "paused"
    HALTED = "halted"
    DISABLED = "disabled"
    REMOVED = "removed"
    ENDED = "ended"
    FINISHED = "finished"


class Retry(Enum):
    """When the rule next looks. Delays double from one tick."""

    EVERY_TICK = auto()
    ON_CHANGE = auto()  # of its books
    OFTEN = auto()  # within half a minute, or on a change
    SOON = auto()  # within a minute, or on a change
    IN_TURN = auto()  # as SOON, and whenever another rule places, so that freed room goes to the oldest slot
    PACED = auto()  # within a minute, whatever changes
    SLOWLY = auto()  # within five minutes, whatever changes
    RARELY = auto()  # within half an hour, whatever changes
    STOPPED = auto()  # it places nothing, and its order is cancelled


class End(Enum):
    """How a wait is sure to end, with nothing asked of the owner."""

    SETTLING = auto()  # settle_time after the start
    SLOTS = auto()  # as they fall due
    VERDICT = auto()  # the order's fate is learned, or it is written off
    AS_CONFIGURED = auto()  # it is no wait: the config says that the rule is to trade no more


class Handling(NamedTuple):
    """Each kind has `ends_by` or `told_by`, or both: no rule may stop in silence."""

    retry: Retry
    ends_by: End | None = None
    told_by: Trouble | None = None  # the first alert if it lasts; IDLE follows any other
    owes: bool | None = True  # whether the wait counts towards being overdue; None leaves that as it is
    is_logged: bool = True  # when it begins


_OVERDUE, _IDLE = Trouble.OVERDUE, Trouble.IDLE

HANDLING: dict[Wait, Handling] = {
    Wait.NOT_STARTED: Handling(Retry.EVERY_TICK, End.SETTLING, owes=None),
    Wait.RECOVERING: Handling(Retry.EVERY_TICK, End.SETTLING, owes=None),
    Wait.IDLE: Handling(Retry.ON_CHANGE, End.SLOTS, owes=False, is_logged=False),
    Wait.SAVING_UP: Handling(Retry.OFTEN, told_by=_IDLE, owes=False),
    Wait.REPAYING: Handling(Retry.ON_CHANGE, End.SLOTS, owes=False),
    Wait.RESTING: Handling(Retry.SOON, told_by=_OVERDUE, is_logged=False),
    Wait.MARKET_UNREADABLE: Handling(Retry.SLOWLY, told_by=_OVERDUE),
    Wait.MARKET_CLOSED: Handling(Retry.SOON, told_by=_OVERDUE),
    Wait.NO_QUOTE: Handling(Retry.SOON, told_by=_OVERDUE),
    Wait.NO_MEDIAN: Handling(Retry.SOON, told_by=_OVERDUE),
    Wait.MISCONFIGURED: Handling(Retry.SOON, told_by=_OVERDUE),
    Wait.PRICE_BOUND: Handling(Retry.SOON, told_by=_IDLE, owes=False),
    Wait.MAX_MOVE: Handling(Retry.SOON, told_by=Trouble.MAX_MOVE, owes=False, is_logged=False),
    Wait.ORDER_GAP: Handling(Retry.SOON, told_by=_IDLE, owes=False),
    Wait.LIMIT: Handling(Retry.IN_TURN, told_by=_OVERDUE),
    Wait.FUNDS: Handling(Retry.IN_TURN, told_by=Trouble.FUNDS, is_logged=False),
    Wait.KEEP: Handling(Retry.IN_TURN, told_by=_IDLE, owes=False),
    Wait.BALANCE_UNREADABLE: Handling(Retry.SOON, told_by=_OVERDUE),
    Wait.REFUSED: Handling(Retry.SLOWLY, told_by=_OVERDUE),
    Wait.UNCLEAR_REFUSAL: Handling(Retry.RARELY, told_by=Trouble.REFUSED),
    Wait.REJECTED: Handling(Retry.PACED, told_by=_OVERDUE),
    Wait.UNKNOWN: Handling(Retry.EVERY_TICK, End.VERDICT, _OVERDUE),
    Wait.CANCELLING: Handling(Retry.SOON, told_by=_OVERDUE),
    Wait.CLOSING: Handling(Retry.EVERY_TICK, End.VERDICT),
    Wait.BUG: Handling(Retry.SLOWLY, told_by=_OVERDUE, is_logged=False),
    Wait.OUTAGE: Handling(Retry.EVERY_TICK, told_by=Trouble.OUTAGE, owes=None, is_logged=False),
    Wait.KEY: Handling(Retry.EVERY_TICK, told_by=Trouble.KEY, owes=None, is_logged=False),
    Wait.CLOCK: Handling(Retry.EVERY_TICK, told_by=Trouble.CLOCK, owes=None, is_logged=False),
    Wait.COMMANDS: Handling(Retry.EVERY_TICK, told_by=Trouble.COMMANDS, owes=None, is_logged=False),
    Wait.PAUSED: Handling(Retry.STOPPED, told_by=_IDLE, owes=False),
    Wait.HALTED: Handling(Retry.STOPPED, told_by=Trouble.HALTED, owes=False, is_logged=False),
    Wait.DISABLED: Handling(Retry.STOPPED, End.AS_CONFIGURED, owes=False),
    Wait.REMOVED: Handling(Retry.STOPPED, End.AS_CONFIGURED, owes=False),
    Wait.ENDED: Handling(Retry.STOPPED, End.AS_CONFIGURED, owes=False),
    Wait.FINISHED: Handling(Retry.STOPPED, End.AS_CONFIGURED, owes=False),
}
