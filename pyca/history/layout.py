"""What the top of a file says: its separator, where its rows begin, and which column gives the time."""

import csv
import re
import unicodedata
from dataclasses import dataclass, field

from pyca.history import names as known
from pyca.history.names import columns_of, key_of, listed, typed_column
from pyca.history.options import Hints
from pyca.history.problems import BadPriceFile

HEAD_LINES = 200
_HEAD_CHARACTERS = 2**20
_MOST_LINE_CHARACTERS = 20_000
# Commas and spaces also occur inside numbers and dates. Any sentence splits at its spaces, so they count
# only where nothing else makes a table.
SEPARATOR_ROUNDS = (("\t", ";", "|", ","), (" ",))

STAMP = re.compile(
    r"\d{5,}|\d([ ,]\d{3}){3}|\d[-/.]\d+[-/.]\d|[a-z]{3}.*\d{2}|\d.*[a-z]{3}|\de\+\d", re.IGNORECASE
)
NUMBER = re.compile(r"\W*\d[\d\s.,']*(e[-+]?\d+|[kmb])?\W*|nan|null", re.IGNORECASE)
CLOCK = re.compile(r"\d{1,2}:\d\d.*")

Rows = list[list[str]]


@dataclass(slots=True)
class Layout:
    separator: str
    head: Rows  # the first lines of the file
    header: int | None  # which of them names the columns
    first_row: int  # how many lines come before the data
    times: list[int] = field(default_factory=list)  # columns that could give the time, best first
    close_times: list[int] = field(default_factory=list)  # those of `times` that mark a candle's end
    clock: int | None = None  # the time of day, where it stands apart from the date
    values: dict[str, int] = field(default_factory=dict)  # by meaning: open ... volume, cash_volume
    unnamed: list[int] = field(default_factory=list)  # with no header, the numbers show what these are
    symbol: int | None = None
    ticker: str | None = None  # a symbol named above the columns
    trade_size: int | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return [""] * len(self.head[self.first_row]) if self.header is None else self.head[self.header]

    @property
    def width(self) -> int:
        return len(self.names)

    def cells(self, column: int) -> list[str]:
        """From the first rows of data."""
        return [row[column] for row in self.head[self.first_row :] if column < len(row) and row[column]]

    def title(self, column: int) -> str:
        name = self.names[column]
        return listed([name]) if name and self.names.count(name) == 1 else f"column {column + 1}"


def head_lines(text: str) -> list[str]:
    lines = text[:_HEAD_CHARACTERS].split("\n")[:HEAD_LINES]
    if not any(line.strip() for line in lines):
        raise BadPriceFile("is empty")
    return lines


def refuse_markup(lines: list[str]) -> None:
    if lines[0].lstrip().startswith(("{", "[[", "[{", "<!", "<?", "<html")) or lines[0].strip() == "[":
        raise BadPriceFile("holds JSON or a web page, not a table; download it as CSV")


def split(lines: list[str], separator: str) -> Rows:
    def cells(line: str) -> list[str]:
        reader = csv.reader([line[:_MOST_LINE_CHARACTERS]], delimiter=separator, skipinitialspace=True)
        return [unicodedata.normalize("NFKC", cell).strip() for cell in next(reader, [])]

    return list(map(cells, lines))


def filled(row: list[str]) -> int:
    return sum(map(bool, row))


def find_times(layout: Layout, hints: Hints) -> None:
    """By name. With none that is known, the first column, and then any that sounds like a time."""
    keys = list(map(key_of, layout.names))
    layout.close_times = columns_of(keys, known.CLOSE_TIMES)
    if hints.time_column is not None:
        layout.times = [typed_column(layout.names, hints.time_column, "--time-column")]
    else:
        layout.times = columns_of(keys, known.TIMES)
        # Of two with one name, the one in UTC needs no zone.
        layout.times.sort(
            key=lambda column: (known.TIMES.index(keys[column]), not _says_utc(layout.names[column]))
        )
    if not layout.times:
        layout.times = [0] if 0 not in layout.values.values() else []
        layout.times += (at for at, key in enumerate(keys) if at and known.LIKE_A_TIME.fullmatch(key))
    if not layout.times:
        raise BadPriceFile(
            f"has no column of times among {listed(layout.names)}; name one with --time-column"
        )
    _find_clock(layout, keys)


def _says_utc(name: str) -> bool:
    return bool(re.search(r"(?<![a-z])(utc|gmt)(?![a-z]|\s?[-+])", name.lower()))


def _find_clock(layout: Layout, keys: list[str]) -> None:
    clocks = columns_of(keys, ("time",))
    if not clocks or layout.times == clocks[:1] or not any(re.search("date|day", key) for key in keys):
        return
    cells = layout.cells(clocks[0])[:1]
    if all(CLOCK.fullmatch(cell) or re.fullmatch(r"\d{1,6}", cell) for cell in cells):
        layout.times = [column for column in layout.times if column != clocks[0]]
        layout.clock = clocks[0] if cells else None
