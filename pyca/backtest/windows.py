"""The same plan from many start dates, so that no one date decides."""

from decimal import Decimal

import numpy as np

from pyca import text
from pyca.backtest import tape as tapes
from pyca.backtest.comparison import granted_over_time
from pyca.backtest.replay import Progress, no_progress, replay
from pyca.backtest.results import Window, Windows
from pyca.backtest.study import Study
from pyca.backtest.wealth import Wealth, stake, stake_worth
from pyca.errors import UsageError
from pyca.model import ZERO

MAX_WINDOWS = 1_000

Traded = tuple[Decimal, Decimal, Decimal]  # what a rule was granted; and the coins and the gross of its fills


def window_starts(study: Study, length: int, step: int) -> range:
    """Of the whole windows, in the time for which every market has candles."""
    if len(quotes := sorted({market.quote for market in study.markets.values()})) > 1:
        raise UsageError(
            f"--window compares one total, and these rules trade for {text.listed(quotes)}, which do not add up; "
            "test one market with --symbol"
        )
    for flag, seconds in (("--window", length), ("--step", step)):
        if seconds < study.interval:
            raise UsageError(
                f"{flag} must be at least one candle, which is {text.duration(study.interval)} here"
            )
    first = max(int(each.time[0]) for each in study.candles.values())
    last = min(map(study.end_of, study.candles))
    starts = range(first, last - length + 1, step)
    if not starts:
        raise UsageError(
            f"--window {text.duration(length)} is longer than these prices, which cover "
            f"{text.duration(max(last - first, 0))}; take a shorter one"
        )
    if len(starts) > MAX_WINDOWS:
        raise UsageError(
            f"that is {len(starts):,} windows, and the limit is {MAX_WINDOWS:,}; take a longer --step"
        )
    return starts


def run_windows(study: Study, length: int, step: int, progress: Progress = no_progress) -> Windows:
    """A window with no candles, or in which the plan has nothing to trade, is left out."""
    starts, windows = window_starts(study, length, step), []
    for done, start in enumerate(starts, 1):
        if (part := study.between(start, start + length)) and (wealth := final_wealth(part)).twin > 0:
            windows.append(Window(start, start + length, wealth))
        progress(done / len(starts))
    if not windows:
        raise UsageError(
            "the plan has no slot in any window; take a longer --window, or check its `start` and `end`"
        )
    return Windows(length, step, windows)


def final_wealth(study: Study) -> Wealth:
    """By the sweep kernel where it models the config, since the engine takes about a second for a year."""
    twin = study.twin()
    ours = _swept(study) or _replayed(study)
    theirs = ours if twin.config.rules == study.config.rules else _swept(twin) or _replayed(twin)
    wealth = [ZERO, ZERO]
    for rule, *both in zip(study.config.rules, ours, theirs, strict=True):
        granted, coins, gross = zip(*both, strict=True)
        close = Decimal(str(study.candles[rule.symbol].close[-1]))
        worth = stake_worth(rule, stake(rule, granted, coins), close)
        for way in range(2):
            fees = gross[way] * study.config.paper.maker_fee
            wealth[way] += worth + rule.side.sign * (coins[way] * close - gross[way]) - fees
    final, plain = (round(each, 8) for each in wealth)
    return Wealth(final, plain, next(iter(study.markets.values())).quote)


def _swept(study: Study) -> list[Traded] | None:
    """None where only the engine knows the result."""
    from pyca.backtest.sweep_cpu import sweep  # which loads numba

    rules = study.config.rules
    could_cross = len({(rule.symbol, rule.side) for rule in rules}) > len({rule.symbol for rule in rules})
    if could_cross or any(tapes.why_unmodelled(study, rule) for rule in rules):
        return None
    traded, peaks = [], {rule.side: np.zeros(2) for rule in rules}
    for rule in rules:
        names = sorted(rule.signals)
        tape = tapes.Tape(
            tapes.candle_records(study, rule, with_moves=rule.max_move is not None),
            tapes.signal_values(study, rule.symbol, names),
            tapes.segment_records(study, rule, [study.end]),
            1,
            tapes.ring_size(study, rule),
        )
        terms, tilt = np.hsplit(tapes.encode(study, rule, names)[None], [len(tapes.TERMS)])
        tallies = np.empty((1, 1, tapes.TALLY_WIDTH))
        taken = sweep(tape, terms, tilt, tallies)
        granted, coins, gross = (
            Decimal(f"{tallies[0, 0, field]:.15g}") for field in (tapes.GRANTED, tapes.COINS, tapes.GROSS)
        )
        traded.append((granted, coins, gross))
        peaks[rule.side] += taken[0]
    limit = study.config.limits.get(study.markets[rules[0].symbol].quote)
    room = [float(each or np.inf) for each in (limit.per_day, limit.per_month)] if limit else np.inf
    could_compete = len(rules) > len(peaks) and any((each > room).any() for each in peaks.values())
    return None if could_compete else traded


def _replayed(study: Study) -> list[Traded]:
    run, traded = replay(study), []
    for rule in study.config.rules:
        fills = run.fills_of(rule.name)
        traded.append(
            (
                sum((amount for _, amount in granted_over_time(rule, run, study.start)), ZERO),
                sum((fill.quantity for fill in fills), ZERO),
                sum((fill.price * fill.quantity for fill in fills), ZERO),
            )
        )
    return traded
