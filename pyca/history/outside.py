"""Any dated series that a user brings, such as the Fear & Greed Index, read the way that prices are."""

import os
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pyca.history import names as known
from pyca.history.cleaning import Floats, Times
from pyca.history.layout import (
    HEAD_LINES,
    NUMBER,
    SEPARATOR_ROUNDS,
    STAMP,
    Layout,
    Rows,
    filled,
    find_times,
    head_lines,
    refuse_markup,
    split,
)
from pyca.history.names import is_named, key_of
from pyca.history.numbers import is_blank, parse_cells, read_numbers
from pyca.history.options import NO_HINTS, Hints
from pyca.history.problems import BadPriceFile, quoted
from pyca.history.table import Stamps, Table, example, opened
from pyca.model import DAY
from pyca.text import counted, iso

MAX_LABELS = 200
_DATE = re.compile(r"\d{5}|\d[-/.]\w+[-/.]\d|\d{3}[ ,.]\d{3}|\d,? \d\d|\d \w+ \d\d|\dE\+", re.IGNORECASE)
# Alternative.me wraps its CSV in JSON, and names the columns in another order than it writes them.
_FEAR_AND_GREED = re.compile(
    r"(?s)(?:\A\s*\{.{0,200}?\[)?\s*fng_value,fng_classification,date(?=\n\d+[-/]\d)"
)


@dataclass(frozen=True, slots=True, eq=False)
class Column:
    """The rows in which it has a value, oldest first."""

    time: Times
    values: Floats  # numbers, or indices into `labels`
    labels: tuple[str, ...]  # in the order of their first use, so that later rows change no index


@dataclass(frozen=True, slots=True)
class OutsideSeries:
    columns: dict[str, Column]  # by the name that a rule uses
    warnings: list[str]


def read_series(path: str | os.PathLike[str], hints: Hints = NO_HINTS) -> OutsideSeries:
    """Errors and warnings begin with the file's name."""
    with opened(path) as text:
        if header := _FEAR_AND_GREED.match(text):
            rows = text[header.end() :].partition("]")[0].rstrip("\t ")
            text = "\n" * header[0].count("\n") + "date,value,classification" + rows
        lines = head_lines(text)
        table = Table(text, lines, _find_layout(lines, hints), hints)
        columns = _columns(table)
    return OutsideSeries(columns, [f"{os.fspath(path)}: {note}" for note in table.notes])


def _find_layout(lines: list[str], hints: Hints) -> Layout:
    refuse_markup(lines)
    for separators in SEPARATOR_ROUNDS:
        found = [
            each for separator in separators if (each := _table_in(split(lines, separator), separator, hints))
        ]
        if found:
            layout = max(found, key=lambda each: each[0])[1]
            find_times(layout, hints)
            return layout
    raise BadPriceFile(
        f"has no table in its first {HEAD_LINES} lines; it begins {quoted(next(filter(str.strip, lines)))}. "
        "It needs a line of names and then a row for each date, such as date,value and 2024-01-31,60"
    )


def _table_in(rows: Rows, separator: str, hints: Hints) -> tuple[int, Layout] | None:
    """The table that this separator makes, and how sure that is. A title or a row of units names no time."""
    dated = [at for at, row in enumerate(rows) if len(row) > 1 and any(map(_is_stamp, row))]
    tables = []
    for index, row in enumerate(rows[: max(dated, default=0)]):
        if any(row[1:]) and not any(NUMBER.fullmatch(cell) or _DATE.search(cell) for cell in row):
            first_row = next(at for at in dated if at > index)
            names_time = any(key_of(cell) in known.TIMES or is_named(cell, hints.time_column) for cell in row)
            is_as_wide = filled(row) <= len(rows[first_row]) and filled(rows[first_row]) <= filled(row) + 1
            if score := 2 * names_time + is_as_wide:
                tables.append((score, Layout(separator, rows, index, first_row)))
    if not tables and dated and all(filled(rows[at]) <= 2 for at in dated):
        tables.append((0, Layout(separator, rows, None, dated[0])))
    return max(tables, key=lambda table: table[0], default=None)


def _is_stamp(cell: str) -> bool:
    return bool(STAMP.search(cell) and _DATE.search(cell))


