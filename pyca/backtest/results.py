"""What a backtest and a search found, for whoever prints or draws it."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from pyca.backtest.replay import Replay
from pyca.backtest.study import Study
from pyca.backtest.wealth import Summary, Wealth
from pyca.rules.book import Book

BASIS_POINTS = 10_000


@dataclass(frozen=True, slots=True)
class Outcome:
    """What one rule traded. `granted`, `spent` and `idle` are in the book's unit; the rest is cash."""

    granted: Decimal
    spent: Decimal
    filled: Decimal  # coins
    gross: Decimal
    fees: Decimal
    fees_saved: Decimal  # against paying the taker fee
    fills: int
    average_price: Decimal | None  # after fees: what a coin cost, or brought
    gain: Decimal  # wealth at the last close, less what it would be with no trade
    seconds_to_fill: float | None  # the median, from a slot to its fill

    @property
    def idle(self) -> Decimal:
        return self.granted - self.spent


@dataclass(frozen=True, slots=True)
class YearResult:
    """One calendar year's own grants and fills, valued at that year's last close."""

    year: int
    last_close: Decimal
    outcome: Outcome
    twin: Outcome
    edge_bps: float
    lead_percent: float


@dataclass(frozen=True, slots=True)
class ClauseResult:
    """What one `when` did, in slots."""

    when: str  # its conditions, in words
    matched: int
    first: int  # no earlier clause matched too
    applied: int  # it came first, and changed the slot's size or discount
    moved: Decimal  # what it drew from the reserve; negative for what it saved
    finding: str | None  # why it had no effect, or much less than it seems to


@dataclass(frozen=True, slots=True)
class RuleResult:
    book: Book  # name, side, symbol, base, quote, and the final sums
    last_close: Decimal
    outcome: Outcome
    twin: Outcome
    orders: int
    twin_orders: int
    edge_bps: float
    lump_sum: Outcome  # all that was granted, traded at the first slot
    lump_sum_edge_bps: float
    years: Sequence[YearResult]
    last_reason: str
    summary: Summary
    slots: int
    clauses: Sequence[ClauseResult]
    findings: Sequence[str]  # about its tilt, for its owner


@dataclass(frozen=True, slots=True)
class CoinShare:
    """One coin of a basket. A share is its part of what the basket's coins are worth at the last close."""

    rule: RuleResult
    weight: float
    share: float
    twin_share: float


@dataclass(frozen=True, slots=True)
class BasketResult:
    """Its members' outcomes together, which have no `filled` or `average_price`, since the coins differ."""

    name: str
    coins: Sequence[CoinShare]
    outcome: Outcome
    twin: Outcome  # with fixed weights
    lump_sum: Outcome
    edge_bps: float
    lump_sum_edge_bps: float
    summary: Summary

    @property
    def off_weights(self) -> float:
        """The part of its worth that would have to change coins to meet the weights."""
        return sum(abs(coin.share - coin.weight) for coin in self.coins) / 2

    @property
    def twin_off_weights(self) -> float:
        return sum(abs(coin.twin_share - coin.weight) for coin in self.coins) / 2


@dataclass(frozen=True, slots=True)
class Window:
    """The plan started afresh at `start`."""

    start: int
    end: int
    wealth: Wealth


@dataclass(frozen=True, slots=True)
class Windows:
    length: int
    step: int
    each: Sequence[Window]

    def _leads(self) -> list[float]:
        """To the hundredths that are shown, so that rounding dust wins nothing."""
        return [round(window.wealth.lead_percent, 2) for window in self.each]

    @property
    def won(self) -> int:
        return sum(lead > 0 for lead in self._leads())

    @property
    def lost(self) -> int:
        return sum(lead < 0 for lead in self._leads())

    @property
    def median_percent(self) -> float:
        return statistics.median(window.wealth.lead_percent for window in self.each)

    @property
    def best(self) -> Window:
        return max(self.each, key=lambda window: window.wealth.lead_percent)

    @property
    def worst(self) -> Window:
        return min(self.each, key=lambda window: window.wealth.lead_percent)

    @property
    def separate(self) -> int:
        """How many of them can be picked that share no day."""
        count, free_from = 0, 0
        for window in self.each:
            if window.start >= free_from:
                count, free_from = count + 1, window.end
        return count


@dataclass(frozen=True, slots=True, eq=False)
class BacktestResult:
    study: Study  # config, candles, signals, start, end and warnings
    replay: Replay  # books, fills and grants
    twin_replay: Replay
    rules: Sequence[RuleResult]
    assumptions: Sequence[str]
    baskets: Sequence[BasketResult]  # their members are among the rules too
    totals: Sequence[Summary]  # one for each currency, since none is converted
    windows: Windows | None = None


class Verdict(StrEnum):
    BEATS_PLAIN = "beats_plain"
    NO_EDGE = "no_edge"
    NOT_REPEATED = "not_repeated"  # significant over the whole span, but it lost when walking forward
    NOT_TIMING = "not_timing"  # ahead, but perhaps by drift, by fees on cash left idle, or by the fill model
    NOT_EVERYWHERE = "not_everywhere"  # it passed on its own market, and did not hold on another
    TOO_LITTLE_HISTORY = "too_little_history"


Setting = Mapping[str, str]  # from an axis's key to its value, as `--vary` spells them


@dataclass(frozen=True, slots=True)
class AxisValues:
    key: str  # such as "daily-btc.when.0.pace"
    values: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Fold:
    """A setting chosen on everything before `start`, and scored from there to `end`."""

    start: int
    end: int
    setting: Setting
    past_edge_bps: float
    edge_bps: float
    past_lead_percent: float
    lead_percent: float


@dataclass(frozen=True, slots=True)
class Neighbour:
    """The best setting with one key moved to the next value."""

    key: str
    value: str
    edge_bps: float
    lead_percent: float


class Showing(StrEnum):
    """How one setting did on one market."""

    HOLDS = "holds"  # ahead of plain DCA, by more than luck
    MAY_BE_LUCK = "may_be_luck"
    NOT_AHEAD = "not_ahead"
    TOO_LITTLE_HISTORY = "too_little_history"


@dataclass(frozen=True, slots=True)
class MarketResult:
    """The best setting on one market, or on a basket's markets together."""

    symbol: str
    chosen_here: bool
    start: int
    end: int
    edge_bps: float
    lead_percent: float
    p_value: float
    showing: Showing


@dataclass(frozen=True, slots=True, eq=False)
class TuneResult:
    study: Study  # with the best setting in its config
    axes: Sequence[AxisValues]
    edges_bps: NDArray[np.float64]  # of every setting over the whole span; one dimension for each axis
    leads_percent: NDArray[np.float64]  # likewise
    best_index: tuple[int, ...]
    best: Setting
    best_edge_bps: float  # over the whole span: in sample, so flattered by the search
    best_wealth: Wealth
    config_lines: Sequence[str]  # the best setting, to paste
    neighbours: Sequence[Neighbour]
    folds: Sequence[Fold]
    edge_bps: float  # out of sample, over all folds
    lead_percent: float  # likewise
    detectable_lead_percent: float | None  # what a typical setting needs to pass 4 times in 5
    p_value: float
    periods: int
    verdict: Verdict
    notes: Sequence[str]  # how the settings were run, and what to keep in mind
    markets: Sequence[MarketResult]

    @property
    def beats_plain(self) -> bool:
        return self.verdict is Verdict.BEATS_PLAIN
