"""The tick."""

import logging
import math
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from random import Random

from pyca.clock import Clock
from pyca.config.settings import Config
from pyca.engine.account import Account
from pyca.engine.accrual import Accrual
from pyca.engine.booking import Booking
from pyca.engine.doubts import Doubts
from pyca.engine.funds import Funds
from pyca.engine.health import Health
from pyca.engine.learning import Learning
from pyca.engine.lookout import Lookout
from pyca.engine.markets import Markets, MarketTrouble
from pyca.engine.one_offs import OneOffs
from pyca.engine.owner import Owner
from pyca.engine.planning import Planner
from pyca.engine.reconcile import Reconciler
from pyca.engine.registry import register_rules
from pyca.engine.reminders import Reminders
from pyca.engine.trader import Trader
from pyca.engine.upkeep import Upkeep
from pyca.engine.waiting import Waiting
from pyca.engine.words import Reason, notices, reasons
from pyca.engine.words import requests as request_words
from pyca.engine.world import World
from pyca.events import Trouble
from pyca.exchange import Exchange, ExchangeError
from pyca.exchange.venue import Venue
from pyca.ledger.commands import Command, UnreadableCommands, is_paused, names_of, unapplied
from pyca.ledger.ownership import books_of
from pyca.ledger.requests import NoRequests, Requests
from pyca.ledger.rows import incident_name
from pyca.ledger.working import WorkingLedger
from pyca.ledger.writer import StorageError
from pyca.model import MINUTE, Signals, exact_arithmetic
from pyca.rules.book import Book
from pyca.rules.waits import Wait

log = logging.getLogger(__name__)

_STOPS_EVERY_RULE = (ExchangeError, StorageError, UnreadableCommands, sqlite3.Error)
_START_UP = MINUTE - 1


