"""Whatever keeps a rule from trading, or should be seen to, since when, and the step that ends it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple

from pyca import text
from pyca.engine.words import Voice
from pyca.engine.words.steps import step
from pyca.events import Trouble
from pyca.ledger.reader import LedgerReader
from pyca.ledger.rows import Incident
from pyca.model import DAY, HOUR, MINUTE, ZERO
from pyca.reports.pulse import Daemon, DaemonState
from pyca.reports.rule_status import RuleStatus, short_time
from pyca.rules.book import Book
from pyca.rules.waits import HANDLING, Wait

# A kind of wait that is not listed here is a need, so that a new one cannot be missed.
_ROUTINE = (
    *(Wait.NOT_STARTED, Wait.RECOVERING, Wait.IDLE, Wait.SAVING_UP, Wait.REPAYING, Wait.RESTING),
    *(Wait.ORDER_GAP, Wait.DISABLED, Wait.REMOVED, Wait.ENDED, Wait.FINISHED),
)
_ASKED_FOR = (Wait.PAUSED, Wait.PRICE_BOUND, Wait.KEEP, Wait.MAX_MOVE)  # until alerts.idle_after
_OF_THE_ACCOUNT = (Wait.OUTAGE, Wait.KEY, Wait.CLOCK, Wait.COMMANDS)
_OF_ANY_WAIT = (Trouble.OVERDUE, Trouble.IDLE)


class NeedKind(StrEnum):
    """Those that the ledger cannot know of."""

    STOPPED = "stopped"
    HUNG = "hung"
    TROUBLE = "trouble"
    EDITED = "edited"
    BAD_CONFIG = "bad_config"
    WITHDRAWAL = "withdrawal"
    NO_PASS = "no_withdrawal_pass"
    JOURNAL = "journal"


@dataclass(frozen=True, slots=True)
class Need:
    kind: Wait | Trouble | NeedKind  # compare with `is`: a wait and a trouble can share a value
    message: str
    since: float | None
    rule: str | None = None  # None for the whole account
    is_asked_for: bool = False  # a pause or a bound of the owner's own, which is no fault
    step: str = ""  # what ends it, unless the message says

    @property
    def words(self) -> str:
        return f"{self.message}. {self.step}" if self.step else self.message

    def age(self, now: float) -> str:
        seconds = 0 if self.since is None else max(now - self.since, 0)
        finest = HOUR if seconds >= DAY else MINUTE if seconds >= MINUTE else 1
        return text.duration(seconds // finest * finest)


class _Waiting(NamedTuple):
    book: Book
    need: Need
    idle: Decimal = ZERO  # what has not traded, once that is past alerts.idle_after


def daemon_needs(daemon: Daemon, mode: str, ledger: LedgerReader, now: float) -> Iterator[Need]:
    pulse = daemon.pulse
    if daemon.state is DaemonState.STOPPED:
        command = "pyca --dry-run" if mode == "paper" else "pyca run"
        since = pulse.written.time if pulse else ledger.last_sign_of_life()
        way_on = f"Start its service, or `{command}`"
        yield Need(NeedKind.STOPPED, "pyca is not running, so nothing trades", since, step=way_on)
    elif pulse and daemon.state is DaemonState.HUNG:
        yield Need(
            NeedKind.HUNG, "pyca is hung, so nothing trades", now - pulse.written.age, step="Restart it"
        )


def unrecorded_trouble(daemon: Daemon, known: Sequence[Need], now: float) -> Iterator[Need]:
    """What stops every rule, where the ledger does not say so: a full disk keeps that from being written."""
    pulse, is_known = daemon.pulse, any(need.kind in _OF_THE_ACCOUNT for need in known)
    if daemon.is_running and pulse and pulse.trouble and pulse.troubled_since and not is_known:
        yield Need(NeedKind.TROUBLE, f"no rule can trade: {pulse.trouble}", now - pulse.troubled_since.age)


def needs_of(
    ledger: LedgerReader, rules: Sequence[RuleStatus], incidents: Sequence[Incident], zone: tzinfo
) -> list[Need]:
    """A wait speaks for the incidents that told of it: its words are today's, and theirs may not be."""
    voice, books = Voice("the exchange", zone), {str(rule.book.id): rule.book for rule in rules}
    waits = [wait for rule in rules if (wait := _wait_of(rule, ledger, incidents, voice))]
    untold = [each for each in incidents if not any(_tells_of(each, wait.book) for wait in waits)]
    needs = [*_merged(waits, rules), *(_need_of(each, books.get(each.subject)) for each in untold)]
    return sorted(
        needs, key=lambda need: (need.is_asked_for, need.kind not in _OF_THE_ACCOUNT, need.since or 0)
    )


