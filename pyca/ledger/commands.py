"""`pause` and `resume`, left in a file of their own for the daemon, which alone writes the ledger."""

import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

import filelock
from pydantic import TypeAdapter, ValidationError

from pyca.config.state import StatePaths
from pyca.errors import PycaError
from pyca.files import write_whole
from pyca.rules.book import Book

Action = Literal["pause", "resume"]


@dataclass(frozen=True, slots=True)
class Command:
    id: str
    time: float
    action: Action
    rule: str | None  # None means every rule


@dataclass(frozen=True, slots=True)
class _Contents:
    version: Literal[1]
    commands: tuple[Command, ...]


_FORMAT = TypeAdapter(_Contents)


class UnreadableCommands(PycaError):
    """A pause may be hidden in the file, so nothing trades."""


def names_of(book: Book, books: Mapping[int, Book], ids_by_name: Mapping[str, int]) -> set[str]:
    """All that a command may call it: each name that it has had, and each that its basket has."""
    names = {name for name, owner in ids_by_name.items() if owner == book.id}
    if not book.basket:
        return names
    of_family = (name for name, owner in ids_by_name.items() if books[owner].basket == book.basket)
    # A basket that still has its name was not renamed: a coin moved here from it.
    others = {each.basket for each in books.values()} - {name.rpartition("/")[0] for name in names}
    return names | {book.basket} | ({name.rpartition("/")[0] for name in of_family} - others)


def unapplied(commands: Sequence[Command], book: Book, names: Collection[str]) -> list[Command]:
    """The commands for this rule, under any of its names, that its book has not taken in yet."""
    pending: list[Command] = []
    for command in commands[_before_its_time(commands, book, names) :]:
        if command.id == book.control.last_command:
            pending.clear()
        elif command.rule is None or command.rule in names:
            pending.append(command)
    return pending


def _before_its_time(commands: Sequence[Command], book: Book, names: Collection[str]) -> int:
    """How many of the commands a new rule ignores: all that it found, unless the last paused every rule."""
    joined_at = book.control.joined_at
    if joined_at is None or book.control.last_command:
        return 0
    found = list(takewhile(lambda command: command.time <= joined_at, commands))
    if not found or any(command.rule in names for command in found):
        return 0
    return len(found) - ((found[-1].action, found[-1].rule) == ("pause", None))


def withdraws(commands: Sequence[Command], request: Book) -> bool:
    """Whether a pause calls a request off: any since it was made, or one of every rule just before."""
    asked_at = request.asked.asked_at or 0
    in_force = [command for command in commands if command.time <= asked_at][-1:]
    since = [command for command in commands if command.time > asked_at]
    return any(each.action == "pause" and each.rule is None for each in in_force) or any(
        each.action == "pause" and each.rule in (None, request.label, request.name) for each in since
    )


def is_paused(book: Book, pending: Sequence[Command]) -> bool:
    return pending[-1].action == "pause" if pending else book.control.paused


class CommandFile:
    def __init__(self, paths: StatePaths) -> None:
        self._path = paths.file("commands.json")
        self._content = b""
        self._commands: tuple[Command, ...] = ()

    def read(self) -> tuple[Command, ...]:
        try:
            content = self._path.read_bytes()
            if content != self._content or not content:
                self._commands, self._content = _FORMAT.validate_json(content).commands, content
        except FileNotFoundError:
            return ()
        except (OSError, ValidationError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is damaged, or from a newer pyca"
            raise UnreadableCommands(
                f"{self._path} holds pauses and cannot be read ({cause})", fix="fix its owner, or delete it"
            ) from None
        return self._commands

    def append(self, action: Action, rule: str | None, now: float) -> None:
        command = Command(secrets.token_hex(8), now, action, rule)
        try:
            with filelock.FileLock(self._path.with_suffix(".lock")):
                write_whole(self._path, _FORMAT.dump_json(_Contents(1, (*self.read(), command)), indent=1))
        except OSError as error:
            raise PycaError(
                f"{self._path} cannot be written ({error.strerror})",
                fix="see that its disk has room and that you may write there, and try again",
            ) from None
