"""What the owner can do about each kind of wait. Alerts end with it."""

import shlex

from pyca.engine.words import Voice
from pyca.model import Side
from pyca.rules.book import Book
from pyca.rules.waits import Wait

_DOCTOR = "Run `pyca doctor`, which says what is wrong"
_LOOK_THERE = "Look at the market on {exchange}. If it is gone for good, take the rule out of the config"
_ORDER = "pyca keeps asking. Look the order up on {exchange}, and cancel it there if it is still open"

STEPS = {
    Wait.IDLE: "Its pace put those slots in the reserve. To trade them, raise that `pace`, or set `max_reserve`",
    Wait.SAVING_UP: "Raise `amount`, which is in {unit}, to at least that minimum",
    Wait.RESTING: "If it never fills, lower `{discount}` or `reprice_after`",
    Wait.MARKET_UNREADABLE: "Check the rule's `symbol`, and run `pyca doctor`",
    Wait.MARKET_CLOSED: _LOOK_THERE,
    Wait.NO_QUOTE: _LOOK_THERE,
    Wait.NO_MEDIAN: "Take `max_move` out of the rule, and run `pyca reload`",
    Wait.MISCONFIGURED: "Edit the config, and run `pyca reload`",
    Wait.PRICE_BOUND: "If you did not mean to wait for that price, change `{bound}` and run `pyca reload`",
    Wait.MAX_MOVE: "It trades when the price comes back or the median catches up. To trade now, raise `max_move`",
    Wait.ORDER_GAP: "Raise `max_order` or shorten `order_gap`, and run `pyca reload`",
    Wait.LIMIT: "Raise that limit or lower `amount`; `pyca check` names a limit that fits",
    Wait.FUNDS: "Deposit {pays_with} on {exchange}",
    Wait.KEEP: "Lower `keep`, or deposit {pays_with} on {exchange}",
    Wait.BALANCE_UNREADABLE: _DOCTOR,
    Wait.REFUSED: "Mend that on {exchange} or in the config; `pyca doctor --test-order` tries an order",
    Wait.UNCLEAR_REFUSAL: "If that is yours to mend, do so on {exchange}; `pyca reload` then tries again at once",
    Wait.REJECTED: "A small `{discount}` keeps the order clear of the other side's price",
    Wait.UNKNOWN: _ORDER,
    Wait.CANCELLING: _ORDER,
    Wait.CLOSING: _ORDER,
    Wait.BUG: "Restart pyca, and please report this with its log",
    Wait.OUTAGE: "Check this machine's network, and {exchange}'s status page",
    Wait.KEY: _DOCTOR,
    Wait.CLOCK: "Set this machine's clock",
    Wait.COMMANDS: _DOCTOR,
    Wait.PAUSED: "Run `pyca resume {name}`, or set `enabled = false` to stop it without reminders",
    Wait.HALTED: "When that is settled, run `pyca resume {name}`",
}


def step(kind: Wait, book: Book, voice: Voice) -> str:
    is_buy = book.side is Side.BUY
    return STEPS.get(kind, "`pyca status` shows how it stands").format(
        exchange=voice.exchange,
        name=shlex.quote(book.table_name),
        unit=book.unit,
        pays_with=book.pays_with,
        bound="max_price" if is_buy else "min_price",
        discount="discount" if is_buy else "premium",
    )


def cause_and_step(book: Book, voice: Voice) -> str:
    """An order may rest for a moment between two long waits, and then the wait is the cause."""
    doing, idleness = book.doing, book.idleness
    if doing.reason_kind is Wait.RESTING and idleness.obstacle_words:
        return (
            f"{doing.reason}; before that, {idleness.obstacle_words}. {step(idleness.obstacle, book, voice)}"
        )
    # A slot that repays counts as traded, so only its pace can leave such a rule idle.
    kind = Wait.IDLE if doing.reason_kind is Wait.REPAYING else doing.reason_kind
    return f"{doing.reason}. {step(kind, book, voice)}"
