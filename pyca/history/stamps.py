"""What a column of times means, in seconds since the Unix epoch. NaN marks a cell that is no time."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyca.history.numbers import parse_cells
from pyca.history.problems import BadPriceFile, quoted
from pyca.model import DAY, MINUTE

Seconds = NDArray[np.float64]

# 1980 to 2100. The range is under a thousandfold, so a stamp's size gives its unit.
_EARLIEST, _LATEST = 315_532_800, 4_102_444_800
_SPREADSHEET_EPOCH = 25_569  # the serial number of 1970-01-01
_COMPACT_FORMATS = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_ROUNDED_RUN = 8  # one true stamp in 25 looks rounded

_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.]*(Z|[-+][\d:]+)?)?")
_DATE_AND_CLOCK = re.compile(r"(.*?\d)(?:T|[ ,_]+(?:at )?)(\d{1,2}(?::\d\d|[- ]?[ap]\.?m)\b.*|\d{6}Z?)", re.I)
_DATE_NOISE = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|(?<=sep)t\b| utc$")
_EITHER_ORDER = re.compile(r"(\d{1,2}) (\d{1,2}) (\d{4}|\d\d)")
# Formats are listed because pandas' guessing makes a day of "Dec 2023", and the year 2032 of "Jan 32 24".
_DATE_FORMATS = (
    *("%Y %m %d", "%Y%m%d", "%Y %b %d", "%d%b%Y"),
    *(f"{start} {year}" for start in ("%d %b", "%d %B", "%b %d", "%B %d") for year in ("%Y", "%y")),
)
_ORDERED_FORMATS = {
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
    "ymd": ("%y %m %d", "%y %b %d"),
}
_SHORT_DATE = re.compile(r"\d\d \d\d? \d\d?")
_OWN_ZONE = r"(?i)(?:UTC|GMT|\dZ)\s*$|(?::\d\d(?:\.\d+)?|[ap]m|UTC|GMT)\s?[-+]\d"
_CLOCK_FORMATS = tuple(
    f"%Y-%m-%d {clock}{zone}"
    for zone in ("", "%z")
    for clock in ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I%p", "%I:%M%p", "%I:%M:%S%p", "%H%M%S")
)


class RoundedStamps(BadPriceFile):
    """Another column may still hold the true times."""


def read_stamps(cells: pd.Series, clocks: pd.Series | None, date_order: str | None) -> Seconds:
    """`cells` and `clocks`, a separate column for the time of day, are indexed by line."""
    if cells.dtype.kind == "f":
        return _from_numbers(cells.to_numpy())
    first = str(cells.get(cells.first_valid_index(), "")).strip()
    if clocks is not None:
        clocks = clocks.fillna("").str.strip()
        counted = clocks.str.fullmatch(r"\d{1,6}")
        clocks = clocks.mask(
            counted, clocks.str.zfill(4 if clocks.str.len().max() == 4 else 6).str.ljust(6, "0")
        )
        seconds = _from_words(cells.str.strip() + " " + clocks, date_order)
    elif _ISO.fullmatch(first):
        seconds = _parse(cells, ["ISO8601"])
        rest = np.isnan(seconds) & cells.notna().to_numpy()
        seconds[rest] = _from_words(cells[rest], date_order)
    elif re.fullmatch(r"\d{5,}([.,]\d*)?|\d[.,]\d+[eE]\+?\d+|\d+([\s,.]\d{3}){3,}", first):
        numbers = parse_cells(cells, ".")
        numbers[np.isnan(numbers)] = parse_cells(cells[np.isnan(numbers)], ",")
        seconds = _from_numbers(numbers)
    else:
        seconds = _from_words(cells, date_order)
    return np.where((seconds >= _EARLIEST) & (seconds < _LATEST), seconds, np.nan)


def is_wall_clock(cells: pd.Series, clocks: pd.Series | None, seconds: Seconds) -> NDArray[np.bool_]:
    """Which times depend on a zone: all but Unix stamps, and those that carry an offset."""
    words = cells.astype(str) if clocks is None else cells.astype(str) + " " + clocks.fillna("")
    digits = words.str.replace(r"[\s,]", "", regex=True)
    with np.errstate(invalid="ignore", divide="ignore"):
        thousands = np.log10(pd.to_numeric(digits, errors="coerce").to_numpy(float) / seconds) / 3
        is_unix = np.abs(thousands - np.round(thousands)) < 1e-9
    is_wall: NDArray[np.bool_] = ~is_unix & ~words.str.contains(_OWN_ZONE, na=False).to_numpy(bool)
    return is_wall


def _from_numbers(numbers: Seconds) -> Seconds:
    given = np.isfinite(numbers) & (numbers > 0)
    seconds = np.full(len(numbers), np.nan)
    if not given.any():
        return seconds
    middle = np.median(numbers[given])
    if middle < _SPREADSHEET_EPOCH + _LATEST / DAY:
        # Serial days are often saved with too few places for whole seconds.
        seconds = np.round((numbers - _SPREADSHEET_EPOCH) * (DAY / MINUTE)) * MINUTE
        return np.where((seconds >= _EARLIEST) & (seconds < _LATEST), seconds, np.nan)
    digits = f"{middle:.0f}"
    if digits.startswith(("19", "20")) and len(digits) in _COMPACT_FORMATS:
        compact = _parse(pd.Series(numbers).map("{:.0f}".format), [_COMPACT_FORMATS[len(digits)]])
        if np.isfinite(compact[given]).mean() > 0.9:
            return compact
    for unit in (1, 1e3, 1e6, 1e9):
        fits = (numbers >= _EARLIEST * unit) & (numbers < _LATEST * unit)
        seconds[fits] = numbers[fits] / unit
    _refuse_rounded(seconds[np.isfinite(seconds)])
    return seconds


def _refuse_rounded(seconds: Seconds) -> None:
    run = min(_ROUNDED_RUN, len(seconds))
    if run > 1 and np.lib.stride_tricks.sliding_window_view(seconds % 10_000 == 0, run).all(axis=1).any():
        raise RoundedStamps(
            "has time stamps that a spreadsheet rounded to six digits, as in 1.60929E+12. Use the file as "
            "it was downloaded, or format that column as a whole number before saving"
        )


def _from_words(cells: pd.Series, date_order: str | None) -> Seconds:
    """Dates and times of day are parsed apart: even a long file has few distinct ones of either."""
    days, clocks = [], []
    for cell in cells.fillna("").tolist():
        cell = unicodedata.normalize("NFKC", cell).strip()
        parts = _DATE_AND_CLOCK.fullmatch(cell)
        days.append(parts[1] if parts else cell)
        clocks.append(parts[2] if parts else "00:00")
    day_codes, distinct_days = pd.factorize(np.array(days, dtype=object))
    clock_codes, distinct_clocks = pd.factorize(np.array(clocks, dtype=object))

    dates = [" ".join(re.findall(r"\w+", _DATE_NOISE.sub("", day.lower()))) for day in distinct_days]
    first_rows = np.unique(day_codes, return_index=True)[1]
    order = _settle_order(dates, cells.iloc[first_rows], date_order)
    midnights = _parse(pd.Series(dates, dtype=object), (*_ORDERED_FORMATS[order], *_DATE_FORMATS))
    times = pd.Series([f"1970-01-01 {_tidy_clock(clock)}" for clock in distinct_clocks], dtype=object)
    seconds: Seconds = midnights[day_codes] + _parse(times, _CLOCK_FORMATS)[clock_codes]
    return seconds


def _tidy_clock(clock: str) -> str:
    clock = re.sub(r"-?([AP])\.?M\.?", r"\1M", clock.upper())
    return re.sub(r"\(.*\)|UTC|GMT|Z$|\s", "", clock)


def _settle_order(dates: list[str], cells: pd.Series, asked: str | None) -> str:
    """A day past the twelfth settles it, and so does a year that changes daily; otherwise only the user can."""
    if _is_year_first(dates, cells, asked):
        return "ymd"
    asked = None if asked == "ymd" else asked
    examples: dict[str, str] = {}
    for position, date in enumerate(dates):
        if match := _EITHER_ORDER.fullmatch(date):
            first, second = int(match[1]), int(match[2])
            if first != second and 0 < min(first, second) <= 12 and max(first, second) <= 31:
                shows = "dmy" if first > 12 else "mdy" if second > 12 else "either"
                if shows not in examples:
                    examples[shows] = f"{quoted(cells.iloc[position])} on line {cells.index[position]}"
    settled = [order for order in _ORDERED_FORMATS if order in examples]
    if len(settled) > 1:
        raise BadPriceFile(
            f"has the day first in {examples['dmy']}, but the month first in {examples['mdy']}; "
            "write all dates one way, best as 2024-01-31"
        )
    if examples and not settled and not asked:
        raise BadPriceFile(
            f"{examples['either']} could have the day or the month first, and no other date settles it. "
            "Say which with --date-order dmy or --date-order mdy"
        )
    return settled[0] if settled else asked or "dmy"


def _is_year_first(dates: list[str], cells: pd.Series, asked: str | None) -> bool:
    """25-03-14 is a day in 2025 or in 2014. Read the wrong way, each day is a year from the one before."""
    places = [place for place, date in enumerate(dates) if _SHORT_DATE.fullmatch(date)]
    if not places:
        return asked == "ymd" and not any(map(_EITHER_ORDER.fullmatch, dates)) and _are_short(dates)
    short = pd.Series([dates[place] for place in places], dtype=object)
    readings = {order: _parse(short, formats) for order, formats in _ORDERED_FORMATS.items()}
    readings = {order: days[np.isfinite(days)] for order, days in readings.items()}
    most = max(map(len, readings.values()))
    travel = {order: np.abs(np.diff(days)).sum() for order, days in readings.items() if len(days) == most}
    if (
        not most
        or "ymd" not in travel
        or len(places) * 2 < sum(map(bool, map(_EITHER_ORDER.fullmatch, dates)))
    ):
        return False
    own, other = travel.pop("ymd"), min(travel.values(), default=np.inf)
    if own * 2 < other or other * 2 < own:
        return bool(own < other)
    if asked is None:
        flags = " or ".join(f"--date-order {order}" for order in ("ymd", *travel))
        raise BadPriceFile(
            f"{quoted(cells.iloc[places[0]])} on line {cells.index[places[0]]} could have the year first or "
            f"last, and no other date settles it. Say which with {flags}"
        )
    return asked == "ymd"


def _are_short(dates: list[str]) -> bool:
    return not any(re.search(r"\d{4}", date) for date in dates)


def _parse(cells: pd.Series, formats: Sequence[str]) -> Seconds:
    """Each cell by the first format that fits it."""
    seconds = np.full(len(cells), np.nan)
    for each in formats:
        left = np.isnan(seconds)
        if left.any():
            parsed = pd.to_datetime(cells[left], format=each, utc=True, errors="coerce", cache=False)
            naive = parsed.dt.tz_localize(None).to_numpy("datetime64[ms]")
            seconds[left] = (naive - np.datetime64(0, "ms")) / np.timedelta64(1, "s")
    return seconds
