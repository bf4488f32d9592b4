"""One seed's life: weeks of faults, then calm, in which every rule must trade again."""

import heapq
import math
import sqlite3
from collections import Counter, deque
from contextlib import suppress
from functools import cache
from itertools import count
from random import Random

from pyca.errors import ConfigError
from pyca.ledger.schema import version_of
from pyca.ledger.writer import Ledger
from pyca.model import DAY, HOUR, MINUTE, exact_arithmetic
from pyca.rules.orders import OrderState
from pyca.text import iso
from tests.simulation import configs, faults
from tests.simulation.exchange import LaggingExchange
from tests.simulation.gemini import Gemini
from tests.simulation.kraken import Kraken
from tests.simulation.luck import Luck
from tests.simulation.market import Market
from tests.simulation.network import Network
from tests.simulation.owner import Owner
from tests.simulation.referee import Referee
from tests.simulation.referee.record import BrokenPromise, require
from tests.world import Crash, World, new_disk

DIALECTS = {"gemini": Gemini, "kraken": Kraken}
_LONGEST_BACKOFF = 5 * MINUTE + 10


@cache
def _blank_ledger():
    Ledger(disk := new_disk())
    return disk


class Simulation(World):
    exchange_type = LaggingExchange

    def __init__(self, seed, story_length=40, dialect=None, favoured=()):
        self.seed, self.dialect, self.favoured = seed, dialect or Gemini(), favoured
        self.random = Random(seed)
        self.counts = Counter()
        self.history = deque(maxlen=story_length)
        self.backups = []
        self.down = self.disk_is_full = self.is_on_crontab = self._broken = None
        self.is_calm = True
        self.is_rebuilding = False  # from a restore until its recovery is over
        self._agenda, self._chores, self._serial = [], [], count()
        self._quiet_ticks = deque()  # the times of those since anything last went wrong
        self.network = Network(self)
        self.started_at = configs.draw_start(self.random)
        self.has_plans = seed % 2 == 1  # baskets, spreads, totals by an end, and one-off requests
        self.owner = Owner(self, self.started_at)
        super().__init__(balances=configs.BALANCES, start=self.started_at, **self.owner.settings)
        for symbol, price in configs.PRICES.items():
            self.list_market(symbol, price)
        self.dialect.open(self)
        self.market = Market(self)
        self.referee = Referee(self)
        self.referee.intent.note_config(self.owner.written(), self.owner.settings)
        self.exchange.on_order = self._on_order
        self.exchange.on_cancel = lambda report: self._judge(self.referee.conduct.check_cancel, report)
        self.exchange.on_fill = self.referee.record.note_fill
        self.exchange.draw_lag = self._draw_lag
        self.luck = Luck(self, favoured)

    def play(self, days):
        try:
            with exact_arithmetic():
                self.is_calm = False
                while self.time.now() < self.started_at + days * DAY:
                    self._step()
                self._calm_down()
                self._check_liveness()
                self.referee.silence.check_requests_ended()
                self.referee.check_spending()
                self.referee.accounts.check(self.ledger)
        except Exception as error:
            story = "\n".join(" ".join([iso(time), *map(str, words)]) for time, words in self.history)
            replay = f"python -m tests.simulation.soak --first {self.seed} --seeds 1 --days {days}"
            replay += f" --exchange {self.config.exchange.table}"
            replay += "".join(f" --favour {name}" for name in self.favoured)
            kind = BrokenPromise if isinstance(error, BrokenPromise) else RuntimeError
            raise kind(f"seed {self.seed}: {error}\n{story}\nreplay it with: {replay}") from error
        return self

    # Time.

    def later(self, seconds, action):
        heapq.heappush(self._agenda, (self.time.now() + seconds, next(self._serial), action))

    def between_ticks(self, seconds, action):
        """For what cannot happen inside a tick, such as a reload. A tick follows it."""
        heapq.heappush(self._chores, (self.time.now() + seconds, next(self._serial), action))

    def during(self, seconds, attribute, value, of=None):
        setattr(of or self, attribute, value)
        self.later(seconds, lambda: setattr(of or self, attribute, None))

    def pass_time(self, seconds):
        end = self.time.now() + seconds
        while self._agenda and self._agenda[0][0] <= end:
            moment, _, action = heapq.heappop(self._agenda)
            self.time.advance_to(moment)
            action()
        self.time.advance_to(end)

    def _gap(self):
        """Ticks come in bursts while something is happening, and far apart otherwise."""
        if self.is_on_crontab:
            return self.random.choice([2 * HOUR, 12 * HOUR, DAY])
        is_busy = self.ledger.working or self.engine.is_recovering or self.engine.trouble
        if self.is_calm and not is_busy:
            return DAY
        if self.random.random() < (0.6 if is_busy else 0.1):
            return self.random.choice([1, 6, 30, 70, 70, 320])
        return self.random.uniform(0, 6 * HOUR if is_busy else DAY)

    def _step(self):
        gap = self._gap()
        if self._chores and self._chores[0][0] <= self.time.now() + gap:
            moment, _, chore = heapq.heappop(self._chores)
            self.pass_time(max(moment - self.time.now(), 0))
            chore()
        else:
            self.pass_time(gap)
        if not self.is_calm:
            self.luck.meddle_with_the_config(self.owner)
        self.market.move()
        if not self.is_calm:
            self.luck.strike(self)
        if self.is_on_crontab:
            self._run_once()
        else:
            if self.is_one_pass:
                self.restart()
                self.referee.silence.note_start(self.disk, is_one_pass=False)
            self._tick()

    def _run_once(self):
        """As `pyca run --once`: a new process, which ends with its recovery."""
        if not self.is_one_pass:  # the daemon before it timed an outage in memory
            self.referee.silence.note_start(self.disk, is_one_pass=False)
        self.restart()
        for _ in range(6):
            self._tick()
            if not self.engine.is_recovering:
                return
            self.pass_time(self.config.exchange.settle_time / 2)

    def _tick(self):
        try:
            self.engine.tick()
            self._has_ticked = True
        except Crash:
            self.go_down()
        if self._broken:
            raise self._broken
        self._check_events()
        is_working = self._has_ticked and not self.engine.trouble
        if is_working:
            self.referee.silence.note_no_trouble()
            silent = [rule.name for rule in self.config.rules if not self.book(rule.name).doing.reason]
            require(not silent, "reasons", f"{silent} gave no reason")
        is_working = is_working and not self.engine.is_recovering
        self.is_rebuilding &= not is_working
        self.referee.silence.hear(self.disk)
        if is_working and not self.clock.error:
            self.referee.silence.check_idleness_is_told()
        elif self._has_ticked and self.engine.trouble:
            self.referee.silence.check_trouble_is_told(self.ledger)
        self._check_promptness(is_working)

    def _check_events(self):
        for event in self.events:
            require(event.kind != "bug", "engine", event.message)
            if not self.api.oddities.hides_trades:  # then the exchange's record looks like another account's
                require(event.kind != "account", "P9", f"a false alarm: {event.message}")
            if not self.referee.record.any_overdue:
                was_freed = event.kind == "late" and "written off" not in event.message
                require(not was_freed, "P1", f"an order on the exchange was given up: {event.message}")
                require(event.kind != "halted", "P4", f"the only copy's order was unknown: {event.message}")
        self.events.clear()

    def _check_promptness(self, is_working):
        quiet, now = self._quiet_ticks, self.time.now()
        if not is_working or self.down or self.disk_is_full or self.clock.error or self.is_odd():
            quiet.clear()
            return
        # One tick to learn of an order that had no answer, and the next to cancel it.
        settled_at = quiet[-1] - _LONGEST_BACKOFF if quiet else -math.inf
        while len(quiet) > 1 and quiet[1] <= settled_at:
            quiet.popleft()
        if quiet and quiet[0] <= settled_at:
            self.referee.conduct.check_resting(quiet[0])
        quiet.append(now)

    def note(self, fault, detail=""):
        self._quiet_ticks.clear()
        self.referee.causes.witness("fault")
        self.count(fault, detail)

    def count(self, kind, detail=""):
        self.counts[kind] += 1
        self.tell("FAULT", kind, detail)

    def tell(self, *words):
        self.history.append((self.time.now(), words))

    # The exchange.

    def connect(self):
        return self.dialect.connect(self)

    def is_odd(self):
        return bool(self.network.meddlers) or self.dialect.is_odd(self)

    def _draw_lag(self):
        if self.is_calm or self.random.random() >= self.luck.lag_rate:
            return 0
        self.count("lookups_lag")
        lag = self.random.uniform(0, self.config.exchange.settle_time / 2 - 1)
        self.referee.causes.witness("lag", lasts=lag)
        return lag

    def _on_order(self, report):
        if self.referee.intent.owner_of(report.client_id):
            self.tell("ORDER", report.order_id, report.client_id, report.quantity, "at", report.price)
            self._judge(self.referee.on_order, report, *self.network.landing)

    def _judge(self, check, *arguments):
        # Kept until the tick is over: raised inside a request, it would reach the engine's own handlers.
        try:
            check(*arguments)
        except BrokenPromise as broken:
            self._broken = self._broken or broken

    # The machine.

    def _around_commit(self, commit):
        if self.disk_is_full:
            raise sqlite3.OperationalError("database or disk is full")
        fault = None
        if not self.is_calm and self.luck.commit_faults and self.random.random() < self.luck.commit_rate:
            self.note(fault := self.random.choice(self.luck.commit_faults))
        if fault not in ("crash_before_commit", "commit_fails"):
            commit()
        if fault:
            raise Crash if fault.startswith("crash") else sqlite3.OperationalError("disk I/O error")
        if self.luck.keeps_backups and self.random.random() < (0.05 if self.engine.is_recovering else 0.01):
            self.backups = [*self.backups[-3:], (self.backup(), dict(self.requests))]

    def read_config(self):
        return self.owner.config

    def restart(self):
        if not version_of(self.disk):
            _blank_ledger().backup(self.disk)  # quicker than every migration again
        self.disk.around_commit = self._around_commit
        self._has_ticked, self.is_one_pass = False, bool(self.is_on_crontab)
        try:
            super().restart()
        except ConfigError:
            # An old backup can take a rule for the removed one renamed. The owner does as the message says.
            self.owner.put_back_removed()
            self.owner.save()
            self._note_config()
            super().restart()
        self.ledger.on_event = self._on_event
        has_begun = any(book.calendar.schedule for book in self.ledger.books.values())
        self.never_began = set() if has_begun else {rule.name for rule in self.config.rules}

    def _on_event(self, event):
        self.events.append(event)
        if event.id is None:  # told past a ledger that cannot be written
            self.referee.silence.hear_one(event.kind, event.rule, event.message)
        if event.kind == "recovery" and event.rule in self.never_began:
            self._judge(self.referee.accounts.check_recovered, self.ledger, self.book(event.rule))
        self.tell(event.rule or "", f"[{event.kind}]", event.message)

    def go_down(self, disk=None):
        self.disk.rollback()
        self.referee.silence.hear(self.disk)
        self.pass_time(self.random.choice([0.5, 0.5, 3, 40, 600, 5 * HOUR]))
        if disk:
            self.referee.record.note_restore(self.time.now())
            self.disk, self.is_rebuilding = disk, True
            if self.random.random() < 0.3:
                faults.outage(self)
                self.note("outage")
        self.restart()
        self.referee.silence.note_start(self.disk, self.is_one_pass and not disk)  # another has no such time

    def _note_config(self):
        self.referee.intent.note_config(self.owner.written(), self.owner.settings)
        if self.is_rebuilding:
            self.referee.record.note_unlisted()
        self.tell("OWNER saves", self.owner.document)

    def reload(self):
        self._note_config()
        if self.is_calm or self.random.random() < 0.6:
            with suppress(ConfigError):
                self.engine.reconfigure(self.owner.config)
                self.config = self.owner.config
                return
        self.go_down()

    # The end.

    def _calm_down(self):
        self.is_calm = True
        while self._chores:
            heapq.heappop(self._chores)[2]()
        while self._agenda:
            self.pass_time(self._agenda[0][0] - self.time.now())
        for market in self.market.listings.values():
            self.exchange.set_market(market)
        self.owner.mend_everything()
        self.between_ticks(0, lambda: None)  # a tick follows a reload, and a rule is enabled only then

    def _check_liveness(self):
        calm_since = self.time.now()
        # Over a day, since reversals of older trades are looked for daily.
        while (waiting := self.referee.yet_to_trade(calm_since) + self.requests.read()) or (
            self.time.now() < calm_since + 1.3 * DAY
        ):
            require(self.time.now() < calm_since + 400 * DAY, "P9", f"{waiting} never traded again")
            self._step()
        for _ in range(3):
            self.pass_time(301)
            self._tick()
        states = {order.state for order in self.ledger.working_orders()}
        require(states <= {OrderState.LIVE}, "P9", f"an order is still {states}")
        require(not self.engine.trouble, "P9", self.engine.trouble)
