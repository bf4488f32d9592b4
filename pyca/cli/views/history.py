"""What an import took from a file, for its owner to check at a glance."""

from collections.abc import Mapping
from decimal import Decimal

from pyca.cli.views.output import print_rows
from pyca.history.candles import VALUE_COLUMNS, Candles
from pyca.text import iso, plain


def print_taken(columns: Mapping[str, str], candles: Candles) -> None:
    first, last = candles[:1].rows()[0], candles[-1:].rows()[0]
    rows = [
        ("time (UTC)", columns["time"], *(iso(each.time)[:16].replace("T", " ") for each in (first, last)))
    ]
    rows += (
        (name, columns[name], *(plain(Decimal(f"{getattr(each, name):.12g}")) for each in (first, last)))
        for name in VALUE_COLUMNS
        if name in columns
    )
    print_rows(("", "taken from", "first row", "last row"), rows, numbers=("first row", "last row"))
