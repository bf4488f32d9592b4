"""From rows as a file or an exchange gave them to candles that a backtest can trust."""

from collections.abc import Mapping
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from pyca.history.candles import VALUE_COLUMNS, Candles
from pyca.history.problems import BadPriceFile
from pyca.model import DAY, HOUR, MINUTE
from pyca.text import counted, duration, iso, price

Floats = NDArray[np.float64]
Times = NDArray[np.int64]
Mask = NDArray[np.bool_]

USUAL_INTERVALS = (
    *(count * MINUTE for count in (1, 5, 15, 30)),
    *(count * HOUR for count in (1, 4, 6, 12)),
    *(count * DAY for count in (1, 7, 30)),
)
WOBBLE = 0.07  # of an interval: months differ by this much
_NOISE = 1e-6  # relative; what rounding and single precision leave
_SLIP = 0.01  # how far outside its own range a close is still believed
_STRANGE_FACTOR = 2
_ABSURD_FACTOR = 9  # a slipped decimal mark gives ten, give or take the market's move


def find_interval(time: Times) -> int:
    """The shortest step that is common. Stamps may wobble, as do days across a clock change."""
    steps = np.diff(np.sort(time))
    steps = steps[steps > 0]
    if not len(steps):
        raise BadPriceFile(
            "has only one time in it, and it takes two to show how long a candle is. "
            "If another column has the times, name it with --time-column"
        )
    for usual in USUAL_INTERVALS:
        steps[np.abs(steps - usual) <= usual * WOBBLE] = usual
    lengths, counts = np.unique(steps, return_counts=True)
    interval = int(lengths[counts * 4 > counts.max()][0])
    if interval > USUAL_INTERVALS[-1]:
        raise BadPriceFile(
            f"has times {duration(interval)} apart, and a candle can be a month at most. "
            "If the dates were misread, write them as 2024-01-31, or give --date-order"
        )
    return interval


def clean(time: Times, values: Mapping[str, Floats], interval: int) -> tuple[Candles, list[str]]:
    """The sound candles, in order, and a line for each kind of thing that was mended or left out.

    `values` needs "close" only. Mending never invents a price beyond those that the row gives.
    """
    rows = _Rows(time, values)
    rows.drop(np.isnan(rows["close"]), "skipped {} with no close")
    rows.drop((rows["close"] <= 0) | np.isinf(rows["close"]), "skipped {} with a zero or impossible close")
    _mend_ranges(rows)
    _drop_duplicates(rows)
    _drop_crowded(rows, interval)
    _drop_absurd(rows)
    return Candles(rows.time, **rows.values, interval_seconds=interval), rows.notes


def describe_gaps(candles: Candles) -> list[str]:
    missing = np.rint(np.diff(candles.time) / candles.interval_seconds).astype(np.int64) - 1
    if not np.any(missing > 0):
        return []
    longest = int(missing.argmax())
    return [
        f"{counted(int((missing > 0).sum()), 'gap')}, with {counted(int(missing.clip(0).sum()), 'candle')} "
        f"missing; the longest, {duration(int(missing[longest]) * candles.interval_seconds)}, "
        f"follows {iso(int(candles.time[longest]))}"
    ]


def describe_jumps(candles: Candles) -> list[str]:
    """A lasting step that no market takes. It may be true, so it is kept; but no result may hide it."""
    ratios = candles.close[1:] / candles.close[:-1]
    factors = np.maximum(ratios, 1 / ratios)
    if not np.any(factors > _ABSURD_FACTOR):
        return []
    at, more = int(factors.argmax()), int((factors > _ABSURD_FACTOR).sum()) - 1
    before, after = (price(Decimal(close)) for close in candles.close[at : at + 2])
    return [
        f"the price {'jumps' if ratios[at] > 1 else 'drops'} {float(f'{factors[at]:.2g}'):,.0f}-fold on "
        f"{iso(int(candles.time[at + 1]))[:10]}, from {before} to {after}"
        f"{f', and takes {more:,} more such steps' if more else ''}. If the coin was redenominated, or two "
        "markets are mixed, any result that spans that day is false: use the prices of one side of it"
    ]


class _Rows:
    def __init__(self, time: Times, values: Mapping[str, Floats]) -> None:
        self.time = time
        self.values = {name: values.get(name, np.full(len(time), np.nan)) for name in VALUE_COLUMNS}
        self.given = set(values)
        self.notes: list[str] = []

    def __getitem__(self, name: str) -> Floats:
        return self.values[name]

    def note(self, which: Mask, wording: str) -> None:
        if which.any():
            count = int(which.sum())
            where = f"{'at' if count == 1 else 'the first at'} {iso(int(self.time[which].min()))}"
            self.notes.append(f"{wording.format(counted(count, 'row'))}, {where}")

    def drop(self, which: Mask, wording: str) -> None:
        self.note(which, wording)
        if which.any():
            self.select(~which)

    def select(self, which: Mask | NDArray[np.intp]) -> None:
        self.time = self.time[which]
        self.values = {name: column[which] for name, column in self.values.items()}


