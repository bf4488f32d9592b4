"""Telling the owner: events, each rule's present reason, and incidents that alert once."""

import math

from pyca.engine.words import Alarm, Announcement, Notice, Reason, Voice, alarms
from pyca.engine.world import World
from pyca.events import Happening, Trouble
from pyca.ledger.rows import Incident, Phase, incident_name
from pyca.model import HOUR, Event
from pyca.rules.book import Book
from pyca.rules.records import replace
from pyca.rules.waits import HANDLING, Wait

# These can come and go with every tick at the edge of their cause, so each alerts once an hour at most.
_FLICKERING = (Trouble.CLOCK, Trouble.KEY, Trouble.FUNDS, Trouble.MAX_MOVE, Trouble.ANALYTICS)
STOP_EVERY_RULE = (Trouble.OUTAGE, Trouble.KEY, Trouble.CLOCK, Trouble.COMMANDS)


class Owner:
    def __init__(self, world: World) -> None:
        self._world = world
        self._ledger = world.ledger
        self._quiet_until: dict[str, float] = {}

    @property
    def voice(self) -> Voice:
        return Voice(self._world.venue.name, self._world.config.zone)

    def tell(self, book: Book, notice: Notice) -> None:
        is_asked_for = notice.kind is Happening.FILLED and self._world.config.alerts.fills
        if notice.is_alert or self._ledger.keeps_events:
            self._add(notice.kind, notice.words(book, self.voice), book, notice.is_alert or is_asked_for)

    def tell_of_table(self, book: Book, notice: Notice) -> None:
        """A basket is one thing to its owner, so this goes under its name."""
        self.tell(replace(book, name=book.table_name), notice)

    def announce(self, news: Announcement) -> None:
        self._add(news.kind, news.words(self.voice), None, news.is_alert)

    def tell_past_the_ledger(self, alarm: Alarm) -> None:
        """For when the ledger cannot be written: it goes straight to whoever listens."""
        self._ledger.on_event(Event(self._world.now(), alarm.kind, alarm.words(self.voice), alert=True))

    def explain(self, book: Book, reason: Reason) -> None:
        """Note what the rule is doing. It is logged when its kind changes."""
        book, handling = self._ledger.books[book.id], HANDLING[reason.kind]
        doing = book.doing
        owed_since = doing.owed_since
        if handling.owes is not None:
            owed_since = (owed_since or self._world.now()) if handling.owes else None
        message = reason.words(book, self.voice)
        if (doing.reason_kind, doing.reason, doing.owed_since) == (reason.kind, message, owed_since):
            return
        now_doing = replace(doing, reason_kind=reason.kind, reason=message, owed_since=owed_since)
        with self._ledger.transaction():
            self._ledger.save_book(book.having(now_doing, book.idleness.held_up_by(reason.kind, message)))
            if reason.kind is not doing.reason_kind:
                self._ledger.add_phase(Phase(book.id, self._world.now(), reason.kind, message))
                if handling.is_logged and not book.asked.outcome:  # a request's end has a notice of its own
                    self._add(Happening.WAIT, message, book, False)

    def incident(self, trouble: Trouble, subject: object = "") -> Incident | None:
        return self._ledger.incidents.get(incident_name(trouble, subject))

    def begin(self, alarm: Alarm, subject: object = "", book: Book | None = None) -> None:
        """Alert once, however often this is called, until the incident ends."""
        name = incident_name(alarm.kind, subject)
        if name in self._ledger.incidents:
            if self._ledger.keeps_events:
                self.keep_open(alarm, subject, book)
        elif self._world.clock.monotonic() >= self._quiet_until.get(name, -math.inf):
            with self._ledger.transaction():
                self.keep_open(alarm, subject, book)
                self._add(alarm.kind, alarm.words(self.voice), book, True)

    def keep_open(self, alarm: Alarm, subject: object, book: Book | None) -> None:
        """Store the incident with today's figures, and tell nobody."""
        known, message = self.incident(alarm.kind, subject), alarm.words(self.voice)
        about = f"{book.label}: {message}" if book else message
        if known is None or known.message != about:
            since = known.since if known else self._world.now()
            self._ledger.open_incident(Incident(incident_name(alarm.kind, subject), since, about))

    def remind(self, alarm: Alarm, book: Book) -> None:
        self._add(alarm.kind, alarm.words(self.voice), replace(book, name=book.table_name), True)

    def halt(self, book: Book, alarm: Alarm) -> Book:
        self.begin(alarm, book.id, book)
        return book.having(replace(book.control, halted=True))

    def end(
        self,
        trouble: Trouble,
        subject: object = "",
        book: Book | None = None,
        lapsed_as: Wait | None = None,
        lasted: float | None = None,
    ) -> None:
        if incident := self.incident(trouble, subject):
            with self._ledger.transaction():
                self._ledger.close_incident(incident.name)
                self.tell_ending(
                    trouble, alarms.ending(trouble, subject, self.voice, lapsed_as, lasted), book
                )
            if trouble in _FLICKERING:
                self._quiet_until[incident.name] = self._world.clock.monotonic() + HOUR

    def tell_ending(self, trouble: Trouble, message: str, book: Book | None = None) -> None:
        self._add(trouble.ending, message, book, trouble in (*STOP_EVERY_RULE, Trouble.STORAGE))

    def _add(self, kind: str, message: str, book: Book | None, is_alert: bool) -> None:
        self._ledger.add_event(
            Event(self._world.now(), kind, message, book.label if book else None, is_alert)
        )
