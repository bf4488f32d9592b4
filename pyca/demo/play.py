"""Playing a stage, into a ledger that stays for `status --demo`."""

from collections import defaultdict
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from random import Random

import numpy as np

from pyca.clock import VirtualClock
from pyca.config.settings import Config
from pyca.config.state import StatePaths
from pyca.demo.stage import Stage
from pyca.engine.engine import Engine
from pyca.errors import PycaError
from pyca.events import Happening
from pyca.exchange.paper.exchange import PaperExchange
from pyca.exchange.paper.feed import CandleFeed
from pyca.exchange.paper.markets import offline_market
from pyca.exchange.venues import offline_venue_of
from pyca.history.store import CandleStore
from pyca.ledger.files import locked, open_ledger
from pyca.ledger.rows import Mark
from pyca.ledger.writer import Ledger
from pyca.model import Event, exact_arithmetic
from pyca.signals.series import SignalHistory

# The last tick falls just short of the end, where the next slot would be.
_BEFORE_THE_END = 30


def play(
    config: Config,
    config_text: str,
    stage: Stage,
    signals: SignalHistory,
    paths: StatePaths,
    on_day: Callable[[float], None],
) -> None:
    """`on_day` is told what fraction has been played. The text is kept for the demo's page."""
    _clear(paths)
    paths.file("config.toml").write_text(config_text, "utf-8")
    clock = VirtualClock(stage.start)
    venue = offline_venue_of(config)
    exchange = venue.paper_exchange(clock, config.paper, config.paper.balances)
    feeds = []
    for symbol, candles in stage.candles.items():
        CandleStore(paths.candles).add(symbol, candles)
        exchange.set_market(offline_market(symbol, float(candles.close.min())))
        feeds.append(CandleFeed(exchange, symbol, candles.with_ranges().rows(), candles.interval_seconds))
    # The transport is the practice exchange itself, so no socket is opened.
    face = venue.face(exchange, clock, "either")
    client = venue.connect(clock, face.credentials, face.transport)
    boundaries = np.unique(np.concatenate([candles.time for candles in stage.candles.values()]))

    with open_ledger(paths) as ledger:
        ledger.set_fact("market", stage.label)
        ledger.on_event = _refuse_bugs
        engine = Engine(
            config,
            ledger,
            venue.on_paper(),
            client,
            clock,
            Random(0),
            signals=lambda symbol: signals.at(symbol, clock.now()),
        )
        moment = stage.start
        while moment < stage.end:
            clock.advance_to(moment)
            for feed in feeds:
                feed.advance(moment)
            engine.tick()
            on_day((moment - stage.start) / (stage.end - stage.start))
            # A resting order can fill in any candle.
            idle_until = moment if ledger.working else engine.idle_until()
            index = np.searchsorted(boundaries, max(idle_until, moment + 1))
            moment = int(boundaries[index]) if index < len(boundaries) else stage.end
        clock.advance_to(stage.end - _BEFORE_THE_END)
        for feed in feeds:
            feed.advance(stage.end)
        engine.tick()
        if engine.trouble:
            raise PycaError(f"the demo could not finish: {engine.trouble}")
        for symbol, candles in stage.candles.items():
            ledger.save_mark(Mark(symbol, Decimal(str(candles.close[-1])), stage.end))
        ledger.set_fact("ended_at", str(stage.end))
        _check_against(exchange, ledger)


def _clear(paths: StatePaths) -> None:
    with locked(paths):
        for database in (paths.ledger, paths.candles):
            for suffix in ("", "-wal", "-shm", "-journal"):
                Path(f"{database}{suffix}").unlink(missing_ok=True)


def _refuse_bugs(event: Event) -> None:
    if event.kind is Happening.BUG:
        raise PycaError(event.message)


def _check_against(exchange: PaperExchange, ledger: Ledger) -> None:
    """The demo says that its books equal the exchange's, so it looks."""
    differences: defaultdict[tuple[str, str, str], Decimal] = defaultdict(Decimal)
    with exact_arithmetic():
        for trade in exchange.all_trades():
            for what, amount in (
                ("coins", trade.quantity),
                ("cash", trade.price * trade.quantity),
                ("fees", trade.fee),
            ):
                differences[str(trade.symbol), trade.side, what] += amount
        for book in ledger.books.values():
            for what, amount in (
                ("coins", book.traded.filled),
                ("cash", book.traded.gross),
                ("fees", book.traded.fees),
            ):
                differences[book.symbol, book.side, what] -= amount
    if wrong := [" ".join(key) for key, difference in differences.items() if difference]:
        raise PycaError(f"the demo's books differ from its exchange's record in {', '.join(wrong)}")
