"""Finding the config, and from it the state folder, without checking the rest. It imports no pydantic."""

import os
import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

from pyca.config.state import Mode, StatePaths, default_state_dir, default_withdraw_dir, with_home
from pyca.errors import ConfigError
from pyca.files import decode

MAX_CONFIG_BYTES = 256 * 1024
# tomllib's time grows with the square of a dotted key's length. No key of pyca's has more than four parts.
MOST_KEY_PARTS = 20
LONG_KEY = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MOST_KEY_PARTS}}}"""
)
_REAL_MODES: tuple[Mode, ...] = ("live", "sandbox")


def search_paths() -> list[Path]:
    in_home = []
    with suppress(RuntimeError):  # the user has no home folder
        in_home.append(platformdirs.user_config_path("pyca") / "pyca.toml")
    return [Path("pyca.toml"), *in_home, Path("/etc/pyca/pyca.toml")]


def find_config(given: Path | None = None) -> Path | None:
    """A path that the user named is returned even if it is missing, so that reading it fails loudly."""
    if named := given or os.environ.get("PYCA_CONFIG"):
        return with_home(named)
    return next((path for path in search_paths() if os.path.exists(path)), None)


def read_content(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{path}: cannot read the config: {error.strerror}") from None
    if len(content) > MAX_CONFIG_BYTES:
        raise ConfigError(f"{path}: a config can be at most {MAX_CONFIG_BYTES // 1024} KiB")
    return content


def locate(config: Path | None, state_dir: Path | None, *, dry_run: bool = False) -> StatePaths:
    """The daemon's files, whatever mistakes its config has gained since it started."""
    path = find_config(config)
    document = _what_can_be_read(path) if path else {}
    if state_dir:
        folder = with_home(state_dir)
    elif path and isinstance(named := document.get("state_dir"), str):
        folder = path.absolute().parent / with_home(named)
    else:
        folder = default_state_dir()
    if dry_run:
        return StatePaths(folder, "paper")
    tables = (table for table in (document, *document.values()) if isinstance(table, dict))
    environments = [str(table["environment"]).strip().lower() for table in tables if "environment" in table]
    modes = [mode for mode in _REAL_MODES if mode in environments]
    if not modes and (environments or not path or document.get("is_partial")):
        modes = [mode for mode in _REAL_MODES if StatePaths(folder, mode).ledger.exists()]
    named = document.get("withdraw_dir")
    withdraw_folder = (
        path.absolute().parent / with_home(named)
        if path and isinstance(named, str)
        else default_withdraw_dir()
    )
    return StatePaths(folder, modes[0] if modes else "paper", withdraw_folder)


def _what_can_be_read(path: Path) -> dict[str, Any]:
    text = decode(read_content(path)).text.replace("\N{NO-BREAK SPACE}", " ")
    if not LONG_KEY.search(text):
        with suppress(ValueError, RecursionError):
            return tomllib.loads(text)
    # One bad line need not hide the few that matter here.
    found: dict[str, Any] = {"is_partial": True}
    for line in text.splitlines():
        if ("_dir" in line or "environment" in line) and not LONG_KEY.search(line):
            with suppress(ValueError, RecursionError):
                found = tomllib.loads(line) | found
    return found
