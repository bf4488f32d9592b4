"""Options that `backtest`, `tune` and `analyze` share."""

from pathlib import Path
from typing import Annotated

from typer import Option

FromOption = Annotated[
    str | None,
    Option("--from", metavar="DATE", help="The first day to trade on; signals see earlier ones too."),
]
ToOption = Annotated[str | None, Option("--to", metavar="DATE", help="The last day to trade on.")]
PageOption = Annotated[
    Path | None, Option("--out", metavar="FILE", help="Also write a page of charts (HTML).")
]
