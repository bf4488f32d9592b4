"""Output that never waits for its reader, so that Ctrl-S or a full pipe cannot stop trading."""

import io
import os
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_MOST_BYTES_WAITING = 256 * 1024


class Spool(io.RawIOBase):
    """A thread does the writing. When too much waits the oldest lines go, and `lost_note` marks the gap."""

    def __init__(self, descriptor: int, lost_note: Callable[[int], bytes]) -> None:
        self._descriptor = descriptor
        self._lost_note = lost_note
        self._waiting: deque[bytes] = deque()
        self._size = 0
        self._lost = 0
        self._is_writing = False
        self._changed = threading.Condition()
        threading.Thread(target=self._write_for_ever, name="log", daemon=True).start()

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def write(self, content: Any) -> int:
        lines = bytes(content)
        with self._changed:
            while self._waiting and self._size + len(lines) > _MOST_BYTES_WAITING:
                self._lost += self._take().count(b"\n")
            self._waiting.append(lines)
            self._size += len(lines)
            self._changed.notify_all()
        return len(lines)

    def drain(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not (self._waiting or self._is_writing), seconds)

    def _take(self) -> bytes:
        self._size -= len(self._waiting[0])
        return self._waiting.popleft()

    def _write_for_ever(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                lines, lost = self._take(), self._lost
                self._lost, self._is_writing = 0, True
            if lost and not self._send(self._lost_note(lost)):
                lost += lines.count(b"\n")
            else:
                lost = 0 if self._send(lines) else lines.count(b"\n")
            with self._changed:
                self._lost += lost
                self._is_writing = False
                self._changed.notify_all()

    def _send(self, content: bytes) -> bool:
        """Not through sys.stderr: Python waits for that stream's lock as it exits."""
        with suppress(OSError):  # a full disk, or a reader that has gone
            while content:
                content = content[os.write(self._descriptor, content) :]
        return not content
