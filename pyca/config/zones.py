"""Time zones, and what to write in place of a name that is none."""

from difflib import get_close_matches
from zoneinfo import ZoneInfo, available_timezones

_ABBREVIATIONS = {
    "America/Los_Angeles": "PST PDT PT PACIFIC",
    "America/Denver": "MST MDT MT MOUNTAIN",
    "America/Chicago": "CST CDT CT CENTRAL",
    "America/New_York": "EST EDT ET EASTERN",
    "Europe/London": "BST",
    "Europe/Berlin": "CEST",
    "Europe/Athens": "EEST",
    "Asia/Kolkata": "IST",
    "Asia/Singapore": "SGT",
    "Asia/Hong_Kong": "HKT",
    "Asia/Tokyo": "JST",
    "Australia/Sydney": "AEST AEDT",
}


def place_of(abbreviation: str) -> str | None:
    return next(
        (zone for zone, names in _ABBREVIATIONS.items() if abbreviation.upper() in names.split()), None
    )


def parse_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"is not a time zone; {_advice(name.strip())}") from None
    return name


def _advice(name: str) -> str:
    if place := place_of(name):
        return f'an abbreviation does not say when the clocks change, so name a place, such as "{place}"'
    # Only places are offered: MST is spelt much like PST, and GMT+0 like GMT+2, but they are hours apart.
    places = sorted(zone for zone in available_timezones() if "/" in zone and not zone.startswith("Etc/"))
    by_city = {_city(zone): zone for zone in (*places, "UTC")}
    if close := get_close_matches(_city(name), by_city, n=1, cutoff=0.8):
        return f"did you mean `{by_city[close[0]]}`?"
    return 'name a big city that keeps your time, such as "America/New_York" or "Europe/Berlin"'


def _city(zone: str) -> str:
    return zone.rpartition("/")[2].lower().replace(" ", "_")
