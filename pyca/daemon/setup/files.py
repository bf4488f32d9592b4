"""New files, written all or none, and never over anything."""

import os
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

from pyca.errors import PycaError


def template(name: str) -> str:
    return files("pyca.daemon.setup").joinpath(name).read_text("utf-8")


def create_files(contents: Mapping[Path, str], public: frozenset[Path] = frozenset()) -> None:
    """Only their owner can read them, but for those in `public`: even a config holds secret alert URLs."""
    if taken := [str(path) for path in contents if os.path.lexists(path)]:
        raise PycaError(
            f"{', '.join(taken)} already {'exists' if len(taken) == 1 else 'exist'}, and init overwrites "
            "nothing. Move that away, or name another place with --config"
        )
    written: list[Path] = []
    try:
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(
                path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644 if path in public else 0o600
            )
            written.append(path)
            with open(descriptor, "w", encoding="utf-8") as file:
                file.write(content)
    except OSError:
        for path in written:
            path.unlink()
        raise
