"""What the top of a price file says: its separator, where its rows begin, and what each column means."""

import csv
import re
import unicodedata
from dataclasses import dataclass, field

from pyca.history.problems import BadPriceFile, quoted

HEAD_LINES = 200
_MOST_LINE_CHARACTERS = 20_000
_SEPARATORS = ("\t", ";", "|", ",", " ")  # commas and spaces also occur inside numbers and dates

# Names as `_key` spells them, best first.
_OPEN_TIMES = (
    *("opentime", "timeopen", "opentimestamp", "starttime", "timeperiodstart", "start", "unix"),
    *("unixtimestamp", "unixtime", "epoch", "timestamp", "timestampms", "datetime", "date", "time"),
    *("snappedat", "observationdate", "localtime", "day", "mts", "ts", "t"),
)
_CLOSE_TIMES = ("closetime", "timeclose", "endtime", "timeperiodend")
_NAMES = {
    "open": ("open", "openprice", "priceopen", "openingprice", "24hopen", "o"),
    "high": ("high", "highprice", "pricehigh", "24hhigh", "max", "h"),
    "low": ("low", "lowprice", "pricelow", "24hlow", "min", "l"),
    "close": (
        *("close", "closeprice", "priceclose", "closingprice", "closelast", "last", "lastprice", "c"),
        *("adjclose", "price", "marketprice", "value", "rate"),
    ),
    "symbol": ("symbol", "ticker", "pair", "market", "instrument", "productid"),
}
_VOLUME = re.compile(r"(base|total|24h|tick)?(volume|vol$|v$)|volumefrom")
_NOT_A_CLOSE = re.compile(r"open|high|low|vol|cap|change|amount|supply")
_CASH_VOLUME = re.compile(r"usd|eur|gbp|currency|quote|volumeto$")
_DECORATION = re.compile(r"\(.*?\)|\[.*?\]|^\d+[a-z]?\. |\b(utc|gmt|usd[tc]?|eur|gbp)\b")
_STAMP = re.compile(
    r"\d{5,}|\d([ ,]\d{3}){3}|\d[-/.]\d+[-/.]\d|[a-z]{3}.*\d{2}|\d.*[a-z]{3}|\de\+\d", re.IGNORECASE
)
_NUMBER = re.compile(r"\W*\d[\d\s.,']*(e[-+]?\d+|[kmb])?\W*|nan|null", re.IGNORECASE)
_CLOCK = re.compile(r"\d{1,2}:\d\d.*")
_ZONE_IN_NAME = re.compile(r"\b(?:[A-Z]{1,2}[SDE]T|[ECMP]T|(?:UTC|GMT) ?[-+]0?[1-9])")

Rows = list[list[str]]


@dataclass(slots=True)
class Layout:
    separator: str
    first_row: int  # how many lines come before the data
    width: int
    sample: Rows  # the first rows of data
    times: list[int]  # columns that could give the time, best first
    values: dict[str, int] = field(default_factory=dict)  # by meaning: open ... volume, cash_volume
    unnamed: list[int] = field(default_factory=list)  # with no header, the numbers show what these are
    close_times: list[int] = field(default_factory=list)  # those of `times` that mark a candle's end
    clock: int | None = None  # the time of day, where it stands apart from the date
    symbol: int | None = None
    ticker: str | None = None  # a symbol named above the columns
    notes: list[str] = field(default_factory=list)

    def cells(self, column: int) -> list[str]:
        return [row[column] for row in self.sample if column < len(row) and row[column]]


def plain_symbol(name: str) -> str:
    """BTC/USD, BINANCE:BTC-USD and XBTUSD are all btcusd."""
    bare = unicodedata.normalize("NFKC", name).rpartition(":")[2].lower()
    return re.sub(r"[\W_]", "", bare).replace("xbt", "btc")


def find_layout(lines: list[str], symbol: str | None) -> Layout:
    """`lines` are the first of the file."""
    if not any(line.strip() for line in lines):
        raise BadPriceFile("is empty")
    if lines[0].lstrip().startswith(("{", "[[", "[{", "<!", "<?", "<html")) or lines[0].strip() == "[":
        raise BadPriceFile("holds JSON or a web page, not a table; download the prices as CSV")
    tables = {separator: [_split(line, separator) for line in lines] for separator in _SEPARATORS}
    # Any sentence splits at its spaces, so they count only where nothing else makes a table.
    for separators in (_SEPARATORS[:-1], _SEPARATORS[-1:]):
        headers = [
            (_header_score(row), separator, index)
            for separator in separators
            for index, row in enumerate(tables[separator])
        ]
        score, separator, index = max(headers, key=lambda header: header[0])
        if score:
            return _named_layout(tables[separator], separator, index, symbol)
        for separator in separators:
            if layout := _unnamed_layout(tables[separator], separator):
                return layout
    first = next(line for line in lines if line.strip())
    raise BadPriceFile(
        f"has no table of prices in its first {HEAD_LINES} lines; it begins {quoted(first)}. "
        "A price file is CSV, with columns such as time,open,high,low,close,volume"
    )


def _split(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line[:_MOST_LINE_CHARACTERS]], delimiter=separator, skipinitialspace=True), [])
    return [unicodedata.normalize("NFKC", cell).strip() for cell in cells]