def _mend_ranges(rows: _Rows) -> None:
    close = rows["close"]
    unusable = np.zeros(len(close), bool)
    for name in rows.given & {"open", "high", "low"}:
        usable = np.isfinite(rows[name]) & (rows[name] > 0)
        rows.values[name] = np.where(usable, rows[name], np.nan)
        unusable |= ~usable
    rows.note(unusable, "mended {} with a zero, missing or impossible open, high or low")
    volume = rows["volume"]
    rows.note((volume < 0) | np.isinf(volume), "took the volume as 0 in {} where it is impossible")
    rows.values["volume"] = np.where(np.isfinite(volume) & (volume > 0), volume, 0.0)

    opening = np.where(np.isnan(rows["open"]), close, rows["open"])
    high = np.where(np.isnan(rows["high"]), np.maximum(opening, close), rows["high"])
    low = np.where(np.isnan(rows["low"]), np.minimum(opening, close), rows["low"])
    impossible = (low > high * (1 + _NOISE)) | (close > high * (1 + _SLIP)) | (close < low * (1 - _SLIP))
    if len(close) > 2 and impossible.mean() > 0.5:
        raise BadPriceFile("most closes are not between the low and the high; check the names of the columns")
    outside = (np.maximum(opening, close) > high * (1 + _NOISE)) | (
        np.minimum(opening, close) < low * (1 - _NOISE)
    )
    rows.note(outside & ~impossible, "mended {} with the open or close outside the low and high")
    # An open is often just the last close repeated, so it never widens the range in which orders fill.
    high, low = np.maximum(high, close), np.minimum(low, close)
    rows.values |= {"open": opening.clip(low, high), "high": high, "low": low}
    rows.drop(impossible, "skipped {} with impossible prices (the low, close and high are out of order)")


def _drop_duplicates(rows: _Rows) -> None:
    if np.all(rows.time[1:] > rows.time[:-1]):
        return
    # A candle saved before it closed has the smaller volume.
    rows.select(np.lexsort((-rows["volume"], rows.time)))
    repeated = np.diff(rows.time, prepend=rows.time[0] - 1) == 0
    differs = np.zeros(len(repeated), bool)
    for name in ("open", "high", "low", "close"):
        differs[1:] |= ~np.isclose(rows[name][1:], rows[name][:-1], rtol=_NOISE, atol=0)
    rows.note(repeated & differs, "skipped {} as conflicting duplicates (the row with most volume is kept)")
    rows.select(~repeated)


def _drop_crowded(rows: _Rows, interval: int) -> None:
    """Such as the price of the moment, which some sites add after the last whole day."""
    least = interval * 0.75
    crowded = np.zeros(len(rows.time), bool)
    kept = 0
    for index in (np.flatnonzero(np.diff(rows.time) < least) + 1).tolist():
        if not crowded[index - 1]:
            kept = index - 1
        crowded[index] = rows.time[index] - rows.time[kept] < least
    rows.drop(crowded, f"skipped {{}} less than a candle ({duration(interval)}) after the one before")


def _drop_absurd(rows: _Rows) -> None:
    if len(rows.time) >= 5:
        around = np.lib.stride_tricks.sliding_window_view(np.pad(rows["close"], 2, mode="reflect"), 5)
        ratio = rows["close"] / np.median(around, axis=1)
        rows.drop(
            (ratio > _ABSURD_FACTOR) | (ratio < 1 / _ABSURD_FACTOR),
            f"skipped {{}} with an impossible close, over {_ABSURD_FACTOR} times off its neighbours",
        )
    close = rows["close"]
    before = np.concatenate((close[:1], close[:-1]))
    top, bottom = np.maximum(before, close) * _ABSURD_FACTOR, np.minimum(before, close) / _ABSURD_FACTOR
    too_high, too_low = rows["high"] > top, rows["low"] < bottom
    opening = np.where((rows["open"] > top) | (rows["open"] < bottom), close, rows["open"])
    rows.values |= {
        "open": opening,
        "high": np.where(too_high, np.maximum(opening, close), rows["high"]),
        "low": np.where(too_low, np.minimum(opening, close), rows["low"]),
    }
    rows.note(
        too_high | too_low, f"mended {{}} with an impossible high or low, over {_ABSURD_FACTOR} times off"
    )
    rows.note(
        (rows["high"] > before * _STRANGE_FACTOR) | (rows["low"] < before / _STRANGE_FACTOR),
        "kept {} in which the price more than doubles or halves",
    )
