"""A key's last nonce and its rate counter. Every process that signs with the key shares them, through a file."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from pyca.clock import milliseconds
from pyca.exchange.kraken.counters import Counter

_VERSION = 1
_LOCK_WAIT = 3  # seconds; without the lock, the worst outcome is a refused nonce
# Figures past these are damage. Kraken never lowers a key's mark, so such a nonce would spoil it for good.
_MAX_AHEAD = 300_000
_MAX_LEVEL = 40


class KeyState:
    def __init__(self, key: str, nonce_file: Path | None) -> None:
        digest = hashlib.sha256(key.encode()).hexdigest()[:12]
        self._path = nonce_file and nonce_file.with_stem(f"{nonce_file.stem}-{digest}")
        self._lock = FileLock(f"{self._path}.lock") if self._path else None
        self._last = 0
        self._is_newer = False
        self._saved: object = None  # what the file held when last seen; if it still does, memory is as new
        self.counter = Counter()

    @contextmanager
    def held(self) -> Iterator[None]:
        """With what other processes have saved."""
        with ExitStack() as stack:
            if self._lock:
                with suppress(OSError):  # its Timeout is one
                    stack.enter_context(self._lock.acquire(_LOCK_WAIT, poll_interval=0.005))
            self._load()
            yield

    def next_nonce(self, now: float, lead: float) -> int:
        last = self._last if self._last < milliseconds(now) + _MAX_AHEAD else 0
        self._last = max(milliseconds(now + lead), last + 1)
        return self._last

    def save(self) -> None:
        if self._path and not self._is_newer:
            level, as_of = self.counter.level, self.counter.as_of
            stored = {"version": _VERSION, "milliseconds": self._last, "counter": [level, as_of]}
            try:
                self._path.write_text(json.dumps(stored))
            except OSError:  # a full disk must not stop cancels and lookups
                return
            self._saved = stored

    def _load(self) -> None:
        if self._path is None:
            return
        with suppress(OSError, ValueError, LookupError, TypeError, OverflowError):
            stored = json.loads(self._path.read_bytes())
            self._is_newer = stored["version"] > _VERSION
            if self._is_newer or stored == self._saved:
                return
            self._saved, self._last = stored, max(self._last, int(stored["milliseconds"]))
            level, as_of = map(float, stored["counter"])
            if 0 <= level <= _MAX_LEVEL and as_of >= 0:
                self.counter = Counter(level, as_of)
