"""Scoring and resampling on the CPU. `scoring.py` describes the arrays, and `spa.py` the test."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyca.analytics.kernels.common.jit import in_threads, inner, jit
from pyca.analytics.kernels.common.lanes import any_lane, greater, sqrt
from pyca.analytics.kernels.common.simd import LANES, filled, fma, load, read, splat, store, write
from pyca.backtest.encoding import Numbers
from pyca.backtest.results import BASIS_POINTS
from pyca.backtest.scoring import (
    EARLIER_COINS,
    EARLIER_GROSS,
    GAINS,
    GRANTS,
    INPUTS,
    LEAST_RESAMPLED_VARIANCE,
    LEAST_SPREAD,
    OUTPUTS,
    PADDED_RESAMPLES,
    SCORED_GRANTS,
    SCORES,
    Digest,
    Spans,
)
from pyca.backtest.tape import COINS, GRANTED, GROSS, TALLY_WIDTH, Floats

Singles = NDArray[np.float32]

_RESAMPLES_AT_ONCE = 4 * LANES


def digest(spans: Spans, tallies: Floats, rows: Numbers, counts: NDArray[np.bool_]) -> Digest:
    """`rows` say where in `tallies` to look, by setting, rule, and setting or twin."""
    result = Digest.blank(spans, len(rows))
    result.counts[:] = counts
    standard = np.empty((len(rows), SCORES, tallies.shape[1] + 1), np.float32)  # the last is the offset

    def score(start: int, stop: int, span: int) -> None:
        inputs, outputs = np.empty(INPUTS), np.empty((tallies.shape[1], OUTPUTS))
        terms = (spans.rates[span], spans.periods[span], spans.least_score, spans.loser_ratios[span])
        found: Any = result[:6]
        _score(start, stop, span, tallies, rows, *terms, inputs, outputs, standard, *found)

    for span, periods in enumerate(spans.periods):
        in_threads(score, len(rows), span, work=rows.size * periods * 20)
        if not np.isnan(spans.loser_ratios[span]):
            # Each tile of weights lies together, and so stays in the nearest cache.
            tiles = (
                spans.weights[span, :periods].reshape(periods, -1, _RESAMPLES_AT_ONCE).swapaxes(0, 1).copy()
            )
            arrays = (tiles, standard, result.counts, result.best_by_luck[span])
            in_threads(_resample, len(tiles), *arrays, work=len(rows) * tiles.size / 4)
    return result


@jit(_nrt=False)
def _score(
    start: int,
    stop: int,
    span: int,
    tallies: Floats,
    rows: Numbers,
    rates: Floats,
    periods: int,
    least_score: float,
    loser_ratio: float,
    inputs: Floats,
    outputs: Floats,
    standard: Singles,
    edges: Floats,
    means: Floats,
    spreads: Floats,
    sums: Floats,
    counts: NDArray[np.bool_],
    has_grants: NDArray[np.bool_],
) -> None:
    rules, all_periods = rows.shape[1], tallies.shape[1]
    for setting in range(start, stop):
        for place in range(periods * OUTPUTS):
            write(outputs, place, 0.0)
        for rule in range(rules):
            pair = 2 * (setting * rules + rule)
            write(inputs, EARLIER_COINS, 0.0)
            write(inputs, EARLIER_GROSS, 0.0)
            for period in range(periods):
                for field in range(TALLY_WIDTH):
                    ours = read(tallies, (read(rows, pair) * all_periods + period) * TALLY_WIDTH + field)
                    twins = read(tallies, (read(rows, pair + 1) * all_periods + period) * TALLY_WIDTH + field)
                    write(inputs, field, ours if field == GRANTED else ours - twins)
                    if periods == all_periods:
                        at = pair * TALLY_WIDTH + field
                        write(sums, at, read(sums, at) + ours)
                        write(sums, at + TALLY_WIDTH, read(sums, at + TALLY_WIDTH) + twins)
                if read(inputs, GRANTED) > 0 and counts[setting] and not has_grants[period]:
                    has_grants[period] = True
                for output in range(OUTPUTS):
                    first = ((rule * all_periods + period) * OUTPUTS + output) * INPUTS
                    value = read(outputs, period * OUTPUTS + output)
                    for place in range(INPUTS):
                        value += read(rates, first + place) * read(inputs, place)
                    write(outputs, period * OUTPUTS + output, value)
                write(inputs, EARLIER_COINS, read(inputs, EARLIER_COINS) + read(inputs, COINS))
                write(inputs, EARLIER_GROSS, read(inputs, EARLIER_GROSS) + read(inputs, GROSS))

        scored_grants = gains = grants = 0.0
        for period in range(periods):
            scored_grants += read(outputs, period * OUTPUTS + SCORED_GRANTS)
            gains += read(outputs, period * OUTPUTS + GAINS)
            grants += read(outputs, period * OUTPUTS + GRANTS)
        at = setting * edges.shape[1] + span
        write(edges, at, gains * BASIS_POINTS / grants if grants > 0 else 0.0)
        in_bps = BASIS_POINTS / scored_grants if scored_grants > 0 else 0.0
        for score in range(SCORES):
            mean = squares = 0.0
            for period in range(periods):
                mean += read(outputs, period * OUTPUTS + score) * in_bps
            mean /= periods
            for period in range(periods):
                offset = read(outputs, period * OUTPUTS + score) * in_bps - mean
                squares += offset * offset
            spread = math.sqrt(squares / periods)
            spread = spread if spread > LEAST_SPREAD else LEAST_SPREAD
            write(means, at * SCORES + score, mean)
            write(spreads, at * SCORES + score, spread)
            first, ratio = (setting * SCORES + score) * (all_periods + 1), (mean - least_score) / spread
            for period in range(periods):
                write(
                    standard,
                    first + period,
                    (read(outputs, period * OUTPUTS + score) * in_bps - mean) / spread,
                )
            write(standard, first + all_periods, ratio if ratio < loser_ratio else 0.0)


@inner(forceinline=True)
def _keep_best(best: Singles, at: int, means: Any, squares: Any, offset: float) -> None:
    variances = greater(squares - means * means, LEAST_RESAMPLED_VARIANCE)
    leads, known = means + offset, load(best, at)
    # Few come near the best, and this spares the others a root and a division.
    if any_lane(leads * abs(leads) > known * known * variances * 0.999):
        store(best, at, greater(leads / sqrt(variances), known))


@jit(_nrt=False)
def _resample(start: int, stop: int, tiles: Singles, standard: Singles, counts: Any, best: Singles) -> None:
    periods, width = tiles.shape[1], standard.shape[2]
    for tile in range(start, stop):
        for row in range(len(standard) * SCORES):
            if not counts[row // SCORES]:
                continue
            mean0 = mean1 = mean2 = mean3 = square0 = square1 = square2 = square3 = filled(best, 0.0)
            for period in range(periods):
                at, score = (
                    (tile * periods + period) * _RESAMPLES_AT_ONCE,
                    read(standard, row * width + period),
                )
                value, square = splat(score), splat(score * score)
                weight0, weight1 = load(tiles, at), load(tiles, at + LANES)
                weight2, weight3 = load(tiles, at + 2 * LANES), load(tiles, at + 3 * LANES)
                mean0, square0 = fma(weight0, value, mean0), fma(weight0, square, square0)
                mean1, square1 = fma(weight1, value, mean1), fma(weight1, square, square1)
                mean2, square2 = fma(weight2, value, mean2), fma(weight2, square, square2)
                mean3, square3 = fma(weight3, value, mean3), fma(weight3, square, square3)
            at = row % SCORES * PADDED_RESAMPLES + tile * _RESAMPLES_AT_ONCE
            offset = read(standard, (row + 1) * width - 1)
            _keep_best(best, at, mean0, square0, offset)
            _keep_best(best, at + LANES, mean1, square1, offset)
            _keep_best(best, at + 2 * LANES, mean2, square2, offset)
            _keep_best(best, at + 3 * LANES, mean3, square3, offset)
