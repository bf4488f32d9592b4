"""AddOrder and CancelOrder, with each market's rate counter."""

import re
from collections import defaultdict
from datetime import datetime
from decimal import Decimal

from pyca.exchange import Refused
from pyca.exchange.kraken.practice import documents, terms
from pyca.exchange.kraken.practice.account import Account, Meter
from pyca.exchange.kraken.practice.terms import KrakenError, Terms
from pyca.exchange.kraken.wire import cancel_cost, with_dashes
from pyca.exchange.paper.orders import Option
from pyca.model import ZERO, Market, OrderReport, Side

_REFUSALS = {
    "InsufficientFunds": "EOrder:Insufficient funds",
    "InvalidPrice": "EOrder:Tick size check failed",
    "InvalidQuantity": "EOrder:Order minimum not met",
    "CostTooSmall": "EOrder:Cost minimum not met",
}
_UUID = re.compile(r"[0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_LONGEST_TEXT_ID = 18
_NEAREST_DEADLINE, _FURTHEST_DEADLINE = 2, 60
_MOST_OPEN = {"starter": 60, "intermediate": 80, "pro": 225}  # in one market


class GatewayFailed(Exception):
    def __init__(self, status: int) -> None:
        self.status = status


class Trading:
    def __init__(self, account: Account) -> None:
        self._account = account
        self._exchange = account.exchange
        self._meters: defaultdict[str, Meter] = defaultdict(Meter)
        self._cancel_at: dict[str, float] = {}

    def catch_up(self) -> None:
        """Carry out the cancels that have come due."""
        for order_id, moment in list(self._cancel_at.items()):
            if moment <= self._exchange.clock.now():
                del self._cancel_at[order_id]
                self._exchange.cancel(order_id)

    def add_order(self, given: Terms) -> object:
        exchange, oddities = self._exchange, self._account.oddities
        market = terms.market(exchange, given)
        self._charge(market.symbol, 1)
        side, price, quantity, is_post_only = _terms_of(given)
        self._check_deadline(given)
        self._check_market(market, is_post_only=is_post_only)
        client_id = self._client_id(given)
        if terms.is_on(given, "validate"):
            unplaced = OrderReport("", None, market.symbol, side, price, quantity, ZERO, False, False, 0)
            return {"descr": {"order": documents.sentence(market, unplaced)}}
        try:
            option: Option | None = "maker-or-cancel" if is_post_only else None
            report = exchange.submit(market.symbol, side, price, quantity, client_id, option)
        except Refused as refusal:
            raise KrakenError(_REFUSALS[refusal.reason]) from None
        if report.is_cancelled:
            self._meters[market.symbol].level += cancel_cost(0)
            if oddities.refuses_crossing:
                raise KrakenError("EOrder:Post only order")
        elif oddities.drops_after is not None:
            self._cancel_at[report.order_id] = report.created_at + oddities.drops_after
        if failure := oddities.after_placing:
            raise KrakenError(failure) if isinstance(failure, str) else GatewayFailed(failure)
        return {"descr": {"order": documents.sentence(market, report)}, "txid": [report.order_id]}

    def cancel_order(self, given: Terms) -> object:
        exchange, oddities = self._exchange, self._account.oddities
        if self._account.status == "maintenance":
            raise KrakenError("EService:Unavailable")
        if "cl_ord_id" in given:
            known = exchange.orders_under(with_dashes(given["cl_ord_id"]))
        elif "txid" in given:
            known = [order] if (order := exchange.orders.get(given["txid"])) else []
        else:
            raise terms.invalid("txid")
        orders = [order for order in known if order.is_live]
        if not orders:
            raise KrakenError(oddities.not_open if known else "EOrder:Invalid order")
        for order in orders:
            now = exchange.clock.now()
            self._charge(order.symbol, cancel_cost(now - order.created_at))
            self._cancel_at.setdefault(order.order_id, now + oddities.cancel_delay)
        self.catch_up()
        return {"count": len(orders)} | ({"pending": True} if oddities.cancel_delay else {})

    def _charge(self, symbol: str, cost: int) -> None:
        self._account.charge(self._meters[symbol], cost, self._account.limits.orders, "EOrder")

    def _check_deadline(self, given: Terms) -> None:
        if "deadline" not in given:
            return
        try:
            deadline = datetime.fromisoformat(given["deadline"])
        except ValueError:
            raise terms.invalid("deadline") from None
        left = deadline.timestamp() - self._account.clock.now()
        if left < 0:
            raise KrakenError("EService:Deadline elapsed")
        if deadline.tzinfo is None or not _NEAREST_DEADLINE <= left <= _FURTHEST_DEADLINE:
            raise terms.invalid("deadline")

    def _check_market(self, market: Market, *, is_post_only: bool) -> None:
        statuses = (self._account.status, market.status)
        if "maintenance" in statuses:
            raise KrakenError("EService:Unavailable")
        if "cancel_only" in statuses or not market.accepts_orders:
            raise KrakenError("EService:Market in cancel_only mode")
        if "post_only" in statuses and not is_post_only:
            raise KrakenError("EService:Market in post_only mode")
        if self._exchange.resting_count(market.symbol) >= _MOST_OPEN[self._account.tier]:
            raise KrakenError("EOrder:Orders limit exceeded")

    def _client_id(self, given: Terms) -> str | None:
        """It has to differ only from those of open orders."""
        if (text := given.get("cl_ord_id")) is None:
            return None
        is_legal = _UUID.fullmatch(text) or (text.isascii() and 0 < len(text) <= _LONGEST_TEXT_ID)
        if "userref" in given or not is_legal:
            raise terms.invalid("cl_ord_id")
        client_id = with_dashes(text)
        if any(order.is_live for order in self._exchange.orders_under(client_id)):
            raise terms.invalid("cl_ord_id not unique")
        return client_id


def _terms_of(given: Terms) -> tuple[Side, Decimal, Decimal, bool]:
    if given.get("type") not in ("buy", "sell"):
        raise terms.invalid("type")
    if given.get("ordertype") != "limit":  # the only kind that is served here
        raise terms.invalid("ordertype")
    flags = set(filter(None, given.get("oflags", "").split(",")))
    if not flags <= {"post", "fciq", "fcib", "nompp"} or {"fciq", "fcib"} <= flags:
        raise terms.invalid("oflags")
    return Side(given["type"]), terms.decimal(given, "price"), terms.decimal(given, "volume"), "post" in flags
