"""Nonces that always increase, across restarts and between processes, and never run far ahead of time."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from pyca.clock import milliseconds

_VERSION = 1
_LOCK_WAIT = 3  # seconds; without the lock, the worst outcome is a refused nonce

# Seconds ahead of the clock, for each try of a read whose nonce is refused. A clock within 30 s of
# Gemini's can step back by a minute, and the process before may have been leading already.
_INCREASING_LEADS = (0, 0, 15, 65, 130)
_TIME_LEADS = (0, 0, 2, 12, 25)


class Nonces:
    """Counts in milliseconds. A time-based key gets them as fractional seconds, so those increase too."""

    def __init__(self, *, time_based: bool, path: Path | None) -> None:
        self._time_based = time_based
        self._path = path
        self._lock = FileLock(f"{path}.lock") if path else None
        self._last = 0
        self.leads = _TIME_LEADS if time_based else _INCREASING_LEADS
        # A count past this is damage. Signing it would be refused, or would spoil the key for good.
        self._max_ahead = 28_000 if time_based else 300_000

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Held until the reply, so that nonces reach Gemini in the order in which they were taken."""
        with ExitStack() as stack:
            if self._lock:
                with suppress(OSError):  # its Timeout is one
                    stack.enter_context(self._lock.acquire(_LOCK_WAIT, poll_interval=0.005))
            yield

    def take(self, local_time: float, server_time: float, lead: float) -> int | float:
        # Processes on one machine agree best on its own clock; a time-based key is judged by Gemini's.
        now = milliseconds(server_time if self._time_based else local_time)
        stored = self._read()
        used = [count for count in (self._last, stored or 0) if count < now + self._max_ahead]
        self._last = max(now + milliseconds(lead), max(used, default=0) + 1)
        if self._path and stored is not None:
            with suppress(OSError):  # a full disk must not stop cancels and lookups
                self._path.write_text(json.dumps({"version": _VERSION, "milliseconds": self._last}))
        return self._last / 1000 if self._time_based else self._last

    def _read(self) -> int | None:
        """Zero when the file is missing or damaged; None when there is none to write, or it is newer."""
        if self._path is None:
            return None
        try:
            stored = json.loads(self._path.read_bytes())
            return int(stored["milliseconds"]) if stored["version"] <= _VERSION else None
        except (OSError, ValueError, LookupError, TypeError, OverflowError):
            return 0
