"""Which of Kraken's errors prove that it did nothing, and what the owner can do about each."""

from collections.abc import Sequence
from enum import Enum, auto

from pyca.exchange import KeyRefused, NoncesUnusable, RoleMissing
from pyca.exchange.kraken.wire import PERMISSIONS

# As Kraken's page for making a key words them.
PERMISSION_LABELS = {
    "query-funds": "Query Funds",
    "query-open-trades": "Query Open Orders & Trades",
    "query-closed-trades": "Query Closed Orders & Trades",
    "modify-trades": "Create & Modify Orders",
    "close-trades": "Cancel & Close Orders",
    "withdraw-funds": "Withdraw Funds",
}


class Meaning(Enum):
    REFUSED = auto()
    NO_SUCH_ORDER = auto()
    BAD_KEY = auto()
    NOT_PERMITTED = auto()
    BAD_ACCOUNT = auto()
    BAD_NONCE = auto()
    TOO_FAST = auto()
    MARKET_TOO_FAST = auto()
    ALL_MARKETS_TOO_FAST = auto()
    THROTTLED = auto()
    LOCKED_OUT = auto()
    DOUBT = auto()  # it is known, and promises nothing
    NEW_TO_PYCA = auto()


_ERRORS = {
    Meaning.DOUBT: (
        "EGeneral:Invalid arguments:cl_ord_id not unique",  # so an open order has that id
        *("EService:Deadline elapsed", "EGeneral:Internal error", "EService:Unavailable", "EService:Busy"),
    ),
    Meaning.REFUSED: (
        *("EAPI:Bad request", "EGeneral:Unknown method", "EGeneral:Invalid arguments"),
        *("ETrade:Invalid request", "EQuery:Unknown asset", "EBM:limit exceeded"),
        # Not the key's fault: it is how Kraken bars one coin in one country, and other rules must go on.
        "EAccount:Invalid permissions",
        *("EOrder:Insufficient funds", "EAPI:Insufficient funds", "EOrder:Orders limit exceeded"),
        *("EOrder:Order minimum not met", "EOrder:Cost minimum not met", "EOrder:Post only order"),
        *("EOrder:Tick size check failed", "EOrder:Invalid price"),
        *("EService:Market in cancel_only mode", "EService:Market in post_only mode"),
        *("EFunding:Max fee exceeded", "EFunding:Unknown withdraw key", "EFunding:Invalid amount"),
        *("EFunding:Unknown asset", "EFunding:Insufficient funds"),
    ),
    Meaning.NO_SUCH_ORDER: ("EOrder:Unknown order", "EOrder:Invalid order"),
    Meaning.BAD_KEY: ("EAPI:Invalid key", "EAPI:Invalid signature"),
    Meaning.NOT_PERMITTED: ("EGeneral:Permission denied", "EAPI:Permission denied"),
    Meaning.BAD_ACCOUNT: ("EAuth:Account temporary disabled", "EAuth:Account unconfirmed"),
    Meaning.BAD_NONCE: ("EAPI:Invalid nonce",),
    Meaning.TOO_FAST: (
        *("EAPI:Rate limit exceeded", "EAuth:Rate limit exceeded", "EAuth:Too many requests"),
        "EGeneral:Too many requests",
    ),
    Meaning.MARKET_TOO_FAST: ("EOrder:Rate limit exceeded",),
    Meaning.ALL_MARKETS_TOO_FAST: ("EOrder:Domain rate limit exceeded",),
    Meaning.THROTTLED: ("EService:Throttled",),
    Meaning.LOCKED_OUT: ("EGeneral:Temporary lockout",),
}


def _spelling(error: str) -> str:
    return error.replace(" ", "").lower()


_OPENINGS = [(_spelling(error), meaning) for meaning, errors in _ERRORS.items() for error in errors]


def meaning_of(errors: Sequence[str]) -> Meaning:
    """Of several, one that leaves doubt outweighs the rest."""
    meanings = [
        next((meaning for opening, meaning in _OPENINGS if error.startswith(opening)), Meaning.NEW_TO_PYCA)
        for error in map(_spelling, errors)
    ]
    return next((each for each in (Meaning.DOUBT, Meaning.NEW_TO_PYCA) if each in meanings), meanings[0])


def labels(permissions: Sequence[str]) -> str:
    return ", ".join(f'"{PERMISSION_LABELS[each]}"' for each in permissions)


def bad_key(said: str) -> KeyRefused:
    return KeyRefused(
        said,
        f"Kraken refused the API key ({said}): it is unknown, expired or revoked, or the secret is not its own",
        fix="copy both again from Kraken's API settings, where the secret is called the private key, or make a new key",
    )


def not_base64() -> KeyRefused:
    return KeyRefused(
        "not base64",
        "the API secret is not one of Kraken's, which are in base64",
        fix="copy the whole private key, with any = at its end",
    )


def not_permitted(said: str, call: str) -> RoleMissing:
    needed = f"the permission {labels(PERMISSIONS[call][:1])}" if call in PERMISSIONS else "its permissions"
    return RoleMissing(
        said,
        f"Kraken does not let the API key call {call} ({said})",
        fix=f"in Kraken's API settings, give the key {needed}, let it be used from this machine's IP address, "
        "and turn off its password (2FA)",
    )


def bad_account(said: str) -> KeyRefused:
    return KeyRefused(
        said, f"Kraken refused the account ({said})", fix="sign in to Kraken to see what it needs"
    )


def nonce_out_of_reach(said: str) -> NoncesUnusable:
    return NoncesUnusable(
        said,
        f"Kraken refused the API key ({said}): another program is using it, or once used it with far larger "
        "nonces, and Kraken never lowers that mark",
        fix="make a new key for pyca alone",
    )


def history_limited(harm: str = "an order and trade") -> KeyRefused:
    return KeyRefused(
        "query range",
        f"the API key may read only part of the account's history, so pyca could miss {harm} twice",
        fix="in Kraken's API settings, clear the key's query start and end dates",
    )


def no_key() -> KeyRefused:
    return KeyRefused(
        "no key",
        "this call needs an API key",
        fix="set PYCA_API_KEY and PYCA_API_SECRET (or the files api_key and api_secret)",
    )
