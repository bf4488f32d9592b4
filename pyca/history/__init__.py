"""Price history. `load` gives a notebook the same candles that the commands read from a file."""

import os
import warnings
from typing import Literal

from pyca.history.candles import Candles
from pyca.history.cleaning import describe_jumps

__all__ = ["Candles", "load"]


def load(
    path: str | os.PathLike[str],
    *,
    symbol: str | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    time_column: str | None = None,
    close_column: str | None = None,
    timezone: str | None = None,
) -> Candles:
    """Read a CSV file of prices, gzipped or not, in any layout that `pyca history import` takes.

    `symbol` picks one market or currency from a file that holds several. The rest say what the file cannot
    settle: how to read 01/02/24, which columns to take, and the zone of times with no offset.
    Gaps and mended or skipped rows are reported as UserWarnings.
    """
    from pyca.history.reader import read_prices  # it imports pandas, which is slow

    reading = read_prices(
        path,
        symbol=symbol,
        date_order=date_order,
        time_column=time_column,
        close_column=close_column,
        timezone=timezone,
    )
    for message in (*reading.warnings, *describe_jumps(reading.candles)):
        warnings.warn(message, stacklevel=2)
    return reading.candles
