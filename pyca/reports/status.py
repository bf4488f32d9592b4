"""A saver's questions, answered: what was put in, what is held, what it gained, what is next, what needs them.

It reads the books and the tallies, and a few thousand fills at most, so its time hardly grows with them.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

from pyca import text
from pyca.config.settings import Config
from pyca.config.state import StatePaths
from pyca.errors import PycaError
from pyca.events import Trouble
from pyca.ledger.commands import Command, CommandFile, UnreadableCommands, names_of, unapplied
from pyca.ledger.files import read_ledger_if_any
from pyca.ledger.reader import LedgerReader
from pyca.ledger.rows import Incident, incident_name
from pyca.reports.groups import Group, groups_of
from pyca.reports.holdings import Position, positions
from pyca.reports.in_force import config_needs
from pyca.reports.lots import holding_lots
from pyca.reports.needs import Need, daemon_needs, needs_of, unrecorded_trouble
from pyca.reports.pulse import DaemonState, read_daemon
from pyca.reports.requests import as_rules, filed_books, is_recent, request_document
from pyca.reports.rule_status import RuleStatus, rule_status, short_time, status_of_request
from pyca.reports.savings import Savings, savings_of
from pyca.reports.wallet import Wallet, Whereabouts
from pyca.rules.book import Standing

MODES = {
    "live": "real money",
    "sandbox": "a sandbox account, no real money",
    "paper": "a dry run, paper fills",
    "demo": "the demo, paper fills",
}
_DAEMON_WORDS = {DaemonState.STOPPED: "pyca is not running", DaemonState.HUNG: "pyca is hung"}


@dataclass(frozen=True, slots=True)
class Status:
    paths: StatePaths
    daemon: DaemonState
    rules: tuple[RuleStatus, ...]
    incidents: tuple[Incident, ...]
    market: str | None  # the demo's label for its prices
    ended_at: float | None  # on the demo's own clock
    zone: tzinfo
    now: float  # what ages are counted from: for a demo, its end
    savings: tuple[Savings, ...]
    groups: tuple[Group, ...]
    needs: tuple[Need, ...]  # faults first
    wallet: Wallet
    whereabouts: tuple[Whereabouts, ...]

    @property
    def is_running(self) -> bool:
        return self.daemon is not DaemonState.STOPPED

    @property
    def is_demo(self) -> bool:
        return self.paths.mode == "demo"

    @property
    def headline(self) -> str:
        parts = [MODES[self.paths.mode]]
        if self.market:
            parts.append(self.market)
        if self.ended_at is not None:
            parts.append(f"ended {short_time(self.ended_at, self.zone)}")
        elif self.is_demo:
            parts.append("still playing" if self.is_running else "stopped before its end")
        else:
            parts.append(_DAEMON_WORDS.get(self.daemon, "pyca is running"))
        return "; ".join(parts)


def read_status(paths: StatePaths, config: Config | None = None, now: float | None = None) -> Status:
    with read_ledger_if_any(paths.ledger) as ledger:
        return status_of(ledger, paths, config or Config(), now or time.time())


def status_of(ledger: LedgerReader, paths: StatePaths, config: Config, now: float) -> Status:
    """The config gives the zone, the holdings, and the path of the file to compare with what is running."""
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

    daemon = read_daemon(paths)
    is_stopped = not daemon.is_running and paths.mode != "demo"
    names, marks = ledger.read_names(), ledger.marks()
    orders = {order.rule_id: order for order in ledger.read_working_orders()}
    rules = []
    stored = ledger.read_books()
    books = list(stored.values())
    books += filed_books(paths, config, books)
    for book in books:
        order, mark = orders.get(book.id), marks.get(book.symbol)
        if book.calendar.standing is Standing.REMOVED and not (
            book.traded.filled or order or is_recent(book, now)
        ):
            continue
        if book.is_request:
            rules.append(status_of_request(book, commands, order, mark, is_stopped, now))
            continue
        pending = unapplied(commands, book, names_of(book, stored, names))
        rules.append(rule_status(book, pending, order, mark, is_stopped))
    needs = needs_of(ledger, rules, incidents, config.zone)
    has_work = paths.mode != "demo" and not all(rule.is_over for rule in rules)
    wallet = Wallet.read_if_possible(paths)
    needs[:0] = [
        *(daemon_needs(daemon, paths.mode, ledger, now) if has_work else ()),
        *unrecorded_trouble(daemon, needs, now),
        *config_needs(paths, config.path, daemon.is_running),
        *wallet.needs(config, now),
    ]
    ended_at = ledger.fact("ended_at")
    return Status(
        paths,
        daemon.state,
        tuple(rules),
        tuple(sorted(incidents, key=lambda incident: incident.since)),
        ledger.fact("market"),
        float(ended_at) if ended_at else None,
        config.zone,
        float(ended_at) if ended_at else now,
        savings_of(positions(ledger, holding_lots(config), wallet.fees), books),
        groups_of(rules, config, books, ledger),
        tuple(needs),
        wallet,
        tuple(wallet.whereabouts([plan.coin for plan in config.withdraw if paths.is_real])),
    )


def request_status(paths: StatePaths, config: Config, slot: int) -> RuleStatus:
    # The files first: a request is in the ledger before its file is removed.
    filed, commands = filed_books(paths, config, ()), CommandFile(paths).read()
    with read_ledger_if_any(paths.ledger) as ledger:
        for book in (*ledger.read_books().values(), *filed):
            if book.is_request and book.calendar.last_slot == slot:
                order = next((each for each in ledger.read_working_orders() if each.rule_id == book.id), None)
                is_stopped = not read_daemon(paths).is_running
                return status_of_request(book, commands, order, None, is_stopped, time.time())
    raise PycaError(f"the request's file is gone from {paths.folder}, and the ledger does not have it")


def status_document(status: Status) -> dict[str, Any]:
    rules = as_rules(status.rules)
    return {
        "mode": status.paths.mode,
        "ledger": str(status.paths.ledger),
        "running": status.is_running,
        "market": status.market,
        "ended_at": _iso(status.ended_at),
        "holdings": [_holding_document(each) for savings in status.savings for each in savings.positions],
        "withdrawals": [each.document() for each in status.whereabouts],
        "needs": [
            {"kind": str(need.kind), "rule": need.rule, "since": _iso(need.since), "message": need.words}
            for need in status.needs
        ],
        "baskets": [
            {"name": group.name, "coins": [share._asdict() for share in group.shares]}
            for group in status.groups
            if group.shares
        ],
        "rules": [_rule_document(rule) for rule in rules],
        "requests": [request_document(rule) for rule in status.rules if rule.book.is_request],
        "incidents": [
            {"kind": each.kind.value, "since": text.iso(each.since), "message": each.message}
            for each in status.incidents
        ],
    }


def _iso(moment: float | None) -> str | None:
    return None if moment is None else text.iso(moment)


def _holding_document(position: Position) -> dict[str, Any]:
    return {
        "coin": position.pair.base,
        "currency": position.pair.quote,
        "amount": position.amount,
        "cost": position.cost,
        "value": position.value,
        "paid": position.paid,
        "received": position.received,
    }


def _rule_document(rule: RuleStatus) -> dict[str, Any]:
    book, order = rule.book, rule.open_order
    return {
        "name": book.label,
        "basket": book.basket or None,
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
        "written_off": book.sums.written_off,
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
