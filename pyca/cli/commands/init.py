from pathlib import Path
from typing import Annotated, Any

from typer import Option

from pyca.cli.app import app
from pyca.cli.options import ExchangeName, ExchangeOption, StateDirOption


def _flag(name: str, metavar: str, help_text: str) -> Any:
    return Option(f"--{name}", metavar=metavar, help=help_text)


@app.command()
def init(
    config: Annotated[
        Path | None,
        Option(metavar="FILE", readable=False, help="Where to write. Default: $PYCA_CONFIG, ./pyca.toml."),
    ] = None,
    state_dir: StateDirOption = None,
    exchange: ExchangeOption = None,
    legacy: Annotated[
        Path | None,
        Option("--from", metavar="FILE", readable=False, help="Carry over the 2019 pyca's pyca.cfg."),
    ] = None,
    systemd: Annotated[
        bool, Option("--systemd", help="Write a systemd unit too, and print the steps that install it.")
    ] = False,
    sell: Annotated[bool, Option("--sell", help="Sell, in place of buying.")] = False,
    coins: Annotated[
        str | None, _flag("coins", "COINS", "Such as btc, or btc=70,eth,sol. Default: btc.")
    ] = None,
    every: Annotated[
        str | None, _flag("every", "WHEN", 'Such as day, week, month, friday, "15th and last", 12h or once.')
    ] = None,
    amount: Annotated[str | None, _flag("amount", "SUM", 'Each time: 300, "300 EUR" or "0.1 ETH".')] = None,
    total: Annotated[str | None, _flag("total", "SUM", "In place of --amount: in all, by --end.")] = None,
    start: Annotated[str | None, _flag("start", "DATE", "The first day.")] = None,
    end: Annotated[
        str | None, _flag("end", "DATE", 'Or "6 months". With --total, a year by default.')
    ] = None,
    timezone: Annotated[str | None, _flag("timezone", "ZONE", "Default: this machine's.")] = None,
    spread: Annotated[
        str | None, _flag("spread", "TIME", "Pay each sum out in parts, this far apart.")
    ] = None,
    rebalance: Annotated[bool, Option("--rebalance", help="Send new money to the coins that lag.")] = False,
    price: Annotated[
        str | None, _flag("price", "SUM", "A coin's rough price, to fit limits to a sum in coins.")
    ] = None,
) -> None:
    """Write a first config, or a service's files. It overwrites nothing.

    On a terminal it asks for your plan. Flags give the same without questions.
    """
    import sys
    import time

    from pyca.errors import UsageError
    from pyca.setup.files import refuse_to_overwrite
    from pyca.setup.initialise import config_path, initialise
    from pyca.setup.interview.askers import Flags, Terminal
    from pyca.setup.interview.questions import interview

    flags = {"coins": coins, "every": every, "amount": amount, "total": total, "start": start, "end": end}
    flags |= {"timezone": timezone, "spread": spread, "price": price, "rebalance": "" if rebalance else None}
    flags |= {"side": "sell" if sell else None, "sum": None if total is None else "total"}
    given = {flag: typed for flag, typed in flags.items() if typed is not None}
    if given and legacy:
        raise UsageError("--from carries over a whole plan, so it takes no flag that describes one")
    if amount is not None and total is not None:
        raise UsageError("give --amount for each time, or --total by --end, not both")
    if given.keys() == {"timezone"}:
        given |= {"amount": "25", "every": "1d"}

    path, wish = config_path(config), None
    has_plan = legacy or (systemd and path.exists())
    if exchange is ExchangeName.KRAKEN and legacy:
        raise UsageError("--from carries over a plan on Gemini, so it takes no --exchange kraken")
    if exchange is ExchangeName.KRAKEN and systemd and not has_plan:
        raise UsageError(
            "Kraken has no sandbox, so a service would spend real money at once. Run this without --systemd, "
            'try the plan, set environment = "live", and then run `pyca init --systemd`'
        )
    if given or (not has_plan and sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        refuse_to_overwrite([path])
        if not given:
            print(
                f"A few questions, and pyca writes your plan to {path}. Enter takes the answer in [brackets]."
            )
        wish = interview(Flags(given) if given else Terminal(), time.time())
    print(
        initialise(
            config, state_dir, legacy=legacy, systemd=systemd, wish=wish, exchange=exchange and exchange.value
        )
    )
