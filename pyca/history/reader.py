"""The one reader of price files, for the commands and for notebooks."""

import os
from dataclasses import dataclass, field
from datetime import UTC

import numpy as np
import pandas as pd

from pyca.history import trades
from pyca.history.candles import Candles
from pyca.history.cleaning import Floats, Mask, Times, clean, describe_gaps, find_interval
from pyca.history.layout import head_lines
from pyca.history.names import plain_symbol
from pyca.history.numbers import is_blank, parse_cells, read_numbers, shown_mark
from pyca.history.options import Hints
from pyca.history.price_layout import find_layout
from pyca.history.problems import BadPriceFile, quoted
from pyca.history.table import Table, example, opened
from pyca.model import MINUTE
from pyca.text import counted, duration

_UNNAMED_ORDERS = (
    ("open", "high", "low", "close"),
    ("low", "high", "open", "close"),  # Coinbase
    ("open", "close", "high", "low"),  # Bitfinex, KuCoin
)


@dataclass(frozen=True, slots=True)
class Reading:
    candles: Candles
    warnings: list[str]
    columns: dict[str, str] = field(default_factory=dict)  # where the time and each value came from


def read_prices(path: str | os.PathLike[str], *, symbol: str | None = None, **hints: str | None) -> Reading:
    """`hints` are the fields of `Hints`. Errors and warnings begin with the file's name."""
    told = Hints(**hints)
    with opened(path, symbol and plain_symbol(symbol)) as text:
        table = _PriceTable(text, symbol and plain_symbol(symbol), told)
        del text  # it can be a gigabyte
        candles = table.candles()
    return Reading(candles, [f"{os.fspath(path)}: {note}" for note in table.notes], table.columns)


