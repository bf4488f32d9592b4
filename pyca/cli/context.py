"""From a command's options to its config and state folder. Import it inside commands: it loads pydantic."""

import os
from pathlib import Path

from pyca.config.loading import find_config, load_config, parse_config, search_paths
from pyca.config.settings import Config
from pyca.config.state import Mode, StatePaths, default_state_dir
from pyca.daemon.ownership import hand_back_at_exit
from pyca.errors import ConfigError, UsageError
from pyca.signals.validation import validate_signals

DEFAULT_PLAN = {"buy": [{"name": "daily-btc", "symbol": "btcusd", "amount": 25, "every": "1d"}]}


def read_config(path: Path) -> Config:
    """A config that passed every check, those of its signals and plugin options included."""
    config = load_config(path)
    validate_signals(config)
    return config


def required_config(given: Path | None) -> Config:
    path = find_config(given)
    if path is None:
        places = ", ".join(map(str, search_paths()))
        raise ConfigError(f"no config: looked for {places}. Write one with `pyca init`, or pass --config")
    return read_config(path)


def config_or_default(given: Path | None) -> Config:
    """With no config anywhere, the plan is $25 of btcusd a day."""
    path = find_config(given)
    return read_config(path) if path else parse_config(DEFAULT_PLAN)


def state_paths(
    config: Config, state_dir: Path | None, *, dry_run: bool = False, demo: bool = False
) -> StatePaths:
    """A config that names no environment can only have run dry, so its mode is paper."""
    if dry_run and demo:
        raise UsageError("give --dry-run or --demo, not both")
    mode: Mode = "demo" if demo else "paper" if dry_run else config.gemini.environment or "paper"
    folder = Path(os.path.expanduser(state_dir or config.state_dir or default_state_dir()))
    hand_back_at_exit(folder)
    return StatePaths(folder, mode)


def located_ledger(
    config: Path | None, state_dir: Path | None, *, dry_run: bool = False, demo: bool = False
) -> StatePaths:
    """The ledger that a command is about, for those that need no more of the config than that."""
    path = find_config(config)
    if path:
        # Not `read_config`: a broken plugin must not stand between the owner and `pause`.
        return state_paths(load_config(path), state_dir, dry_run=dry_run, demo=demo)
    paths = state_paths(parse_config(DEFAULT_PLAN), state_dir, dry_run=dry_run, demo=demo)
    if dry_run or demo:
        return paths
    real = (StatePaths(paths.folder, "live"), StatePaths(paths.folder, "sandbox"))
    return next((each for each in real if each.ledger.exists()), paths)
