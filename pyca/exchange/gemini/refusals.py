"""Which of Gemini's reasons mean a clear no, and what the owner can do about each."""

import re
from typing import NamedTuple

from pyca.config.settings import Gemini
from pyca.exchange import (
    AccountUnusable,
    KeyRefused,
    NonceRefused,
    NoncesUnusable,
    OrderNotFound,
    Refused,
    RetryLater,
    RoleMissing,
    UnclearRefusal,
)


class KeyWords(NamedTuple):
    """How the owner knows a key. They fill the braces in a fault's words."""

    name: str
    role: str
    new_key: str
    nonce: str


TRADING_KEY = KeyWords(
    "API key", "Trader", "set PYCA_API_KEY and PYCA_API_SECRET (or the files api_key and api_secret)", "nonce"
)
WITHDRAWAL_KEY = KeyWords(
    "withdrawal key",
    "Fund Manager",
    "set PYCA_WITHDRAW_KEY and PYCA_WITHDRAW_SECRET (or the files withdraw_key and withdraw_secret)",
    "withdraw_nonce",
)


class _KeyFault(NamedTuple):
    kind: type[KeyRefused]
    cause: str
    fix: str

    def refusal(self, reason: str, words: KeyWords) -> KeyRefused:
        cause, fix = (text.format_map(words._asdict()) for text in (self.cause, self.fix))
        return self.kind(reason, f"Gemini refused the {words.name} ({reason}): {cause}", fix=fix)


_NEW_KEY = "{new_key}"
_SAME_SITE = "sandbox and live keys differ, so check gemini.environment too"
_NAME_ACCOUNT = 'set gemini.account to the account\'s name, usually account = "primary" under [gemini]'
_UNTRUSTED_ADDRESS = _KeyFault(
    KeyRefused,
    "the key does not trust this machine's IP address",
    "add it to the key's trusted IPs in Gemini's API settings, or set the key to Unrestricted",
)
_HEADERS_LOST = _KeyFault(
    KeyRefused, "its headers did not reach Gemini", "check gemini.base_url and any proxy on the way"
)
_KEY_FAULTS = {
    "InvalidSignature": _KeyFault(
        KeyRefused, "the secret is not this key's", f"{_NEW_KEY} to a matching pair; {_SAME_SITE}"
    ),
    "InvalidApiKey": _KeyFault(
        KeyRefused, "the key is unknown, expired or revoked", f"make a new key and {_NEW_KEY}; {_SAME_SITE}"
    ),
    "MissingRole": _KeyFault(
        RoleMissing, "the key lacks the {role} role", "give it that role in Gemini's API settings"
    ),
    "MissingAccounts": _KeyFault(AccountUnusable, "this is a master key", _NAME_ACCOUNT),
    "InvalidAccountName": _KeyFault(AccountUnusable, "the key has no account of that name", _NAME_ACCOUNT),
    "MoreThanOneAccount": _KeyFault(AccountUnusable, "the request must name one account", _NAME_ACCOUNT),
    "AccountsOnGroupOnlyApi": _KeyFault(
        AccountUnusable, "this is an account key, which takes no account name", "remove gemini.account"
    ),
    "NotGroupApiCompatible": _KeyFault(
        KeyRefused, "a master key cannot make this call", "use an account key"
    ),
    "AccountNotOfTypeRequired": _KeyFault(
        AccountUnusable, "this is not an exchange account", "check gemini.account, or use another key"
    ),
    "AccountClosed": _KeyFault(AccountUnusable, "the account is closed", "use a key of an open account"),
    "ApiKeyIpFilteringFailure": _UNTRUSTED_ADDRESS,
    "RemoteAddressForbidden": _UNTRUSTED_ADDRESS,
    "MissingApikeyHeader": _HEADERS_LOST,
    "MissingPayloadHeader": _HEADERS_LOST,
    "MissingSignatureHeader": _HEADERS_LOST,
    "MissingSecurityHeaders": _HEADERS_LOST,
    "AmbiguousAuthentication": _KeyFault(
        KeyRefused, "the request gained a second login", "check any proxy on the way"
    ),
}
_WANTS_TIME = _KeyFault(
    NoncesUnusable, "the key uses time-based nonces", 'set {nonce} = "time" under [gemini]'
)
_WANTS_INCREASING = _KeyFault(
    NoncesUnusable,
    "the key does not take time-based nonces",
    'set {nonce} = "increasing" under [gemini], or make a new key with time-based nonces',
)
_FLOOR_TOO_HIGH = _KeyFault(
    NoncesUnusable,
    "the key was once used with far larger nonces, probably by another program, and Gemini never "
    "lowers that floor",
    f"make a new key for pyca alone and {_NEW_KEY}",
)

