"""What a client needs of HTTP, whatever the exchange."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


class TransportError(Exception):
    """No whole reply came. `sent` is False only when no byte of the request can have left."""

    def __init__(self, message: str = "no reply", *, sent: bool = True) -> None:
        super().__init__(message)
        self.sent = sent


class Transport(Protocol):
    def __call__(
        self, method: str, url: str, headers: Mapping[str, str], timeout: float, body: bytes = b"", /
    ) -> Reply: ...
