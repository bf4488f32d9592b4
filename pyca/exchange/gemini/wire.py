"""What the client and the practice exchange both know of Gemini's protocol."""

import hashlib
import hmac
from typing import NamedTuple

from pyca.currencies import pair_of
from pyca.model import DAY, HOUR, MINUTE

NEW_ORDER = "/v1/order/new"
WITHDRAW = "/v2/withdraw/"
PAGE_SIZE = 500
TRANSFERS_PAGE = 50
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


def signature(payload: str, secret: str) -> str:
    return hmac.new(secret.encode(), payload.encode(), hashlib.sha384).hexdigest()


def book_of(symbol: str) -> str:
    """Since April 2025 a coin's USD and GUSD markets share one book, and a reply may name either."""
    base, quote = pair_of(symbol)
    return f"{base}USD".lower() if quote == "GUSD" else symbol
