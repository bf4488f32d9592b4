"""A study's rules, run through the real engine against the paper exchange."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from random import Random

import numpy as np

from pyca.backtest.study import Study, with_rules
from pyca.clock import VirtualClock
from pyca.engine.engine import Engine
from pyca.errors import PycaError
from pyca.events import Happening
from pyca.exchange.paper.feed import CandleFeed
from pyca.exchange.venues import venue_of
from pyca.ledger.memory import MemoryLedger
from pyca.ledger.rows import Grant
from pyca.ledger.writer import Ledger
from pyca.model import Event, Signals
from pyca.rules.book import Book
from pyca.rules.orders import Fill

Progress = Callable[[float], None]  # told the share of the work that is done, from 0 to 1

_PROGRESS_REPORTS = 200


def no_progress(share: float) -> None:
    pass


def part_of(progress: Progress, first: float, last: float) -> Progress:
    return lambda share: progress(first + share * (last - first))


@dataclass(frozen=True, slots=True)
class Replay:
    """What the ledger holds at the last close. Everything but `fills` is by the rule's name."""

    books: Mapping[str, Book]
    fills: Sequence[Fill]  # oldest first
    grants: Mapping[str, Sequence[Grant]]
    orders: Mapping[str, int]
    last_reasons: Mapping[str, str]  # what each rule was doing at the last candle

    def fills_of(self, name: str) -> list[Fill]:
        rule_id = self.books[name].id
        return [fill for fill in self.fills if fill.rule_id == rule_id]


class _LatestSignals:
    """The engine asks several times in one tick."""

    def __init__(self, study: Study, clock: VirtualClock) -> None:
        self._history = study.signals
        self._clock = clock
        self._known: dict[str, tuple[float, Signals]] = {}

    def __call__(self, symbol: str) -> Signals:
        now = self._clock.now()
        known = self._known.get(symbol)
        if known is None or known[0] != now:
            known = self._known[symbol] = (now, self._history.at(symbol, now))
        return known[1]


def replay(
    study: Study, progress: Progress = no_progress, *, until: float = math.inf, shortcuts: bool = True
) -> Replay:
    """The engine acts at each candle's open, and its orders are filled by the prices of that candle.

    Candles that open at `until` or later are left out.
    Without `shortcuts` it ticks at every candle, on the daemon's own ledger: the same result, more slowly.
    """
    world = _World(study, shortcuts)
    opens = np.unique(np.concatenate([[study.start], *(study.candles[each].time for each in world.symbols)]))
    count = int(np.searchsorted(opens, until))
    world.run(opens[:count].tolist(), progress)
    ledger = world.ledger
    last_reasons = {book.name: book.doing.reason for book in ledger.books.values()}

    # A last tick books the last candle's fills. With the rules off it grants no slot that could never trade.
    switched_off = (rule.model_copy(update={"enabled": False}) for rule in study.config.rules)
    world.engine.reconfigure(with_rules(study.config, switched_off))
    world.tick(int(opens[count]) if count < len(opens) else study.end)

    books = {rule.name: ledger.books[ledger.names[rule.name]] for rule in study.config.rules}
    orders = Counter(order.rule_id for order in ledger.orders())
    return Replay(
        books,
        list(ledger.fills()),
        {name: list(ledger.grants(book.id)) for name, book in books.items()},
        {name: orders[book.id] for name, book in books.items()},
        last_reasons,
    )


class _World:
    def __init__(self, study: Study, shortcuts: bool) -> None:
        config = study.config
        self._shortcuts = shortcuts
        self._clock = clock = VirtualClock(study.start)
        venue = venue_of(config).on_paper()
        self._exchange = exchange = venue.paper_exchange(clock, config.paper, config.paper.balances)
        self.symbols = sorted({rule.symbol for rule in config.rules})
        self._feeds = []
        for symbol in self.symbols:
            exchange.set_market(study.markets[symbol])
            self._feeds.append(CandleFeed(exchange, symbol, study.candles[symbol].rows(), study.interval))

        self.ledger = MemoryLedger() if shortcuts else Ledger.in_memory()
        self.ledger.on_event = self._hear
        self._bug: str | None = None
        signals = _LatestSignals(study, clock)
        listed = with_rules(config, (*config.rules, *study.floors))
        self.engine = Engine(listed, self.ledger, venue, exchange, clock, Random(0), signals=signals)

    def _hear(self, event: Event) -> None:
        if event.kind is Happening.BUG:
            self._bug = event.message

    def _move_to(self, now: int) -> None:
        self._clock.advance_to(now)
        for feed in self._feeds:
            feed.advance(now)

    def tick(self, now: int) -> None:
        self._move_to(now)
        self.engine.tick()
        if problem := self._bug or self.engine.trouble:
            raise PycaError(f"the replay failed, so it has no result: {problem}")

    def run(self, opens: list[int], progress: Progress) -> None:
        index = reported = 0
        while index < len(opens):
            self.tick(opens[index])
            index = self._next_busy(opens, index + 1) if self._shortcuts else index + 1
            if (index - reported) * _PROGRESS_REPORTS >= len(opens):
                reported = index
                progress(index / len(opens))

    def _next_busy(self, opens: list[int], first: int) -> int:
        last = bisect_left(opens, self.engine.idle_until(), first)
        trades = self._exchange.trade_count
        for index in range(first, last) if self.ledger.working else ():
            self._move_to(opens[index])
            if self._exchange.trade_count > trades:
                return index
        return last
