"""The page of `pyca report` and `pyca dashboard`."""

from collections.abc import Sequence
from decimal import Decimal
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import NamedTuple

from pyca.config.settings import Config
from pyca.config.state import StatePaths
from pyca.errors import PycaError
from pyca.history.store import CandleStore
from pyca.ledger.files import read_ledger, read_ledger_if_any
from pyca.model import ZERO, Event
from pyca.reports.pages.activity import Activity, ActivityReader
from pyca.reports.pages.cards import Cards, first_moment
from pyca.reports.pages.prices import PriceLine, stored_prices
from pyca.reports.pages.regimes import RegimeFinder
from pyca.reports.pages.rendering import Tile, chart_library, render
from pyca.reports.pages.rows import row_of
from pyca.reports.rule_status import fees_saved, short_time
from pyca.reports.savings import Savings, worth_in_words
from pyca.reports.status import Status, status_of

_RECENT = 60


class Taker(NamedTuple):
    rate: Decimal
    source: str


def build_page(
    paths: StatePaths,
    config: Config,
    now: float,
    *,
    finder: RegimeFinder | None = None,
    refreshes: bool = False,
) -> str:
    # A plan's ledger that has gone missing must not look like one with no trades.
    opened = read_ledger_if_any if config.only_withdraws else read_ledger
    # Unlike an executor, this pool is not waited for, so Ctrl-C works while a plugin hangs.
    with opened(paths.ledger) as ledger, ThreadPool(1) as beside:
        all_books = ledger.read_books()
        # First, since they take the longest.
        traded = sorted({book.symbol for book in all_books.values()})
        pending_regimes = beside.apply_async((finder or RegimeFinder()).find, (config, paths.candles, traded))
        found = status_of(ledger, paths, config, now)
        books = [rule.book for rule in found.rules]
        symbols = sorted({book.symbol for book in books})
        reader = ActivityReader(ledger)
        activities = reader.activities(books)
        events, fills = ledger.recent_events(_RECENT), reader.recent_fills(_RECENT)
        taker = _taker(ledger.fact("taker_rate"), config)
        end = _last_moment(found, events, activities, now)
        start = min((first_moment(book, activities[book.id], end) for book in books), default=end)
        problems: list[str] = []
        try:
            store = CandleStore.of(paths)
            candles = {symbol: stored_prices(store, symbol, start, end) for symbol in symbols}
        except PycaError as error:
            candles = dict.fromkeys(symbols, PriceLine())
            problems.append(f"Prices come from the fills alone: {error}")
        chart_library()  # while the regimes are computed
        regimes = pending_regimes.get()
    if regimes.problem and not problems:
        problems.append(f"Regimes are not shaded: {regimes.problem}")

    cards = Cards(found, config, taker.rate, activities, candles, regimes, end)
    when = partial(short_time, zone=found.zone)
    return render(
        "report.html",
        refreshes=refreshes,
        has_charts=True,
        status=found,
        made_at=when(now),
        problems=problems,
        savings=[(each, _tiles(each), _fees_saved(each.currency, found, taker)) for each in found.savings],
        rows=[row_of(group, cards) for group in found.groups],
        events=sorted([*events, *found.wallet.events[-_RECENT:]], key=lambda event: -event.time)[:_RECENT],
        fills=[(fill, all_books[fill.rule_id]) for fill in fills],
        taker=taker,
        when=when,
        worth=partial(worth_in_words, now=found.now, zone=found.zone),
    )


def _taker(recorded: str | None, config: Config) -> Taker:
    if recorded:
        return Taker(Decimal(recorded), "the taker rate that pyca last read")
    return Taker(config.paper.taker_fee, "`taker_fee` under `[paper]`, as the ledger holds no taker rate")


def _last_moment(
    found: Status, events: Sequence[Event], activities: dict[int, Activity], now: float
) -> float:
    """Where the ledger's story ends, which for a demo or a stopped daemon is far from now."""
    moments = [rule.mark.time for rule in found.rules if rule.mark]
    moments += [float(each.trades.time[-1]) for each in activities.values() if len(each.trades.time)]
    moments += [float(each.grants["time"][-1]) for each in activities.values() if len(each.grants)]
    if found.ended_at is not None:
        moments.append(found.ended_at)
    elif found.is_running and not found.is_demo:
        moments.append(now)
    return max(moments, default=events[0].time if events else now)


def _tiles(savings: Savings) -> list[Tile]:
    """The figures that `status` opens with."""
    *figures, gain = savings.figures
    tone = "" if not savings.gain else "up" if savings.gain > 0 else "down"
    return [*(Tile(*figure) for figure in figures), Tile(*gain, savings.gain_percent, tone)]


def _fees_saved(currency: str, found: Status, taker: Taker) -> Decimal:
    books = (rule.book for rule in found.rules if rule.book.pair.quote == currency)
    return sum((fees_saved(book, taker.rate) for book in books), ZERO)
