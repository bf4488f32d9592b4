"""A file's rows and their times, whether it holds prices or an outside signal."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, tzinfo
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from pyca.history import local_times
from pyca.history.cleaning import Floats, Mask
from pyca.history.layout import Layout
from pyca.history.names import PLAIN_TIMES, key_of
from pyca.history.options import Hints, zone_named
from pyca.history.problems import BadPriceFile, quoted
from pyca.history.stamps import RoundedStamps, is_wall_clock, read_stamps
from pyca.history.unpacking import read_text
from pyca.model import DAY
from pyca.text import counted

_COMPARED_ROWS = 200


@contextmanager
def opened(path: str | os.PathLike[str], symbol: str | None = None) -> Iterator[str]:
    """The file's text. A refusal inside gets the file's name in front."""
    try:
        yield read_text(Path(os.path.expanduser(path)), symbol)
    except BadPriceFile as problem:
        raise BadPriceFile(f"{os.fspath(path)}: {problem}") from None


class Stamps(NamedTuple):
    column: int
    cells: pd.Series
    clocks: pd.Series | None
    seconds: Floats  # as if in UTC, where a cell has no offset; NaN for no time


class Table:
    """Rows are indexed by line number. Columns go by their position."""

    def __init__(self, text: str, lines: list[str], layout: Layout, hints: Hints) -> None:
        self.layout, self.hints, self.notes = layout, hints, layout.notes
        self.zone: tzinfo = UTC  # of the times with no offset, once they are read
        start = sum(len(line) + 1 for line in lines[: layout.first_row])
        # A header of our own, one name too long, shows which rows have more fields than they should.
        header = layout.separator.join(map(str, range(layout.width + 1)))
        self._content = f"{header}\n{text[start : self._end_of_whole_rows(text)]}".encode(errors="replace")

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

    def read(self, columns: dict[int, type], mark: str = ".") -> pd.DataFrame:
        try:
            rows = pd.read_csv(
                io.BytesIO(self._content),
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

    def whole_rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Without the empty ones. `rows` must include the column past the last."""
        rows = rows.dropna(how="all")
        extra = rows[self.layout.width].dropna()
        if len(extra := extra[extra.str.strip() != ""]):
            raise BadPriceFile(
                f"line {extra.index[0]} has more than {self.layout.width} fields, so its columns may have "
                "shifted. A number with a comma in it needs quotation marks, or semicolons between fields"
            )
        return rows

    def stamps(self, rows: pd.DataFrame) -> Stamps:
        """From the best column of times that works."""
        problems = []
        for column in self.layout.times:
            cells = rows[column] if column in rows else self.read({column: object})[column][rows.index]
            try:
                stamps = self.stamps_in(column, cells, rows)
            except RoundedStamps as problem:
                problems.append(str(problem))
                continue
            unread = cells[np.isnan(stamps.seconds)]
            if len(unread) * 2 > len(cells):
                problems.append(f"cannot read the times: {example(unread)}. {_how_to_write(unread.iloc[0])}")
                continue
            if len(unread):
                self.notes.append(
                    f"skipped {counted(len(unread), 'row')} with no valid time: {example(unread)}"
                )
            self._refuse_rivals(stamps, rows)
            return stamps
        raise BadPriceFile(problems[0])

    def stamps_in(self, column: int, cells: pd.Series, rows: pd.DataFrame) -> Stamps:
        layout = self.layout
        has_clock = layout.clock is not None and not re.search(r":|\d{9}", "".join(layout.cells(column)[:1]))
        clocks = rows[layout.clock][cells.index] if has_clock else None
        if self.hints.timezone is not None:
            cells = local_times.without_abbreviations(cells, zone_named(self.hints.timezone))
        return Stamps(column, cells, clocks, read_stamps(cells, clocks, self.hints.date_order))

    def _refuse_rivals(self, chosen: Stamps, rows: pd.DataFrame) -> None:
        """A stamp and a date usually say one thing twice. If they are days apart, either could be meant."""
        layout = self.layout
        key, lines = key_of(layout.names[chosen.column]), rows.index[:_COMPARED_ROWS]
        lines = lines[lines <= len(layout.head)]
        ours = chosen.seconds[: len(lines)]
        steps = np.abs(np.diff(ours[np.isfinite(ours)]))
        for column in layout.times:
            name = key_of(layout.names[column])
            if column == chosen.column or not (name == key or {name, key} <= {*PLAIN_TIMES, "time"}):
                continue
            if column in rows:  # then a line break inside a quoted cell cannot put the two out of step
                cells = rows[column][lines]
            else:
                cells = pd.Series(
                    ["".join(layout.head[line - 1][column:][:1]) for line in lines], lines, object
                )
            apart = np.empty(0)
            with suppress(BadPriceFile):  # a column that cannot be read is no rival
                apart = np.abs(self.stamps_in(column, cells, rows).seconds - ours)
            apart = apart[np.isfinite(apart)]
            if len(steps) and len(apart) and apart.min() > max(DAY, np.median(steps)):
                raise BadPriceFile(
                    f"has two columns of times that disagree, {layout.title(chosen.column)} and "
                    f"{layout.title(column)}. Choose one with --time-column"
                )

    def in_utc(self, stamps: Stamps, keep: Mask) -> Floats:
        """The times of these rows."""
        seconds, told = stamps.seconds[keep], self.hints.timezone
        zone = local_times.stated_zone(self.layout, stamps.column) if told is None else zone_named(told)
        if zone in (None, UTC):
            return seconds
        is_wall = is_wall_clock(stamps.cells, stamps.clocks, stamps.seconds)[keep]
        if isinstance(zone, str):
            if np.any(seconds[is_wall] % DAY):  # a bare date is that day, wherever it was kept
                raise BadPriceFile(
                    f"gives its times in {quoted(zone)}, which does not say how far they are from UTC. "
                    + local_times.zone_advice(zone)
                )
        elif zone is not None and is_wall.any():
            seconds[is_wall], self.zone = local_times.from_wall_clock(seconds[is_wall], zone), zone
        return seconds


def _how_to_write(cell: object) -> str:
    if name := local_times.abbreviation_in(cell):
        return local_times.zone_advice(name).removesuffix(", or --timezone UTC")
    return (
        "Write them as 2024-01-31 13:00, in UTC or with an offset such as -05:00, "
        "or choose another column with --time-column"
    )


def example(cells: pd.Series) -> str:
    cell = cells.iloc[0]
    return f"line {cells.index[0]} has {'none' if pd.isna(cell) else quoted(cell)}"
