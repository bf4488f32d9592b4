"""`pyca health`. A container runs it twice a minute, so it loads neither pydantic nor the ledger."""

import sys

from pyca.cli.app import app
from pyca.cli.options import ConfigOption, DryRunOption, StateDirOption
from pyca.errors import PycaError


@app.command()
def health(
    config: ConfigOption = None, state_dir: StateDirOption = None, dry_run: DryRunOption = False
) -> None:
    """Exit 0 if the daemon is running, ticking and in no trouble; else 1, with each cause."""
    from pyca.cli.daemon_context import find_daemon, where_it_looked

    try:
        paths, daemon = find_daemon(config, state_dir, dry_run=dry_run)
    except PycaError as error:
        print(error)
        sys.exit(1)
    print(daemon.verdict + ("" if daemon.is_running else f". {where_it_looked(paths)}"))
    sys.exit(1 if daemon.causes else 0)


def answer_if_plain(words: list[str]) -> None:
    """Typer loads pydantic to parse anything, which triples the time. Help and mistakes are left to it."""
    import argparse
    from pathlib import Path

    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--config", type=Path)
    parser.add_argument("--state-dir", type=Path)
    parser.add_argument("--dry-run", action="store_true")
    try:
        options, others = parser.parse_known_args(words)
    except argparse.ArgumentError:
        return
    if others == ["health"]:
        health(**vars(options))
