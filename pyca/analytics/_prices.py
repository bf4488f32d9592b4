"""The candles as a plugin sees them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta

import numpy as np
from numpy.typing import NDArray

from pyca.analytics.device import Device

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


@dataclass(frozen=True, slots=True, eq=False)
class Prices:
    """One market's finished candles, oldest first, an hour long or more. Gaps are left as gaps."""

    time: Integers  # when each opens, in seconds since the Unix epoch
    open: Floats
    high: Floats
    low: Floats
    close: Floats
    volume: Floats
    interval_seconds: int
    device: Device
    start: int = 0  # values before this index are not read, so a plugin may leave them missing
    daily: "Prices | None" = None  # the same market by the day, which can reach further back
    others: Mapping[str, "Prices"] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.time)

    @property
    def close_time(self) -> Integers:
        return self.time + self.interval_seconds

    def count(self, span: timedelta) -> int:
        """How many candles make up a span; at least one."""
        return max(1, round(span.total_seconds() / self.interval_seconds))
