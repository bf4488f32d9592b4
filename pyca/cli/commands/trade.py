"""`pyca buy` and `pyca sell`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pyca.cli.app import app
from pyca.cli.options import ConfigOption, DryRunOption, JsonOption, StateDirOption

SymbolArgument = Annotated[str, Argument(metavar="SYMBOL", help="A market, such as btcusd.")]
ExpiresOption = Annotated[
    str, Option(metavar="TIME", help="What has not traded after this long, such as 2h, is dropped.")
]
YesOption = Annotated[bool, Option("--yes", "-y", help="Do not ask first.")]


@app.command()
def buy(
    symbol: SymbolArgument,
    amount: Annotated[list[str], Argument(metavar="AMOUNT", help="The cash to spend, fee included.")],
    max_price: Annotated[
        str | None, Option(metavar="PRICE", help="Wait while the price is above this.")
    ] = None,
    expires: ExpiresOption = "1d",
    yes: YesOption = False,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
) -> None:
    """Buy once, now, as in `pyca buy btcusd 500`."""
    _trade("buy", symbol, " ".join(amount), max_price, expires, yes, config, state_dir, dry_run, as_json)


@app.command()
def sell(
    symbol: SymbolArgument,
    amount: Annotated[
        list[str], Argument(metavar="AMOUNT", help="Coins, as in 0.5 ETH, or their worth in cash.")
    ],
    min_price: Annotated[
        str | None, Option(metavar="PRICE", help="Wait while the price is below this.")
    ] = None,
    expires: ExpiresOption = "1d",
    yes: YesOption = False,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
) -> None:
    """Sell once, now, as in `pyca sell ethusd 0.5 ETH`."""
    _trade("sell", symbol, " ".join(amount), min_price, expires, yes, config, state_dir, dry_run, as_json)


def _trade(
    side: str,
    symbol: str,
    amount: str,
    bound: str | None,
    expires: str,
    yes: bool,
    config: Path | None,
    state_dir: Path | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    from pyca.cli.one_trade import Typed, ask_for, daemons_config
    from pyca.model import Side

    paths, settings = daemons_config(config, state_dir, dry_run=dry_run)
    options = {"--config": config, "--state-dir": state_dir, "--dry-run": dry_run}
    ask_for(
        Typed(Side(side), symbol, amount, bound, expires), paths, settings, options, yes=yes, as_json=as_json
    )
