"""Numbers as spreadsheets write them. A file has one decimal mark, and must show which."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyca.history.problems import BadPriceFile, quoted

_SIGNS = re.compile(r"^(US)?[$€£¥₹]\s*|\s*[$€£¥₹]$")
# Not all of Unicode's compatibility forms, which would make a digit of a footnote mark or a fraction.
_PLAIN_FORMS = {
    **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)},  # full-width
    **dict.fromkeys(map(ord, "\xa0\u2007\u2009\u202f\u3000"), ord(" ")),
    0x2212: ord("-"),
    0xFFE1: ord("£"),
    0xFFE5: ord("¥"),
}
_SUBSCRIPTS = str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789")
_COUNTED_ZEROS = re.compile(r"(?<=^0[.,])0([₁-₉][₀-₉]?)(?=[1-9])")  # price sites write 0.0000057 as 0.0₅57
_MULTIPLES = {"k": 3, "m": 6, "b": 9}
_BLANKS = frozenset({"", "-", "--", "n/a", "na", "nan", "null", "none"})


def _grammar(mark: str, groupers: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{groupers}]\d{{2,3}})*[{groupers}]\d{{3}}"  # pairs too, as in India
    return re.compile(
        rf"([-+]?)(\d*|{grouped})(?:[{mark}](\d*))?(?:e([-+]?\d{{1,3}})| ?([kmb]))?", re.IGNORECASE | re.ASCII
    )


_GRAMMARS = {".": _grammar(".", ", '\u2019"), ",": _grammar(",", ". '\u2019")}


def parse_number(cell: str, mark: str) -> float:
    """NaN for anything but a number with this decimal mark."""
    if cell.replace(mark, "", 1).isdecimal():  # most cells, and several times as quick
        return float(cell.replace(mark, "."))
    match = _GRAMMARS[mark].fullmatch(cell) or _GRAMMARS[mark].fullmatch(_tidy(cell))
    if not match:
        return np.nan
    sign, whole, fraction, exponent, multiple = match.groups("")
    if not whole and not fraction:
        return np.nan
    digits = whole if whole.isdigit() else re.sub(r"\D", "", whole)
    return float(f"{sign}{digits or 0}.{fraction}e{exponent or _MULTIPLES.get(multiple.lower(), 0)}")


def shown_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first cell that can be read only one way."""
    return next((readings.popitem()[0] for _, readings in _readings(cells) if len(readings) == 1), None)


def read_numbers(columns: dict[str, pd.Series], *, default: str | None) -> dict[str, NDArray[np.float64]]:
    """Columns of text, indexed by line. `default` is the mark to assume where the cells show none."""
    prices = [cells for name, cells in columns.items() if "volume" not in name]
    volumes = [cells for name, cells in columns.items() if "volume" in name]
    mark = shown_mark(_filled(prices)) or shown_mark(_filled(volumes))
    if mark is None:
        _refuse_ambiguous(prices, default)
    numbers = {}
    for name, cells in columns.items():
        own_mark = shown_mark(_filled([cells])) if "volume" in name else None
        numbers[name] = parse_cells(cells, own_mark or mark or ".")
        if mark and "volume" not in name:
            _refuse_other_mark(cells[np.isnan(numbers[name])].dropna(), mark)
    return numbers


def parse_cells(cells: pd.Series, mark: str) -> NDArray[np.float64]:
    numbers = (parse_number(cell, mark) if isinstance(cell, str) else np.nan for cell in cells.to_numpy())
    return np.fromiter(numbers, np.float64, len(cells))


def is_blank(cell: str) -> bool:
    return cell.strip().lower() in _BLANKS


def _tidy(cell: str) -> str:
    plain = _SIGNS.sub("", cell.translate(_PLAIN_FORMS).strip())
    return _COUNTED_ZEROS.sub(lambda zeros: "0" * int(zeros[1].translate(_SUBSCRIPTS)), plain)


def _filled(columns: list[pd.Series]) -> Iterator[str]:
    for cells in columns:
        yield from (cell for cell in cells.to_numpy() if isinstance(cell, str))


def _readings(cells: Iterable[str]) -> Iterator[tuple[str, dict[str, float]]]:
    for cell in cells:
        if "." in cell or "," in cell:
            readings = {mark: parse_number(cell, mark) for mark in _GRAMMARS}
            yield cell, {mark: number for mark, number in readings.items() if not np.isnan(number)}


def _refuse_ambiguous(prices: list[pd.Series], default: str | None) -> None:
    for cells in prices:
        for cell, readings in _readings(_filled([cells])):
            if len(set(readings.values())) > 1 and not (default and default in cell):
                small, large = (f"{Decimal(repr(each)).normalize():f}" for each in sorted(readings.values()))
                raise BadPriceFile(
                    f"line {(cells == cell).idxmax()}: {quoted(cell)} could be {small} or {large}, and no "
                    "other number settles it. Save the prices with four decimal places"
                )


def _refuse_other_mark(unread: pd.Series, mark: str) -> None:
    """With both marks in use, a cell such as 1,234 could follow either."""
    for cell, readings in _readings(_filled([unread])):
        if readings:
            raise BadPriceFile(
                f"line {(unread == cell).idxmax()}: {quoted(cell)} does not fit the decimal "
                f"{'point' if mark == '.' else 'comma'} of other prices; write them all the same way"
            )
