"""The process that withdraws: a pass, and then its alerts. The trading daemon never imports this."""

import sqlite3
from collections.abc import Callable, Iterator
from dataclasses import replace
from random import Random, SystemRandom

from pyca import text
from pyca.clock import Clock
from pyca.config.credentials import Credentials
from pyca.config.settings import Config
from pyca.config.state import StatePaths
from pyca.daemon import logs
from pyca.daemon.alerts.delivery import Delivery, Message, Target, targets_of
from pyca.daemon.alerts.outbox import Note, Queue
from pyca.daemon.logs import log
from pyca.errors import PycaError
from pyca.exchange.http import Transport
from pyca.exchange.venues import venue_of
from pyca.model import DAY, Event
from pyca.withdrawals import telling
from pyca.withdrawals.files import AnotherPass, JournalError, check_account, open_journal, read_journal
from pyca.withdrawals.journal import Journal
from pyca.withdrawals.records import Outcome, State, Why
from pyca.withdrawals.sender import Pass
from pyca.withdrawals.words import Words

Deliver = Callable[[Target, Message], str | None]  # None when the target took it, and otherwise why not


def _by_apprise(target: Target, message: Message) -> str | None:
    return Delivery(target, message).outcome()


class Withdrawer:
    def __init__(
        self,
        config: Config,
        paths: StatePaths,
        credentials: Credentials,
        clock: Clock,
        transport: Transport | None = None,
        random: Random | None = None,
        deliver: Deliver = _by_apprise,
        disk: type[sqlite3.Connection] = sqlite3.Connection,
    ) -> None:
        self._config = config
        self._paths = paths
        self._clock = clock
        self._random = random or SystemRandom()
        self._deliver = deliver
        self._disk = disk
        venue = venue_of(config)
        self._exchange = venue.connect_transfers()(clock, credentials, transport, paths.withdraw_nonces)
        self._words = Words(venue.name, config.zone)
        self._last_alarm = ("", 0.0)

    def preview(self) -> list[Outcome]:
        with read_journal(self._paths.journal) as copy:
            check_account(copy, self._paths, self._config.exchange.table)
            return list(map(_redacted, self._pass(copy, preview=True).run()))

    def run(self, never_left: str | None = None) -> list[Outcome]:
        """One pass. With `never_left`, that coin's request in doubt is first settled on the owner's word."""
        outcomes: list[Outcome] = []
        try:
            with open_journal(self._paths, self._config.exchange.table, self._disk) as journal:
                self._enrol_targets(journal)
                work = self._pass(journal)
                if never_left is not None:
                    work.disown(never_left.upper())
                for outcome in work.run():
                    outcomes.append(outcome)
                self._send_alerts(journal)
        except AnotherPass as another:
            if never_left is not None:
                raise
            outcomes = list(self._for_the_rest(outcomes, Why.ANOTHER_PASS, str(another)))
        except JournalError as error:
            self._tell_of_a_broken_pass(outcomes, str(error))
            outcomes += list(self._for_the_rest(outcomes, Why.JOURNAL, str(error)))
        except PycaError:
            raise
        except Exception as error:
            # The journal has been touched, so the daemon's watch takes this for a pass that worked.
            cause = (
                f"`pyca withdraw` stopped on a fault of its own ({type(error).__name__}); its log has more"
            )
            self._tell_of_a_broken_pass(outcomes, cause)
            raise
        return list(map(_redacted, outcomes))

    def _tell_of_a_broken_pass(self, done: list[Outcome], cause: str) -> None:
        sent = [f"pyca {each.reason}" for each in done if each.state is State.SENT]
        self.raise_alarm("\n".join([*sent, cause]))

    def _pass(self, journal: Journal, *, preview: bool = False) -> Pass:
        return Pass(
            self._config, self._exchange, journal, self._clock, self._random, self._words, preview=preview
        )

    def _for_the_rest(self, done: list[Outcome], why: Why, reason: str) -> Iterator[Outcome]:
        return (Outcome(plan.coin, why, reason) for plan in self._config.withdraw[len(done) :])

    def _enrol_targets(self, journal: Journal) -> None:
        """A new target is spared the past, but hears of trouble that is still going on."""
        if new := [target for target in targets_of(self._config) if journal.fact(_told(target)) is None]:
            with journal.transaction():
                for target in new:
                    journal.set_fact(_told(target), journal.newest_event_id())
                for standing in journal.standings().values():
                    journal.note(replace(standing, told_at=None, stall_told_at=None))

    def _send_alerts(self, journal: Journal) -> None:
        """What a target does not take waits in the journal for the next pass."""
        for target in targets_of(self._config):
            events = journal.alerts_after(int(journal.fact(_told(target)) or 0))
            queue = Queue(list(map(self._note, events)))
            while queue.notes:
                batch = queue.next_batch()
                if failure := self._deliver(target, batch.message(self._paths.mode)):
                    log.warning("%s failed, and is tried again at the next pass: %s", target.name, failure)
                    break
                queue.remove(batch)
                with journal.transaction():
                    journal.set_fact(_told(target), events[-len(queue.notes) - 1].id)

    def raise_alarm(self, message: str) -> None:
        """For trouble that the journal cannot hold. One process says the same thing once a day."""
        log.warning("%s", message)
        now, (last_message, last_time) = self._clock.monotonic(), self._last_alarm
        if message == last_message and now - last_time < DAY:
            return
        self._last_alarm = (message, now)
        note = Note("withdrawal blocked", logs.redact(message), "warning")
        for target in targets_of(self._config):
            if failure := self._deliver(target, Queue([note]).message(self._paths.mode)):
                log.warning("%s failed: %s", target.name, failure)

    def _note(self, event: Event) -> Note:
        return Note(
            subject=event.kind.replace("_", " "),
            text=f"{logs.redact(logs.line_of(event))}\n{text.local_time(event.time, self._config.zone)}",
            tone="success" if event.kind in (telling.WITHDRAWN, telling.RESUMED) else "warning",
        )


def _told(target: Target) -> str:
    return f"told {target.fingerprint}"


def _redacted(outcome: Outcome) -> Outcome:
    return replace(outcome, reason=logs.redact(outcome.reason))
