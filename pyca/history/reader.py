"""The one reader of price files, for the commands and for notebooks."""

import io
import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from pyca.errors import UsageError
from pyca.history.candles import Candles
from pyca.history.cleaning import Floats, Mask, clean, describe_gaps, find_interval
from pyca.history.layout import HEAD_LINES, find_layout, plain_symbol
from pyca.history.numbers import is_blank, read_numbers, shown_mark
from pyca.history.problems import BadPriceFile, quoted
from pyca.history.stamps import RoundedStamps, read_stamps
from pyca.history.unpacking import read_text
from pyca.model import MINUTE
from pyca.text import counted

_HEAD_CHARACTERS = 2**20
_UNNAMED_ORDERS = (
    ("open", "high", "low", "close"),
    ("low", "high", "open", "close"),  # Coinbase
    ("open", "close", "high", "low"),  # Bitfinex, KuCoin
)


@dataclass(frozen=True, slots=True)
class Reading:
    candles: Candles
    warnings: list[str]


def read_prices(
    path: str | os.PathLike[str], *, symbol: str | None = None, date_order: str | None = None
) -> Reading:
    """Errors and warnings begin with the file's name."""
    if date_order not in (None, "dmy", "mdy"):
        raise UsageError(f'date_order is "dmy" or "mdy", not {quoted(date_order)}')
    name = os.fspath(path)
    try:
        table = _Table(read_text(Path(os.path.expanduser(name))), symbol and plain_symbol(symbol))
        candles = table.candles(date_order)
    except BadPriceFile as problem:
        raise BadPriceFile(f"{name}: {problem}") from None
    return Reading(candles, [f"{name}: {note}" for note in table.notes])


