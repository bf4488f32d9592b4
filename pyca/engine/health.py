"""Noticing trouble that lasts: with the whole account, with a rule, or with analytics."""

import math
import sqlite3

from pyca import text
from pyca.engine.world import Backoff, Reason, World
from pyca.exchange import ClockWrong, KeyRefused
from pyca.ledger.commands import UnreadableCommands
from pyca.ledger.writer import StorageError
from pyca.model import Event
from pyca.rules.book import Book, Standing
from pyca.rules.tilt import usable_values, why_unusable

STOPPED = ("removed", "disabled", "halted", "paused", "ended", "finished")  # kinds of reason
_ENDINGS = {
    "outage": "Gemini answers again, and trading has resumed",
    "key": "Gemini accepts the key again, and trading has resumed",
    "clock": "the clock is right again, and trading has resumed",
    "commands": "the file of pauses can be read again, and trading has resumed",
}


class Health:
    def __init__(self, world: World) -> None:
        self._world = world
        self.backoff = Backoff()
        self.trouble: str | None = None  # what is stopping every rule
        self._troubled_since: float | None = None
        self._calm_since = -math.inf  # when announced trouble last ended
        self._storage_failed = False

    def failed(self, error: Exception) -> None:
        """A tick could not finish."""
        world = self._world
        self.backoff.extend(world)
        is_new = self._troubled_since is None
        now = world.clock.monotonic()
        self._troubled_since = now if self._troubled_since is None else self._troubled_since
        self.trouble = str(error)
        try:
            if isinstance(error, StorageError | sqlite3.Error):
                raise error
            self._announce(error, is_new, now - self._troubled_since)
        except (StorageError, sqlite3.Error) as failure:
            # The ledger cannot carry this alert, so it goes straight to whoever listens.
            if not self._storage_failed:
                message = (
                    f"{failure}. No order is sent until that is mended; check the free space on its disk"
                )
                world.ledger.on_event(Event(world.clock.now(), "storage", message, alert=True))
            self._storage_failed = True

    def _announce(self, error: Exception, is_new: bool, lasted: float) -> None:
        world = self._world
        kinds = ((KeyRefused, "key"), (ClockWrong, "clock"), (UnreadableCommands, "commands"))
        kind = next((kind for error_type, kind in kinds if isinstance(error, error_type)), "outage")
        with world.ledger.transaction():
            if kind != "outage":
                # A key that only lacks a role passes every read, so just a placement can show that it is mended.
                lacks_role = isinstance(error, KeyRefused) and error.reason == "MissingRole"
                world.begin_incident(kind, "role" if lacks_role else "", f"nothing trades: {error}")
            elif lasted >= world.config.alerts.outage_after:
                world.begin_incident(
                    kind, "", f"Gemini has not answered for {text.duration(lasted)}: {error}"
                )
            elif is_new:
                world.tell("wait", f"Gemini does not answer, and is asked again with back-off: {error}")
            for book in list(world.ledger.books.values()):
                if book.id in world.plans and book.reason_kind not in (kind, *STOPPED):
                    world.explain(book, Reason(kind, f"waiting: {error}", owes=None, routine=True))

    def succeeded(self) -> None:
        if self._storage_failed:
            self._world.tell(
                "storage_over", "the ledger can be written again, and trading has resumed", alert=True
            )
            self._storage_failed, self._calm_since = False, self._world.clock.monotonic()
        for kind, message in _ENDINGS.items() if self._world.ledger.incidents else ():
            if self._world.has_incident(kind, ""):
                self._world.end_incident(kind, "", message, alert=True)
                self._calm_since = self._world.clock.monotonic()
        self.backoff, self.trouble, self._troubled_since = Backoff(), None, None

    def problems(self) -> list[str]:
        """Why the dead-man switch should fire; empty when all is well."""
        books = self._world.ledger.books
        overdue = [
            f"{books[rule_id].name} is overdue"
            for rule_id in self._world.plans
            if self._is_overdue(books[rule_id])
        ]
        return overdue + [
            f"{book.name} is halted"
            for book in books.values()
            if book.halted and book.id in self._world.plans
        ]

    def _patience(self, book: Book) -> int:
        rule = self._world.plans[book.id].rule
        return self._world.config.alerts.overdue_after + (
            rule.steps * rule.reprice_after if rule.discount else 0
        )

    def _is_overdue(self, book: Book) -> bool:
        since = book.owed_since or book.next_slot
        if since is None or book.standing is not Standing.ENABLED or book.paused or book.halted:
            return False
        return self._world.clock.now() - since > self._patience(book)

    def watch(self) -> None:
        """Alerts for single rules. They keep quiet during and just after trouble that explains them."""
        world = self._world
        calm_for = world.clock.monotonic() - self._calm_since
        for rule_id in world.plans:
            book = world.ledger.books[rule_id]
            if not self._is_overdue(book):
                world.end_incident("overdue", rule_id, "no longer overdue", book)
            elif calm_for > self._patience(book) and book.reason_kind != "funds":
                since = world.local_time(book.owed_since or book.next_slot or 0)
                world.begin_incident(
                    "overdue", rule_id, f"a {book.side} is overdue since {since}: {book.reason}", book
                )
        self._watch_analytics()
        if world.ledger.incidents:
            self._close_incidents_of_stopped_rules()

    def _close_incidents_of_stopped_rules(self) -> None:
        books = self._world.ledger.books.values()
        in_use = {book.pays_with for book in books if book.reason_kind not in STOPPED}
        for book in [book for book in books if book.reason_kind in STOPPED]:
            subjects: dict[str, object] = dict.fromkeys(("max_move", "overdue"), book.id)
            if book.pays_with not in in_use:
                subjects |= dict.fromkeys(("funds", "low_funds"), book.pays_with)
            for kind, subject in subjects.items():
                self._world.end_incident(
                    kind, subject, f"its {kind} alert lapses, as it is {book.reason_kind}", book
                )

    def _watch_analytics(self) -> None:
        world = self._world
        now, stale_after = world.clock.now(), world.config.analytics.stale_after
        for rule, _, _ in world.plans.values():
            if rule.enabled and (rule.when or isinstance(rule.discount, str)):
                signals = world.signals(rule.symbol)
                if signals.pending:
                    return
                lacks_some = not rule.signals <= usable_values(signals, now, stale_after).keys()
                if cause := why_unusable(signals, now, stale_after) or (lacks_some and signals.problem):
                    world.begin_incident(
                        "analytics", "", f"rules on {rule.symbol} fall back to plain DCA: {cause}"
                    )
                    return
        world.end_incident("analytics", "", "analytics are fresh again")