class Engine:
    """Everything that it touches is passed in. It is not thread-safe, apart from `stop`."""

    def __init__(
        self,
        config: Config,
        ledger: WorkingLedger,
        venue: Venue,
        exchange: Exchange,
        clock: Clock,
        random: Random,
        *,
        signals: Callable[[str], Signals] = lambda symbol: Signals(),
        commands: Callable[[], Sequence[Command]] = tuple,
        requests: Requests | None = None,
        is_one_pass: bool = False,
    ) -> None:
        """With `is_one_pass` it will be stopped once it has recovered, so no slot may wait for its jitter."""
        self._world = world = World(config, ledger, venue, exchange, clock, random, signals, is_one_pass)
        self._ledger = ledger
        self._read_commands = commands
        self._owner = owner = Owner(world)
        self._waiting = waiting = Waiting(world, owner)
        markets = Markets(world)
        self._funds = funds = Funds(world, owner)
        learning, doubts = Learning(world, owner), Doubts(world)
        booking = Booking(world, owner, learning)
        self._reconciler = reconciler = Reconciler(world, booking, learning, doubts)
        self._account = Account(world, owner)
        planner = Planner(world, owner, markets, funds)
        self._accrual = Accrual(world, owner, markets)
        self._upkeep = Upkeep(world, owner, waiting, markets, planner, booking, reconciler, doubts)
        self._trader = Trader(world, owner, waiting, markets, funds, planner, booking, reconciler, doubts)
        self._one_offs = OneOffs(world, owner, NoRequests() if requests is None else requests)
        self._health = Health(world, owner)
        self._reminders = Reminders(world, owner)
        self._lookout = Lookout(world, markets, reconciler)
        self._commands: Sequence[Command] = ()
        self._commands_are_new = True
        self._with_new_commands: set[int] = set()
        self._has_traded_once = self._is_stopping = False
        self.reconfigure(config)

    @property
    def is_recovering(self) -> bool:
        return self._world.is_recovering

    @property
    def trouble(self) -> str | None:
        """What stopped the last tick, if anything did."""
        return self._health.trouble

    def problems(self) -> list[str]:
        """Rules that are not trading as they should. The dead-man switch is pinged only while there are none."""
        return self._health.problems()

    def reconfigure(
        self, config: Config, venue: Venue | None = None, exchange: Exchange | None = None
    ) -> None:
        """Takes effect at the next tick. An edit that is refused raises ConfigError and changes nothing."""
        books_of(config, self._ledger)
        self._world.venue = venue or self._world.venue
        self._world.exchange = exchange or self._world.exchange
        self._next_config: Config | None = config

    def stop(self) -> None:
        """Ask a running tick to end after the rule that it is working on."""
        self._is_stopping = True

    def idle_until(self) -> float:
        """The time before which ticks would do nothing, unless an order fills. A replay skips to it."""
        if self._next_config or self.is_recovering or self.trouble:
            return -math.inf
        return min(map(self._next_business, self._ledger.books.values()), default=math.inf)

    def _next_business(self, book: Book) -> float:
        next_slot = book.calendar.next_slot or math.inf
        has_stopped = self._stop_reason(book, ()) is not None
        if book.id not in self._ledger.working:
            return next_slot if has_stopped or self._waiting.is_idle(book) else -math.inf
        if has_stopped:
            return -math.inf
        plan = self._world.plans[book.id]
        return min(next_slot, plan.schedule.end or math.inf, self._upkeep.next_review(book, plan))

    def tick(self) -> None:
        is_backing_off = self._world.clock.monotonic() < self._health.backoff.until
        if is_backing_off and self._next_config is None and not self._has_new_commands():
            return
        with exact_arithmetic():
            try:
                self._work()
                if self.trouble:
                    self._waiting.wake_all()  # so that no rule goes on showing it
                self._health.succeeded()
            except _STOPS_EVERY_RULE as error:
                self._reconciler.sweep_soon()
                self._health.failed(error)
                self._waiting.wake_the_idle()
                if self._health.is_announced:
                    with suppress(StorageError, sqlite3.Error):  # the next tick meets it too
                        self._reminders.watch(self._with_new_commands)

    def _work(self) -> None:
        self._ledger.refresh()
        if self._next_config:
            self._world.config = self._next_config
            register_rules(self._world)
            self._next_config = None
            self._commands_are_new = True
            self._waiting.wake_all()
        pending = self._pending_commands()
        self._world.checked_now()
        self._one_offs.follow(self._commands)
        # A pause or a tighter edit must cancel even when the lookups below are failing.
        for rule_id in list(self._ledger.working):
            with self._on_its_own(rule_id) as book:
                if not self._stands_down(book, pending.get(rule_id, ())):
                    self._upkeep.withdraw_outdated(book, self._world.plans[rule_id])
        self._account.check()
        revision = self._ledger.revision
        self._reconciler.run()
        if self._commands and revision != self._ledger.revision:
            self._commands_are_new = True  # a learned order can show which old pauses are meant for its rule
            pending = self._pending_commands()
        if not self.is_recovering:
            self._accrue(pending)

        # Every cancel comes before any placement, so that the room it frees goes to the oldest slot.
        active = []
        for rule_id in list(self._ledger.books):
            with self._on_its_own(rule_id) as book:
                if not self._is_stopping and self._review(book, pending.get(rule_id, ())):
                    active.append(rule_id)
        for queued in self._trader.queue([self._ledger.books[rule_id] for rule_id in active]):
            if self._is_stopping or self._has_new_commands():
                return
            with self._on_its_own(queued.id) as book:
                if not (
                    book.control.halted
                    or book.id in self._ledger.working
                    or self._accrual.awaits_correction(book)
                ):
                    self._trader.place(book, self._world.plans[book.id])

        if not self.is_recovering:
            self._one_offs.close_those_that_are_over()
            self._funds.remind_to_withdraw()
            self._health.watch()
            if self._ledger.keeps_events:  # nobody reads the marks or the alerts of a replay
                self._lookout.refresh_one_mark()
                self._funds.recount_low_funds()
                self._reminders.watch()
                self._lookout.probe()

    def _has_new_commands(self) -> bool:
        with suppress(UnreadableCommands):  # the next full tick reports it
            return self._read_commands() != self._commands
        return False

    def _pending_commands(self) -> dict[int, list[Command]]:
        commands = self._read_commands()
        if commands != self._commands:
            self._commands, self._commands_are_new = commands, True
            self._waiting.wake_all()
        if not self._commands_are_new:
            return {}
        pending = {}
        for rule_id in chain.from_iterable(self._world.tables):
            book = self._ledger.books[rule_id]
            if for_rule := unapplied(commands, book, names_of(book, self._ledger.books, self._ledger.names)):
                pending[rule_id] = for_rule
        self._commands_are_new, self._with_new_commands = bool(pending), set(pending)
        return pending

    def _accrue(self, pending: dict[int, list[Command]]) -> None:
        now = self._world.checked_now()
        for table in self._world.tables:
            with self._on_its_own(table[0]) as book:
                first_run = now if self._has_traded_once else self._first_run(book, now)
                self._accrual.run(table, self._commands, pending, now, first_run)
                self._accrual.close_out(table, now)
        self._has_traded_once = True

    def _first_run(self, book: Book, now: float) -> float:
        """A rule began at start-up, or when it was added since, so that no slot of the settling wait is lost."""
        began = min(max(self._reconciler.first_answered_at or now, book.control.joined_at or 0), now)
        # A crontab starts pyca just after the time that the rule names too.
        return (
            began - _START_UP if self._world.is_one_pass and self._world.plans[book.id].rule.cron else began
        )

    def _stands_down(self, book: Book, pending: Sequence[Command]) -> bool:
        """If the rule has stopped, cancel its order and say why."""
        reason = self._stop_reason(book, pending)
        if reason:
            self._upkeep.withdraw(book, reason.kind)
            if book.id not in self._ledger.working or book.control.halted:
                self._waiting.wait(book, reason)
        return reason is not None

    def _review(self, book: Book, pending: Sequence[Command]) -> bool:
        """See to the rule's working order. True when the rule may place one."""
        if self._stands_down(book, pending):
            return False
        if self.is_recovering:
            self._waiting.wait(book, reasons.Recovering(self._reconciler.settle_time))
            return False
        if book.id in self._ledger.working:
            self._upkeep.review(book, self._world.plans[book.id])
        return True

    def _stop_reason(self, book: Book, pending: Sequence[Command]) -> Reason | None:
        plan = self._world.plans.get(book.id)
        if book.asked.outcome:
            return request_words.over(book)
        if plan is None:
            return reasons.Removed()
        if not plan.rule.enabled:
            return reasons.Disabled()
        if book.control.halted:
            return reasons.Halted(self._ledger.incidents[incident_name(Trouble.HALTED, book.id)].message)
        if is_paused(book, pending):
            return reasons.Paused()
        if plan.schedule.end is not None and self._world.now() >= plan.schedule.end:
            return reasons.Ended(plan.schedule.end)
        if plan.rule.total and book.id not in self._ledger.working and self._world.has_reached_total(book):
            return reasons.Finished(plan.rule.total, self._world.left_of_total(book))
        return None

    @contextmanager
    def _on_its_own(self, rule_id: int) -> Iterator[Book]:
        """One rule's trouble never stops another."""
        try:
            yield self._ledger.books[rule_id]
        except _STOPS_EVERY_RULE:
            raise
        except MarketTrouble as error:
            self._reconciler.sweep_soon()  # which tells one market's trouble from the exchange's
            self._waiting.wait(self._ledger.books[rule_id], reasons.MarketUnreadable(error))
        except Exception as error:
            book, reason = self._ledger.books[rule_id], reasons.HitBug(error)
            if book.doing.reason_kind is not Wait.BUG:
                log.exception("%s: unexpected error", book.name)
                self._owner.tell(book, notices.Bug(reason))
            self._waiting.wait(book, reason)
