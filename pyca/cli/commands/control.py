"""Commands that work beside a running daemon."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument

from pyca.cli.app import app
from pyca.cli.options import ConfigOption, DemoOption, DryRunOption, StateDirOption

if TYPE_CHECKING:
    from pyca.config.state import StatePaths

RuleArgument = Annotated[str | None, Argument(help="A rule's or a basket's name. Default: every rule.")]


@app.command()
def pause(
    rule: RuleArgument = None,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
    dry_run: DryRunOption = False,
) -> None:
    """Cancel orders, and forgo slots until `resume`."""
    _command("pause", rule, config, state_dir, dry_run)


@app.command()
def resume(
    rule: RuleArgument = None,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
    dry_run: DryRunOption = False,
) -> None:
    """Trade again after a pause or a halt."""
    _command("resume", rule, config, state_dir, dry_run)


@app.command()
def backup(
    file: Annotated[Path, Argument(help="Where to write the copy.")],
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
    dry_run: DryRunOption = False,
    demo: DemoOption = False,
) -> None:
    """Copy the ledger, and the journal of withdrawals, even while they are in use."""
    import os

    from pyca.errors import PycaError
    from pyca.ledger.files import back_up
    from pyca.withdrawals.files import back_up_journal

    paths = _ledger(config, state_dir, dry_run, demo, journal_suffices=True)
    if file.is_dir():
        raise PycaError(
            f"{file} is a folder; name a file in it, such as {file / paths.file('backup.db').name}"
        )
    try:
        if paths.ledger.exists() or not os.path.exists(paths.journal):
            back_up(paths.ledger, file)
            print(f"Wrote {file}. To restore it, stop pyca and copy it to {paths.ledger}")
            file = file.with_stem(f"{file.stem}-withdrawals")
        if back_up_journal(paths.journal, file):
            print(f"Wrote {file}. To restore it, stop `pyca withdraw` and copy it to {paths.journal}")
    except OSError as error:
        raise PycaError(f"{file} cannot be written: {error.strerror}") from None


def _ledger(
    config: Path | None,
    state_dir: Path | None,
    dry_run: bool,
    demo: bool = False,
    *,
    journal_suffices: bool = False,
) -> "StatePaths":
    from pyca.cli.context import ledger_despite_mistakes
    from pyca.cli.views.output import warn

    paths, mistake = ledger_despite_mistakes(
        config, state_dir, dry_run=dry_run, demo=demo, journal_suffices=journal_suffices
    )
    if mistake:
        warn(f"{mistake}\nGoing on with {paths.ledger}")
    return paths


def _command(
    action: Literal["pause", "resume"],
    rule: str | None,
    config: Path | None,
    state_dir: Path | None,
    dry_run: bool,
) -> None:
    import time

    from pyca import text
    from pyca.config.settings import did_you_mean
    from pyca.errors import PycaError
    from pyca.ledger.commands import CommandFile
    from pyca.ledger.files import is_in_use, read_ledger_if_any
    from pyca.ledger.requests import Request, RequestFiles

    try:
        paths = _ledger(config, state_dir, dry_run)
        with read_ledger_if_any(paths.ledger) as ledger:
            baskets = dict.fromkeys(book.basket for book in ledger.read_books().values() if book.basket)
            names = [*baskets, *ledger.read_names()]
        requests = [each.label for each in RequestFiles(paths).read() if isinstance(each, Request)]
        names += dict.fromkeys(requests) if action == "pause" else ()
        if rule is not None and rule not in names:
            if rule.startswith("once/") and action == "resume":
                raise PycaError(
                    "a pause withdraws a request for good", fix="ask again with `pyca buy` or `pyca sell`"
                )
            if rule.startswith("once/"):
                raise PycaError(
                    f"no such request is open; open now: {', '.join(dict.fromkeys(requests)) or 'none'}"
                )
            hint = did_you_mean(rule, names) or f"; it has {', '.join(names) or 'none'}"
            raise PycaError(f'{paths.ledger} has no rule "{rule}"{hint}')
        CommandFile(paths).append(action, rule, time.time())
    except PycaError as error:
        failure = PycaError(f"{rule or 'trading'} is not {action}d: {error}")
        failure.exit_code = error.exit_code
        raise failure from None

    done = f"{action.capitalize()}d {rule or 'every rule'} ({paths.mode})."
    if action == "pause" and (withdrawn := sum(rule in (None, label) for label in requests)):
        gone = f"{text.counted(withdrawn, 'request')} for one trade, for good."
        done = f"Withdrew {gone}" if rule else f"{done} That withdraws {gone}"
    if is_in_use(paths):
        print(done, "The daemon acts on it at its next tick.")
    else:
        resting = " Until then, a resting order can still fill." if action == "pause" else ""
        print(done, f"pyca is not running, and acts on it when it starts.{resting}")