def _columns(table: Table) -> dict[str, Column]:
    layout = table.layout
    rows = table.whole_rows(table.read(dict.fromkeys(range(layout.width + 1), object)))
    stamps = _by_date(table, table.stamps(rows), rows)
    keep = np.isfinite(stamps.seconds)
    time = np.floor(table.in_utc(stamps, keep)).astype(np.int64)
    times = {stamps.column, layout.clock, *(known.columns_of(list(map(key_of, layout.names)), known.TIMES))}

    cells: dict[str, pd.Series] = {}
    for column, title in enumerate(layout.names):
        own = rows[column][keep].str.strip()
        own = own.mask(own.map(is_blank, na_action="ignore").fillna(True).astype(bool))
        if column in times or own.isna().all() or (not title and layout.header is not None):
            continue
        if (name := _signal_name(title)) in cells:
            raise BadPriceFile(f"has two columns that would both be named `{name}`; rename one")
        cells[name] = own

    columns = {}
    for name, (values, labels) in _values(cells, time, table).items():
        columns[name] = _in_order(name, time, values, labels, table.notes)
    if not columns:
        raise BadPriceFile("; ".join(["has no column of values beside its times", *table.notes]))
    return columns


def _by_date(table: Table, stamps: Stamps, rows: pd.DataFrame) -> Stamps:
    """A daily row counts from its date, also where a stamp beside it gives some hour of that day."""
    dates = known.columns_of(list(map(key_of, table.layout.names)), ("date",))
    steps = np.diff(np.unique(stamps.seconds[np.isfinite(stamps.seconds)]))
    if table.hints.time_column is None and dates and np.all(steps > DAY / 2):
        try:
            dated = table.stamps_in(dates[0], rows[dates[0]], rows)
        except BadPriceFile:
            return stamps
        if np.array_equal(np.isfinite(dated.seconds), np.isfinite(stamps.seconds)):
            return dated
    return stamps


def _signal_name(title: str) -> str:
    name = re.sub(r"\W+", "_", title.lower()).strip("_") or "value"
    return name if re.match(r"[a-z]", name) else f"_{name}"


def _values(
    cells: dict[str, pd.Series], time: Times, table: Table
) -> dict[str, tuple[Floats, tuple[str, ...]]]:
    bare = {name: _bare(own) for name, own in cells.items()}
    numeric = {name: own for name, own in bare.items() if _is_numeric(own.dropna())}
    default = "." if table.layout.separator == "," else None
    numbers = read_numbers({f"[{at}]": own for at, own in enumerate(numeric.values())}, default=default)
    by_name = dict(zip(numeric, numbers.values(), strict=True))
    values: dict[str, tuple[Floats, tuple[str, ...]]] = {}
    for name, own in cells.items():
        if name in by_name:
            number = by_name[name] / np.where(own.str.contains("%", regex=False, na=False), 100, 1)
            if len(unread := own[~np.isfinite(number)].dropna()):
                table.notes.append(
                    f"could not read {counted(len(unread), 'cell')} of {name}: {example(unread)}"
                )
            values[name] = number, ()
            continue
        words = own.str.normalize("NFKC").str.replace(r"\s+", " ", regex=True)
        words = words.str.replace(r"^([^.]+)\.$", r"\1", regex=True)  # "Fear." is "Fear", but "U.S." stays
        oldest_first = words.iloc[np.argsort(time, kind="stable")].dropna()
        labels = tuple(oldest_first[~oldest_first.str.casefold().duplicated()])
        if len(labels) > MAX_LABELS:
            table.notes.append(f"left out {name}, which holds neither numbers nor up to {MAX_LABELS} labels")
        else:
            places = {label.casefold(): place for place, label in enumerate(labels)}
            values[name] = words.str.casefold().map(places).to_numpy(float), labels
    return values


def _bare(cells: pd.Series) -> pd.Series:
    """A spreadsheet shows 0.05 as 5%, and an accountant writes -5 as (5) or 5-."""
    unwrapped = cells.str.replace(r"^\((.*)\)$|^(.*\d)-$", r"-\1\2", regex=True).str.replace(
        r"\s?%$", "", regex=True
    )
    return unwrapped.str.replace(r"^-([$€£¥₹])", r"\1-", regex=True)


def _is_numeric(cells: pd.Series) -> bool:
    is_number = np.isfinite(parse_cells(cells, ".")) | np.isfinite(parse_cells(cells, ","))
    return bool(is_number.mean() >= 0.5)


def _in_order(name: str, time: Times, values: Floats, labels: tuple[str, ...], notes: list[str]) -> Column:
    given = np.isfinite(values)
    order = np.argsort(time[given], kind="stable")
    time, values = time[given][order], values[given][order]
    repeated = np.append(False, np.diff(time) == 0)
    conflicts = np.unique(time[repeated & np.append(False, np.diff(values) != 0)])
    if len(conflicts) * 2 > (~repeated).sum():
        raise BadPriceFile(
            f"has several values of {name} for one time, as for {iso(int(conflicts[0]))}; "
            "keep one row for each time, with a column for each series"
        )
    if len(conflicts):
        notes.append(
            f"skipped {counted(len(conflicts), 'time')} with two values of {name}, the first {iso(int(conflicts[0]))}"
        )
    kept = ~repeated & ~np.isin(time, conflicts)
    return Column(time[kept], values[kept], labels)
