"""One seed's life: weeks of faults, then calm, in which every rule must trade again."""

import heapq
import math
import sqlite3
from collections import Counter, defaultdict, deque
from decimal import Decimal
from itertools import count
from random import Random

from pyca.errors import ConfigError
from pyca.exchange.gemini.client import GeminiClient
from pyca.exchange.paper.feed import quote_at
from pyca.ledger.commands import Command
from pyca.model import DAY, HOUR, Signals, exact_arithmetic
from pyca.rules.budget import has_reached_total
from pyca.rules.orders import OrderState
from pyca.text import iso
from tests.simulation import configs, faults
from tests.simulation.exchange import LaggingExchange
from tests.simulation.network import Network, ShortcutClient
from tests.simulation.referee import BrokenPromise, Referee, require
from tests.world import PRICES, Crash, World, config_of

_ALL_ON_THE_WIRE = 10  # one seed in this many takes no shortcut


class Simulation(World):
    exchange_type = LaggingExchange

    def __init__(self, seed):
        self.seed = seed
        self.random = random = Random(seed)
        self.counts = Counter()
        self.history = deque(maxlen=40)
        self.backups = []
        self.down = self.disk_is_full = self.frozen_signals = None
        self.removed = {}
        self.commanded_at = {}
        self.quotes = defaultdict(lambda: deque(maxlen=400))
        self.is_calm = True
        self._agenda, self._serial = [], count()
        self._broken = None
        self.network = Network(self)
        sides = ["buy", *random.choices(["buy", "sell"], k=random.choice([0, 1, 1, 2, 3]))]
        self.tables = {
            f"r{n}": (side, configs.draw_rule(random, f"r{n}", side)) for n, side in enumerate(sides)
        }
        self.symbols = sorted({table["symbol"] for _, table in self.tables.values()})
        rules = self._rules()
        super().__init__(
            *rules["buy"],
            sells=rules["sell"],
            start=configs.draw_start(random),
            **configs.draw_settings(random),
        )
        self.started_at = self._priced_at = self.time.now()
        self.api.nonce = self.config.gemini.nonce
        self.listings = dict(self.exchange.markets)
        self.prices, self.highest = dict(PRICES), dict(PRICES)
        self.referee = Referee(self)
        self.referee.note_config(self.config)
        self.exchange.on_order = self._on_order
        self.exchange.on_cancel = lambda report: self._judge(self.referee.on_cancel, report)
        self.exchange.draw_lag = self._draw_lag
        self.luck = faults.Luck(random)

    def play(self, days):
        try:
            with exact_arithmetic():
                self.is_calm = False
                while self.time.now() < self.started_at + days * DAY:
                    self._step()
                self.referee.check_spending()
                self._calm_down()
                self._check_liveness()
                self.referee.check_spending()
                self.referee.check_books(
                    self.ledger, undisturbed=not self.counts["restore"] and not self.counts["config_edit"]
                )
        except Exception as error:
            story = "\n".join(" ".join([iso(time), *map(str, words)]) for time, words in self.history)
            replay = (
                f"replay it with: python -m tests.simulation.soak --first {self.seed} --seeds 1 --days {days}"
            )
            kind = BrokenPromise if isinstance(error, BrokenPromise) else RuntimeError
            raise kind(f"seed {self.seed}: {error}\n{story}\n{replay}") from error
        return self

    # Time.

    def later(self, seconds, action):
        heapq.heappush(self._agenda, (self.time.now() + seconds, next(self._serial), action))

    def during(self, seconds, attribute, value):
        setattr(self, attribute, value)
        self.later(seconds, lambda: setattr(self, attribute, None))

    def pass_time(self, seconds):
        end = self.time.now() + seconds
        while self._agenda and self._agenda[0][0] <= end:
            moment, _, action = heapq.heappop(self._agenda)
            self.time.advance_to(moment)
            action()
        self.time.advance_to(end)

    def _step(self):
        """Ticks come in bursts while something is happening, and far apart otherwise."""
        is_busy = self.ledger.working or self.engine.is_recovering or self.engine.trouble
        if self.random.random() < (0.75 if is_busy else 0.1):
            self.pass_time(self.random.choice([1, 6, 6, 30, 70, 320]))
        else:
            self.pass_time(self.random.uniform(0, 4 * HOUR if is_busy else 16 * HOUR))
        self._move_market()
        if not self.is_calm and self.luck.tick_faults and self.random.random() < self.luck.tick_rate:
            fault = self.random.choice(self.luck.tick_faults)
            if fault(self) is not False:
                self.note(fault.__name__)
        self._tick()

    def _tick(self):
        try:
            self.engine.tick()
            self._has_ticked = True
        except Crash:
            self.go_down()
        if self._broken:
            raise self._broken
        for event in self.events:
            require(event.kind != "bug", "engine", event.message)
            if not self.referee.any_overdue:
                require(event.kind != "late", "P1", f"an order on the exchange was given up: {event.message}")
                require(
                    event.kind != "halted",
                    "P4",
                    f"an order of the only copy was not in its ledger: {event.message}",
                )
        self.events.clear()
        if not self.engine.trouble and self._has_ticked:
            silent = [rule.name for rule in self.config.rules if not self.book(rule.name).doing.reason]
            require(not silent, "reasons", f"{silent} gave no reason")

    def note(self, kind, detail=""):
        self.counts[kind] += 1
        self.tell("FAULT", kind, detail)

    def tell(self, *words):
        self.history.append((self.time.now(), words))

    # The market.

    def _move_market(self):
        spread = 0.03 * math.sqrt((self.time.now() - self._priced_at) / DAY)
        self._priced_at = self.time.now()
        for symbol in self.symbols:
            price = self.prices[symbol] = self.prices[symbol] * math.exp(self.random.gauss(0, spread))
            self.highest[symbol] = max(self.highest[symbol], price)
            market = self.exchange.markets.get(symbol, self.listings[symbol])
            self.set_quote(symbol, quote_at(price, market.price_step))
        for order in self.live_orders():
            if self.is_calm:
                self.exchange.fill(order.order_id)
            elif self.random.random() < self.luck.fill_rate:
                self.fill_some(order)
        values = {
            "regimes.trend": self.random.choice(["falling", "sideways", "rising"]),
            "stats.zscore": self.random.gauss(0, 1),
            "levels.below": self.random.uniform(0, 0.15),
        }
        self.signals = self.frozen_signals or Signals(values, self.time.now())

    def set_quote(self, symbol, quote):
        self.exchange.set_quote(symbol, quote)
        self.quotes[symbol].append((self.time.now(), quote))

    def quotes_since(self, symbol, moment):
        for time, quote in reversed(self.quotes[symbol]):
            yield quote
            if time <= moment:
                return

    def live_orders(self):
        return [order for order in self.exchange.truly_open() if self.referee.identity(order.client_id)]

    def fill_some(self, order):
        step = self.listings[order.symbol].quantity_step
        part = (order.quantity - order.executed) * Decimal(self.random.randrange(1, 100)) / 100 // step * step
        is_partial = part > 0 and self.random.random() < 0.3
        self.exchange.fill(order.order_id, part if is_partial else None)
        if is_partial:
            self.note("partial_fill", order.client_id)

    def _draw_lag(self):
        if self.is_calm or self.random.random() >= self.luck.lag_rate:
            return 0
        self.note("lookups_lag")
        return self.random.uniform(0, self.config.gemini.settle_time / 2 - 1)

    # The network.

    def connect(self):
        client = GeminiClient if self.seed % _ALL_ON_THE_WIRE == 0 else ShortcutClient
        return client(self.config.gemini, self.clock, self.credentials, self.network)

    def _on_order(self, report):
        if self.referee.identity(report.client_id):
            self.tell("ORDER", report.client_id, report.quantity, "at", report.price)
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
        if self.random.random() < (0.05 if self.engine.is_recovering else 0.005):
            self.backups = [*self.backups[-3:], self.backup()]

    def restart(self):
        self.disk.around_commit = self._around_commit
        self._has_ticked = False
        try:
            super().restart()
        except ConfigError:
            # An old backup can take a rule for the removed one renamed. The owner does as the message says.
            self.put_back_removed()
            self.document |= self._rules()
            super().restart()
        self.ledger.on_event = self._on_event
        begun = {name for name, book in self.ledger.read_books_by_name().items() if book.calendar.schedule}
        self.never_began = {rule.name for rule in self.config.rules if not begun & {rule.name, *rule.was}}

    def _on_event(self, event):
        self.events.append(event)
        if event.kind == "recovery" and event.rule in self.never_began:
            self._judge(self.referee.check_recovered, self.ledger, self.book(event.rule))
        self.tell(event.rule or "", event.message)

    def go_down(self, disk=None):
        self.disk.rollback()
        self.pass_time(self.random.choice([0.5, 0.5, 3, 40, 600, 5 * HOUR]))
        if disk:
            self.counts["restore"] += 1
            self.disk = disk
            if self.random.random() < 0.3:
                faults.outage(self)
                self.note("outage")
        self.restart()

    # The owner.

    def _rules(self):
        rules = {"buy": [], "sell": []}
        for side, table in self.tables.values():
            rules[side].append({key: value for key, value in table.items() if value is not None})
        return rules

    def command(self, action, name=None):
        self.commands.append(Command(str(next(self._serial)), self.clock.now(), action, name))
        self.commanded_at[self.commands[-1].id] = self.time.now()

    def put_back_removed(self):
        self.tables |= self.removed
        self.removed = {}

    def reload(self):
        self.document |= self._rules()
        self.config = config_of(self.document)
        self.referee.note_config(self.config)
        if self.random.random() < 0.5:
            self.go_down()
        else:
            self.engine.reconfigure(self.config)

    def _calm_down(self):
        self.is_calm = True
        while self._agenda:
            self.pass_time(self._agenda[0][0] - self.time.now())
        for market in self.listings.values():
            self.exchange.set_market(market)
        self.put_back_removed()
        rules = self._rules()
        for table in (*rules["buy"], *rules["sell"]):
            table["enabled"] = True
            table.pop("max_price", None)
            table.pop("min_price", None)
        # Not told to the referee's history of edits: no slot's worth or time changes here.
        self.document |= rules | {"limits": {"USD": {"per_day": 100_000}}}
        self.config = config_of(self.document)
        self.engine.reconfigure(self.config)
        self.command("resume")

    def _check_liveness(self):
        calm_since = self.time.now()

        def waiting():
            fresh = [trade for trade in self.exchange.all_trades()[-200:] if trade.time >= calm_since]
            traded = {self.referee.identity(trade.client_id) for trade in fresh}
            return [
                rule.name
                for rule in self.config.rules
                if rule.name.rstrip("+") not in traded
                and not (rule.name in self.ledger.names and has_reached_total(self.book(rule.name), rule))
            ]

        # A day, since reversals of older trades are looked for daily.
        while waiting() or self.time.now() < calm_since + DAY + 7 * HOUR:
            require(self.time.now() < calm_since + 120 * DAY, "liveness", f"{waiting()} never traded again")
            self._step()
        for _ in range(3):
            self.pass_time(301)
            self._tick()
        states = {order.state for order in self.ledger.working_orders()}
        require(states <= {OrderState.LIVE}, "liveness", f"an order is still {states}")
        require(not self.engine.trouble, "liveness", self.engine.trouble)
