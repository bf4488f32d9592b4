"""Price history. `load` gives a notebook the same candles that the commands read from a file."""

import os
import warnings
from typing import Literal

from pyca.history.candles import Candles

__all__ = ["Candles", "load"]


def load(
    path: str | os.PathLike[str],
    *,
    symbol: str | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
) -> Candles:
    """Read a CSV file of prices, gzipped or not, in any layout that `pyca history import` takes.

    `symbol` picks one market from a file that holds several. `date_order` says how to read 01/02/2024
    when the file cannot settle it. Gaps and mended or skipped rows are reported as UserWarnings.
    """
    from pyca.history.reader import read_prices  # it imports pandas, which is slow

    reading = read_prices(path, symbol=symbol, date_order=date_order)
    for message in reading.warnings:
        warnings.warn(message, stacklevel=2)
    return reading.candles
