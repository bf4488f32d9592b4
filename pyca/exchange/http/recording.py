"""Requests and their replies, kept for a bug report with no secret in them."""

import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from pyca.clock import Clock
from pyca.exchange.http import Reply, Transport, TransportError
from pyca.text import iso

_VERSION = 1
_OPENING = re.compile(rb'\{\s*"version": \d+,\s*"calls":')
_REPLY_HEADERS = ("Date", "Content-Type", "Retry-After")  # the others can hold a cookie


class Unpacked(NamedTuple):
    parameters: Mapping[str, object]
    secrets: tuple[str, ...]
    private_fields: tuple[str, ...] = ()  # of the reply


Unpack = Callable[[Mapping[str, str], bytes], Unpacked]  # from a request's headers, never kept, and body


def is_record(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_OPENING.match(file.read(64)))


class Recorder:
    """A Transport."""

    def __init__(self, transport: Transport, clock: Clock, unpack: Unpack) -> None:
        self._transport = transport
        self._clock = clock
        self._unpack = unpack
        self._calls: list[dict[str, object]] = []
        self._secrets: set[str] = set()

    def __call__(
        self, method: str, url: str, headers: Mapping[str, str], timeout: float, body: bytes = b""
    ) -> Reply:
        parameters, secrets, private_fields = self._unpack(headers, body)
        self.hide(*secrets)
        call: dict[str, object] = {"time": iso(self._clock.now()), "method": method, "url": url}
        call["parameters"] = parameters
        self._calls.append(call)
        started = self._clock.monotonic()
        try:
            reply = self._transport(method, url, headers, timeout, body)
        except TransportError as error:
            call["error"] = str(error)
            raise
        finally:
            call["seconds"] = round(self._clock.monotonic() - started, 3)
        call["status"] = reply.status
        call["headers"] = {name: reply.headers[name] for name in _REPLY_HEADERS if name in reply.headers}
        text = reply.body.decode(errors="replace")
        for name in private_fields:
            text = re.sub(rf'("{name}"\s*:\s*)"[^"]*"', r'\1"***"', text)
        call["body"] = text
        return reply

    def hide(self, *secrets: str) -> None:
        """Wherever a server echoes them."""
        self._secrets.update(secrets)

    def as_json(self) -> str:
        return (
            json.dumps({"version": _VERSION, "calls": list(map(self._redacted, self._calls))}, indent=1)
            + "\n"
        )

    def _redacted(self, value: object) -> object:
        if isinstance(value, Mapping):
            return {key: self._redacted(each) for key, each in value.items()}
        if not (isinstance(value, str) and self._secrets):
            return value
        longest_first = sorted(self._secrets, key=len, reverse=True)
        return re.sub("|".join(map(re.escape, longest_first)), "***", value, flags=re.IGNORECASE)
