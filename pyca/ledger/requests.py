"""`pyca buy` and `pyca sell` leave each request in a file, which the daemon removes when the request is over."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

import filelock
from pydantic import TypeAdapter, ValidationError

from pyca.config.state import StatePaths
from pyca.errors import PycaError
from pyca.files import write_whole
from pyca.ledger.files import read_ledger
from pyca.ledger.writer import StorageError
from pyca.rules.requests import Request

__all__ = ["DamagedRequest", "NoRequests", "Request", "RequestFiles", "Requests"]


class DamagedRequest(NamedTuple):
    slot: int
    cause: str


class Requests(Protocol):
    def read(self) -> Sequence[Request | DamagedRequest]: ...

    def remove(self, slot: int) -> None: ...


class NoRequests:
    def read(self) -> Sequence[Request]:
        return ()

    def remove(self, slot: int) -> None:
        """It holds none."""


@dataclass(frozen=True, slots=True)
class _Contents:
    version: Literal[1]
    request: Request


_FORMAT = TypeAdapter(_Contents)


class RequestFiles:
    def __init__(self, paths: StatePaths) -> None:
        self._paths = paths

    def _path(self, slot: object) -> Path:
        return self._paths.file(f"request-{slot}.json")

    def read(self) -> list[Request | DamagedRequest]:
        """Oldest first."""
        found: list[Request | DamagedRequest] = []
        for path in sorted(self._paths.folder.glob(self._path("[0-9]" * 10).name)):
            slot = int(path.stem.rpartition("-")[2])
            try:
                found.append(replace(_FORMAT.validate_json(path.read_bytes()).request, slot=slot))
            except FileNotFoundError:
                continue
            except (OSError, ValidationError) as error:
                cause = (
                    error.strerror if isinstance(error, OSError) else "it is damaged, or from a newer pyca"
                )
                found.append(DamagedRequest(slot, f"{path} cannot be read ({cause})"))
        return found

    def add(self, request: Request) -> Request:
        """Returns it with its slot: the first second, from the one that it has, that no request has had."""
        try:
            with filelock.FileLock(self._paths.file("request.lock")):
                # The files first: a request is in the ledger before its file is removed.
                taken = [each.slot for each in self.read()] + self._in_ledger(request.label)
                request = replace(request, slot=max(request.slot, max(taken, default=0) + 1))
                write_whole(self._path(request.slot), _FORMAT.dump_json(_Contents(1, request), indent=1))
        except OSError as error:
            raise PycaError(
                f"nothing was asked for, as {self._paths.folder} cannot be written ({error.strerror})",
                fix="see that its disk has room and that you may write there, and try again",
            ) from None
        return request

    def _in_ledger(self, label: str) -> list[int]:
        if not self._paths.ledger.exists():
            return []
        with read_ledger(self._paths.ledger) as ledger:
            if label in ledger.read_names():
                raise PycaError(
                    f'a rule has, or had, the name "{label}", which pyca needs for this trade',
                    fix="make this trade on the exchange, or with a rule of its own that has a `total`",
                )
            return [book.calendar.last_slot or 0 for book in ledger.read_books().values() if book.is_request]

    def remove(self, slot: int) -> None:
        try:
            self._path(slot).unlink(missing_ok=True)
        except OSError as error:
            raise StorageError(f"{self._path(slot)} cannot be removed ({error.strerror})") from None
