"""Where one rule stands, from its book."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from decimal import Context, Decimal

from pyca import text
from pyca.ledger.commands import Command, is_paused, withdraws
from pyca.ledger.rows import Mark
from pyca.model import Side, exact_arithmetic
from pyca.rules.book import Book, Outcome, Standing
from pyca.rules.orders import Order
from pyca.rules.waits import Wait

_QUOTIENTS = Context(prec=12)
_OVER = (Wait.ENDED, Wait.FINISHED)
_NAMES_NEXT_SLOT = (Wait.IDLE, Wait.SAVING_UP, Wait.REPAYING)


@dataclass(frozen=True, slots=True)
class RuleStatus:
    book: Book
    state: str  # active, stopped, paused, halted, disabled, removed, ended or finished
    reason: str
    paused: bool
    pending_command: str | None  # a pause or resume that the daemon has yet to apply
    open_order: Order | None
    mark: Mark | None

    @property
    def unit(self) -> str:
        return self.book.unit

    @property
    def is_over(self) -> bool:
        return self.state in ("removed", "disabled", *_OVER)

    @property
    def shows_last_reason(self) -> bool:
        return self.pending_command is None

    @property
    def cash(self) -> Decimal:
        """What a buy paid with its fees, or a sell received after them."""
        with exact_arithmetic():
            return self.book.traded.gross + self.book.side.sign * self.book.traded.fees

    @property
    def average_cost(self) -> Decimal | None:
        return _QUOTIENTS.divide(self.cash, self.book.traded.filled) if self.book.traded.filled else None

    @property
    def value(self) -> Decimal | None:
        """The coins bought, or sold, at the last quote."""
        with exact_arithmetic():
            return self.book.traded.filled * self.mark.price if self.mark else None

    @property
    def next_slot(self) -> float | None:
        return None if self.state in _OVER else self.book.calendar.next_slot


def short_time(moment: float, zone: tzinfo) -> str:
    return datetime.fromtimestamp(moment, zone).strftime("%Y-%m-%d %H:%M %Z")


def _order_text(order: Order, book: Book) -> str:
    size = f"{text.money(order.quantity, book.pair.base)} at {text.price(order.price, book.pair.quote)}"
    filled = f", {text.money(order.executed, book.pair.base)} filled" if order.executed else ""
    return f"{book.side} {size} ({order.state}{filled})"


def rule_status(
    book: Book, pending: Sequence[Command], order: Order | None, mark: Mark | None, is_stopped: bool
) -> RuleStatus:
    paused = is_paused(book, pending)
    is_resuming = not paused and bool(pending) and (book.control.paused or book.control.halted)
    command = "pause" if paused and not book.control.paused else "resume" if is_resuming else None
    state = "stopped" if is_stopped else "active"
    reason = book.doing.reason or "not begun"
    when = "when it starts" if is_stopped else "at its next tick"

    if book.calendar.standing is Standing.REMOVED:
        state = "removed"
    elif book.doing.reason_kind is Wait.DISABLED:
        state = "disabled"
    elif command == "resume":
        reason = f"resumed; pyca acts on it {when}"
    elif book.control.halted:
        state = "halted"
    elif paused:
        state = "paused"
        if command:
            reason = f"paused; pyca acts on it {when}" + (
                ", and until then its order can fill" if order else ""
            )
    elif book.doing.reason_kind in _OVER:
        state = book.doing.reason_kind.value
    elif is_stopped:
        reason = f"pyca is not running; when it stopped: {reason}"
    return RuleStatus(book, state, reason, paused, command, order, mark)


def status_of_request(
    book: Book,
    commands: Sequence[Command],
    order: Order | None,
    mark: Mark | None,
    is_stopped: bool,
    now: float,
) -> RuleStatus:
    """A pause or the time ends a request even before the daemon has seen to it."""
    reason = book.doing.reason or "pyca takes it in at its next tick"
    if book.calendar.standing is Standing.REMOVED:
        state = Wait.FINISHED if book.asked.outcome is Outcome.DONE else Wait.ENDED
        return RuleStatus(book, state.value, reason, False, None, order, mark)
    outcome = book.asked.outcome
    if not outcome and withdraws(commands, book):
        outcome, reason = Outcome.WITHDRAWN, "withdrawn by `pyca pause`"
    elif not outcome and now >= book.asked.expires_at:
        outcome, reason = Outcome.EXPIRED, "expired"
    if outcome:
        reason += "; its order can fill until pyca has cancelled it" if order else ""
        ended = book.having(replace(book.asked, outcome=outcome))
        return RuleStatus(ended, Wait.ENDED.value, reason, False, None, order, mark)
    if is_stopped:
        reason = "pyca is not running" + (f"; when it stopped: {reason}" if book.doing.reason else "")
    return RuleStatus(book, "stopped" if is_stopped else "active", reason, False, None, order, mark)


def fees_saved(book: Book, taker_rate: Decimal) -> Decimal:
    return book.traded.gross * taker_rate - book.traded.fees


def figures(rule: RuleStatus) -> list[tuple[str, str]]:
    """What the rule has traded, labelled for people."""
    book, is_buy = rule.book, rule.book.side is Side.BUY
    average = rule.average_cost
    return [
        ("Bought" if is_buy else "Sold", text.money(book.traded.filled, book.pair.base)),
        ("Paid" if is_buy else "Received", text.money(rule.cash, book.pair.quote)),
        ("Fees", text.money(book.traded.fees, book.pair.quote)),
        (
            "Average cost" if is_buy else "Average price",
            text.price(average, book.pair.quote) if average else "-",
        ),
        (
            "Value" if is_buy else "Value if kept",
            text.money(rule.value, book.pair.quote) if rule.value else "-",
        ),
    ]


def book_figures(book: Book) -> list[tuple[str, str]]:
    return [
        (name.capitalize(), book.money(getattr(book.sums, name)))
        for name in ("granted", "spent", "budget", "reserve", "forgone")
    ]


def notes(rule: RuleStatus, zone: tzinfo) -> list[tuple[str, str]]:
    """The reason first, then what it does not already say."""
    book = rule.book
    lines = [("Why", rule.reason)]
    kind = book.doing.reason_kind if rule.shows_last_reason else None
    if book.doing.pace_reason and kind not in (*_NAMES_NEXT_SLOT, Wait.RESTING):
        lines.append(("Last pace", book.doing.pace_reason))
    if rule.open_order:
        lines.append(("Open order", _order_text(rule.open_order, book)))
    if rule.next_slot is not None and kind not in _NAMES_NEXT_SLOT:
        lines.append(("Next slot", short_time(rule.next_slot, zone)))
    if rule.mark:
        price = text.price(rule.mark.price, book.pair.quote)
        lines.append(("Last quote", f"{price} at {short_time(rule.mark.time, zone)}"))
    return lines
