"""The zone of times that carry no offset: the one that the user or the file names, or else UTC."""

import re
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyca.config.zones import place_of
from pyca.history.layout import Layout
from pyca.history.options import OFFSET, zone_named

_OFFSET_IN_NAME = re.compile(rf"(?:UTC|GMT)\s?{OFFSET}", re.IGNORECASE)
_PLACE = re.compile(r"[A-Z][a-z]+(?:/[A-Z][A-Za-z_-]+)+")
_UNSETTLED = re.compile(
    r"(?<![A-Za-z])(?:[A-Z]{1,2}[SDE]T|[ECMP]T|(?i:local|eastern|pacific|central|mountain))(?![A-Za-z])"
)
_BANNER = re.compile(r"time ?zone|\b(times|timestamps|dates) (are|in)\b", re.IGNORECASE)


def stated_zone(layout: Layout, column: int) -> tzinfo | str | None:
    """From the column's name, its unit, or a line above about the zone. Text is a name that settles nothing."""
    above = layout.head[: layout.first_row]
    own = (row[column] for row in above[layout.header :] if layout.header is not None and column < len(row))
    clock = [] if layout.clock is None else [layout.names[layout.clock]]
    for words in (*own, *clock, *filter(_BANNER.search, map(" ".join, above))):
        if offset := _OFFSET_IN_NAME.search(words):
            return zone_named(offset[0])
        if (place := _PLACE.search(words)) and place[0] in available_timezones():
            return ZoneInfo(place[0])
        if re.search(r"(?<![a-z])(utc|gmt)(?![a-z])", words.lower()):
            return UTC
        if name := _UNSETTLED.search(words):
            return name[0]
    return None


def zone_advice(name: str) -> str:
    return (
        f"Say where they were kept, as in --timezone {place_of(name) or 'Europe/Berlin'}, or --timezone UTC"
    )


def abbreviation_in(cell: object) -> str | None:
    found = _UNSETTLED.search(str(cell))
    return found[0] if found else None


def without_abbreviations(cells: pd.Series, zone: tzinfo) -> pd.Series:
    """Only the zone's own go, such as EST and EDT for New York: any other shows that the zone is wrong."""
    names = {str(datetime(2024, month, 1, tzinfo=zone).tzname()) for month in (1, 7)}
    own = "|".join(name for name in names - {"UTC", "GMT"} if name.isalpha())
    return (
        cells.str.replace(rf"\s(?:{own})\s*$", "", regex=True) if own and cells.dtype.kind != "f" else cells
    )


def from_wall_clock(seconds: NDArray[np.float64], zone: tzinfo) -> NDArray[np.float64]:
    """When the clocks go back an hour comes twice, and the order of the rows tells the two apart."""
    wall = pd.DatetimeIndex(pd.to_datetime(seconds, unit="s"))
    is_first = ~wall.duplicated("first" if wall[0] <= wall[-1] else "last")
    moments = wall.tz_localize(zone, ambiguous=is_first, nonexistent="shift_forward").tz_convert(None)
    result: NDArray[np.float64] = ((moments - pd.Timestamp(0)) / pd.Timedelta(seconds=1)).to_numpy()
    return result