def _tells_of(incident: Incident, book: Book) -> bool:
    """Whether it is an alert about the rule's present wait."""
    if incident.kind in _OF_ANY_WAIT:
        return incident.subject == str(book.id)
    is_about_it = not incident.subject.isdigit() or incident.subject == str(book.id)
    if incident.kind is Trouble.FUNDS:
        is_about_it = incident.subject == book.pays_with
    return is_about_it and incident.kind is HANDLING[book.doing.reason_kind].told_by


def _wait_of(
    rule: RuleStatus, ledger: LedgerReader, incidents: Sequence[Incident], voice: Voice
) -> _Waiting | None:
    book, kind = rule.book, rule.book.doing.reason_kind
    if rule.pending_command == "pause" and not rule.is_over:
        return _Waiting(book, Need(Wait.PAUSED, rule.reason, None, book.label, is_asked_for=True))
    if rule.pending_command or kind in _ROUTINE or book.asked.outcome:
        return None
    alerts = {each.kind: each.since for each in incidents if _tells_of(each, book)}
    # Funds are told by currency, and the other two of whatever has lasted, so they may predate this wait.
    starts = [since for told, since in alerts.items() if told not in (Trouble.FUNDS, *_OF_ANY_WAIT)]
    since = min([*starts, *_beginnings(book, ledger)], default=book.doing.owed_since)
    message, way_on = book.doing.reason.rstrip("."), _step(book, voice)
    if kind in _OF_THE_ACCOUNT:
        opening = "the exchange is out of reach" if kind is Wait.OUTAGE else "no rule can trade"
        message = f"{opening}: {message.removeprefix('waiting: ')}"
        return _Waiting(book, Need(kind, message, since, step=way_on))
    is_idle = Trouble.IDLE in alerts
    need = Need(kind, message, since, book.label, kind in _ASKED_FOR and not is_idle, way_on)
    return _Waiting(book, need, max(book.idleness.idle_sum, book.sums.budget) if is_idle else ZERO)


def _step(book: Book, voice: Voice) -> str:
    kind = book.doing.reason_kind
    if book.is_request and kind is Wait.PRICE_BOUND:  # its bound is not in the config
        lapses = short_time(book.asked.expires_at, voice.zone)
        return f"It lapses on {lapses}; `pyca pause {book.label}` withdraws it now"
    return "" if kind is Wait.HALTED else step(kind, book, voice)  # a halt's words end with their own


def _beginnings(book: Book, ledger: LedgerReader) -> Iterator[float]:
    """Of the rule's present wait. A restart or an outage breaks into it, and does not end it."""
    for phase in ledger.phases_back(book.id):
        if phase.kind == book.doing.reason_kind:
            yield phase.since
        elif phase.kind not in (Wait.RECOVERING, *_OF_THE_ACCOUNT):
            return


def _merged(waits: Sequence[_Waiting], rules: Sequence[RuleStatus]) -> Iterator[Need]:
    """What stops every rule is said once, and so is what stops a whole basket."""
    yield from {wait.need.kind: wait.need for wait in waits if wait.need.rule is None}.values()
    going = Counter(rule.book.table_name for rule in rules if not rule.is_over)
    tables: defaultdict[str, list[_Waiting]] = defaultdict(list)
    for wait in waits:
        if wait.need.rule:
            tables[wait.book.table_name].append(wait)
    for name, members in tables.items():
        is_alike = len({replace(each.need, rule=name, since=None) for each in members}) == 1
        if is_alike and len(members) >= going[name]:
            book, need, _ = members[0]
            members = [_Waiting(book, replace(need, rule=name), sum((each.idle for each in members), ZERO))]
        for book, need, idle in members:
            message = f"{need.message}. So far {book.money(idle)} has not traded" if idle else need.message
            yield replace(need, message=message)


def _need_of(incident: Incident, book: Book | None) -> Need:
    """Its words end with their step. A rule's is dated from when the money was due, and not from the alert."""
    if book is None:
        return Need(incident.kind, incident.message, incident.since)
    due = {Trouble.OVERDUE: book.doing.owed_since, Trouble.IDLE: book.idleness.idle_since}.get(incident.kind)
    message = incident.message.removeprefix(f"{book.label}: ")
    return Need(incident.kind, message, min(incident.since, due or incident.since), book.label)
