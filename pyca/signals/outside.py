"""`plugin = "csv"`: each column of a file as a signal, from the moment that it could have been known."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyca.analytics._plugin import Plugin, Signal
from pyca.analytics._prices import Floats, Integers, Prices
from pyca.errors import ConfigError, UsageError
from pyca.history.options import Hints
from pyca.history.outside import Column, read_series
from pyca.history.problems import BadPriceFile
from pyca.model import DAY
from pyca.signals.registry import Delay, PluginSource
from pyca.text import iso

_GAPS_SEEN = 12  # two weekends of a series that rests on them


def plugin_for(
    source: PluginSource,
    file: str,
    stale_after: timedelta,
    delay: Delay = timedelta(days=1),
    time_column: str | int | None = None,
    timezone: str | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
) -> Plugin:
    """The parameters after `source` are the keys of its table in the config."""
    try:
        hints = Hints(date_order, None if time_column is None else str(time_column), None, timezone)
    except UsageError as error:
        raise ConfigError(f"`analytics.{source.name}.timezone`: {error}") from None
    try:
        series = read_series(file, hints)
    except BadPriceFile as problem:
        raise BadPriceFile(_with_keys(str(problem), source.name)) from None
    signals = {name: _signal(name, column, Path(file).name) for name, column in series.columns.items()}
    lookup = _Lookup(series.columns, delay.total_seconds(), stale_after.total_seconds(), series.warnings)
    return Plugin(lookup, signals)


def _with_keys(message: str, table: str) -> str:
    """The reader advises in flags; here each is a key."""

    def as_key(flag: re.Match[str]) -> str:
        return flag[1].replace("-", "_") + (f' = "{flag[2]}"' if flag[2] else "")

    flags = r"--(time-column|timezone|date-order)(?: (dmy|mdy|ymd|UTC|\d+|\w+/\w+)\b)?"
    reworded, count = re.subn(flags, as_key, message)
    return f"{reworded}, under [analytics.{table}]" if count else message


def _signal(name: str, column: Column, file: str) -> Signal:
    first, last = (iso(int(time))[:10] for time in column.time[[0, -1]])
    return Signal(
        f"The newest {name} that {file} could have given by then is {{value}}.",
        values=column.labels,
        needs=f"a row of {file} that is past its `delay` and not stale; its rows run from {first} to {last}",
    )


@dataclass(frozen=True, slots=True)
class _Lookup:
    columns: Mapping[str, Column]
    delay: float
    stale_after: float
    warnings: list[str]

    def __call__(self, candles: Prices) -> Mapping[str, Any]:
        now = candles.close_time - self.delay
        series: dict[str, Floats | Integers] = {}
        for name, column in self.columns.items():
            row = np.searchsorted(column.time, now, side="right") - 1
            next_due = column.time + _usual_gaps(column.time)
            is_fresh = (row >= 0) & (now <= next_due[row] + self.stale_after)
            values = np.where(is_fresh, column.values[row], -1 if column.labels else np.nan)
            series[name] = values.astype(np.int64) if column.labels else values
        return series


def _usual_gaps(time: Integers) -> Integers:
    """How long after each row the next is due, by the rows before it: their second longest recent gap.

    So a series may rest at weekends, and one outage does not excuse the next.
    """
    gaps = np.diff(time, prepend=time[0] - DAY)
    gaps[0] = 0
    recent = np.sort(sliding_window_view(np.pad(gaps, (_GAPS_SEEN - 1, 0)), _GAPS_SEEN), axis=1)
    usual: Integers = np.where(recent[:, -2] > 0, recent[:, -2], recent[:, -1])
    usual[0] = DAY
    return usual
