"""The kinds of thing that pyca tells its owner. The values are stored in ledgers, and shown in JSON."""

from enum import StrEnum


class Happening(StrEnum):
    """Something that is over once it is told."""

    SLOT = "slot"
    WAIT = "wait"
    PLACED = "placed"
    CANCEL = "cancel"
    CANCELLED = "cancelled"
    FILLED = "filled"
    REVERSED = "reversed"
    ABSENT = "absent"
    WRITTEN_OFF = "written_off"
    FORGONE = "forgone"
    REQUEST = "request"
    LAPSED = "lapsed"
    UNLISTED = "unlisted"
    LATE = "late"
    ACCOUNT = "account"
    STRANGER = "stranger"
    RECOVERY = "recovery"
    RESUMED = "resumed"
    WARNING = "warning"
    BUG = "bug"
    RELOAD = "reload"
    RELOAD_FAILED = "reload_failed"


class Trouble(StrEnum):
    """Something that lasts: it is told once when it begins, and once when it ends."""

    OUTAGE = "outage"
    KEY = "key"
    CLOCK = "clock"
    COMMANDS = "commands"
    STORAGE = "storage"
    HALTED = "halted"
    OVERDUE = "overdue"
    IDLE = "idle"
    REFUSED = "refused"
    FUNDS = "funds"
    LOW_FUNDS = "low_funds"
    WITHDRAW = "withdraw"
    MAX_MOVE = "max_move"
    ANALYTICS = "analytics"

    @property
    def ending(self) -> str:
        """The kind of the event that tells of its end."""
        return f"{self}_over"


GOOD_NEWS = frozenset({Happening.FILLED, *(trouble.ending for trouble in Trouble)})
