"""The API keys. Only a real run and `doctor` load the one that trades, and only `withdraw` and `doctor` the other."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from pyca.config.settings import ExchangeTable
from pyca.errors import ConfigError
from pyca.files import decode

WITHDRAW_VARIABLES = ("PYCA_WITHDRAW_KEY", "PYCA_WITHDRAW_SECRET")
WITHDRAW_FILES = ("withdraw_key", "withdraw_secret")
_QUOTES = "\"'`\u2018\u2019\u201c\u201d"  # with the curly ones of a word processor


@dataclass(frozen=True, slots=True)
class Credentials:
    key: str = field(repr=False)
    secret: str = field(repr=False)


def credentials_folder(exchange: ExchangeTable) -> Path | None:
    from_systemd = os.environ.get("CREDENTIALS_DIRECTORY")
    if from_systemd and os.path.exists(Path(from_systemd, "api_key")):
        return Path(from_systemd)
    return exchange.credentials_dir


def load_credentials(exchange: ExchangeTable) -> Credentials:
    # GEMINI_API_KEY is never read: on many machines it is Google's.
    if os.environ.get("PYCA_API_KEY") or os.environ.get("PYCA_API_SECRET"):
        return Credentials(
            *(_checked(os.environ.get(name, ""), name) for name in ("PYCA_API_KEY", "PYCA_API_SECRET"))
        )
    folder = credentials_folder(exchange)
    if folder is None:
        raise ConfigError(
            "no API key",
            fix="set PYCA_API_KEY and PYCA_API_SECRET, or put the files api_key and api_secret "
            f"in the folder named by {exchange.table}.credentials_dir. `pyca --dry-run` needs no key",
        )
    return Credentials(_read(folder / "api_key"), _read(folder / "api_secret"))


def withdraw_credentials_folder(exchange: ExchangeTable) -> Path | None:
    from_systemd = os.environ.get("CREDENTIALS_DIRECTORY")
    if from_systemd and os.path.exists(Path(from_systemd, WITHDRAW_FILES[0])):
        return Path(from_systemd)
    return exchange.withdraw_credentials_dir or exchange.credentials_dir


def load_withdraw_credentials(exchange: ExchangeTable) -> Credentials:
    """It never falls back on the trading key."""
    if any(map(os.environ.get, WITHDRAW_VARIABLES)):
        return Credentials(*(_checked(os.environ.get(name, ""), name) for name in WITHDRAW_VARIABLES))
    folder = withdraw_credentials_folder(exchange)
    if folder is None or (
        folder == exchange.credentials_dir and not os.path.exists(folder / WITHDRAW_FILES[0])
    ):
        raise ConfigError(
            "no withdrawal key",
            fix="make a second key, which can withdraw and cannot trade. Set PYCA_WITHDRAW_KEY and PYCA_WITHDRAW_SECRET, "
            "or put the files withdraw_key and withdraw_secret in the folder named by "
            f"{exchange.table}.withdraw_credentials_dir",
        )
    return Credentials(*(_read(folder / name) for name in WITHDRAW_FILES))


def drop_withdraw_variables() -> bool:
    """For the process that trades, before any plugin or child could see them. True if there were any."""
    found = [name for name in WITHDRAW_VARIABLES if name in os.environ]
    for name in found:
        del os.environ[name]
    return bool(found)


def _read(path: Path) -> str:
    try:
        return _checked(decode(path.read_bytes()).text, str(path))
    except OSError as error:
        raise ConfigError(f"{path}: cannot read it: {error.strerror}") from None


def _checked(text: str, source: str) -> str:
    value = text.strip()
    if not value:
        raise ConfigError(f"{source} is empty or not set")
    if value[0] in _QUOTES or value[-1] in _QUOTES:
        raise ConfigError(f"{source} has quotes around its value", fix="remove the quotes")
    if value.upper().startswith(
        ("PYCA_API_", "API_KEY=", "API_SECRET=", "PYCA_WITHDRAW_", "WITHDRAW_KEY=", "WITHDRAW_SECRET=")
    ):
        raise ConfigError(f"{source} holds a name as well as its value", fix="keep only what follows the =")
    # requests would quote a malformed header value in its error.
    if not (value.isascii() and value.isprintable()) or " " in value:
        raise ConfigError(f"{source} must hold the value alone, as one line of plain ASCII text")
    return value