class _Table:
    """A file's rows, indexed by line number. Columns go by their position."""

    def __init__(self, text: str, symbol: str | None) -> None:
        lines = text[:_HEAD_CHARACTERS].split("\n")[:HEAD_LINES]
        self.symbol = symbol
        self.layout = layout = find_layout(lines, symbol)
        self.notes = layout.notes
        self.number_columns = layout.values or {
            f"{'price' if place < 4 else 'volume'} {place}": column
            for place, column in enumerate(layout.unnamed)
        }
        start = sum(len(line) + 1 for line in lines[: layout.first_row])
        # A header of our own, one name too long, shows which rows have more fields than they should.
        header = layout.separator.join(map(str, range(layout.width + 1)))
        self.content = f"{header}\n{text[start : self._end_of_whole_rows(text)]}".encode(errors="replace")

    def _end_of_whole_rows(self, text: str) -> int:
        """A download that was cut short can end in the middle of a number."""
        last_break = text.rfind("\n")
        separator = self.layout.separator
        before = text.count(separator, text.rfind("\n", 0, max(last_break, 0)) + 1, last_break)
        last = text[last_break + 1 :]
        if re.search(r"\d", last) and last.count(separator) < min(before, self.layout.width - 1):
            self.notes.append(f"skipped the last line, which is cut short: {quoted(last)}")
            return last_break
        return len(text)

    def candles(self, date_order: str | None) -> Candles:
        rows, values = self._rows_and_values()
        seconds, marks_close = self._seconds(rows, date_order)
        keep = np.isfinite(seconds)
        keep &= self._of_the_symbol(rows, keep)
        values = {name: column[keep] for name, column in values.items()}
        if self.layout.unnamed:
            values = _name_by_contents(list(values.values()))
        self._unswap_volumes(values)

        time = np.floor(seconds[keep]).astype(np.int64)
        interval = find_interval(time)
        if np.all(time % MINUTE == MINUTE - 1) and (marks_close or np.all((time + 1) % interval == 0)):
            time += 1 - interval  # 23:59:59 ends a candle
        elif marks_close:
            time -= interval
        candles, notes = clean(time, values, interval)
        if not len(candles):
            raise BadPriceFile("; ".join(["has no row with a usable price", *self.notes, *notes]))
        self.notes += notes + describe_gaps(candles)
        if missing := [name for name in ("high", "low") if name not in values]:
            self.notes.append(
                f"has no {' or '.join(missing)}, so resting orders fill less often than they would"
            )
        return candles

    def _read(self, columns: dict[int, type], mark: str = ".") -> pd.DataFrame:
        try:
            rows = pd.read_csv(
                io.BytesIO(self.content),
                sep=self.layout.separator,
                usecols=list(columns),
                dtype={str(column): kind for column, kind in columns.items()},
                decimal=mark,
                index_col=False,
                skipinitialspace=True,
                skip_blank_lines=False,
            )
        except pd.errors.ParserError as error:
            raise BadPriceFile(f"is not valid CSV; look for a stray quotation mark ({error})") from None
        rows.index += self.layout.first_row + 1
        rows.columns = rows.columns.astype(int)
        return rows

    def _rows_and_values(self) -> tuple[pd.DataFrame, dict[str, Floats]]:
        layout, numbers = self.layout, self.number_columns
        wanted = (layout.times[0], layout.clock, layout.symbol, layout.width, *numbers.values())
        as_text: dict[int, type] = {column: object for column in wanted if column is not None}
        rows = self._read_plain_numbers(as_text)
        is_plain = rows is not None
        rows = (self._read(as_text) if rows is None else rows).dropna(how="all")
        self._refuse_long_rows(rows[layout.width].dropna())
        if is_plain:
            return rows, {name: rows[column].to_numpy() for name, column in numbers.items()}

        cells = {name: rows[column] for name, column in numbers.items()}
        values = read_numbers(cells, default="." if layout.separator == "," else None)
        for name, column in cells.items():
            unread = column[np.isnan(values[name])].dropna()
            if len(unread := unread[~unread.map(is_blank).astype(bool)]):
                what = f"{name.replace('_', ' ')} value" if layout.values else "value"
                self.notes.append(f"could not read {counted(len(unread), what)}: {_example(unread)}")
        return rows, values

    def _read_plain_numbers(self, as_text: dict[int, type]) -> pd.DataFrame | None:
        """The quick way, for files whose first rows show the decimal mark and that hold only bare numbers."""
        layout, numbers = self.layout, self.number_columns
        prices = (column for name, column in numbers.items() if "volume" not in name)
        mark = shown_mark(cell for column in prices for cell in layout.cells(column))
        if layout.separator == ",":
            mark = None if mark == "," else "."
        if mark is None:
            return None
        floats = dict.fromkeys(numbers.values(), float)
        if layout.clock is None and all(cell.isdigit() for cell in layout.cells(layout.times[0])):
            floats[layout.times[0]] = float
        try:
            return self._read(as_text | floats, mark)
        except ValueError:
            return None

    def _refuse_long_rows(self, extra: pd.Series) -> None:
        if len(extra := extra[extra.str.strip() != ""]):
            raise BadPriceFile(
                f"line {extra.index[0]} has more than {self.layout.width} fields, so its columns may have "
                "shifted. A number with a comma in it needs quotation marks, or semicolons between fields"
            )

    def _seconds(self, rows: pd.DataFrame, date_order: str | None) -> tuple[Floats, bool]:
        """From the best column of times that works, and whether that column marks the candles' ends."""
        layout = self.layout
        if rows.empty:
            raise BadPriceFile("has a header but no rows of prices")
        problems = []
        for column in layout.times:
            cells = rows[column] if column in rows else self._read({column: object})[column][rows.index]
            has_clock = layout.clock is not None and not re.search(
                r":|\d{9}", "".join(layout.cells(column)[:1])
            )
            try:
                seconds = read_stamps(cells, rows[layout.clock] if has_clock else None, date_order)
            except RoundedStamps as problem:
                problems.append(str(problem))
                continue
            unread = cells[np.isnan(seconds)]
            if len(unread) * 2 > len(cells):
                problems.append(
                    f"cannot read the times: {_example(unread)}. Write them as 2024-01-31 13:00, "
                    "in UTC or with an offset such as -05:00"
                )
                continue
            if len(unread):
                self.notes.append(
                    f"skipped {counted(len(unread), 'row')} with no valid time: {_example(unread)}"
                )
            return seconds, column in layout.close_times
        raise BadPriceFile(problems[0])

    def _of_the_symbol(self, rows: pd.DataFrame, timed: Mask) -> Mask:
        everything = np.ones(len(rows), bool)
        if self.layout.symbol is None:
            names = [self.layout.ticker] if self.layout.ticker else []
        else:
            names = rows[self.layout.symbol][timed].dropna().unique().tolist()
        markets = {plain_symbol(name): name for name in names if plain_symbol(name)}
        others = [name for market, name in markets.items() if not _is_market(market, self.symbol)]
        listed = ", ".join(map(quoted, others[:5]))
        if others and len(others) < len(markets):
            unwanted = [name for name in names if markets.get(plain_symbol(name)) in others]
            foreign: Mask = rows[self.layout.symbol].isin(unwanted).to_numpy()
            self.notes.append(
                f"skipped {counted(int(foreign.sum()), 'row')} whose symbol is {listed}, not {self.symbol}"
            )
            return ~foreign
        if len(others) > 1:
            raise BadPriceFile(f"holds several markets, {listed}; name one of them as the symbol")
        if others and self.symbol:
            self.notes.append(f"its symbol is {listed}, but it is used as {self.symbol}")
        return everything

    def _unswap_volumes(self, values: dict[str, Floats]) -> None:
        """Some publishers' files have cash under the name of the coin, for part of their length."""
        if (cash := values.pop("cash_volume", None)) is None:
            return
        close, coins = values["close"], values["volume"]
        with np.errstate(all="ignore"):
            swapped = (np.abs(np.log(cash * close / coins)) < 0.3) & (np.abs(np.log(close)) > 1)
        if swapped.any():
            values["volume"] = np.where(swapped, cash, coins)
            self.notes.append(
                f"mended {counted(int(swapped.sum()), 'row')} with coin and cash volumes swapped"
            )


def _is_market(market: str, symbol: str | None) -> bool:
    """Some files name only the coin."""
    return symbol is not None and symbol in (market, f"{market}usd")


def _name_by_contents(columns: list[Floats]) -> dict[str, Floats]:
    """With no header, the order is the one in which the low and high enclose the open and close."""

    def share_in_range(values: dict[str, Floats], *columns: Floats) -> float:
        inside = [(values["low"] <= column) & (column <= values["high"]) for column in columns]
        return float(np.all(inside, axis=0).sum() / max(1, np.isfinite(values["close"]).sum()))

    orders = [dict(zip(order, columns, strict=False)) for order in _UNNAMED_ORDERS]
    values = max(orders, key=lambda each: share_in_range(each, each["open"], each["close"]))
    if share_in_range(values, values["open"], values["close"]) < 0.7:
        raise BadPriceFile(
            "has no header, and its columns are not time, open, high, low, close; "
            "add a first line that names them"
        )
    if rest := columns[4:]:
        # An average or adjusted price may stand before the volume.
        values["volume"] = rest[-1] if share_in_range(values, rest[0]) > 0.9 else rest[0]
    return values


def _example(cells: pd.Series) -> str:
    cell = cells.iloc[0]
    return f"line {cells.index[0]} has {'none' if pd.isna(cell) else quoted(cell)}"
