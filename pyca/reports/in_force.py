"""The plan to show: the one that is running, which the file may no longer say."""

from collections.abc import Iterator
from pathlib import Path

from pyca.config.loading import load_config, parse_config
from pyca.config.settings import Config
from pyca.config.state import StatePaths
from pyca.errors import ConfigError
from pyca.reports.needs import Need, NeedKind
from pyca.reports.running_config import read_running_config


def config_in_force(paths: StatePaths, path: Path | None) -> Config:
    """The daemon's, or else the file's; with neither, no plan. Its `path` is the file's, as seen from here."""
    try:
        on_disk = load_config(path) if path else None
    except ConfigError:
        on_disk = None
    running = read_running_config(paths)
    if running is None:
        return on_disk or parse_config({}, path)
    # Holdings change no trade, so they count as soon as they are written.
    holdings = {"holding": on_disk.document.get("holding", [])} if on_disk else {}
    config = parse_config({**running.config.document, **holdings}, path)
    # And `pyca withdraw` reads the file at every pass.
    return config.model_copy(update={"withdraw": on_disk.withdraw}) if on_disk else config


def config_needs(paths: StatePaths, path: Path | None, is_running: bool) -> Iterator[Need]:
    """What is wrong between the file and the daemon."""
    if path is None or paths.mode == "demo":
        return
    since = path.stat().st_mtime if path.exists() else None
    try:
        on_disk = load_config(path)
    except ConfigError as mistake:
        effect = (
            "pyca goes on trading by the plan that it last loaded, but could not start again"
            if is_running
            else "pyca cannot start, and these figures leave out any [[holding]]"
        )
        yield Need(NeedKind.BAD_CONFIG, f"the config has a mistake, so {effect}: {mistake}", since)
        return
    running = read_running_config(paths)
    if running and running.differs_from(on_disk):
        message = (
            f"{path} is edited, not loaded: pyca trades by the plan shown here until you run `pyca reload`"
        )
        yield Need(NeedKind.EDITED, message, since)
