"""Where pyca keeps what it remembers."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import platformdirs

from pyca.errors import ConfigError

Mode = Literal["live", "sandbox", "paper", "demo"]
FIRST_EXCHANGE = "gemini"  # the default, and that of any file from before they were marked


def with_home(path: str | Path) -> Path:
    """With no home, as for a container's nameless user, `~` must not become a folder of that name."""
    expanded = Path(os.path.expanduser(path))
    if expanded.parts[:1] == ("~",):
        raise ConfigError(f"{path}: this user has no home folder", fix="set HOME, or give the whole path")
    return expanded


def default_state_dir() -> Path:
    try:
        return with_home(platformdirs.user_state_path("pyca"))
    except (RuntimeError, ConfigError):
        raise ConfigError(
            "this user has no home folder to keep the ledger in",
            fix="set HOME, or name a folder with `state_dir` in the config or with --state-dir",
        ) from None


def default_withdraw_dir() -> Path | None:
    """The container's image sets it, since there the journal has a volume of its own."""
    return Path(named) if (named := os.environ.get("PYCA_WITHDRAW_DIR")) else None


class OfAnotherExchange(ConfigError):
    def __init__(self, path: Path, what: str, its: str, wanted: str) -> None:
        folder = path.parent / wanted
        super().__init__(
            f"{path} is {what} of {its.title()}, and this config is for {wanted.title()}, so it has been left as it is",
            fix=f'give {wanted.title()} a folder of its own, with state_dir = "{folder}" at the top of the config',
        )


@dataclass(frozen=True, slots=True)
class StatePaths:
    """One mode's files. Modes share a folder and nothing else, but for real candles."""

    folder: Path
    mode: Mode
    withdraw_folder: Path | None = None  # when another user withdraws
    exchange: str | None = field(default=None, compare=False)  # its table; None with no config to name one

    @property
    def is_real(self) -> bool:
        return self.mode in ("live", "sandbox")

    @property
    def ledger(self) -> Path:
        return self.folder / f"{self.mode}.db"

    @property
    def candles(self) -> Path:
        # The sandbox's prices and the demo's are not the real market's.
        return self.file("candles.db") if self.mode in ("sandbox", "demo") else self.folder / "candles.db"

    @property
    def nonces(self) -> Path:
        """Shared by every process that signs with the key."""
        return self.file("nonce.json")

    @property
    def ledger_lock(self) -> Path:
        return self.file("ledger.lock")

    @property
    def pulse(self) -> Path:
        return self.file("pulse.json")

    @property
    def running_config(self) -> Path:
        return self.file("running.json")

    @property
    def reload_request(self) -> Path:
        """An empty file, which the daemon removes as it reads its config again."""
        return self.file("reload")

    @property
    def journal(self) -> Path:
        return (self.withdraw_folder or self.folder) / f"{self.mode}-withdrawals.db"

    @property
    def withdraw_nonces(self) -> Path:
        return self.journal.with_name(f"{self.mode}-withdraw-nonce.json")

    def file(self, name: str) -> Path:
        return self.folder / f"{self.mode}-{name}"
