"""One market's candles at one interval, as columns."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from pyca.model import Candle
from pyca.text import counted, duration, iso

if TYPE_CHECKING:
    import pandas as pd

VALUE_COLUMNS = ("open", "high", "low", "close", "volume")
_ROW = np.dtype([("time", np.int64), *((name, np.float64) for name in VALUE_COLUMNS)])
_FLAT_RUN = 20  # a thin market has flat candles too, but seldom this many in a row


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Candles:
    """`time` is when each candle opens, in seconds since the Unix epoch: ascending and distinct.

    Gaps are left as gaps. Selections share memory with the whole, so treat the arrays as read-only.
    """

    time: NDArray[np.int64]
    open: NDArray[np.float64]
    high: NDArray[np.float64]
    low: NDArray[np.float64]
    close: NDArray[np.float64]
    volume: NDArray[np.float64]
    interval_seconds: int

    def __post_init__(self) -> None:
        for name in Candle._fields:
            column = np.ascontiguousarray(getattr(self, name), dtype=_ROW[name])
            if column.shape != (len(self.time),):
                raise ValueError(f"{name} has shape {column.shape}, for {len(self.time)} times")
            object.__setattr__(self, name, column)
        if np.any(self.time[1:] <= self.time[:-1]):
            raise ValueError("times must be ascending and distinct")
        if self.interval_seconds < 1:
            raise ValueError("interval_seconds must be at least 1")
        object.__setattr__(self, "interval_seconds", int(self.interval_seconds))

    @classmethod
    def from_rows(cls, rows: Iterable[Candle], interval_seconds: int) -> Self:
        """Rows come in any order; of those that share a time, the first is kept."""
        table = np.fromiter(rows, dtype=_ROW)
        time, first = np.unique(table["time"], return_index=True)
        values = {name: table[name][first] for name in VALUE_COLUMNS}
        return cls(time, **values, interval_seconds=interval_seconds)

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, which: slice | NDArray[Any]) -> Self:
        """The candles that a slice or a mask selects."""
        if isinstance(which, int | np.integer):
            raise TypeError("select candles with a slice or a mask; rows() gives them one by one")
        columns = {name: getattr(self, name)[which] for name in Candle._fields}
        return type(self)(**columns, interval_seconds=self.interval_seconds)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Candles)
            and self.interval_seconds == other.interval_seconds
            and all(np.array_equal(getattr(self, name), getattr(other, name)) for name in Candle._fields)
        )

    def __repr__(self) -> str:
        span = f", {iso(int(self.time[0]))} to {iso(int(self.time[-1]))}" if len(self) else ""
        return f"<{counted(len(self), 'candle')} of {duration(self.interval_seconds)}{span}>"

    def closed_by(self, moment: float) -> Self:
        """What could be known at a moment: the candles that had closed by then."""
        return self[: np.searchsorted(self.time, moment - self.interval_seconds, side="right")]

    def between(self, start: float | None, end: float | None) -> Self:
        """The candles that open at `start` or later and before `end`. None leaves that side open."""
        first = 0 if start is None else np.searchsorted(self.time, start)
        stop = len(self) if end is None else np.searchsorted(self.time, end)
        return self[first:stop]

    def rows(self) -> list[Candle]:
        columns = (getattr(self, name).tolist() for name in Candle._fields)
        return list(map(Candle._make, zip(*columns, strict=True)))

    def resampled(self, interval_seconds: int) -> Self:
        """Longer candles, aligned to UTC. Each uses only what had closed by its own close.

        The last one is dropped while it is unfinished.
        """
        if interval_seconds < 1 or interval_seconds % self.interval_seconds:
            raise ValueError(
                f"candles of {duration(self.interval_seconds)} do not add up to {duration(interval_seconds)}"
            )
        if interval_seconds == self.interval_seconds:
            return self
        known_until = int(self.time[-1]) + self.interval_seconds if len(self) else 0
        parts = self.closed_by(known_until - known_until % interval_seconds)
        if not len(parts):
            return self.from_rows((), interval_seconds)
        # A candle that straddles a boundary belongs where it closes, or the future would leak.
        bucket = (parts.time + self.interval_seconds - 1) // interval_seconds
        starts = np.flatnonzero(np.diff(bucket, prepend=bucket[0] - 1))
        return type(self)(
            time=bucket[starts] * interval_seconds,
            open=parts.open[starts],
            high=np.maximum.reduceat(parts.high, starts),
            low=np.minimum.reduceat(parts.low, starts),
            close=parts.close[np.append(starts[1:], len(parts)) - 1],
            volume=np.add.reduceat(parts.volume, starts),
            interval_seconds=interval_seconds,
        )

    def with_ranges(self) -> Self:
        """For trading on. Where a source gave closes alone, each candle runs from the close before to its own.

        Left flat, a candle would show its close at its open, and no price would ever pass a resting order.
        """
        is_flat = self.high == self.low
        runs = np.cumsum(~is_flat)
        is_bare = is_flat & (np.bincount(runs, is_flat)[runs] >= min(_FLAT_RUN, len(self)))
        opens = np.where(is_bare, np.append(self.close[:1], self.close[:-1]), self.open)
        return replace(self, open=opens, high=np.maximum(self.high, opens), low=np.minimum(self.low, opens))

    def to_frame(self) -> "pd.DataFrame":
        """A pandas DataFrame, indexed by open time in UTC."""
        import pandas as pd

        index = pd.to_datetime(self.time, unit="s", utc=True).rename("time")
        return pd.DataFrame({name: getattr(self, name) for name in VALUE_COLUMNS}, index=index)
