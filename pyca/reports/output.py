"""Where an export or a page goes: a file, whole or not at all, or a stream."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import TextIO, TypeVar, cast

from pyca import files
from pyca.errors import PycaError

STDOUT = Path("-")
Item = TypeVar("Item")


def check_target(path: Path) -> None:
    if path.is_dir():
        raise PycaError(f"{path} is a folder; name a file in it")
    if not path.parent.is_dir():
        raise PycaError(f"{path.parent}: no such folder")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".pdf", ".png"):
        raise PycaError(f"{path}: pyca writes no {path.suffix} files; exports are .csv, and pages .html")
    if path.suffix in (".db", ".toml") and path.exists():
        raise PycaError(
            f"{path} looks like a ledger or a config, and has been left as it is; choose another name"
        )


@contextmanager
def replacing(path: Path, *, mode: int | None = None) -> Iterator[TextIO]:
    if path == STDOUT:
        # This is a file's content, so the terminal's encoding has no say.
        cast(TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8")
        yield sys.stdout
        return
    check_target(path)
    if path.exists() and not path.is_file():
        # A pipe or a device, such as /dev/stdout, is written to and never replaced.
        with path.open("w", encoding="utf-8", newline="") as file:
            yield file
        return
    try:
        with files.replacing(path.resolve(), mode=mode) as draft:
            text = TextIOWrapper(draft, encoding="utf-8", newline="", write_through=True)
            yield text
            text.detach()
    except OSError as error:
        raise PycaError(f"{path} cannot be written: {error.strerror}") from None


def write_json_list(name: str, items: Iterable[str], file: TextIO) -> None:
    """One field of an open document, an item to a line, and never all in memory. Another field must follow."""
    file.write(f'  "{name}": [')
    for number, batch in enumerate(in_batches(items)):
        file.write((",\n    " if number else "\n    ") + ",\n    ".join(batch))
    file.write("\n  ],\n")


def in_batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    """A write for each of a million rows would take seconds."""
    rest = iter(items)
    while batch := list(islice(rest, 200)):
        yield batch
