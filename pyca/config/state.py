"""Where pyca keeps what it remembers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import platformdirs

Mode = Literal["live", "sandbox", "paper", "demo"]


def default_state_dir() -> Path:
    return platformdirs.user_state_path("pyca")


@dataclass(frozen=True, slots=True)
class StatePaths:
    """One mode's files. Modes share a folder and nothing else, but for real candles."""

    folder: Path
    mode: Mode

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

    def file(self, name: str) -> Path:
        return self.folder / f"{self.mode}-{name}"
