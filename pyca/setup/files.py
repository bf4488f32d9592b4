"""New files, written all or none, and never over anything."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

from pyca.errors import PycaError


@dataclass(frozen=True, slots=True)
class NewFile:
    path: Path
    content: str = field(repr=False)
    mode: int = 0o600  # even a config is private, since alert URLs are secrets
    folder_mode: int = 0o755  # if the folder has to be made


def template(name: str) -> str:
    return files("pyca.setup").joinpath(name).read_text("utf-8")


def refuse_to_overwrite(paths: Sequence[Path]) -> None:
    if taken := [str(path) for path in paths if os.path.lexists(path)]:
        verb, them = ("exists", "it") if len(taken) == 1 else ("exist", "them")
        raise PycaError(
            f"{', '.join(taken)} already {verb}, and init overwrites nothing. Move {them} away, "
            "or name a config in another folder with --config"
        )


def create_files(new_files: Sequence[NewFile]) -> None:
    refuse_to_overwrite([each.path for each in new_files])
    if blocked := [each.path.parent for each in new_files if each.path.parent.is_file()]:
        raise PycaError(f"{blocked[0]} is a file, and not a folder to write in")
    with ExitStack() as undo:
        for each in new_files:
            each.path.parent.mkdir(each.folder_mode, parents=True, exist_ok=True)
            descriptor = os.open(each.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, each.mode)
            undo.callback(each.path.unlink)
            with open(descriptor, "w", encoding="utf-8") as file:
                file.write(each.content)
        undo.pop_all()