class _PriceTable(Table):
    def __init__(self, text: str, symbol: str | None, hints: Hints) -> None:
        lines = head_lines(text)
        layout = find_layout(lines, symbol, hints)
        super().__init__(text, lines, layout, hints)
        self.symbol = symbol
        self.columns: dict[str, str] = {}
        self.number_columns = layout.values or {
            f"{'price' if place < 4 else 'volume'} {place}": column
            for place, column in enumerate(layout.unnamed)
        }

    def candles(self) -> Candles:
        layout = self.layout
        rows, values = self._rows_and_values()
        if rows.empty:
            raise BadPriceFile("has a header but no rows of prices")
        stamps = self.stamps(rows)
        keep = np.isfinite(stamps.seconds)
        keep &= self._of_the_symbol(rows, keep)
        seconds = self.in_utc(stamps, keep)
        values = {name: column[keep] for name, column in values.items()}
        places = dict(layout.values)
        if layout.unnamed:
            numbers = list(values.values())
            order = _name_by_contents(numbers)
            values = {name: numbers[at] for name, at in order.items()}
            places = {name: layout.unnamed[at] for name, at in order.items()}
        self._unswap_volumes(values)

        has_sizes = layout.trade_size is not None
        marks_close = stamps.column in layout.close_times
        if (
            values.keys() <= {"close", "volume"}
            and not marks_close
            and trades.are_trades(seconds, values["close"], has_sizes=has_sizes)
        ):
            if layout.trade_size is not None and "volume" not in values:
                places["volume"] = layout.trade_size
                sizes = self.read({layout.trade_size: object})[layout.trade_size][rows.index][keep]
                values["volume"] = parse_cells(sizes, shown_mark(sizes.dropna()) or ".")
            time, values, interval = self._from_trades(seconds, values)
        else:
            time, interval = _open_times(seconds, marks_close=marks_close)
        self._name_columns(stamps.column, stamps.clocks is not None, places)

        candles, notes = clean(time, values, interval)
        if not len(candles):
            raise BadPriceFile("; ".join(["has no row with a usable price", *self.notes, *notes]))
        self.notes += notes + describe_gaps(candles)
        if missing := [name for name in ("high", "low") if name not in values]:
            self.notes.append(
                f"has no {' or '.join(missing)}, so a resting order fills only when a close passes its price, "
                "which is less often than it would"
            )
        return candles

    def _from_trades(
        self, seconds: Floats, values: dict[str, Floats]
    ) -> tuple[Times, dict[str, Floats], int]:
        prices = values["close"]
        usable = np.isfinite(prices) & (prices > 0)
        if usable.sum() < 2:
            raise BadPriceFile("; ".join(["is a list of trades with no usable prices", *self.notes]))
        sizes = values.get("volume", np.zeros(len(prices)))
        time, values, interval = trades.candles_from(seconds[usable], prices[usable], sizes[usable])
        skipped = "" if usable.all() else f", without {counted(int((~usable).sum()), 'row')} with no price"
        self.notes.append(
            f"is a list of {counted(int(usable.sum()), 'trade')}, so they were built into "
            f"{counted(len(time), 'candle')} of {duration(interval)}{skipped}"
        )
        return time, values, interval

    def _name_columns(self, time: int, has_clock: bool, places: dict[str, int]) -> None:
        layout = self.layout
        clock = f" and {layout.title(layout.clock)}" if has_clock and layout.clock is not None else ""
        zone = "" if self.zone is UTC else f" in {self.zone}"
        end = " (each candle's end)" if time in layout.close_times else ""
        self.columns["time"] = f"{layout.title(time)}{clock}{zone}{end}"
        self.columns |= {name: layout.title(at) for name, at in places.items() if name != "cash_volume"}

    def _rows_and_values(self) -> tuple[pd.DataFrame, dict[str, Floats]]:
        layout, numbers = self.layout, self.number_columns
        wanted = (layout.times[0], layout.clock, layout.symbol, layout.width, *numbers.values())
        as_text: dict[int, type] = {column: object for column in wanted if column is not None}
        rows = self._read_plain_numbers(as_text)
        is_plain = rows is not None
        rows = self.whole_rows(self.read(as_text) if rows is None else rows)
        if is_plain:
            return rows, {name: rows[column].to_numpy() for name, column in numbers.items()}

        cells = {name: rows[column] for name, column in numbers.items()}
        values = read_numbers(cells, default="." if layout.separator == "," else None)
        for name, column in cells.items():
            unread = column[np.isnan(values[name])].dropna()
            if len(unread := unread[~unread.map(is_blank).astype(bool)]):
                what = f"{name.replace('_', ' ')} value" if layout.values else "value"
                self.notes.append(f"could not read {counted(len(unread), what)}: {example(unread)}")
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
            return self.read(as_text | floats, mark)
        except ValueError:
            return None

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
            raise BadPriceFile(f"holds several markets, {listed}; name one of them with --symbol")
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


def _open_times(seconds: Floats, *, marks_close: bool) -> tuple[Times, int]:
    time = np.floor(seconds).astype(np.int64)
    interval = find_interval(time)
    if np.all(time % MINUTE == MINUTE - 1) and (marks_close or np.all((time + 1) % interval == 0)):
        time += 1 - interval  # 23:59:59 ends a candle
    elif marks_close:
        time -= interval
    return time, interval


def _name_by_contents(columns: list[Floats]) -> dict[str, int]:
    """With no header, the order is the one in which the low and high enclose the open and close."""

    def share_in_range(places: dict[str, int], *tested: int) -> float:
        low, high, close = (columns[places[name]] for name in ("low", "high", "close"))
        inside = [(low <= columns[at]) & (columns[at] <= high) for at in tested]
        return float(np.all(inside, axis=0).sum() / max(1, np.isfinite(close).sum()))

    orders = [{name: at for at, name in enumerate(order)} for order in _UNNAMED_ORDERS]
    places = max(orders, key=lambda each: share_in_range(each, each["open"], each["close"]))
    if share_in_range(places, places["open"], places["close"]) < 0.7:
        raise BadPriceFile(
            "has no header, and its columns are not time, open, high, low, close; "
            "add a first line that names them, or give the close's place, as in --close-column 2"
        )
    if len(columns) > 4:
        # An average or adjusted price may stand before the volume.
        places["volume"] = len(columns) - 1 if share_in_range(places, 4) > 0.9 else 4
    return places
