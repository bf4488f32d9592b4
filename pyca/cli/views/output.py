"""Results go to stdout; progress and warnings to stderr."""

import json
import sys
from collections.abc import Collection, Sequence
from decimal import Decimal

from rich import box
from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

from pyca.text import plain

_PROSE_WIDTH = 24  # a longer cell may wrap, down to this
_COLUMN_GAP = 3


def console(*, stderr: bool = False) -> Console:
    """Markup is off so that users' names stay text. Piped output is wide enough never to cut a number."""
    stream = sys.stderr if stderr else sys.stdout
    return Console(
        stderr=stderr, markup=False, emoji=False, highlight=False, width=None if stream.isatty() else 120
    )


def print_rows(headings: Sequence[str], rows: Sequence[Sequence[str]], *, numbers: Collection[str]) -> None:
    """A table; or a list for each row, where the terminal is so narrow that a table would cut numbers."""
    screen = console()
    columns = list(zip(headings, *rows, strict=True))
    least = list(map(_least_width, columns))
    spare = screen.width - sum(width + _COLUMN_GAP for width in least)
    if spare >= 0:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False)
        for column, width in zip(columns, least, strict=True):
            more = min(max(map(cell_len, column)) - width, spare)
            spare -= more
            justify: JustifyMethod = "right" if column[0] in numbers else "left"
            table.add_column(column[0], justify=justify, width=width + more, overflow="fold")
        for row in rows:
            table.add_row(*row)
        screen.print("", table, "")
        return
    for row in rows:
        screen.print(f"\n{row[0]}", style="bold")
        for heading, cell in zip(headings[1:], row[1:], strict=True):
            if cell:
                screen.print(f"  {heading}: {cell}")
    screen.print()


def _least_width(cells: Sequence[str]) -> int:
    longest_word = max(map(cell_len, " ".join(cells).split()))
    return max(longest_word, _PROSE_WIDTH) if max(map(cell_len, cells)) > _PROSE_WIDTH else longest_word


def hanging(line: Text, screen: Console) -> Text:
    """An item of a list: indented, and further where it wraps. Piped, it stays one line, for `grep`."""
    parts = line.wrap(screen, screen.width - 4) if screen.is_terminal else [line]
    return Text("  ") + Text("\n    ").join(parts)


def progress_bar() -> Progress:
    """Drawn only on a terminal."""
    return Progress(console=console(stderr=True), transient=True, disable=not sys.stderr.isatty())


def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)


def print_json(document: object) -> None:
    """Decimals become plain decimal strings."""
    print(json.dumps(document, indent=2, default=_decimal_text, allow_nan=False))


def _decimal_text(value: Decimal) -> str:
    return plain(value)
