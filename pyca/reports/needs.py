"""Whatever keeps a rule from trading, or should be seen to, and since when."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from pyca import text
from pyca.events import Trouble
from pyca.ledger.reader import LedgerReader
from pyca.ledger.rows import Incident
from pyca.reports.pulse import Daemon, DaemonState
from pyca.reports.rule_status import RuleStatus
from pyca.rules.book import Book
from pyca.rules.waits import Wait

# A kind of wait that is not listed here is a need, so that a new one cannot be missed.
_ROUTINE = (
    *(Wait.NOT_STARTED, Wait.RECOVERING, Wait.IDLE, Wait.SAVING_UP, Wait.REPAYING, Wait.RESTING),
    *(Wait.ORDER_GAP, Wait.DISABLED, Wait.REMOVED, Wait.ENDED, Wait.FINISHED),
)
_ASKED_FOR = (Wait.PAUSED, Wait.PRICE_BOUND, Wait.KEEP, Wait.MAX_MOVE)
_OF_THE_ACCOUNT = (Wait.OUTAGE, Wait.KEY, Wait.CLOCK, Wait.COMMANDS)


class NeedKind(StrEnum):
    """Those that the ledger cannot know of."""

    STOPPED = "stopped"
    HUNG = "hung"
    TROUBLE = "trouble"
    EDITED = "edited"
    BAD_CONFIG = "bad_config"


@dataclass(frozen=True, slots=True)
class Need:
    kind: str  # a Wait, a Trouble or a NeedKind
    message: str
    since: float | None
    rule: str | None = None  # None for the whole account
    is_asked_for: bool = False  # a pause or a bound of the owner's own, which is no fault

    def age(self, now: float) -> str:
        return "" if self.since is None else text.duration(max(now - self.since, 0))


def daemon_needs(daemon: Daemon, mode: str, ledger: LedgerReader, now: float) -> Iterator[Need]:
    pulse = daemon.pulse
    if daemon.state is DaemonState.STOPPED:
        command = "pyca --dry-run" if mode == "paper" else "pyca run"
        message = f"pyca is not running, so nothing trades; start its service, or `{command}`"
        yield Need(NeedKind.STOPPED, message, pulse.written.time if pulse else ledger.last_sign_of_life())
    elif pulse and daemon.state is DaemonState.HUNG:
        yield Need(NeedKind.HUNG, "pyca is hung, so nothing trades; restart it", now - pulse.written.age)


def unrecorded_trouble(daemon: Daemon, known: Sequence[Need], now: float) -> Iterator[Need]:
    """What stops every rule, where the ledger does not say so: a full disk keeps that from being written."""
    pulse, is_known = daemon.pulse, any(need.kind in _OF_THE_ACCOUNT for need in known)
    if daemon.is_running and pulse and pulse.trouble and pulse.troubled_since and not is_known:
        yield Need(NeedKind.TROUBLE, f"no rule can trade: {pulse.trouble}", now - pulse.troubled_since.age)


def needs_of(ledger: LedgerReader, rules: Sequence[RuleStatus], incidents: Sequence[Incident]) -> list[Need]:
    """A wait speaks for the incident that announced it: its words are today's, and the incident's are not."""
    waits = {rule.book.id: need for rule in rules if (need := _wait_of(rule, ledger, incidents))}
    needs = [*_merged(waits, rules), *_other_incidents(incidents, waits)]
    return sorted(
        needs, key=lambda need: (need.is_asked_for, need.kind not in _OF_THE_ACCOUNT, need.since or 0)
    )


def _wait_of(rule: RuleStatus, ledger: LedgerReader, incidents: Sequence[Incident]) -> Need | None:
    book, kind = rule.book, rule.book.doing.reason_kind
    if rule.pending_command == "pause" and not rule.is_over:
        return Need(Wait.PAUSED, rule.reason, None, book.name, is_asked_for=True)
    if rule.pending_command or kind in _ROUTINE or book.asked.outcome:
        return None
    name = None if kind in _OF_THE_ACCOUNT else book.label
    subject = str(book.id) if name else ""
    starts = [each.since for each in incidents if (each.kind.value, each.subject) == (kind.value, subject)]
    since = min([*starts, *_beginnings(book, ledger)], default=book.doing.owed_since)
    message = book.doing.reason
    if kind is Wait.OUTAGE:
        message = f"the exchange does not answer: {message.removeprefix('waiting: ')}"
    return Need(kind, message, since, name, is_asked_for=kind in _ASKED_FOR)


def _beginnings(book: Book, ledger: LedgerReader) -> Iterator[float]:
    """Of the rule's present wait. A restart or an outage breaks into it, and does not end it."""
    for phase in ledger.phases_back(book.id):
        if phase.kind == book.doing.reason_kind:
            yield phase.since
        elif phase.kind not in (Wait.RECOVERING, *_OF_THE_ACCOUNT):
            return


def _merged(waits: Mapping[int, Need], rules: Sequence[RuleStatus]) -> Iterator[Need]:
    """What stops every rule is said once, and so is what stops a whole basket."""
    yield from {need.kind: need for need in waits.values() if need.rule is None}.values()
    tables: defaultdict[str, list[Need | None]] = defaultdict(list)
    for rule in rules:
        if not rule.is_over or rule.book.id in waits:
            tables[rule.book.table_name].append(waits.get(rule.book.id))
    for name, members in tables.items():
        needs = [need for need in members if need and need.rule]
        if len(needs) == len(members) and len({(need.kind, need.message) for need in needs}) == 1:
            yield replace(needs[0], rule=name)
        else:
            yield from needs


def _other_incidents(incidents: Sequence[Incident], waits: dict[int, Need]) -> Iterator[Need]:
    for incident in incidents:
        if incident.subject.isdigit():
            wait = waits.get(int(incident.subject))
            is_told = wait and (incident.kind is Trouble.OVERDUE or incident.kind.value == wait.kind)
        else:
            is_told = any(incident.kind.value == wait.kind for wait in waits.values())
        if not is_told:
            yield Need(incident.kind, incident.message, incident.since)
