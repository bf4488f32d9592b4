"""`pyca status`."""

from typing import Annotated

from typer import Option

from pyca.cli.app import app
from pyca.cli.options import ConfigOption, DemoOption, DryRunOption, JsonOption, StateDirOption


@app.command()
def status(
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
    dry_run: DryRunOption = False,
    demo: DemoOption = False,
    verbose: Annotated[
        bool, Option("--verbose", "-v", help="Add each rule's trades, budget and slots.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Show what you hold, what it gained, what comes next, and whether anything needs you."""
    from pyca.cli.report_context import ledger_and_running_config
    from pyca.cli.views.output import print_json
    from pyca.cli.views.status import print_status
    from pyca.reports.status import read_status, status_document

    paths, settings = ledger_and_running_config(config, state_dir, dry_run, demo, holdings_suffice=True)
    found = read_status(paths, settings)
    if as_json:
        print_json(status_document(found))
    else:
        print_status(found, verbose=verbose)
