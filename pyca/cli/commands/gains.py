"""`pyca gains`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from pyca.cli.app import app
from pyca.cli.options import ConfigOption, DemoOption, DryRunOption, JsonOption, StateDirOption, YearOption
from pyca.errors import UsageError
from pyca.reports.method import Method


class Format(StrEnum):
    FORM_8949 = "8949"


@app.command()
def gains(
    year: YearOption = None,
    method: Annotated[
        Method,
        Option(case_sensitive=False, help="Which coins a sale takes first: the oldest, newest or dearest."),
    ] = Method.FIFO,
    layout: Annotated[
        Format | None, Option("--format", help="Each sale as CSV, in the columns of IRS Form 8949.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write that CSV, or the JSON, here. Default: stdout.")
    ] = None,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
    dry_run: DryRunOption = False,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Match sales to the buys that they used up, and show the gains by year and term."""
    import sys
    from itertools import chain, islice

    from pyca import text
    from pyca.cli.report_context import ledger_and_config
    from pyca.cli.views.gains import print_gains
    from pyca.cli.views.output import warn
    from pyca.ledger.files import read_ledger_if_any
    from pyca.reports.gains import CAVEAT, Gains
    from pyca.reports.gains_files import FORM_CURRENCY, write_form, write_json
    from pyca.reports.output import STDOUT, replacing
    from pyca.reports.wallet import Wallet

    if layout and as_json:
        raise UsageError("give --format or --json, not both")
    paths, settings = ledger_and_config(config, state_dir, dry_run, demo, holdings_suffice=True)
    with read_ledger_if_any(paths.ledger) as ledger:
        found = Gains(ledger, settings, method, year, Wallet.read(paths).fees)
        if as_json:
            with replacing(out or STDOUT) as file:
                write_json(found, file)
        elif layout or out:
            sales = found.sales()
            first = list(islice(sales, 1))
            within = f" in {year} ({settings.timezone})" if year else ""
            is_to_file = out is not None and out != STDOUT
            if not first and out and is_to_file and out.is_file():
                warn(f"pyca sold nothing{within}, so {out} is kept as it was")
                return
            with replacing(out or STDOUT) as file:
                count = write_form(chain(first, sales), file)
            if is_to_file:
                print(f"Wrote {text.counted(count, 'row')}{within} to {out}", file=sys.stderr)
            print(CAVEAT, file=sys.stderr)
            for currency in sorted({currency for _, currency, _ in found.totals} - {FORM_CURRENCY}):
                warn(f"the form is in US dollars, so sales for {currency} have their sums only under Note")
        else:
            print_gains(found)
        for warning in found.warnings():
            warn(warning)
    if paths.mode != "live" and paths.ledger.exists():
        warn(f"these trades are from the {paths.mode} ledger and are not real; keep them out of a tax return")
