"""Every kind of thing that a rule can be doing or waiting for, and how pyca treats each."""

from enum import Enum, StrEnum, auto
from typing import NamedTuple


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


class Handling(NamedTuple):
    retry: Retry
    owes: bool | None = True  # whether the wait counts towards being overdue; None leaves that as it is
    is_logged: bool = True  # when it begins


HANDLING: dict[Wait, Handling] = {
    Wait.NOT_STARTED: Handling(Retry.EVERY_TICK, owes=None),
    Wait.RECOVERING: Handling(Retry.EVERY_TICK, owes=None),
    Wait.IDLE: Handling(Retry.ON_CHANGE, owes=False, is_logged=False),
    Wait.SAVING_UP: Handling(Retry.OFTEN, owes=False),
    Wait.REPAYING: Handling(Retry.ON_CHANGE, owes=False),
    Wait.RESTING: Handling(Retry.SOON, is_logged=False),
    Wait.MARKET_UNREADABLE: Handling(Retry.SLOWLY),
    Wait.MARKET_CLOSED: Handling(Retry.SOON),
    Wait.NO_QUOTE: Handling(Retry.SOON),
    Wait.NO_MEDIAN: Handling(Retry.SOON),
    Wait.MISCONFIGURED: Handling(Retry.SOON),
    Wait.PRICE_BOUND: Handling(Retry.SOON, owes=False),
    Wait.MAX_MOVE: Handling(Retry.SOON, owes=False, is_logged=False),
    Wait.ORDER_GAP: Handling(Retry.SOON, owes=False),
    Wait.LIMIT: Handling(Retry.IN_TURN),
    Wait.FUNDS: Handling(Retry.IN_TURN, is_logged=False),
    Wait.KEEP: Handling(Retry.IN_TURN, owes=False),
    Wait.BALANCE_UNREADABLE: Handling(Retry.SOON),
    Wait.REFUSED: Handling(Retry.SLOWLY),
    Wait.UNCLEAR_REFUSAL: Handling(Retry.RARELY),
    Wait.REJECTED: Handling(Retry.PACED),
    Wait.UNKNOWN: Handling(Retry.EVERY_TICK),
    Wait.CANCELLING: Handling(Retry.SOON),
    Wait.CLOSING: Handling(Retry.EVERY_TICK),
    Wait.BUG: Handling(Retry.SLOWLY, is_logged=False),
    Wait.OUTAGE: Handling(Retry.EVERY_TICK, owes=None, is_logged=False),
    Wait.KEY: Handling(Retry.EVERY_TICK, owes=None, is_logged=False),
    Wait.CLOCK: Handling(Retry.EVERY_TICK, owes=None, is_logged=False),
    Wait.COMMANDS: Handling(Retry.EVERY_TICK, owes=None, is_logged=False),
    Wait.PAUSED: Handling(Retry.STOPPED, owes=False),
    Wait.HALTED: Handling(Retry.STOPPED, owes=False, is_logged=False),
    Wait.DISABLED: Handling(Retry.STOPPED, owes=False),
    Wait.REMOVED: Handling(Retry.STOPPED, owes=False),
    Wait.ENDED: Handling(Retry.STOPPED, owes=False),
    Wait.FINISHED: Handling(Retry.STOPPED, owes=False),
}
