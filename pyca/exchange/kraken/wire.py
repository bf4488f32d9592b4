"""What the client and the practice exchange both know of Kraken's protocol."""

import base64
import hashlib
import hmac
import re
from bisect import bisect_right
from typing import NamedTuple

from pyca.model import DAY, HOUR, MINUTE

PUBLIC, PRIVATE = "/0/public/", "/0/private/"
ORDERS_PER_QUERY, TRADES_PER_QUERY, TRADES_PER_PAGE = 50, 20, 100
CANDLE_ROWS = 720  # the last of which is still forming
CANDLE_LENGTHS = (MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, 4 * HOUR, DAY, 7 * DAY, 15 * DAY)
RENAMED = {"XBT": "BTC", "XDG": "DOGE"}  # Kraken's names, and everyone else's


class Allowance(NamedTuple):
    """A counter that rises with use."""

    cap: float
    drain: float  # a second


class Tier(NamedTuple):
    calls: Allowance  # for each key
    orders: Allowance  # for each market


TIERS = {
    "starter": Tier(Allowance(15, 0.33), Allowance(60, 1)),
    "intermediate": Tier(Allowance(20, 0.5), Allowance(125, 2.34)),
    "pro": Tier(Allowance(20, 1), Allowance(180, 3.75)),
}
HISTORY_CALLS = frozenset({"ClosedOrders", "TradesHistory", "QueryTrades", "Ledgers"})
# Kraken's guide says 1 for OpenOrders and ClosedOrders, and its own SDK allows for 2.
_CALL_COSTS = {"AddOrder": 0, "CancelOrder": 0, "OpenOrders": 2} | dict.fromkeys(HISTORY_CALLS, 2)
_CANCEL_AGES, _CANCEL_COSTS = (5, 10, 15, 45, 90, 300), (8, 6, 5, 4, 2, 1, 0)

# Each call's permissions, by their names in the API. Any one of them will do.
PERMISSIONS = {
    **dict.fromkeys(("Balance", "BalanceEx", "TradeVolume"), ("query-funds",)),
    "OpenOrders": ("query-open-trades",),
    **dict.fromkeys(("ClosedOrders", "TradesHistory", "QueryTrades"), ("query-closed-trades",)),
    "QueryOrders": ("query-closed-trades", "query-open-trades"),
    "AddOrder": ("modify-trades",),
    "CancelOrder": ("close-trades", "modify-trades"),
    **dict.fromkeys(("Withdraw", "WithdrawInfo", "WithdrawAddresses"), ("withdraw-funds",)),
    "WithdrawStatus": ("withdraw-funds", "query-ledger"),
}


def call_cost(name: str) -> int:
    return _CALL_COSTS.get(name, 1)


def cancel_cost(age: float) -> int:
    return _CANCEL_COSTS[bisect_right(_CANCEL_AGES, age)]


def signature(path: str, nonce: str, body: bytes, secret: bytes) -> str:
    message = path.encode() + hashlib.sha256(nonce.encode() + body).digest()
    return base64.b64encode(hmac.digest(secret, message, "sha512")).decode()


def with_dashes(client_id: str) -> str:
    """Kraken keeps a UUID as its 128 bits, so its dashes and case mean nothing."""
    digits = client_id.replace("-", "").lower()
    match = re.fullmatch(r"([\da-f]{8})([\da-f]{4})([\da-f]{4})([\da-f]{4})([\da-f]{12})", digits, re.ASCII)
    return "-".join(match.groups()) if match else client_id
