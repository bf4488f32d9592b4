"""Where answers come from."""

from collections.abc import Callable, Mapping
from typing import Protocol, TypeVar

from pyca.errors import PycaError, UsageError

Answer = TypeVar("Answer")


class Asker(Protocol):
    def has(self, flag: str) -> bool:
        """Whether it was given unasked."""

    def ask(self, flag: str, question: str, default: str | None, read: Callable[[str], Answer]) -> Answer: ...


class Flags:
    def __init__(self, given: Mapping[str, str]) -> None:
        self._given = given

    def has(self, flag: str) -> bool:
        return flag in self._given

    def ask(self, flag: str, question: str, default: str | None, read: Callable[[str], Answer]) -> Answer:
        if (typed := self._given.get(flag, default)) is None:
            raise UsageError(f"--{flag} is missing. {question}")
        try:
            return read(typed)
        except ValueError as error:
            raise UsageError(f"--{flag} {error}") from None


class Terminal:
    """It asks again until it understands."""

    def has(self, flag: str) -> bool:
        return False

    def ask(self, flag: str, question: str, default: str | None, read: Callable[[str], Answer]) -> Answer:
        print(f"\n{question}")
        while True:
            try:
                return read(input(f"[{default}] > " if default else "> ").strip() or default or "")
            except ValueError as error:
                print(f"That {error}.")
            except EOFError:
                raise PycaError("the questions were not all answered, so nothing is written") from None
