"""Asking a daemon to reload. The request is a file: it reaches another container, and no wrong process."""

import time
from contextlib import suppress

from pyca.config.state import StatePaths
from pyca.errors import ConfigError, PycaError
from pyca.reports.pulse import DaemonState, Moment, read_daemon

_PATIENCE = 60  # seconds; systemd gives up on a reload after 90


def take_request(paths: StatePaths) -> bool:
    """For the daemon, before it reads the config: a request made after this gets a reading of its own."""
    with suppress(OSError):
        paths.reload_request.unlink()
        return True
    return False


def ask_for_reload(paths: StatePaths, patience: float = _PATIENCE) -> None:
    """Returns once the daemon runs its config as it is now on disk."""
    asked = Moment.now()
    paths.reload_request.touch()
    while (daemon := read_daemon(paths)).is_running:
        outcome = daemon.pulse and daemon.pulse.reload
        if outcome and outcome.read_at.monotonic >= asked.monotonic:
            if outcome.failure:
                raise ConfigError(f"the config was not reloaded, and the old one stays: {outcome.failure}")
            return
        if daemon.state is DaemonState.HUNG or asked.age > patience:
            why = "; ".join(map(str, daemon.causes)) or "it is in the middle of a long tick"
            raise PycaError(f"the daemon has not reloaded yet, and will if it gets to it: {why}")
        time.sleep(0.05)
    take_request(paths)
    raise PycaError("pyca stopped before it could reload. It reads the config when it starts")
