"""Plain `pyca init`: a first config, and what to do next."""

import os
import shlex
from pathlib import Path

import tomlkit

from pyca.daemon.setup.files import create_files, template


def config_to_write(given: Path | None) -> Path:
    return Path(given or os.environ.get("PYCA_CONFIG") or "pyca.toml").expanduser()


def starter_text(state_dir: Path | None) -> str:
    document = tomlkit.parse(template("starter.toml"))
    if state_dir:
        document["state_dir"] = str(state_dir.expanduser().absolute())
    return document.as_string()


def write_starter(given: Path | None, state_dir: Path | None) -> str:
    """Returns what to tell the user."""
    path = config_to_write(given)
    create_files({path: starter_text(state_dir)})
    option = f" --config {shlex.quote(str(path))}" if given else ""
    steps = {
        f"pyca check{option}": "reads the plan back, after you edit it",
        f"pyca --dry-run{option}": "trades it on paper, with no key",
        "export PYCA_API_KEY=... PYCA_API_SECRET=...": "a Trader key from exchange.sandbox.gemini.com",
        f"pyca doctor{option}": "tests the key, clock, funds and alerts",
        f"pyca run{option}": "trades",
    }
    width = max(map(len, steps))
    return "\n".join(
        [
            f"Wrote {path}: $25 of bitcoin a day, in Gemini's sandbox, which is play money. Next:\n",
            *(f"  {command:<{width}}  # {why}" for command, why in steps.items()),
        ]
    )