# Only these prove that a write did nothing. A reason that is new to pyca is treated as doubt.
_CLEAR_REASONS = frozenset(
    {
        *("InvalidPrice", "InvalidQuantity", "InvalidSide", "InvalidSymbol", "InvalidOrderType"),
        *("MarketNotOpen", "InsufficientFunds", "ClientOrderIdTooLong", "ClientOrderIdMustBeString"),
        *("ConflictingOptions", "UnsupportedOption", "OptionsMustBeArray", "MissingOrderField"),
        *("InvalidNonce", "MissingNonce", "InvalidJson", "MissingPayloadKey", "EndpointMismatch"),
        *("InvalidTimestampInPayload", "InvalidParameterValue", "NoSSL", "OrderNotFound", "EndpointNotFound"),
        "CryptoAddressWhitelistsNotEnabled",
    }
)


class ReadRefused(RetryLater):
    """A read was turned down, for a reason that pyca does not know. It proves nothing about an order."""


class NoAddressList(Refused):
    """The account has not turned on approved addresses."""


_KINDS = {
    "InvalidNonce": NonceRefused,
    "OrderNotFound": OrderNotFound,
    "CryptoAddressWhitelistsNotEnabled": NoAddressList,
}


def _spelling(reason: str) -> str:
    return re.sub(r"[ _.-]", "", reason).lower()


_USUAL_WORDS = {_spelling(reason): reason for reason in (*_KEY_FAULTS, *_CLEAR_REASONS)} | {
    "nosuchorder": "OrderNotFound",
    "genericnonceerror": "InvalidNonce",
}


def turns_down(status: int) -> bool:
    """A request that timed out, or met the rate limit, may yet be carried out."""
    return 400 <= status < 500 and status not in (408, 429)


def refusal(reason: str, said: str, settings: Gemini, words: KeyWords = TRADING_KEY) -> Refused | None:
    """None unless the reason proves that Gemini did nothing. It and `said`, the message, are safe to show."""
    if (usual := _USUAL_WORDS.get(_spelling(reason))) is None:
        return None
    if usual in _KEY_FAULTS:
        return _KEY_FAULTS[usual].refusal(reason, words)
    if usual == "InvalidNonce" and settings.nonce == "increasing" and "is not within" in said:
        return _WANTS_TIME.refusal(reason, words)
    return _KINDS.get(usual, Refused)(reason, _in_its_words(reason, said))


def unclear(reason: str, said: str) -> UnclearRefusal:
    return UnclearRefusal(reason, _in_its_words(reason, said))


def _in_its_words(reason: str, said: str) -> str:
    return f"Gemini refused: {reason}" + (f" ({said})" if said else "")


def nonce_out_of_reach(settings: Gemini, words: KeyWords = TRADING_KEY) -> KeyRefused:
    """For a key that refused every nonce that pyca can safely send."""
    return (_WANTS_INCREASING if settings.nonce == "time" else _FLOOR_TOO_HIGH).refusal("InvalidNonce", words)


def no_key() -> KeyRefused:
    return KeyRefused("MissingApikeyHeader", "this call needs an API key", fix=TRADING_KEY.new_key)
