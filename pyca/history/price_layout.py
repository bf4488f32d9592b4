"""Which columns of a price file hold what. Where the file and the symbol leave a choice, the user makes it."""

import re
from collections.abc import Callable

from pyca.history import names as known
from pyca.history.layout import (
    CLOCK,
    HEAD_LINES,
    NUMBER,
    SEPARATOR_ROUNDS,
    STAMP,
    Layout,
    Rows,
    filled,
    find_times,
    refuse_markup,
    split,
)
from pyca.history.names import (
    MEANINGS,
    PriceName,
    columns_of,
    is_named,
    key_of,
    listed,
    plain_symbol,
    price_name,
    typed_column,
)
from pyca.history.options import Hints
from pyca.history.problems import BadPriceFile, quoted

_VOLUME = re.compile(r"(base|total|24h|tick)?(volume|vol$|v$)|volumefrom")
_NOT_A_CLOSE = re.compile(r"open|high|low|vol|cap|change|amount|supply")
_CASH_VOLUME = re.compile(r"usd|eur|gbp|currency|quote|volumeto$")
_NAMELESS = PriceName("", frozenset(), 0, None)


def find_layout(lines: list[str], symbol: str | None, hints: Hints) -> Layout:
    """`lines` are the first of the file."""
    refuse_markup(lines)

    def as_told(name: str) -> str:
        if is_named(name, hints.close_column):
            return "close"
        return "time" if is_named(name, hints.time_column) else key_of(name)

    def with_market(name: str) -> str:
        """A banner can name the market too, so this counts only where no column has a usual name."""
        key = price_name(name, symbol).key
        return "price" if key in (known.MARKET_ALONE, *MEANINGS["close"]) else as_told(name)

    for separators in SEPARATOR_ROUNDS:
        tables = {separator: split(lines, separator) for separator in separators}
        for key in (as_told, with_market):
            headers = [
                (_header_score(row, key), separator, index)
                for separator, rows in tables.items()
                for index, row in enumerate(rows)
            ]
            score, separator, index = max(headers, key=lambda header: header[0])
            if score:
                return _named_layout(tables[separator], separator, index, symbol, hints)
        for separator, rows in tables.items():
            if layout := _unnamed_layout(rows, separator, hints):
                return layout
    first = next(line for line in lines if line.strip())
    raise BadPriceFile(
        f"has no table of prices in its first {HEAD_LINES} lines; it begins {quoted(first)}. "
        "A price file is CSV, with columns such as time,open,high,low,close,volume. "
        "If yours have other names, give them with --time-column and --close-column"
    )


def _header_score(row: list[str], key: Callable[[str], str]) -> int:
    """How many meanings a row names; 0 unless it could be a header."""
    names = [cell for cell in row if not NUMBER.fullmatch(cell)]
    keys = set(map(key, names))
    if len(row) < 2 or keys.isdisjoint(MEANINGS["close"]) or (not row[0] and names != row):
        return 0
    score = sum(not keys.isdisjoint(names) for names in MEANINGS.values())
    score += not keys.isdisjoint(known.TIMES) or any(map(known.LIKE_A_TIME.fullmatch, keys))
    return score if score > 1 or not row[0] or "close" in keys else 0


def _named_layout(rows: Rows, separator: str, header: int, symbol: str | None, hints: Hints) -> Layout:
    # Rows of units or tickers may follow the header.
    below = range(header + 1, len(rows))
    first_row = next((index for index in below if any(map(NUMBER.fullmatch, rows[index]))), header + 1)
    layout = Layout(separator, rows, header, first_row)
    names = [
        price_name(name, symbol, "".join(layout.cells(column)[:1]))
        for column, name in enumerate(layout.names)
    ]
    keys = list(map(key_of, layout.names))
    # yfinance writes "Price" above its dates.
    is_dated_as_price = {"price", "close"} <= set(keys) and not columns_of(keys, known.TIMES)
    is_told = hints.close_column is not None
    close = typed_column(layout.names, str(hints.close_column), "--close-column") if is_told else None
    if tickers := next((row for row in rows[:first_row] if "Ticker" in row and row != layout.names), None):
        tickers = ["" if name == "Ticker" else name for name in tickers] + [""] * layout.width
        _keep_one_ticker(layout, names, tickers, symbol if close is None else plain_symbol(tickers[close]))

    close = _settled_close(layout, names, symbol) if close is None else close
    layout.values = _beside_close(layout, names, close)
    layout.symbol = next(iter(columns_of(keys, MEANINGS["symbol"])), None)
    layout.trade_size = next(iter(columns_of([name.key for name in names], known.TRADE_SIZES)), None)
    if is_dated_as_price and hints.time_column is None:
        layout.times = [keys.index("price")]
    else:
        find_times(layout, hints)
    if close in layout.times[:1]:
        raise BadPriceFile(f"cannot take both the time and the close from {layout.title(close)}")
    return layout


def _keep_one_ticker(layout: Layout, names: list[PriceName], tickers: list[str], symbol: str | None) -> None:
    """yfinance sets markets side by side, with a row that names each column's."""
    distinct = list(dict.fromkeys(filter(None, tickers)))
    matching = [name for name in distinct if plain_symbol(name) == symbol]
    if len(distinct) > 1 and not matching:
        raise BadPriceFile(f"holds several markets, {listed(distinct)}; name one of them with --symbol")
    layout.ticker = next(iter(matching or distinct), None)
    for column, name in enumerate(tickers[: len(names)]):
        if name and name != layout.ticker:
            names[column] = _NAMELESS


