"""The three charts of one rule: its price and fills, its cost against value, and its lead over plain DCA."""

from dataclasses import dataclass
from datetime import tzinfo

import numpy as np

from pyca import text
from pyca.model import DAY, HOUR, MINUTE, Side
from pyca.reports.pages.activity import Floats, Trades
from pyca.reports.pages.charts import Chart, Plot
from pyca.reports.pages.prices import PriceLine
from pyca.reports.pages.regimes import Changes, mostly_on
from pyca.reports.pages.twin import Comparison
from pyca.rules.book import Book

MOST_RULES_WITH_ZOOM = 6  # each range is drawn ahead of time, which costs time and bytes
_MOST_DOTS = 140
_SHADED_COLUMNS = 250
# Whole units, so that each dot of a regular rule stands for the same number of slots.
_DOT_SPANS = (MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, *(days * DAY for days in (1, 3, 7, 14, 28, 91, 364)))
_REGIME_LABELS = {"falling": "Falling", "rising": "Rising", "wild": "Wild swings"}
_RANGES = (("1 year", 365 * DAY), ("90 days", 90 * DAY), ("7 days", 7 * DAY))


@dataclass(frozen=True, slots=True)
class Range:
    label: str
    price: Chart | None
    value: Chart | None
    lead: Chart | None


@dataclass(frozen=True, slots=True)
class RuleCharts:
    book: Book
    trades: Trades
    prices: PriceLine
    regimes: Changes
    comparison: Comparison | None
    zone: tzinfo
    price_note: str = ""

    def ranges(self, start: float, end: float, *, can_zoom: bool) -> list[Range]:
        """The whole span first."""
        shorter = [(label, end - length) for label, length in _RANGES if 1.5 * length < end - start]
        return [
            Range(label, self._price(since, end), self._value(since, end), self._lead(since, end))
            for label, since in (("All", start), *(shorter[:2] if can_zoom else ()))
        ]

    def _plot(self, title: str, start: float, end: float) -> Plot:
        return Plot(title, self.book.pair.quote, start, end, self.zone)

    def _price(self, start: float, end: float) -> Chart | None:
        if len(self.prices.time) < 2 and not len(self.trades.time):
            return None
        # A young rule is shown with the week before it, where that is known.
        start = min(start, max(end - 7 * DAY, self.prices.time[0]))
        plot = self._plot(f"Price of {self.book.pair.base or self.book.symbol}", start, end)
        edges = np.linspace(plot.start, plot.end, _SHADED_COLUMNS + 1)
        for regime, changes in self.regimes.items():
            height = 0.025 if regime == "wild" else 1
            plot.shade(regime, _REGIME_LABELS[regime], edges, mostly_on(changes, edges), height)
        plot.line("price", "Price", self.prices.at)
        plot.line(
            "cost dashed", "Average cost" if self.book.side is Side.BUY else "Average price", self._average
        )
        notes = (self._mark_fills(plot), self.price_note)
        return plot.finish(" ".join(filter(None, notes)), may_be_log=True)

    def _average(self, moments: Floats) -> Floats:
        coins = self.trades.total(self.trades.quantity, moments)
        return self.trades.cash(self.book.side.sign, moments) / np.where(coins > 0, coins, np.nan)

    def _mark_fills(self, plot: Plot) -> str:
        trades = self.trades.since(plot.start)
        if not len(trades.time):
            return ""
        fitting = (span for span in _DOT_SPANS if plot.end - plot.start <= _MOST_DOTS * span)
        span = next(fitting, _DOT_SPANS[-1])
        if len(trades.time) <= _MOST_DOTS:
            dot = np.arange(len(trades.time))
        else:
            dot = np.unique((trades.time - trades.time[0] + span / 7) // span, return_inverse=True)[1]
        coins, gross = np.bincount(dot, trades.quantity), np.bincount(dot, trades.gross)
        times = np.bincount(dot, trades.time) / np.bincount(dot)
        amounts = coins if self.book.in_coins else gross
        sizes = np.digitize(amounts / np.median(amounts), (0.62, 1.38))
        side = self.book.side
        for size, style in enumerate((f"{side} small", f"{side}", f"{side} large")):
            label = f"{side.capitalize()}s" if size == np.bincount(sizes).argmax() else None
            plot.dots(style, label, times[sizes == size], (gross / coins)[sizes == size])
        length = text.counted(span // DAY, "day") if span >= DAY else text.duration(span)
        joined = f"Each dot joins the fills of {length}." if len(times) < len(dot) else ""
        return f"{joined} Larger dots traded more.".strip() if np.ptp(sizes) else joined

    def _value(self, start: float, end: float) -> Chart | None:
        trades, is_buy = self.trades, self.book.side is Side.BUY
        if not len(trades.time):
            return None
        plot = self._plot("Cost against value" if is_buy else "Proceeds against keeping", start, end)
        plot.line(
            "cost",
            "Paid" if is_buy else "Received",
            lambda at: trades.cash(self.book.side.sign, at),
            area=True,
        )
        plot.line(
            self.book.side,
            "Value" if is_buy else "Value if kept",
            lambda at: trades.total(trades.quantity, at) * self.prices.at(at),
        )
        return plot.finish()

    def _lead(self, start: float, end: float) -> Chart | None:
        comparison = self.comparison
        if comparison is None or comparison.slots < 2:
            return None
        plot = self._plot("Lead over plain DCA", max(start, comparison.start), end)
        plot.line("lead", "Lead", lambda at: comparison.lead_at(at, self.prices.at(at)).round(8), area=True)
        return plot.finish(reach=comparison.stake / 10_000)  # so that rounding does not look like a lead
