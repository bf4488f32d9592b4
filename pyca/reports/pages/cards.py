"""What the page shows of each rule."""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from pyca import text
from pyca.config.settings import Config
from pyca.model import DAY, ZERO
from pyca.reports import plan, rule_status
from pyca.reports.pages.activity import Activity
from pyca.reports.pages.prices import PriceLine
from pyca.reports.pages.regimes import Regimes
from pyca.reports.pages.rule_charts import MOST_RULES_WITH_ZOOM, Range, RuleCharts
from pyca.reports.pages.twin import Comparison, compare
from pyca.reports.rule_status import RuleStatus
from pyca.reports.status import Status
from pyca.rules.book import Book

_MOST_RULES_WITH_CHARTS = 30  # the page must stay small


@dataclass(frozen=True, slots=True)
class Card:
    rule: RuleStatus
    plan: str
    notes: list[tuple[str, str]]
    figures: list[tuple[str, str]]
    shares: list[tuple[str, str, float]]  # of what was granted: a name, an amount and a percentage
    comparison: Comparison | str
    ranges: list[Range] | None  # None when the page has too many rules to chart this one


@dataclass(frozen=True, slots=True)
class Cards:
    found: Status
    config: Config
    taker_rate: Decimal
    activities: dict[int, Activity]
    candles: dict[str, PriceLine]
    regimes: Regimes

    def of(self, rule: RuleStatus, start: float, end: float) -> Card:
        book, activity = rule.book, self.activities[rule.book.id]
        trades, candles = activity.trades, self.candles[book.symbol]
        quoted = PriceLine()
        if rule.mark:
            quoted = PriceLine(np.array([rule.mark.time]), np.array([float(rule.mark.price)]))
        # Where both speak for one moment the quote wins, so that charts end on the value that is shown.
        known = quoted.filled_in(candles, 0)
        priced = known if len(candles.time) else candles
        comparison = compare(book, activity, priced, float(self.config.paper.maker_fee))

        shown = candles.filled_in(PriceLine(trades.time, trades.price), DAY / 2)
        note = (
            "Where there are no candles, the line joins the fills."
            if len(shown.time) > len(candles.time)
            else ""
        )
        charts = RuleCharts(
            book,
            trades,
            quoted.filled_in(shown, 0),
            self.regimes.changes.get(book.symbol, {}),
            comparison if isinstance(comparison, Comparison) else None,
            self.config.zone,
            note,
        )
        ranges = None
        if rule in self.found.rules[:_MOST_RULES_WITH_CHARTS]:
            ranges = charts.ranges(start, end, can_zoom=len(self.found.rules) <= MOST_RULES_WITH_ZOOM)
        figures = [
            *rule_status.figures(rule),
            ("Fees saved", text.money(rule_status.fees_saved(book, self.taker_rate), book.pair.quote)),
        ]
        notes = rule_status.notes(rule, self.config.zone)
        return Card(rule, self._plan(book), notes, figures, _shares(book), comparison, ranges)

    def _plan(self, book: Book) -> str:
        # With no config file the rules are pyca's defaults, which say nothing of a real ledger.
        rules = self.config.rules if self.config.path else ()
        same = (
            rule
            for rule in rules
            if (rule.name, rule.side, rule.symbol) == (book.name, book.side, book.symbol)
        )
        return next((plan.headline(rule, self.config) for rule in same), f"{book.side} {book.symbol}")


def _shares(book: Book) -> list[tuple[str, str, float]]:
    parts = {
        "spent": book.sums.spent,
        "budget": book.sums.budget,
        "reserve": book.sums.reserve,
        "forgone": book.sums.forgone,
    }
    whole = sum(max(part, ZERO) for part in parts.values()) or 1
    return [(name, book.money(part), float(100 * max(part, ZERO) / whole)) for name, part in parts.items()]
