"""Reading text as people save it, and writing files that appear whole or not at all."""

import fcntl
import logging
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it takes an empty file for one that it cannot read


class Decoded(NamedTuple):
    text: str  # without a byte-order mark
    encoding: str


def decode(content: bytes) -> Decoded:
    """By its byte-order mark, or else the first of these that fits. It never fails, and never guesses."""
    with suppress(UnicodeDecodeError):
        return Decoded(content.decode("utf-8-sig"), "utf-8")
    from bs4.dammit import UnicodeDammit  # 70 ms, which `pyca health` cannot spare

    # A statistical detector can rank cp1252 above valid UTF-8, and a garbled name is another rule.
    reading = UnicodeDammit(content, user_encodings=["utf-8", "cp1252", "latin-1"])
    return Decoded(reading.unicode_markup or "", reading.original_encoding or "utf-8")


@contextmanager
def replacing(path: Path, *, mode: int | None = None, keep_owner: bool = False) -> Iterator[BinaryIO]:
    """A draft that takes the place of `path` once it is on the disk. It keeps the old mode, unless given one.

    A link at `path` is replaced, not followed. A failure to write leaves the old file, and names `path`.
    """
    draft = path.with_name(f"{path.name[:50]}.{secrets.token_hex(4)}.new")
    try:
        old = path.lstat() if path.is_file() and not path.is_symlink() else None
        if mode is None and old:
            mode = stat.S_IMODE(old.st_mode)
        at_first = 0o666 if mode is None else 0o600
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, at_first)) as file:
            yield file
            file.flush()
            if keep_owner and old:
                os.fchown(file.fileno(), old.st_uid, old.st_gid)
            if mode is not None:
                with suppress(PermissionError):  # a memory stick has no modes
                    os.fchmod(file.fileno(), mode)
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename, error.filename2 = str(path), None
        raise
    finally:
        with suppress(OSError):
            draft.unlink()
    _sync_folder(path.parent)


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def is_locked(path: Path) -> bool:
    """Whether a process holds this file's lock. Asking changes nothing, and does not look like holding it."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def _sync_folder(folder: Path) -> None:
    """So that the new name survives a power cut. Not every file system can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
