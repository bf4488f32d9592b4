"""The paper exchange behind Kraken's REST protocol. An instance is a Transport, so it needs no socket."""

import base64
import hmac
import json
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from functools import partial
from urllib.parse import parse_qsl, urlsplit

from pyca.clock import Clock
from pyca.exchange.http import Reply
from pyca.exchange.http.documents import Unreadable, as_row, decode
from pyca.exchange.kraken.practice import documents
from pyca.exchange.kraken.practice.account import Account, Meter
from pyca.exchange.kraken.practice.funding import Funding
from pyca.exchange.kraken.practice.public import public
from pyca.exchange.kraken.practice.reading import Reading
from pyca.exchange.kraken.practice.terms import KrakenError, Terms
from pyca.exchange.kraken.practice.trading import GatewayFailed, Trading
from pyca.exchange.kraken.wire import HISTORY_CALLS, PERMISSIONS, PRIVATE, PUBLIC, call_cost, signature
from pyca.exchange.paper.exchange import PaperExchange
from pyca.model import exact_arithmetic

KEY = "account-practice"
WITHDRAW_KEY = "account-withdraw"
SECRET = "cHJhY3RpY2U="
TRADING = ("query-funds", "query-open-trades", "query-closed-trades", "modify-trades", "close-trades")


class PracticeApi(Account):
    """`keys` holds each key's permissions; all share the secret. `key_settings` overrides GetApiKeyInfo's."""

    def __init__(self, exchange: PaperExchange, clock: Clock, tier: str = "starter") -> None:
        super().__init__(exchange, clock, tier)
        exchange.order_id_form, exchange.trade_id_form = (partial(documents.txid, each) for each in "OT")
        self.keys: dict[str, Collection[str]] = {
            KEY: TRADING,
            WITHDRAW_KEY: ("query-funds", "withdraw-funds"),
        }
        self.secret = SECRET
        self.key_settings: dict[str, object] = {}
        self.last_nonces: dict[str, int] = {}
        self._meters: defaultdict[str, Meter] = defaultdict(Meter)
        self._trading, reading = Trading(self), Reading(self)
        self.transfers = funding = Funding(exchange)
        self._calls: dict[str, Callable[[Terms], object]] = {
            "AddOrder": self._trading.add_order,
            "CancelOrder": self._trading.cancel_order,
            "Balance": reading.balance,
            "BalanceEx": reading.balance_ex,
            "TradeVolume": reading.trade_volume,
            "OpenOrders": reading.open_orders,
            "ClosedOrders": reading.closed_orders,
            "QueryOrders": reading.query_orders,
            "TradesHistory": reading.trades_history,
            "QueryTrades": reading.query_trades,
            "WithdrawAddresses": funding.addresses,
            "WithdrawInfo": funding.info,
            "Withdraw": funding.withdraw,
            "WithdrawStatus": funding.status,
        }

    def __call__(
        self, method: str, url: str, headers: Mapping[str, str], timeout: float = 0, body: bytes = b""
    ) -> Reply:
        self._trading.catch_up()
        parts = urlsplit(url)
        try:
            with exact_arithmetic():
                if parts.path.startswith(PUBLIC):
                    given = dict(parse_qsl(parts.query))
                    result = public(self.exchange, parts.path.removeprefix(PUBLIC), given, self.status)
                else:
                    result = self._private(method, parts.path, headers, body)
            document = {"error": [self.oddities.warning] if self.oddities.warning else [], "result": result}
        except KrakenError as error:
            document = {"error": [str(error)]}
        except GatewayFailed as failure:
            return Reply(failure.status, {"Content-Type": "text/html"}, b"<html>Web server error</html>")
        return Reply(200, {"Content-Type": "application/json"}, json.dumps(document).encode())

    def _private(self, method: str, path: str, headers: Mapping[str, str], body: bytes) -> object:
        name = path.removeprefix(PRIVATE)
        if method != "POST" or name not in (*self._calls, "GetApiKeyInfo"):
            raise KrakenError("EGeneral:Unknown method")
        named = {header.lower(): value for header, value in headers.items()}
        if (key := named.get("api-key", "")) not in self.keys:
            raise KrakenError("EAPI:Invalid key")
        given = _terms(body, named.get("content-type", ""))
        nonce = given.get("nonce", "")
        expected = signature(path, nonce, body, base64.b64decode(self.secret))
        if not hmac.compare_digest(named.get("api-sign", "").encode(), expected.encode()):
            raise KrakenError("EAPI:Invalid signature")
        if not (nonce.isdecimal() and len(nonce) < 20 and int(nonce) > self.last_nonces.get(key, 0)):
            raise KrakenError("EAPI:Invalid nonce")
        self.last_nonces[key] = int(nonce)
        if name in PERMISSIONS and not any(each in self.keys[key] for each in PERMISSIONS[name]):
            raise KrakenError("EGeneral:Permission denied")
        cost = self.oddities.history_cost if name in HISTORY_CALLS else call_cost(name)
        self.charge(self._meters[key], cost, self.limits.calls, "EAPI")
        return self._key_info(key) if name == "GetApiKeyInfo" else self._calls[name](given)

    def _key_info(self, key: str) -> object:
        return {
            "api_key_name": "practice",
            "api_key": key,
            "nonce": str(self.last_nonces[key]),
            "permissions": list(self.keys[key]),
            "iban": "AA00 0000 0000 0000",
            "ip_allowlist": [""],
            **dict.fromkeys(("nonce_window", "valid_until", "query_from", "query_to"), "0"),
            **self.key_settings,
        }


def _terms(body: bytes, content_type: str) -> Terms:
    if not content_type.startswith("application/json"):
        return dict(parse_qsl(body.decode(errors="replace")))
    try:
        return {key: str(value) for key, value in as_row(decode(body)).items() if value is not None}
    except Unreadable:
        raise KrakenError("EAPI:Bad request") from None
