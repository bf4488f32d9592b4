"""From a command's options to the daemon that it is about. It stays light, for `pyca health`."""

from pathlib import Path

from pyca.config.locating import locate
from pyca.config.state import Mode, StatePaths
from pyca.errors import PycaError
from pyca.files import is_locked
from pyca.reports.pulse import Daemon, read_daemon

_ANOTHER: dict[Mode, str] = {
    "live": "a live one is running there, and `environment` changes only with a restart",
    "sandbox": "a sandbox one is running there, and `environment` changes only with a restart",
    "paper": "a dry run is running there; for that, add --dry-run",
}


def find_daemon(config: Path | None, state_dir: Path | None, *, dry_run: bool) -> tuple[StatePaths, Daemon]:
    try:
        paths = locate(config, state_dir, dry_run=dry_run)
        return paths, read_daemon(paths)
    except PermissionError as error:
        raise PycaError(
            f"{error.filename}: {error.strerror}", fix="run this as the user that runs pyca"
        ) from None


def where_it_looked(paths: StatePaths) -> str:
    others = (
        words for mode, words in _ANOTHER.items() if is_locked(StatePaths(paths.folder, mode).ledger_lock)
    )
    return "; ".join([f"There is no {paths.mode} daemon in {paths.folder}", *others])