def _key(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", _DECORATION.sub("", name.lower().replace("_", " ")))


def _columns(keys: list[str], names: tuple[str, ...]) -> list[int]:
    return [column for name in names for column, key in enumerate(keys) if key == name]


def _header_score(row: list[str]) -> int:
    """How many meanings a row names; 0 unless it could be a header."""
    if len(row) < 2:
        return 0
    keys = {_key(cell) for cell in row}
    if keys.isdisjoint(_NAMES["close"]):
        return 0
    score = sum(not keys.isdisjoint(names) for names in (*_NAMES.values(), _OPEN_TIMES + _CLOSE_TIMES))
    return score if score > 1 or not row[0] or "close" in keys else 0


def _named_layout(rows: Rows, separator: str, header: int, symbol: str | None) -> Layout:
    names = rows[header]
    keys = [_key(name) for name in names]
    close_times = _columns(keys, _CLOSE_TIMES)
    times = _columns(keys, _OPEN_TIMES) + close_times
    if not times and {"price", "close"} <= set(keys):
        times = [keys.index("price")]  # yfinance writes "Price" above its dates
    if not times and any(keys[0] in known for known in _NAMES.values()):
        raise BadPriceFile(f"has no column of times among {_listed(names)}; name one `time` or `date`")
    times = times or [0]

    # Rows of units or tickers may follow the header.
    below = range(header + 1, len(rows))
    first_row = next((index for index in below if any(map(_NUMBER.fullmatch, rows[index]))), header + 1)
    layout = Layout(separator, first_row, len(names), rows[first_row:], times, close_times=close_times)
    if tickers := next((row for row in rows[:first_row] if "Ticker" in row and row != names), None):
        _keep_one_ticker(layout, keys, ["" if name == "Ticker" else name for name in tickers], symbol)
    for meaning, known in _NAMES.items():
        if columns := _columns(keys, known):
            layout.values[meaning] = columns[0]
    layout.symbol = layout.values.pop("symbol", None)
    _find_volumes(layout, keys, names)
    _find_clock(layout, keys)
    if _ZONE_IN_NAME.search(names[layout.times[0]]):
        layout.notes.append(f"times with no offset are read as UTC, also under {quoted(names[times[0]])}")
    return layout


def _keep_one_ticker(layout: Layout, keys: list[str], tickers: list[str], symbol: str | None) -> None:
    """yfinance sets markets side by side, with a row that names each column's."""
    distinct = list(dict.fromkeys(filter(None, tickers)))
    matching = [name for name in distinct if plain_symbol(name) == symbol]
    if len(distinct) > 1 and not matching:
        raise BadPriceFile(f"holds several markets, {_listed(distinct)}; name one of them as the symbol")
    layout.ticker = next(iter(matching or distinct), None)
    for column, name in enumerate(tickers[: len(keys)]):
        if name and name != layout.ticker:
            keys[column] = ""


def _find_volumes(layout: Layout, keys: list[str], names: list[str]) -> None:
    volumes = [column for column, key in enumerate(keys) if _VOLUME.match(key)]
    in_cash = [column for column in volumes if _CASH_VOLUME.search(names[column].lower())]
    in_coins = [column for column in volumes if column not in in_cash]
    if volumes:
        layout.values["volume"] = (in_coins or in_cash)[0]
    if in_coins and in_cash:
        layout.values["cash_volume"] = in_cash[0]


def _find_clock(layout: Layout, keys: list[str]) -> None:
    if "time" not in keys or not {"date", "day"} & set(keys):
        return
    column = keys.index("time")
    cells = layout.cells(column)[:1]
    if all(_CLOCK.fullmatch(cell) or re.fullmatch(r"\d{1,6}", cell) for cell in cells):
        layout.times.remove(column)
        layout.clock = column if cells else None


def _unnamed_layout(rows: Rows, separator: str) -> Layout | None:
    is_data = [_is_data(row) for row in rows]
    if not any(is_data):
        return None
    widths = [_filled(row) for row, data in zip(rows, is_data, strict=True) if data]
    width = max(widths, key=widths.count)
    first_row = next(index for index, row in enumerate(rows) if is_data[index] and _filled(row) == width)
    layout = Layout(separator, first_row, len(rows[first_row]), rows[first_row:], [0])
    if _CLOCK.fullmatch(rows[first_row][1]):
        layout.clock = 1
    numbers = list(range(2 if layout.clock else 1, width))

    above = next((row for row in reversed(rows[:first_row]) if any(row)), [])
    is_header = len(above) >= width and all(above[1:width]) and not any(map(_NUMBER.fullmatch, above))
    if is_header:
        if len(numbers) > 1 or _NOT_A_CLOSE.search(_key(above[width - 1])):
            raise BadPriceFile(
                f"has no column of closing prices among {_listed(above)}; name the columns "
                "time, open, high, low, close and volume (only time and close are needed)"
            )
        layout.notes.append(f"took the column {quoted(above[width - 1])} for the close")
    if len(numbers) == 1:
        layout.values["close"] = numbers[0]
    elif len(numbers) >= 4:
        layout.unnamed = numbers[:6]
    else:
        raise BadPriceFile(
            f"has no header, and {width} columns could mean anything; add a first line that names them, "
            "such as time,close,volume"
        )
    return layout


def _is_data(row: list[str]) -> bool:
    if _filled(row) < 2 or not _STAMP.search(row[0]):
        return False
    numbers = [cell for cell in row[2 if _CLOCK.fullmatch(row[1]) else 1 :] if cell]
    return bool(numbers) and all(_NUMBER.fullmatch(cell) for cell in numbers[:5])


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _listed(names: list[str]) -> str:
    return ", ".join(quoted(name) for name in names[:12] if name)
