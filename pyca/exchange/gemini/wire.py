"""What the client and the practice exchange both know of Gemini's protocol."""

import hashlib
import hmac
from collections.abc import Mapping
from typing import NamedTuple, Protocol

from pyca.model import DAY, HOUR, MINUTE

PAGE_SIZE = 500
# A `timestamp` parameter may be in seconds or in milliseconds, and only its size says which.
SMALLEST_MILLISECONDS = 10**11


class Frame(NamedTuple):
    name: str
    rows: int  # all that Gemini serves: there is no paging


CANDLE_FRAMES = {
    MINUTE: Frame("1m", 1440),
    5 * MINUTE: Frame("5m", 2015),
    15 * MINUTE: Frame("15m", 1343),
    30 * MINUTE: Frame("30m", 1439),
    HOUR: Frame("1hr", 1463),
    6 * HOUR: Frame("6hr", 367),
    DAY: Frame("1day", 364),
}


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
    def __call__(self, method: str, url: str, headers: Mapping[str, str], timeout: float, /) -> Reply: ...


def signature(payload: str, secret: str) -> str:
    return hmac.new(secret.encode(), payload.encode(), hashlib.sha384).hexdigest()


def milliseconds(moment: float) -> int:
    """Rounded down, with a margin so that a time that came from milliseconds returns to the same count."""
    return int(moment * 1000 + 0.001)
