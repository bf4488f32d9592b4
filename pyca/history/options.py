"""What a user can say about a file that does not say it itself. Nothing here loads NumPy."""

import re
from dataclasses import dataclass
from datetime import UTC, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from pyca.config.zones import parse_zone
from pyca.errors import UsageError
from pyca.history.problems import quoted

DATE_ORDERS = ("dmy", "mdy", "ymd")
OFFSET = r"([-+\u2212])\s?(0?\d|1[0-4])(?::?([0-5]\d))?(?!\d)"


@dataclass(frozen=True, slots=True)
class Hints:
    """A column goes by its name, or by its place from 1."""

    date_order: str | None = None
    time_column: str | None = None
    close_column: str | None = None
    timezone: str | None = None

    def __post_init__(self) -> None:
        if self.date_order not in (None, *DATE_ORDERS):
            raise UsageError(f'date_order is "dmy", "mdy" or "ymd", not {quoted(self.date_order)}')
        if self.timezone is not None:
            zone_named(self.timezone)


NO_HINTS = Hints()


def zone_named(name: str) -> tzinfo:
    """A place such as Asia/Tokyo, or an offset such as +08:00 or UTC-5."""
    name = name.strip()
    if name.upper() in ("UTC", "GMT", "Z"):
        return UTC
    if offset := re.fullmatch(rf"(?:UTC|GMT)?\s?{OFFSET}", name, re.IGNORECASE):
        sign, hours, minutes = offset.groups("0")
        return timezone(timedelta(hours=int(hours), minutes=int(minutes)) * (1 if sign == "+" else -1))
    try:
        return ZoneInfo(parse_zone(name))
    except ValueError as error:
        raise UsageError(f"the timezone {quoted(name)} {error}") from None
