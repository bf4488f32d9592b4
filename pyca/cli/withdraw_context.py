"""From `pyca withdraw`'s options to its passes. Import it inside the command."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from pyca.cli.context import state_paths
from pyca.clock import SystemClock
from pyca.config.credentials import Credentials, load_withdraw_credentials
from pyca.config.loading import find_config, load_config
from pyca.config.settings import Config
from pyca.daemon import logs
from pyca.daemon.container import state_at_risk
from pyca.daemon.ownership import hand_back_at_exit
from pyca.daemon.withdrawing import Withdrawer
from pyca.errors import ConfigError
from pyca.withdrawals.addresses import verify_addresses


@contextmanager
def deferred_stops() -> Iterator[SimpleQueue[int]]:
    """A stop waits for the pass to end, so that it leaves no request in doubt."""
    stops: SimpleQueue[int] = SimpleQueue()
    with ExitStack() as stack:
        for number in (signal.SIGTERM, signal.SIGINT):
            stack.callback(
                signal.signal, number, signal.signal(number, lambda number, frame: stops.put(number))
            )
        yield stops


def passes(
    given: Path | None, state_dir: Path | None, gap: int | None, stops: SimpleQueue[int]
) -> Iterator[Withdrawer]:
    """Each reads the config afresh, so that no coin goes to an address that the owner has taken out of it."""
    path = find_config(given)
    config, credentials = _read(path)
    yield (withdrawer := _withdrawer(config, credentials, state_dir))
    while gap:
        with suppress(Empty):
            stops.get(timeout=gap)
            return
        try:
            fresh, key = _read(path)
        except ConfigError as error:
            withdrawer.raise_alarm(f"nothing is withdrawn until this is mended: {error}")
            continue
        if (fresh.document, key) != (config.document, credentials):
            config, credentials, withdrawer = fresh, key, _withdrawer(fresh, key, state_dir)
        yield withdrawer


def _read(path: Path | None) -> tuple[Config, Credentials]:
    if path is None:
        raise ConfigError(
            "no config was found", fix="pass --config, with a file that has a [[withdraw]] table"
        )
    # Not `read_config`, which would run the owner's plugins in the process that holds this key.
    config = load_config(path)
    if not config.withdraw:
        raise ConfigError(
            f"{path}: has no [[withdraw]] table", fix="add one for each coin that is to go to your wallet"
        )
    if (table := config.exchange).environment is None:
        raise ConfigError(
            f"{path}: `{table.table}.environment` is missing; a withdrawal needs {table.environments}"
        )
    verify_addresses(config)
    credentials = load_withdraw_credentials(table)
    logs.hide(credentials.key, credentials.secret)
    logs.hide_urls(config)
    return config, credentials


def _withdrawer(config: Config, credentials: Credentials, state_dir: Path | None) -> Withdrawer:
    paths = state_paths(config, state_dir)
    hand_back_at_exit(paths.journal.parent)
    if risk := state_at_risk(paths.journal.parent):
        logs.log.warning("%s", risk)
    return Withdrawer(config, paths, credentials, SystemClock())
