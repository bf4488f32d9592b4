"""A study's rules, run through the real engine against the paper exchange."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random

import numpy as np

from pyca.backtest.study import Study, with_rules
from pyca.clock import VirtualClock
from pyca.engine.engine import Engine
from pyca.errors import PycaError
from pyca.exchange.paper.exchange import PaperExchange
from pyca.exchange.paper.feed import CandleFeed
from pyca.ledger.rows import Grant
from pyca.ledger.writer import Ledger
from pyca.model import Event, FeeRates, Signals, Trade
from pyca.rules.book import Book, Fill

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


class _SettledExchange(PaperExchange):
    """Lists each trade once. The engine reads old trades again to find reversals, and a replay has none."""

    _listed = 0

    def trades(self, since: float) -> Iterator[Trade]:
        first, self._listed = self._listed, len(self._trades)
        return iter(self._trades[first:])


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


def replay(study: Study, progress: Progress = no_progress) -> Replay:
    """The engine acts at each candle's open; orders are filled by the prices of that candle."""
    config = study.config
    clock = VirtualClock(study.start)
    fees = FeeRates(config.paper.maker_fee, config.paper.taker_fee)
    exchange = _SettledExchange(clock, fees, config.paper.balances)
    symbols = sorted({rule.symbol for rule in config.rules})
    feeds = []
    for symbol in symbols:
        exchange.set_market(study.markets[symbol])
        feeds.append(CandleFeed(exchange, symbol, study.candles[symbol].rows(), study.interval))

    ledger = Ledger.in_memory()
    failures: list[Event] = []
    ledger.on_event = lambda event: failures.append(event) if event.kind == "bug" else None
    engine = Engine(
        config, ledger, exchange, clock, Random(0), signals=_LatestSignals(study, clock), is_paper=True
    )

    def tick(now: int) -> None:
        clock.advance_to(now)
        for feed in feeds:
            feed.advance(now)
        engine.tick()
        if problem := failures[0].message if failures else engine.trouble:
            raise PycaError(f"the replay failed, so it has no result: {problem}")

    opens = np.unique(np.concatenate([[study.start], *(study.candles[symbol].time for symbol in symbols)]))
    for now in _busy_times(opens.tolist(), engine, progress):
        tick(now)
    last_reasons = {book.name: book.reason for book in ledger.books.values()}
    # A last tick books the last candle's fills. With the rules off it grants no slot that could never trade.
    engine.reconfigure(
        with_rules(config, (rule.model_copy(update={"enabled": False}) for rule in config.rules))
    )
    tick(study.end)

    books = {book.name: book for book in ledger.books.values()}
    orders = Counter(order.rule_id for order in ledger.orders())
    return Replay(
        books,
        list(ledger.fills()),
        {name: list(ledger.grants(book.id)) for name, book in books.items()},
        {name: orders[book.id] for name, book in books.items()},
        last_reasons,
    )


def _busy_times(opens: list[int], engine: Engine, progress: Progress) -> Iterator[int]:
    index = reported = 0
    while index < len(opens):
        yield opens[index]
        index = bisect_left(opens, engine.idle_until(), index + 1)
        if (index - reported) * _PROGRESS_REPORTS >= len(opens):
            reported = index
            progress(index / len(opens))
