"""`pyca export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from pyca.cli.app import app
from pyca.cli.options import ConfigOption, DemoOption, DryRunOption, StateDirOption, YearOption


class Format(StrEnum):
    FILLS = "fills"
    KOINLY = "koinly"
    COINTRACKER = "cointracker"
    COINLEDGER = "coinledger"


@app.command()
def export(
    layout: Annotated[
        Format, Option("--format", case_sensitive=False, help="pyca's own layout, or a tax service's.")
    ] = Format.FILLS,
    year: YearOption = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write here. Default: stdout.")] = None,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
    dry_run: DryRunOption = False,
    demo: DemoOption = False,
) -> None:
    """Write the fills as CSV, for a spreadsheet or a tax service."""
    import math
    import sys
    from itertools import chain, islice

    from pyca import text
    from pyca.cli.report_context import ledger_and_config
    from pyca.cli.views.output import warn
    from pyca.config.state import FIRST_EXCHANGE
    from pyca.ledger.files import read_ledger_if_any
    from pyca.reports.exports import write_fills, write_taxes, year_span
    from pyca.reports.output import STDOUT, replacing
    from pyca.reports.wallet import Wallet

    paths, settings = ledger_and_config(config, state_dir, dry_run, demo)
    with read_ledger_if_any(paths.ledger) as ledger:
        if paths.mode != "live":
            warn(
                f"these fills are from the {paths.mode} ledger and are not real; keep them out of a tax return"
            )
        fills = ledger.fills(*year_span(year, settings.zone)) if year else ledger.fills()
        since, until = year_span(year, settings.zone) if year else (0, math.inf)
        sent = () if layout is Format.FILLS else Wallet.read(paths).sent
        withdrawals = [each for each in sent if since <= each.time < until]
        within = f" in {year} ({settings.timezone})" if year else ""
        first = list(islice(fills, 1))
        if not (first or withdrawals) and out and out != STDOUT and out.is_file():
            warn(f"{paths.ledger} has no fills{within}, so {out} is kept as it was")
            return
        fills = chain(first, fills)
        with replacing(out or STDOUT) as file:
            if layout is Format.FILLS:
                count = write_fills(fills, ledger.read_books(), file)
            else:
                named = ledger.fact("exchange") if paths.ledger.exists() else paths.exchange
                count = write_taxes(
                    layout, fills, ledger.read_books(), file, named or FIRST_EXCHANGE, withdrawals
                )
        if not (count or withdrawals):
            warn(f"{paths.ledger} has no fills{within}")
        elif out and out != STDOUT:
            also = f" and {text.counted(len(withdrawals), 'withdrawal')}" if withdrawals else ""
            print(f"Wrote {text.counted(count, 'fill')}{also}{within} to {out}", file=sys.stderr)
