"""The paper exchange behind Gemini's REST protocol. An instance is a Transport, so it needs no socket."""

import base64
import hmac
import json
from collections.abc import Collection, Mapping
from decimal import Decimal
from email.utils import formatdate
from functools import lru_cache, partial
from typing import Any
from urllib.parse import urlsplit

from pyca.clock import Clock
from pyca.exchange import MAX_CLOCK_SKEW, Refused
from pyca.exchange.gemini.practice.endpoints import PRIVATE, PlainRefusal, public
from pyca.exchange.gemini.practice.oddities import Oddities
from pyca.exchange.gemini.practice.transfers import TransferPaths
from pyca.exchange.gemini.wire import signature
from pyca.exchange.http import Reply
from pyca.exchange.http.documents import Row, Unreadable, as_row, decode, finite_number
from pyca.exchange.paper.exchange import PaperExchange
from pyca.exchange.venue import NonceMode

KEY = "account-practice"
MASTER_KEY = "master-practice"
WITHDRAW_KEY = "account-practice-withdraw"
SECRET = "practice"

_STATUSES = {
    "MissingSecurityHeaders": 401,
    "InvalidApiKey": 403,
    "MissingRole": 403,
    "OrderNotFound": 404,
    "EndpointNotFound": 404,
    "InsufficientFunds": 406,
    "RateLimit": 429,
}
_SECURITY_HEADERS = {
    "x-gemini-apikey": "MissingApikeyHeader",
    "x-gemini-payload": "MissingPayloadHeader",
    "x-gemini-signature": "MissingSignatureHeader",
}


class PracticeApi:
    """Its public attributes can be changed between calls, as an owner changes a key's settings.

    A key that starts with "master-" must name `account` ("primary" by default) in every call. `other_keys`
    share the secret and roles, and `key_roles` holds more keys with roles of their own. With nonce="either",
    a key keeps the mode that its first call fits.
    """

    def __init__(
        self,
        exchange: PaperExchange,
        clock: Clock,
        key: str = KEY,
        secret: str = SECRET,
        nonce: NonceMode = "either",
        account: str | None = None,
        roles: Collection[str] = ("Trader",),
        other_keys: Collection[str] = (),
    ) -> None:
        self.exchange = exchange
        self.clock = clock
        self.key = key
        self.secret = secret
        self.nonce = nonce
        self.account = account
        self.roles = roles
        self.other_keys = other_keys
        self.key_roles: dict[str, Collection[str]] = {WITHDRAW_KEY: ("FundManager",)}
        self.transfers = TransferPaths(exchange)
        self.time_nonces_increase = False  # Gemini does not document it, but one client reports it
        self.oddities = Oddities()
        self.last_nonces: dict[str, Decimal] = {}
        self._first_modes: dict[str, NonceMode] = {}

    def __call__(
        self, method: str, url: str, headers: Mapping[str, str], timeout: float = 0, body: bytes = b""
    ) -> Reply:
        now = self.clock.now()
        parts = urlsplit(url)
        status = 200
        try:
            if method == "GET":
                document = public(self.exchange, parts.path, parts.query)
            else:
                document = self._private(method, parts.path, headers, now)
        except PlainRefusal as refusal:
            return Reply(refusal.status, _headers(int(now), "text/plain"), str(refusal).encode())
        except Refused as refusal:
            status = _STATUSES.get(refusal.reason, 400)
            document = self.oddities.error(refusal)
        return Reply(status, _headers(int(now), "application/json"), json.dumps(document).encode())

    def _private(self, method: str, path: str, headers: Mapping[str, str], now: float) -> object:
        route = None if path in PRIVATE else self.transfers.route(path)
        if method != "POST" or not (route or path in PRIVATE or path == "/v1/roles"):
            raise Refused("EndpointNotFound", f"API entry point `{path}` not found")
        key, payload = self._authenticate(headers)
        if "request" not in payload:
            raise Refused("MissingPayloadKey", "The payload has no `request`")
        if payload["request"] != path:
            raise Refused("EndpointMismatch", f"The payload's `request` is not {path}")
        self._check_nonce(key, payload, now)
        self._check_account(key, payload)
        held = self.key_roles.get(key, self.roles)
        if path == "/v1/roles":
            roles = {f"is{role}": role in held for role in ("Auditor", "FundManager", "Trader")}
            return roles | {"isAccountAdmin": False, "counterparty_id": "PRACTICE"} if _master(key) else roles
        endpoint, allowed = route or (partial(PRIVATE[path][0], self.exchange), PRIVATE[path][1])
        if not any(role in held for role in allowed):
            raise Refused("MissingRole", f"This endpoint needs one of these roles: {', '.join(allowed)}")
        self.oddities.check(path, payload)
        document: Any = endpoint(payload)
        if path == "/v1/balances":
            document = [self.transfers.with_holds(row, payload) for row in document]
        return self.oddities.altered(path, document)

    def _authenticate(self, headers: Mapping[str, str]) -> tuple[str, Row]:
        given = {name.lower(): value for name, value in headers.items()}
        if missing := [reason for name, reason in _SECURITY_HEADERS.items() if name not in given]:
            reason = "MissingSecurityHeaders" if len(missing) == len(_SECURITY_HEADERS) else missing[0]
            raise Refused(reason, "A private call needs the key, payload and signature headers")
        key, payload, signed = (given[name] for name in _SECURITY_HEADERS)
        if key != self.key and key not in self.other_keys and key not in self.key_roles:
            raise Refused("InvalidApiKey", "Invalid API key")
        if not hmac.compare_digest(signed.lower().encode(), signature(payload, self.secret).encode()):
            raise Refused("InvalidSignature", "InvalidSignature")
        try:
            return key, as_row(decode(base64.b64decode(payload, validate=True)))
        except (ValueError, Unreadable):
            raise Refused("InvalidJson", "The payload is not base64 of a JSON object") from None

    def _check_nonce(self, key: str, payload: Row, now: float) -> None:
        if "nonce" not in payload:
            raise Refused("MissingNonce", "The payload has no `nonce`")
        if (nonce := finite_number(payload["nonce"])) is None:
            raise Refused("InvalidNonce", "The nonce is not a number")
        is_timely = abs(float(nonce) - now) <= MAX_CLOCK_SKEW
        mode = self.nonce
        if mode == "either":
            mode = self._first_modes.setdefault(key, "time" if is_timely else "increasing")
        if mode == "time" and not is_timely:
            raise Refused(
                "InvalidNonce", f"Nonce '{nonce}' is not within 30 seconds of server time '{int(now)}'"
            )
        if (mode == "increasing" or self.time_nonces_increase) and nonce <= self.last_nonces.get(key, 0):
            raise Refused("InvalidNonce", f"Nonce '{nonce}' has not increased since your last call")
        self.last_nonces[key] = nonce

    def _check_account(self, key: str, payload: Row) -> None:
        if not _master(key):
            if "account" in payload:
                raise Refused("AccountsOnGroupOnlyApi", "Only a master key can name an account")
        elif "account" not in payload:
            raise Refused("MissingAccounts", "A master key must name an account")
        elif payload["account"] != (self.account or "primary"):
            raise Refused("InvalidAccountName", "There is no account of that name")


def _master(key: str) -> bool:
    return key.startswith("master-")


def _headers(second: int, content_type: str) -> dict[str, str]:
    return {"Date": _date(second), "Content-Type": content_type}


@lru_cache(maxsize=1)
def _date(second: int) -> str:
    return formatdate(second, usegmt=True)
