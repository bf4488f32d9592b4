"""When two spellings are one address."""

import re

# Hex, bech32 and CashAddr ignore case. In base58 another case is another address.
_CASELESS = re.compile(
    r"0x[0-9a-f]{40}|(bc|tb|ltc|tltc|cosmos)1[02-9ac-hj-np-z]{11,}|(bitcoincash:|bchtest:)?[qp][02-9ac-hj-np-z]{41}"
)


def is_same_address(one: str, other: str) -> bool:
    return _usual(one) == _usual(other)


def _usual(address: str) -> str:
    lower = address.lower()
    is_base58 = address not in (lower, address.upper()) and not lower.startswith("0x")
    return lower.rpartition(":")[2] if _CASELESS.fullmatch(lower) and not is_base58 else address
