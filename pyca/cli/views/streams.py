"""Output that survives a terminal without UTF-8, and a reader that has seen enough, such as `head`."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

from pyca.errors import PycaError


class _Stream:
    """After a closed pipe the command still finishes its work, and exits with its own code."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream or io.TextIOWrapper(io.FileIO(os.devnull, "w"))
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
        except BrokenPipeError:
            self.discard()
        return len(text)

    def flush(self) -> None:
        try:
            self._stream.flush()
        except BrokenPipeError:
            self.discard()

    def discard(self) -> None:
        """Python flushes once more as it exits, and would complain again."""
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), self._stream.fileno())


@contextmanager
def sturdy_output() -> Iterator[None]:
    output = _Stream(sys.stdout)
    with redirect_stdout(cast(TextIO, output)), redirect_stderr(cast(TextIO, _Stream(sys.stderr))):
        try:
            yield
        finally:
            try:
                output.flush()
            except OSError as error:
                output.discard()
                raise PycaError(f"the output cannot be written: {error.strerror}") from None


@contextmanager
def failures_in_one_line() -> Iterator[None]:
    try:
        yield
    except PycaError as error:
        print(f"pyca: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except OSError as error:
        print(f"pyca: {error.filename or 'error'}: {error.strerror or error}", file=sys.stderr)
        sys.exit(1)
