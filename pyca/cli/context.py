"""From a command's options to its config and state folder. Import it inside commands: it loads pydantic."""

import os
from pathlib import Path

from pyca.config.loading import find_config, load_config, parse_config, read_document, search_paths
from pyca.config.settings import Config
from pyca.config.state import (
    Mode,
    OfAnotherExchange,
    StatePaths,
    default_state_dir,
    default_withdraw_dir,
    with_home,
)
from pyca.daemon.ownership import hand_back_at_exit
from pyca.errors import ConfigError, PycaError, UsageError
from pyca.ledger.files import check_exchange
from pyca.ledger.requests import RequestFiles
from pyca.signals.validation import validate_signals

DEFAULT_PLAN = {"buy": [{"name": "daily-btc", "symbol": "btcusd", "amount": 25, "every": "1d"}]}
_PLAN_TABLES = ("buy", "sell", "holding", "withdraw", "limits", "analytics", "paper", "alerts")


def read_config(path: Path) -> Config:
    """A config that passed every check, those of its signals and plugin options included."""
    config = load_config(path)
    validate_signals(config)
    return config


def required_config(given: Path | None, *, plugins: bool = True) -> Config:
    """Without `plugins`, none of the owner's code runs, as befits a process with the withdrawal key."""
    path = find_config(given)
    if path is None:
        places = ", ".join(map(str, search_paths()))
        raise ConfigError(f"no config: looked for {places}. Write one with `pyca init`, or pass --config")
    return read_config(path) if plugins else load_config(path)


def config_or_default(given: Path | None) -> Config:
    """With no config anywhere, the plan is $25 of btcusd a day."""
    path = find_config(given)
    return read_config(path) if path else parse_config(DEFAULT_PLAN)


def on_real_prices(config: Config) -> Config:
    """A dry run's config. It shares its candles with live runs, so the sandbox's prices must stay out."""
    return config.with_exchange(environment=None)


def state_paths(
    config: Config, state_dir: Path | None, *, dry_run: bool = False, demo: bool = False
) -> StatePaths:
    """A config that names no environment can only have run dry, so its mode is paper."""
    if dry_run and demo:
        raise UsageError("give --dry-run or --demo, not both")
    mode: Mode = "demo" if demo else "paper" if dry_run else config.exchange.environment or "paper"
    folder = with_home(state_dir or config.state_dir or default_state_dir())
    if os.path.isfile(folder):
        raise PycaError(f"{folder} is a file, and the state folder must be a folder")
    hand_back_at_exit(folder)
    return StatePaths(
        folder,
        mode,
        config.withdraw_dir or default_withdraw_dir(),
        config.exchange.table if config.path and not demo else None,
    )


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


def existing_ledger(paths: StatePaths, *, offers_demo: bool = True) -> StatePaths:
    if paths.ledger.exists():
        if paths.exchange:
            check_exchange(paths.ledger, paths.exchange)
        return paths
    if paths.mode == "demo":
        raise PycaError(f"no ledger at {paths.ledger}. `pyca demo` creates it")
    ways: dict[Mode, str] = {
        "live": 'the live one, use a config with environment = "live"',
        "sandbox": 'the sandbox\'s, use a config with environment = "sandbox"',
        "paper": "the dry run's, add --dry-run",
    }
    if offers_demo:
        ways["demo"] = "the demo's, add --demo"
    others = [f"For {way}" for mode, way in ways.items() if StatePaths(paths.folder, mode).ledger.exists()]
    creator = "pyca --dry-run" if paths.mode == "paper" else "pyca run"
    advice = ". ".join(others) or "If pyca has run, give the --config or --state-dir that it ran with"
    raise PycaError(f"no ledger at {paths.ledger}. `{creator}` creates it. {advice}")


def ledger_despite_mistakes(
    config: Path | None,
    state_dir: Path | None,
    *,
    dry_run: bool,
    demo: bool = False,
    journal_suffices: bool = False,
) -> tuple[StatePaths, ConfigError | None]:
    """The daemon trades on after a bad edit, so a mistake in a rule must not stand in the way of `pause`."""
    try:
        paths = located_ledger(config, state_dir, dry_run=dry_run, demo=demo)
        has_other_state = (journal_suffices and os.path.exists(paths.journal)) or RequestFiles(paths).read()
        return paths if has_other_state else existing_ledger(paths, offers_demo=False), None
    except ConfigError as mistake:
        path = find_config(config)
        assert path  # only a file can have a mistake
        kept = {key: value for key, value in read_document(path).items() if key not in _PLAN_TABLES}
        if "gemini" in kept:
            kept.pop("kraken", None)
        paths = state_paths(parse_config(kept, path), state_dir, dry_run=dry_run, demo=demo)
        if not can_look_past(mistake, paths):
            raise
        return paths, mistake


def can_look_past(mistake: ConfigError, paths: StatePaths) -> bool:
    """Another exchange's ledger is this config's business only while a daemon still trades on it."""
    from pyca.reports.pulse import read_daemon

    if isinstance(mistake, OfAnotherExchange):
        return read_daemon(paths).is_running
    return paths.ledger.exists()
