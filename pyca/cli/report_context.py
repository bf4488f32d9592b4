"""What the commands that only read the ledger share. Import it inside commands."""

import os
from pathlib import Path

from pyca.cli.context import DEFAULT_PLAN, can_look_past, existing_ledger, located_ledger
from pyca.cli.views.output import warn
from pyca.config.loading import find_config, load_config, parse_config
from pyca.config.locating import locate
from pyca.config.settings import Config
from pyca.config.state import StatePaths
from pyca.daemon.ownership import hand_back_at_exit
from pyca.errors import ConfigError
from pyca.ledger.requests import RequestFiles
from pyca.reports.in_force import config_in_force
from pyca.reports.pulse import read_daemon


def ledger_and_config(
    config: Path | None, state_dir: Path | None, dry_run: bool, demo: bool, *, holdings_suffice: bool = False
) -> tuple[StatePaths, Config]:
    """A demo is read with the config that it played. With no config, times are in UTC."""
    paths = located_ledger(config, state_dir, dry_run=dry_run, demo=demo)
    played = paths.file("config.toml")
    path = played if demo and played.exists() else find_config(config)
    settings = load_config(path) if path else parse_config(DEFAULT_PLAN)
    if (
        paths.is_real
        and not paths.ledger.exists()
        and (settings.only_withdraws or os.path.exists(paths.journal))
    ):
        return paths, settings  # withdrawals need no ledger
    if holdings_suffice and not demo and not paths.ledger.exists():
        if settings.holding:
            warn(f"there is no ledger at {paths.ledger} yet, so this counts only the [[holding]]s")
        if settings.holding or RequestFiles(paths).read():
            return paths, settings
    return existing_ledger(paths), settings


def ledger_and_running_config(
    config: Path | None, state_dir: Path | None, dry_run: bool, demo: bool, *, holdings_suffice: bool = False
) -> tuple[StatePaths, Config]:
    """The daemon trades on after an edit, even a bad one, so its plan is the one to show."""
    try:
        paths, settings = ledger_and_config(
            config, state_dir, dry_run, demo, holdings_suffice=holdings_suffice
        )
    except ConfigError as mistake:
        if demo or not can_look_past(mistake, paths := locate(config, state_dir, dry_run=dry_run)):
            raise
        hand_back_at_exit(paths.folder)
    else:
        if demo or not read_daemon(paths).is_running:
            return paths, settings
    return paths, config_in_force(paths, find_config(config))