def _settled_close(layout: Layout, names: list[PriceName], symbol: str | None) -> int:
    keys = [name.key for name in names]
    closes = [
        column
        for column in columns_of(keys, MEANINGS["close"])
        # "Close (EUR)" may be all that there is, and earns a warning. "ETH close" is another coin's.
        if not names[column].other_currency or key_of(layout.names[column]) in MEANINGS["close"]
    ] or columns_of(keys, (known.MARKET_ALONE,))
    if not closes:
        raise _no_close(layout.names)
    fitting = [column for column in closes if not names[column].other_currency]
    rivals = [column for column in fitting or closes if keys[column] == keys[(fitting or closes)[0]]]
    if fitting:
        rivals = [column for column in rivals if names[column].fit == max(names[at].fit for at in rivals)]
    rivals = [column for column in rivals if layout.cells(column)] or rivals
    if any(layout.cells(column) != layout.cells(rivals[0]) for column in rivals):
        unsettled = f"{symbol} does not settle which" if symbol else "no --symbol says which"
        raise BadPriceFile(
            f"has several closes, {', '.join(map(layout.title, rivals[:12]))}, and {unsettled}. "
            f"Choose one, as in --close-column {layout.title(rivals[0]).removeprefix('column ')}"
        )
    if other := names[rivals[0]].other_currency:
        layout.notes.append(
            f"its close, {layout.title(rivals[0])}, is for {other.upper()}, but it is used as {symbol}"
        )
    return rivals[0]


def _no_close(names: list[str]) -> BadPriceFile:
    return BadPriceFile(
        f"has no column of closing prices among {listed(names)}; choose one with --close-column, or name the "
        "columns time, open, high, low, close and volume (only time and close are needed)"
    )


def _beside_close(layout: Layout, names: list[PriceName], close: int) -> dict[str, int]:
    """The open, high, low and volumes that belong to this close, and not to another in the file."""
    keys, tags = [name.key for name in names], names[close].tags
    closes = columns_of(keys, MEANINGS["close"])
    twins = [column for column in closes if names[column][:2] == names[close][:2]] or [close]
    has_rival = any(
        names[column].tags != tags and layout.cells(column) != layout.cells(close)
        for column in closes
        if keys[column] == keys[close] or names[column].other_currency
    )
    # A close that the user chose under some other name may be another market's than the usual columns.
    is_apart = bool(closes) and close not in closes

    def pick(columns: list[int]) -> list[int]:
        own = [column for column in columns if names[column].tags == tags]
        own = [column for column in own if keys[column] == keys[own[0]]]
        return own[twins.index(close) :] if len(own) == len(twins) else own

    values = {}
    for meaning in () if is_apart else ("open", "high", "low"):
        columns = [column for column in columns_of(keys, MEANINGS[meaning]) if column != close]
        loose = [] if has_rival else [at for at in columns if not names[at].other_currency]
        if found := pick(columns) or loose:
            values[meaning] = found[0]
    values["close"] = close

    volumes = [column for column, key in enumerate(keys) if _VOLUME.match(key) and column != close]
    in_cash = [column for column in volumes if _CASH_VOLUME.search(layout.names[column].lower())]
    in_coins = [column for column in volumes if column not in in_cash]
    if volumes and not is_apart:
        choices = in_coins or in_cash
        values["volume"] = ((pick(choices) if has_rival or len(twins) > 1 else []) or choices)[0]
        if in_coins and in_cash:
            values["cash_volume"] = in_cash[0]
    return values


def _unnamed_layout(rows: Rows, separator: str, hints: Hints) -> Layout | None:
    is_data = [_is_data(row) for row in rows]
    if not any(is_data):
        return None
    widths = [filled(row) for row, data in zip(rows, is_data, strict=True) if data]
    width = max(widths, key=widths.count)
    first_row = next(index for index, row in enumerate(rows) if is_data[index] and filled(row) == width)
    layout = Layout(separator, rows, None, first_row, [0])
    if CLOCK.fullmatch(rows[first_row][1]):
        layout.clock = 1
    numbers = list(range(2 if layout.clock else 1, width))

    header = next((index for index in reversed(range(first_row)) if any(rows[index])), None)
    above = [] if header is None else rows[header]
    if len(above) >= width and all(above[1:width]) and not any(map(NUMBER.fullmatch, above)):
        layout.header = header
        above += [""] * (len(rows[first_row]) - len(above))
    if hints.time_column is not None:
        layout.times = [typed_column(layout.names, hints.time_column, "--time-column")]
    if hints.close_column is not None:
        numbers = [typed_column(layout.names, hints.close_column, "--close-column")]
    elif layout.header is not None:
        if len(numbers) > 1 or _NOT_A_CLOSE.search(key_of(above[width - 1])):
            raise _no_close(above)
        layout.notes.append(f"took the column {quoted(above[width - 1])} for the close")
    if len(numbers) == 1:
        layout.values["close"] = numbers[0]
    elif len(numbers) >= 4:
        layout.unnamed = numbers[:6]
    else:
        raise BadPriceFile(
            f"has no header, and {width} columns could mean anything; add a first line that names them, "
            "such as time,close,volume, or give the close's place, as in --close-column 2"
        )
    return layout


def _is_data(row: list[str]) -> bool:
    if filled(row) < 2 or not STAMP.search(row[0]):
        return False
    numbers = [cell for cell in row[2 if CLOCK.fullmatch(row[1]) else 1 :] if cell]
    return bool(numbers) and all(NUMBER.fullmatch(cell) for cell in numbers[:5])
