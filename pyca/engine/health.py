"""Noticing trouble that lasts: with the whole account, with a rule, or with analytics."""

import math
import sqlite3

from pyca.engine.owner import STOP_EVERY_RULE, Owner
from pyca.engine.words import Reason, alarms, notices, reasons
from pyca.engine.world import LONGEST_BACKOFF, Backoff, World
from pyca.events import Trouble
from pyca.exchange import ClockWrong, KeyRefused, RoleMissing
from pyca.ledger.commands import UnreadableCommands
from pyca.ledger.writer import StorageError
from pyca.model import MINUTE
from pyca.rules.book import Book, Standing
from pyca.rules.waits import HANDLING, End

_OF_ONE_RULE = (Trouble.MAX_MOVE, Trouble.OVERDUE, Trouble.REFUSED)
_TROUBLED_SINCE = "troubled_since"


class Health:
    def __init__(self, world: World, owner: Owner) -> None:
        self._world = world
        self._owner = owner
        self.backoff = Backoff()
        self.trouble: str | None = None  # what is stopping every rule
        self._troubled_since: float | None = None
        self._calm_since = -math.inf  # when announced trouble last ended
        self._storage_failed = False

    def failed(self, error: Exception) -> None:
        """A tick could not finish."""
        world = self._world
        is_new, now = self._troubled_since is None, world.clock.monotonic()
        since = self._troubled_since = now if self._troubled_since is None else self._troubled_since
        self.trouble = str(error)
        # An exchange may lock out a key that it keeps refusing. The end of other trouble is seen within a
        # minute, or a tenth of its length.
        longest = math.inf if isinstance(error, KeyRefused) else max(MINUTE, (now - since) / 10)
        self.backoff.extend(world, min(longest, LONGEST_BACKOFF))
        if now < (deadline := since + world.config.alerts.outage_after):
            self.backoff.until = min(self.backoff.until, deadline)
        try:
            if isinstance(error, StorageError | sqlite3.Error):
                raise error
            if is_new and world.is_one_pass:
                since = self._troubled_since = now - self._lasted_before_this_pass()
            self._announce(error, is_new, now - since)
        except (StorageError, sqlite3.Error) as failure:
            if not self._storage_failed:
                self._owner.tell_past_the_ledger(alarms.StorageTrouble(failure))
            self._storage_failed = True

    def _lasted_before_this_pass(self) -> float:
        """A crontab's pass ends at its first failure, so only the ledger can tell how long trouble has lasted."""
        ledger, now = self._world.ledger, self._world.now()
        if since := ledger.fact(_TROUBLED_SINCE):
            return max(now - float(since), 0)
        ledger.set_fact(_TROUBLED_SINCE, str(now))
        return 0

    def _announce(self, error: Exception, is_new: bool, lasted: float) -> None:
        world, owner = self._world, self._owner
        reason: Reason
        with world.ledger.transaction():
            if isinstance(error, KeyRefused):
                # A key that only lacks a role passes every read, so just a placement can show that it is mended.
                owner.begin(alarms.KeyTrouble(error), alarms.ROLE if isinstance(error, RoleMissing) else "")
                reason = reasons.BadKey(error)
            elif isinstance(error, ClockWrong):
                owner.begin(alarms.ClockTrouble(error))
                reason = reasons.BadClock(error)
            elif isinstance(error, UnreadableCommands):
                owner.begin(alarms.CommandsTrouble(error))
                reason = reasons.BadCommands(error)
            else:
                if lasted >= world.config.alerts.outage_after:
                    owner.begin(alarms.NoAnswer(lasted, error))
                elif is_new:
                    owner.announce(notices.FirstSilence(error))
                reason = reasons.Outage(error)
            for book in list(world.ledger.books.values()):
                if (
                    book.id in world.plans
                    and book.doing.reason_kind is not reason.kind
                    and not book.doing.is_stopped
                ):
                    owner.explain(book, reason)

    @property
    def is_announced(self) -> bool:
        """Whether the owner knows that the exchange is out of reach, for want of an answer or of a good key."""
        subjects = (
            (Trouble.OUTAGE, ""),
            (Trouble.KEY, ""),
            (Trouble.KEY, alarms.ROLE),
            (Trouble.COMMANDS, ""),
        )
        return any(self._owner.incident(*each) for each in subjects)

    def succeeded(self) -> None:
        if self._storage_failed:
            self._owner.tell_ending(Trouble.STORAGE, alarms.ending(Trouble.STORAGE, "", self._owner.voice))
            self._storage_failed, self._calm_since = False, self._world.clock.monotonic()
        for trouble in STOP_EVERY_RULE if self._world.ledger.incidents else ():
            if self._owner.incident(trouble):
                since = self._troubled_since
                self._owner.end(
                    trouble, lasted=None if since is None else self._world.clock.monotonic() - since
                )
                self._calm_since = self._world.clock.monotonic()
        if self._world.is_one_pass and self._world.ledger.fact(_TROUBLED_SINCE):
            self._world.ledger.set_fact(_TROUBLED_SINCE, "")
        self.backoff, self.trouble, self._troubled_since = Backoff(), None, None

    def problems(self) -> list[str]:
        """Why the dead-man switch should fire; empty when all is well."""
        books = self._world.ledger.books
        overdue = [
            f"{books[rule_id].name} is overdue"
            for rule_id in self._world.plans
            if self._is_overdue(books[rule_id])
        ]
        # With nowhere to send alerts, the ping is the only way to reach the owner.
        idle = [
            f"{books[rule_id].name} has not traded for longer than alerts.idle_after"
            for rule_id in (() if self._world.config.alerts.urls else self._world.plans)
            if self._owner.incident(Trouble.IDLE, rule_id) and not books[rule_id].control.paused
        ]
        return (
            overdue
            + idle
            + [
                f"{book.name} is halted"
                for book in books.values()
                if book.control.halted and book.id in self._world.plans
            ]
        )

    def _patience(self, book: Book) -> int:
        rule = self._world.plans[book.id].rule
        ladder = rule.steps * rule.reprice_after if rule.discount else 0
        # By default a write-off falls due at the same moment, and its alert says more.
        awaits_verdict = HANDLING[book.doing.reason_kind].ends_by is End.VERDICT
        return (
            self._world.config.alerts.overdue_after + ladder + awaits_verdict * self._world.venue.settle_time
        )

    def _is_overdue(self, book: Book) -> bool:
        since = book.doing.owed_since or book.calendar.next_slot
        if (
            since is None
            or book.calendar.standing is not Standing.ENABLED
            or book.control.paused
            or book.control.halted
        ):
            return False
        return self._world.now() - since > self._patience(book)

    def watch(self) -> None:
        """Alerts for single rules. They keep quiet during and just after trouble that explains them."""
        world = self._world
        # This runs within the tick that ends such trouble, before its end is noted.
        calm_for = 0 if self._is_ending_trouble() else world.clock.monotonic() - self._calm_since
        for rule_id in world.plans:
            book = world.ledger.books[rule_id]
            if not self._is_overdue(book):
                self._owner.end(Trouble.OVERDUE, rule_id, book)
            elif calm_for > self._patience(book) and not self._has_own_alert(book):
                since = book.doing.owed_since or book.calendar.next_slot or 0
                self._owner.begin(alarms.Overdue(book, since), rule_id, book)
        self._watch_analytics()
        if world.ledger.incidents:
            self._close_incidents_of_stopped_rules()

    def _is_ending_trouble(self) -> bool:
        return self.trouble is not None and (
            self._storage_failed or any(map(self._owner.incident, STOP_EVERY_RULE))
        )

    def _has_own_alert(self, book: Book) -> bool:
        is_refused = self._owner.incident(Trouble.REFUSED, book.id) is not None
        return is_refused or HANDLING[book.doing.reason_kind].told_by is Trouble.FUNDS

    def _close_incidents_of_stopped_rules(self) -> None:
        books = self._world.ledger.books.values()
        in_use = {book.pays_with for book in books if not book.doing.is_stopped}
        for book in [book for book in books if book.doing.is_stopped]:
            subjects: dict[Trouble, object] = dict.fromkeys(_OF_ONE_RULE, book.id)
            if book.id not in self._world.plans:
                subjects[Trouble.IDLE] = book.id
            if book.pays_with not in in_use:
                subjects |= dict.fromkeys((Trouble.FUNDS, Trouble.LOW_FUNDS), book.pays_with)
            for trouble, subject in subjects.items():
                self._owner.end(trouble, subject, book, lapsed_as=book.doing.reason_kind)

    def _watch_analytics(self) -> None:
        for plan in self._world.plans.values():
            if plan.rule.enabled and (lack := self._world.tilt(plan.rule).lack):
                if lack.signals.pending:
                    return
                if lack.is_fault:
                    self._owner.begin(alarms.SignalsLacking(plan.rule, lack))
                    return
        self._owner.end(Trouble.ANALYTICS)
