"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

ConfigOption = Annotated[
    Path | None,
    Option(
        "--config", metavar="FILE", readable=False, help="The config. Default: $PYCA_CONFIG, ./pyca.toml, ..."
    ),
]
StateDirOption = Annotated[
    Path | None, Option("--state-dir", metavar="DIR", help="The folder of ledgers and candles.")
]
JsonOption = Annotated[bool, Option("--json", help="Print JSON.")]
DryRunOption = Annotated[
    bool, Option("--dry-run", help="Paper trading: public prices, no key, its own ledger.")
]
DemoOption = Annotated[bool, Option("--demo", help="Look at the last demo instead.")]
OnceOption = Annotated[bool, Option("--once", help="Recover, work through one tick, and exit.")]
VerboseOption = Annotated[bool, Option("--verbose", "-v", help="Log every request too.")]
PricesOption = Annotated[
    list[str] | None, Option("--prices", metavar="[SYMBOL=]FILE", help="A file of candles; repeatable.")
]
SymbolOption = Annotated[str | None, Option("--symbol", metavar="SYMBOL", help="A market, such as btcusd.")]
YearOption = Annotated[
    int | None, Option(min=1970, max=9998, metavar="YYYY", help="One year, in the config's time zone.")
]


class ExchangeName(StrEnum):
    GEMINI = "gemini"
    KRAKEN = "kraken"


ExchangeOption = Annotated[ExchangeName | None, Option(case_sensitive=False, help="Default: Gemini.")]
