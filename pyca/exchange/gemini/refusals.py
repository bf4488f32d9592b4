"""Which of Gemini's reasons mean a clear no, and what the owner can do about each."""

from pyca.config.settings import Gemini
from pyca.exchange import KeyRefused, Refused

_NEW_KEY = "set PYCA_API_KEY and PYCA_API_SECRET (or the files api_key and api_secret)"
_SAME_SITE = "sandbox and live keys differ, so check gemini.environment too"
_NAME_ACCOUNT = 'set gemini.account to the account\'s name, usually account = "primary" under [gemini]'
_TRUST_ADDRESS = (
    "the key does not trust this machine's IP address; add it to the key's trusted IPs in Gemini's "
    "API settings, or set the key to Unrestricted"
)
_HEADERS_LOST = "its headers did not reach Gemini; check gemini.base_url and any proxy on the way"
_ACCOUNT_KEY = "this is an account key, which takes no account name; remove gemini.account"

_KEY_ADVICE = {
    "InvalidSignature": f"the secret is not this key's; {_NEW_KEY} to a matching pair; {_SAME_SITE}",
    "InvalidApiKey": f"the key is unknown, expired or revoked; make a new key and {_NEW_KEY}; {_SAME_SITE}",
    "MissingRole": "the key lacks the Trader role; give it that role in Gemini's API settings",
    "MissingAccounts": f"this is a master key; {_NAME_ACCOUNT}",
    "InvalidAccountName": f"the key has no account of that name; {_NAME_ACCOUNT}",
    "MoreThanOneAccount": f"the request must name one account; {_NAME_ACCOUNT}",
    "AccountsOnGroupOnlyApi": _ACCOUNT_KEY,
    "NotGroupApiCompatible": "a master key cannot make this call; use an account key",
    "AccountNotOfTypeRequired": "this is not an exchange account; check gemini.account, or use another key",
    "AccountClosed": "the account is closed; use a key of an open account",
    "ApiKeyIpFilteringFailure": _TRUST_ADDRESS,
    "RemoteAddressForbidden": _TRUST_ADDRESS,
    "MissingApikeyHeader": _HEADERS_LOST,
    "MissingPayloadHeader": _HEADERS_LOST,
    "MissingSignatureHeader": _HEADERS_LOST,
    "MissingSecurityHeaders": _HEADERS_LOST,
    "AmbiguousAuthentication": "the request gained a second login; check any proxy on the way",
}

# Only these prove that a write did nothing. A reason that is new to pyca is treated as doubt.
_CLEAR_REASONS = frozenset(
    {
        *("InvalidPrice", "InvalidQuantity", "InvalidSide", "InvalidSymbol", "InvalidOrderType"),
        *("MarketNotOpen", "InsufficientFunds", "ClientOrderIdTooLong", "ClientOrderIdMustBeString"),
        *("ConflictingOptions", "UnsupportedOption", "OptionsMustBeArray", "MissingOrderField"),
        *("InvalidNonce", "MissingNonce", "InvalidJson", "MissingPayloadKey", "EndpointMismatch"),
        *("InvalidTimestampInPayload", "InvalidParameterValue", "NoSSL", "OrderNotFound", "EndpointNotFound"),
    }
)


class NonceRefused(Refused):
    """Most likely another process used the key in between."""


def refusal(status: int, reason: str, said: str, settings: Gemini) -> Refused | None:
    """None unless the reply proves that Gemini did nothing. `said` is its message, safe to show."""
    if not 400 <= status < 500 or status in (408, 429):
        return None
    if reason in _KEY_ADVICE:
        return _key_refused(reason, _KEY_ADVICE[reason])
    if reason not in _CLEAR_REASONS:
        return None
    message = f"Gemini refused: {reason}" + (f" ({said})" if said else "")
    if reason != "InvalidNonce":
        return Refused(reason, message)
    if settings.nonce == "increasing" and "is not within" in said:
        return _key_refused(reason, 'the key uses time-based nonces; set nonce = "time" under [gemini]')
    return NonceRefused(reason, message)


def nonce_out_of_reach(settings: Gemini) -> KeyRefused:
    """For a key that refused every nonce that pyca can safely send."""
    if settings.nonce == "time":
        advice = (
            'the key does not take time-based nonces; set nonce = "increasing" under [gemini], '
            "or make a new key with time-based nonces"
        )
    else:
        advice = (
            "the key was once used with far larger nonces, probably by another program, and Gemini never "
            f"lowers that floor; make a new key for pyca alone and {_NEW_KEY}"
        )
    return _key_refused("InvalidNonce", advice)


def no_key() -> KeyRefused:
    return KeyRefused("MissingApikeyHeader", f"this call needs an API key; {_NEW_KEY}")


def _key_refused(reason: str, advice: str) -> KeyRefused:
    return KeyRefused(reason, f"Gemini refused the API key ({reason}): {advice}")
