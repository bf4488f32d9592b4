"""The config that the daemon is trading by, which is not the file once that has been edited."""

import hashlib
import json
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from typing import Any

from pyca.config.loading import parse_config
from pyca.config.settings import Config
from pyca.config.state import StatePaths
from pyca.errors import ConfigError
from pyca.reports.pulse import read_daemon

_VERSION = 1
_HIDDEN_URL = "https://hidden"


@dataclass(frozen=True, slots=True)
class RunningConfig:
    config: Config  # without its secrets
    fingerprint: str

    @property
    def path(self) -> Path | None:
        """As the daemon sees it, which in a container is not as others do."""
        return self.config.path

    def differs_from(self, on_disk: Config) -> bool:
        """In any value, a secret one too. Comments and layout do not count."""
        return fingerprint(on_disk) != self.fingerprint


def fingerprint(config: Config) -> str:
    return hashlib.sha256(json.dumps(config.document, default=_tagged, sort_keys=True).encode()).hexdigest()


def encoded(config: Config) -> bytes:
    stored = {
        "version": _VERSION,
        "path": config.path and str(config.path.absolute()),
        "fingerprint": fingerprint(config),
        "config": _without_secrets(config.document),
    }
    return json.dumps(stored, default=_tagged, indent=1).encode()


def read_running_config(paths: StatePaths) -> RunningConfig | None:
    """None when no daemon is running, or it has not said."""
    daemon = read_daemon(paths)
    stored = _read(paths) if daemon.is_running and daemon.pulse else None
    return stored if stored and daemon.pulse and stored.fingerprint == daemon.pulse.config else None


def read_last_config(paths: StatePaths) -> Config | None:
    """The one that a daemon last loaded, whether or not it still runs."""
    return stored.config if (stored := _read(paths)) else None


def _read(paths: StatePaths) -> RunningConfig | None:
    try:
        stored = json.loads(paths.running_config.read_bytes(), object_hook=_untagged)
        if stored["version"] != _VERSION:
            return None
        config = parse_config(stored["config"], stored["path"] and Path(stored["path"]))
        return RunningConfig(config, stored["fingerprint"])
    except (OSError, ValueError, ArithmeticError, LookupError, TypeError, ConfigError):
        return None


def _without_secrets(document: Mapping[str, Any]) -> dict[str, Any]:
    alerts = dict(document.get("alerts", {}))
    if "urls" in alerts:
        alerts["urls"] = [_HIDDEN_URL] * len(alerts["urls"])
    if "ping_url" in alerts:
        alerts["ping_url"] = _HIDDEN_URL
    # An option of the owner's own plugin, which is named as "file.py:function", could be a token.
    analytics = {
        name: {"plugin": value["plugin"]}
        if isinstance(value, dict) and ":" in str(value.get("plugin"))
        else value
        for name, value in document.get("analytics", {}).items()
    }
    return {**document, "alerts": alerts, "analytics": analytics}


def _tagged(value: Decimal | date | time) -> dict[str, str]:
    """The values that TOML has and JSON lacks."""
    return {"$number": str(value)} if isinstance(value, Decimal) else {"$time": value.isoformat()}


def _untagged(table: dict[str, Any]) -> Any:
    if "$number" in table:
        return Decimal(table["$number"])
    return tomllib.loads(f"time = {table['$time']}")["time"] if "$time" in table else table
