"""The detail that a rule's row opens to."""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from pyca import text
from pyca.config.rules import Rule
from pyca.config.settings import Config
from pyca.model import DAY, ZERO, Side
from pyca.reports import rule_status
from pyca.reports.pages.activity import Activity
from pyca.reports.pages.charts import Charts, Columns, charts_of
from pyca.reports.pages.prices import PriceLine
from pyca.reports.pages.regimes import Regimes
from pyca.reports.pages.twin import Comparison, compare, is_plain
from pyca.reports.rule_status import RuleStatus
from pyca.reports.status import Status
from pyca.rules.book import Book

_ROOM_FOR_CHARTS = 2_000_000  # bytes, so that the page stays under 3 MB with the library
_PLAIN = "It has no discount, price bound or tilt, so there is no lead to show."
_UNKNOWN = "This rule is not in the config that was read, so pyca cannot tell whether it timed the market."
_NO_ROOM = "This rule has no charts, to keep the page small."


@dataclass(frozen=True, slots=True)
class Card:
    rule: RuleStatus
    planned: Rule | None
    notes: list[tuple[str, str]]
    figures: list[tuple[str, str]]
    caveat: str
    shares: list[tuple[str, str, float]]  # of what was granted: a name, an amount and a percentage
    comparison: Comparison | str  # or why there is none
    charts: Charts | str | None


@dataclass(slots=True)
class Cards:
    found: Status
    config: Config
    taker_rate: Decimal
    activities: dict[int, Activity]
    candles: dict[str, PriceLine]
    regimes: Regimes
    end: float
    room: int = _ROOM_FOR_CHARTS

    def of(self, rule: RuleStatus) -> Card:
        book, activity, planned = rule.book, self.activities[rule.book.id], self._planned(rule.book)
        candles, quoted = self.candles[book.symbol], PriceLine()
        if rule.mark:
            quoted = PriceLine(np.array([rule.mark.time]), np.array([float(rule.mark.price)]))
        comparison: Comparison | str = _PLAIN if planned else _UNKNOWN
        if (planned and not is_plain(planned)) or activity.was_tilted:
            # Where both speak for one moment the quote wins, so that charts end on the value that is shown.
            priced = quoted.filled_in(candles, 0) if len(candles.time) else candles
            comparison = compare(book, activity, priced, float(self.config.paper.maker_fee))
        saved = text.money(rule_status.fees_saved(book, self.taker_rate), book.pair.quote)
        return Card(
            rule,
            planned,
            rule_status.notes(rule, self.found.zone),
            [*rule_status.figures(rule), ("Fees saved", saved)],
            self._caveat(book),
            _shares(book),
            comparison,
            self._charts(book, quoted, comparison if isinstance(comparison, Comparison) else None),
        )

    def _planned(self, book: Book) -> Rule | None:
        # With no config file and no daemon, the rules are pyca's defaults, which say nothing of a real ledger.
        rules = self.config.rules if self.config.path or self.found.is_running else ()
        wanted = (book.name, book.side, book.symbol)
        return next((rule for rule in rules if (rule.name, rule.side, rule.symbol) == wanted), None)

    def _caveat(self, book: Book) -> str:
        sales = (rule.book for rule in self.found.rules if rule.book.side is Side.SELL)
        is_sold = any(sale.traded.filled and sale.pair.base == book.pair.base for sale in sales)
        if book.side is Side.BUY and book.traded.filled and is_sold:
            return "Value here is that of all this rule bought, sold since or not. What you still hold is at the top."
        return ""

    def _charts(self, book: Book, quoted: PriceLine, comparison: Comparison | None) -> Charts | str | None:
        if self.room <= 0:
            return _NO_ROOM
        activity, candles = self.activities[book.id], self.candles[book.symbol]
        trades = activity.trades
        joined = candles.filled_in(PriceLine(trades.time, trades.price), DAY / 2)
        note = "Where there are no candles, the line joins the fills." * (
            len(joined.time) > len(candles.time)
        )
        prices = quoted.filled_in(joined, 0)
        # A young rule is shown with the week before it, where that is known.
        lead_in = np.maximum(prices.time[:1], self.end - 7 * DAY)
        start = min([first_moment(book, activity, self.end), *lead_in])
        columns = Columns.over(start, self.end, self.found.zone)
        regimes = self.regimes.changes.get(book.symbol, {})
        charts = charts_of(book, columns, trades, prices, regimes, comparison, note)
        self.room -= len(charts.series) if charts else 0
        return charts if self.room >= 0 else _NO_ROOM


def first_moment(book: Book, activity: Activity, end: float) -> float:
    return float(min([book.calendar.begins_at or end, end, *activity.trades.time[:1]]))


def _shares(book: Book) -> list[tuple[str, str, float]]:
    parts = {
        "spent": book.sums.spent,
        "budget": book.sums.budget,
        "reserve": book.sums.reserve,
        "forgone": book.sums.forgone,
    }
    whole = sum(max(part, ZERO) for part in parts.values()) or 1
    return [(name, book.money(part), float(100 * max(part, ZERO) / whole)) for name, part in parts.items()]
