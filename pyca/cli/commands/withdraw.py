"""`pyca withdraw`."""

from typing import Annotated

from typer import Exit, Option

from pyca.cli.app import app
from pyca.cli.options import ConfigOption, JsonOption, StateDirOption, VerboseOption
from pyca.errors import UsageError


@app.command()
def withdraw(
    preview: Annotated[bool, Option("--preview", help="Say what would be sent, and send nothing.")] = False,
    every: Annotated[
        str | None, Option(metavar="TIME", help="Keep running, with a pass this often, such as 1h.")
    ] = None,
    never_left: Annotated[
        str | None, Option(metavar="COIN", help="You have checked that its withdrawal in doubt never left.")
    ] = None,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
    as_json: JsonOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Send coins to your own wallet, as the [[withdraw]] tables say."""
    from pyca.cli.views.streams import failures_in_one_line
    from pyca.cli.views.withdrawals import print_outcomes
    from pyca.cli.withdraw_context import deferred_stops, passes
    from pyca.config.fields import parse_duration
    from pyca.daemon.logs import logging_to_stderr

    try:
        gap = None if every is None else parse_duration(every)
    except ValueError as error:
        raise UsageError(f"--every {error}") from None
    if never_left is not None and (preview or gap):
        raise UsageError("--never-left settles one doubt, once", fix="leave out --preview and --every")

    with logging_to_stderr(verbose=verbose), failures_in_one_line(), deferred_stops() as stops:
        for withdrawer in passes(config, state_dir, gap, stops):
            outcomes = withdrawer.preview() if preview else withdrawer.run(never_left)
            print_outcomes(outcomes, as_json=as_json, is_repeated=gap is not None)
            if gap is None and any(outcome.state.is_trouble for outcome in outcomes):
                raise Exit(1)
