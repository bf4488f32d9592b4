"""From each setting's tallies to its edge, the setting to choose, and whether that is more than luck."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pyca.backtest import spa
from pyca.backtest.results import BASIS_POINTS, Verdict
from pyca.backtest.scoring import (
    EARLIER_COINS,
    EARLIER_GROSS,
    GAINS,
    GRANTS,
    INPUTS,
    MOST_PERIODS,
    OUTPUTS,
    PADDED_RESAMPLES,
    SCORED_GRANTS,
    TIMING,
    WHOLE,
    Digest,
    Spans,
)
from pyca.backtest.spa import SIGNIFICANCE
from pyca.backtest.study import Study
from pyca.backtest.tape import AT_CLOSE, COINS, GRANTED, GROSS, GROSS_SECONDS, Floats
from pyca.config.rules import Rule
from pyca.model import DAY
from pyca.rules.schedule import Schedule

LEAST_EDGE_BPS = 1.0  # the kernel is held to the engine no closer than this, so less counts as none
_AS_PLAIN_BPS = 0.01  # a setting whose scores move less trades as its twin does
FOLDS = 5
LEAST_PERIODS = 20
SHORTEST_PERIOD = 7 * DAY
LEAST_SLOTS_PER_PERIOD = 2


def period_edges(study: Study, rules: Sequence[Rule]) -> list[int]:
    """Equal periods over the time in which these rules run; one more edge than there are periods."""
    schedules = [Schedule.of(rule, study.config) for rule in rules]
    start = min(max(each.start or 0, study.start) for each in schedules)
    end = max(max(min(each.end or study.end, study.end) for each in schedules), start + 1)
    slots = max(map(study.slot_count, rules))
    count = max(min(MOST_PERIODS, (end - start) // SHORTEST_PERIOD, slots // LEAST_SLOTS_PER_PERIOD), 1)
    return [start + (end - start) * edge // count for edge in range(count + 1)]


class Choice(NamedTuple):
    """What the periods up to some time say."""

    number: int
    edge_bps: float
    p_value: float
    p_value_of_whole_gain: float
    has_enough_history: bool
    detectable_bps: float | None  # for the median of the settings that are not plain


class Step(NamedTuple):
    """One fold of the walk forward."""

    first: int  # periods
    stop: int
    choice: Choice
    edge_bps: float


class Judgement(NamedTuple):
    verdict: Verdict
    choice: Choice
    steps: list[Step]
    edge_bps: float  # out of sample


@dataclass(frozen=True, slots=True)
class _Market:
    sign: int
    in_coins: bool
    prices: Floats  # at each edge of the periods
    last_close: float
    total: float


class Judge:
    """Differences are from the twin, by setting, rule, period and field."""

    def __init__(self, study: Study, rules: Sequence[Rule], edges: Sequence[int]) -> None:
        self.periods = len(edges) - 1
        self._period_seconds = (edges[-1] - edges[0]) / self.periods
        self._fee = float(study.config.paper.maker_fee)
        self._markets = []
        for rule in rules:
            candles = study.candles_of(rule)
            prices = np.append(candles.open[0], candles.close)[np.searchsorted(candles.time, edges)]
            total = np.inf if rule.total is None else float(rule.total * rule.weight)
            self._markets.append(
                _Market(rule.side.sign, bool(rule.amount.coin), prices, candles.close[-1], total)
            )
        self._stops = sorted({self.periods * part // (FOLDS + 1) for part in range(1, FOLDS + 2)} - {0})

    def spans(self) -> Spans:
        """What is asked of every setting: its record up to each fold, and up to the end."""
        rates = np.zeros((len(self._stops), len(self._markets), self.periods, OUTPUTS, INPUTS))
        weights = np.zeros((len(self._stops), MOST_PERIODS, PADDED_RESAMPLES), np.float32)
        loser_ratios = np.full(len(self._stops), np.nan)
        for span, stop in enumerate(self._stops):
            rates[span, :, :stop] = [self._rates(market, stop) for market in self._markets]
            if stop >= LEAST_PERIODS:
                weights[span, :stop, : 2 * spa.RESAMPLES] = spa.weights_of(stop)
                loser_ratios[span] = spa.loser_ratio(stop)
        return Spans(np.array(self._stops), rates, weights, loser_ratios, LEAST_EDGE_BPS)

    def edges_bps(self, differences: Floats, first: int = 0, stop: int | None = None) -> Floats:
        """The edge of the trades in these periods, valued at their end; by default, at the last close."""
        return _share_bps(*self._gains_and_grants(differences, first, stop))

    def _gains_and_grants(self, differences: Floats, first: int, stop: int | None) -> tuple[Floats, Floats]:
        gains, grants = np.zeros((2, len(differences)))
        for place, market in enumerate(self._markets):
            sums = differences[:, place, first:stop].sum(axis=1)
            price = market.last_close if stop is None else market.prices[stop]
            gains += market.sign * (sums[:, COINS] * price - sums[:, GROSS]) - self._fee * sums[:, GROSS]
            grants += sums[:, GRANTED] * (price if market.in_coins else 1)
        return gains, grants

    def wealth(self, ours: Floats, twins: Floats, stop: int | None = None) -> tuple[Floats, Floats]:
        """Final wealth and the twin's, as `backtest.wealth` has them, from tallies summed over periods.

        The tallies are by setting, rule and field. They are valued at `stop`; by default, at the last close.
        """
        both = np.stack([ours, twins])
        wealth = np.zeros(both.shape[:2])
        for place, market in enumerate(self._markets):
            price = market.last_close if stop is None else market.prices[stop]
            coins, gross = both[:, :, place, COINS], both[:, :, place, GROSS]
            # The last slot may go beyond a `total`, and a setting may have a larger one than the config.
            traded = coins[1] if market.in_coins else gross[1] * (1 + self._fee)
            granted = np.minimum(twins[:, place, GRANTED], np.maximum(market.total, traded))
            if market.sign > 0:
                wealth += np.maximum(granted, gross[0] * (1 + self._fee))
            else:
                wealth += price * np.maximum(granted if market.in_coins else coins[1], coins[0])
            wealth += market.sign * (coins * price - gross) - self._fee * gross
        return wealth[0], wealth[1]

    def _rates(self, market: _Market, stop: int) -> Floats:
        """The scores are each period's gain over the twin, against a period's grants: whole, and from timing.

        A gain is that of the period's own trades, plus the return on whatever lead or lag the setting
        brought into it. Earlier gains are not reinvested, so that no one period outweighs the rest. Where
        prices cannot be foreseen it has a mean of 0, whatever came before, but for fees and fills.

        Timing leaves out those fees, and prices each fill at its candle's close: where prices move in jumps,
        the fill model alone gives a ladder a few bps over an order at the bid. It also leaves out what the
        mean return paid for holding more, or less, than the twin.
        """
        opening, closing = market.prices[:stop], market.prices[1 : stop + 1]
        returns = closing / opening - 1
        lead, lead_price = (EARLIER_COINS, opening) if market.in_coins else (EARLIER_GROSS, 1)
        rates = np.zeros((OUTPUTS, INPUTS, stop))
        rates[[WHOLE, TIMING], COINS] = market.sign * closing
        rates[WHOLE, lead] = market.sign * lead_price * returns
        rates[WHOLE, GROSS] = -(market.sign + self._fee)
        rates[TIMING, lead] = market.sign * lead_price * (returns - returns.mean())
        rates[TIMING, AT_CLOSE] = -market.sign
        rates[TIMING, GROSS_SECONDS] = -market.sign * returns.mean() / self._period_seconds
        # A rule sized in coins is scored in coins, or its dearest years would outweigh the rest.
        rates *= opening[0] / opening if market.in_coins else 1
        rates[SCORED_GRANTS, GRANTED] = (opening[0] if market.in_coins else 1) / stop

        price = market.last_close if stop == self.periods else market.prices[stop]
        rates[GAINS, COINS], rates[GAINS, GROSS] = market.sign * price, -(market.sign + self._fee)
        rates[GRANTS, GRANTED] = price if market.in_coins else 1
        return rates.transpose(2, 0, 1)

    def _choose(self, digest: Digest, span: int) -> Choice:
        """The highest edge that is significant; failing that, the steadiest. It reads only this span.

        The highest of all is mostly whichever setting took the largest risk and was lucky.
        """
        periods, edges = self._stops[span], digest.edges_bps[:, span].copy()
        means, spreads = digest.means[:, span].T.copy(), digest.spreads[:, span].T.copy()
        has_enough_history = bool(digest.has_grants[:periods].sum() >= LEAST_PERIODS)
        of_whole_gain = p_values = np.ones(len(edges))
        detectable_bps = None
        if has_enough_history:
            records = zip(means - LEAST_EDGE_BPS, spreads, digest.best_by_luck[span], strict=True)
            whole, timing = (spa.against_luck(*record, periods) for record in records)
            of_whole_gain = np.where(edges > 0, whole.p_values, 1.0)
            p_values = np.maximum(of_whole_gain, timing.p_values)
            detectable = np.maximum(whole.detectable, timing.detectable)
            if (differs := detectable > _AS_PLAIN_BPS).any():
                detectable_bps = LEAST_EDGE_BPS + float(np.median(detectable[differs]))

        p_value = p_values.min()
        if p_value <= SIGNIFICANCE:
            number = np.where(p_values <= SIGNIFICANCE, edges, -np.inf).argmax()
            p_value = p_values[number]
        elif edges.max() > 0:
            number = np.where(edges > 0, np.minimum(*(means / spreads)), -np.inf).argmax()
        else:
            number = edges.argmax()
        return Choice(
            int(number),
            float(edges[number]),
            float(p_value),
            float(of_whole_gain.min()),
            has_enough_history,
            detectable_bps,
        )

    def judge(self, digest: Digest, differences_of: Callable[[Sequence[int]], Floats]) -> Judgement:
        *earlier, choice = choices = [self._choose(digest, span) for span in range(len(self._stops))]
        chosen = differences_of([each.number for each in choices])
        steps, gain, granted = [], 0.0, 0.0
        for (first, stop), then, differences in zip(pairwise(self._stops), earlier, chosen[:-1], strict=True):
            gains, grants = self._gains_and_grants(differences[None], first, stop)
            steps.append(Step(first, stop, then, float(_share_bps(gains, grants)[0])))
            gain, granted = gain + gains[0], granted + grants[0]
        edge_bps = float(gain / granted * BASIS_POINTS) if granted else 0.0

        if not choice.has_enough_history:
            verdict = Verdict.TOO_LITTLE_HISTORY
        elif choice.p_value <= SIGNIFICANCE:
            verdict = Verdict.BEATS_PLAIN if edge_bps >= LEAST_EDGE_BPS else Verdict.NOT_REPEATED
        else:
            verdict = Verdict.NOT_TIMING if choice.p_value_of_whole_gain <= SIGNIFICANCE else Verdict.NO_EDGE
        return Judgement(verdict, choice, steps, edge_bps)


def _share_bps(gains: Floats, grants: Floats) -> Floats:
    return np.divide(gains * BASIS_POINTS, grants, out=np.zeros_like(gains), where=grants > 0)
