"""The page of `pyca report` and `pyca dashboard`."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import NamedTuple

from pyca import text
from pyca.config.settings import Config
from pyca.config.state import StatePaths
from pyca.errors import PycaError
from pyca.history.store import CandleStore
from pyca.ledger.files import read_ledger
from pyca.model import ZERO, Event, Side
from pyca.reports import status
from pyca.reports.pages.activity import Activity, ActivityReader
from pyca.reports.pages.prices import PriceLine, stored_prices
from pyca.reports.pages.regimes import RegimeFinder
from pyca.reports.pages.rendering import Tile, render, signed_money
from pyca.reports.rule_status import RuleStatus, fees_saved, short_time
from pyca.reports.status import Status
from pyca.rules.book import Book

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
    # Unlike an executor, this pool is not waited for, so Ctrl-C works while a plugin hangs.
    with read_ledger(paths.ledger) as ledger, ThreadPool(1) as beside:
        found = status.status_of(ledger, paths, config, now)
        books = [rule.book for rule in found.rules]
        symbols = sorted({book.symbol for book in books})
        pending_regimes = beside.apply_async(
            (finder or RegimeFinder()).find, (config, paths.candles, symbols)
        )
        reader = ActivityReader(ledger)
        activities = reader.activities(books)
        events, fills = ledger.recent_events(_RECENT), reader.recent_fills(_RECENT)
        all_books = ledger.read_books()
        taker = _taker(ledger.fact("taker_rate"), config)
        end = _last_moment(found, events, activities, now)
        starts = {book.id: _first_moment(book, activities[book.id], end) for book in books}
        problems: list[str] = []
        try:
            store, start = CandleStore(paths.candles), min(starts.values(), default=end)
            candles = {symbol: stored_prices(store, symbol, start, end) for symbol in symbols}
        except PycaError as error:
            candles = dict.fromkeys(symbols, PriceLine())
            problems.append(f"Prices come from the fills alone: {error}")
        # Matplotlib takes about as long to load as the regimes take, so it loads while they are computed.
        from pyca.reports.pages.cards import Cards

        regimes = pending_regimes.get()
    if regimes.problem and not problems:
        problems.append(f"Regimes are not shaded: {regimes.problem}")

    cards = Cards(found, config, taker.rate, activities, candles, regimes)
    return render(
        "report.html",
        refreshes=refreshes,
        status=found,
        made_at=now,
        problems=problems,
        tiles=list(_tiles(found.rules, taker)),
        cards=[cards.of(rule, starts[rule.book.id], end) for rule in found.rules],
        events=events,
        fills=[(fill, all_books[fill.rule_id]) for fill in fills],
        taker=taker,
        when=partial(short_time, zone=config.zone),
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


def _first_moment(book: Book, activity: Activity, end: float) -> float:
    return float(min([book.calendar.begins_at or end, end, *activity.trades.time[:1]]))


def _tiles(rules: Sequence[RuleStatus], taker: Taker) -> Iterator[Tile]:
    """Totals, with each quote currency apart."""
    traded = [rule for rule in rules if rule.book.traded.filled]
    for quote in dict.fromkeys(rule.book.pair.quote for rule in traded):
        group = [rule for rule in traded if rule.book.pair.quote == quote]
        buys, sells = ([rule for rule in group if rule.book.side is side] for side in (Side.BUY, Side.SELL))
        paid = sum((rule.cash for rule in buys), ZERO)
        if buys:
            yield Tile("Paid", text.money(paid, quote), f"for {_coins(buys)}")
        if buys and all(rule.mark for rule in buys):
            gain = sum((rule.value or ZERO for rule in buys), ZERO) - paid
            change = f"{signed_money(gain, quote)} ({gain / paid:+.1%})"
            yield Tile(
                "Value at the last quote",
                text.money(paid + gain, quote),
                change,
                "up" if gain >= 0 else "down",
            )
        if sells:
            yield Tile(
                "Received",
                text.money(sum((rule.cash for rule in sells), ZERO), quote),
                f"for {_coins(sells)}",
            )
        saved = sum((fees_saved(rule.book, taker.rate) for rule in group), ZERO)
        yield Tile("Fees saved", text.money(saved, quote), f"against a {text.percent(taker.rate)} taker fee")


def _coins(rules: Sequence[RuleStatus]) -> str:
    return ", ".join(
        text.money(
            sum((rule.book.traded.filled for rule in rules if rule.book.pair.base == base), ZERO), base
        )
        for base in dict.fromkeys(rule.book.pair.base for rule in rules)
    )
