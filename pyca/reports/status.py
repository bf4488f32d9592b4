"""Where each rule stands. It reads the books and never the fills, so its time does not grow with them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from decimal import Context, Decimal
from typing import Any

from pyca import text
from pyca.config.state import StatePaths
from pyca.events import Trouble
from pyca.ledger.commands import Command, CommandFile, UnreadableCommands, is_paused, unapplied
from pyca.ledger.files import is_in_use, read_ledger
from pyca.ledger.reader import LedgerReader
from pyca.ledger.rows import Incident, Mark, incident_name
from pyca.model import Side, exact_arithmetic
from pyca.rules.book import Book, Standing
from pyca.rules.orders import Order
from pyca.rules.waits import Wait

_QUOTIENTS = Context(prec=12)
_OVER = (Wait.ENDED, Wait.FINISHED)
_NAMES_NEXT_SLOT = (Wait.IDLE, Wait.SAVING_UP, Wait.REPAYING)
_MODES = {
    "live": "real money",
    "sandbox": "a sandbox account, no real money",
    "paper": "a dry run, paper fills",
    "demo": "the demo, paper fills",
}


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


@dataclass(frozen=True, slots=True)
class Status:
    paths: StatePaths
    is_running: bool
    rules: tuple[RuleStatus, ...]
    incidents: tuple[Incident, ...]
    market: str | None  # the demo's label for its prices
    ended_at: float | None  # on the demo's own clock
    zone: tzinfo

    @property
    def is_demo(self) -> bool:
        return self.paths.mode == "demo"

    @property
    def headline(self) -> str:
        parts = [_MODES[self.paths.mode]]
        if self.market:
            parts.append(self.market)
        if self.ended_at is not None:
            parts.append(f"ended {short_time(self.ended_at, self.zone)}")
        elif self.is_demo:
            parts.append("still playing" if self.is_running else "stopped before its end")
        else:
            parts.append("pyca is running" if self.is_running else "pyca is not running")
        return "; ".join(parts)


def short_time(moment: float, zone: tzinfo) -> str:
    return datetime.fromtimestamp(moment, zone).strftime("%Y-%m-%d %H:%M %Z")


def _order_text(order: Order, book: Book) -> str:
    size = f"{text.money(order.quantity, book.pair.base)} at {text.price(order.price, book.pair.quote)}"
    filled = f", {text.money(order.executed, book.pair.base)} filled" if order.executed else ""
    return f"{book.side} {size} ({order.state}{filled})"


def read_status(paths: StatePaths, zone: tzinfo = UTC) -> Status:
    with read_ledger(paths.ledger) as ledger:
        return status_of(ledger, paths, zone)


def status_of(ledger: LedgerReader, paths: StatePaths, zone: tzinfo) -> Status:
    incidents = list(ledger.read_incidents().values())
    commands: Sequence[Command] = ()
    command_file = CommandFile(paths)
    try:
        commands = command_file.read()
    except UnreadableCommands as error:
        if not any(incident.kind is Trouble.COMMANDS for incident in incidents):
            incidents.append(
                Incident(
                    incident_name(Trouble.COMMANDS), paths.file("commands.json").stat().st_mtime, str(error)
                )
            )

    is_running = is_in_use(paths)
    is_stopped = not is_running and paths.mode != "demo"
    names, marks = ledger.read_names(), ledger.marks()
    orders = {order.rule_id: order for order in ledger.read_working_orders()}
    rules = []
    for book in ledger.read_books().values():
        order = orders.get(book.id)
        if book.calendar.standing is Standing.REMOVED and not book.traded.filled and not order:
            continue
        pending = unapplied(commands, book, [name for name, owner in names.items() if owner == book.id])
        rules.append(_rule_status(book, pending, order, marks.get(book.symbol), is_stopped))
    ended_at = ledger.fact("ended_at")
    return Status(
        paths,
        is_running,
        tuple(rules),
        tuple(sorted(incidents, key=lambda incident: incident.since)),
        ledger.fact("market"),
        float(ended_at) if ended_at else None,
        zone,
    )


def _rule_status(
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


def status_document(status: Status) -> dict[str, Any]:
    return {
        "mode": status.paths.mode,
        "ledger": str(status.paths.ledger),
        "running": status.is_running,
        "market": status.market,
        "ended_at": _iso(status.ended_at),
        "rules": [_rule_document(rule) for rule in status.rules],
        "incidents": [
            {"kind": each.kind.value, "since": text.iso(each.since), "message": each.message}
            for each in status.incidents
        ],
    }


def _iso(moment: float | None) -> str | None:
    return None if moment is None else text.iso(moment)


def _rule_document(rule: RuleStatus) -> dict[str, Any]:
    book, order = rule.book, rule.open_order
    return {
        "name": book.name,
        "side": book.side.value,
        "symbol": book.symbol,
        "base": book.pair.base,
        "quote": book.pair.quote,
        "unit": rule.unit,
        "granted": book.sums.granted,
        "spent": book.sums.spent,
        "budget": book.sums.budget,
        "reserve": book.sums.reserve,
        "forgone": book.sums.forgone,
        "filled": book.traded.filled,
        "fees": book.traded.fees,
        "average_cost": rule.average_cost,
        "last_price": rule.mark.price if rule.mark else None,
        "last_price_at": _iso(rule.mark.time if rule.mark else None),
        "value": rule.value,
        "open_order": order
        and {
            "order_id": order.order_id,
            "client_order_id": order.client_id,
            "state": order.state.value,
            "price": order.price,
            "amount": order.quantity,
            "filled": order.executed,
            "step": order.step,
            "placed_at": text.iso(order.placed_at),
        },
        "next_slot": _iso(rule.next_slot),
        "state": rule.state,
        "paused": rule.paused,
        "halted": book.control.halted,
        "pending_command": rule.pending_command,
        "reason": rule.reason,
        "pace_reason": book.doing.pace_reason or None,
    }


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
