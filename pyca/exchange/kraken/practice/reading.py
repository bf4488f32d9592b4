"""What Kraken answers about the account: its balances, orders and trades."""

from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from math import inf
from typing import TypeVar

from pyca.exchange.kraken.practice import documents, terms
from pyca.exchange.kraken.practice.account import Account
from pyca.exchange.kraken.practice.documents import Document
from pyca.exchange.kraken.practice.terms import KrakenError, Terms
from pyca.exchange.kraken.wire import ORDERS_PER_QUERY, TRADES_PER_PAGE, TRADES_PER_QUERY, with_dashes
from pyca.model import OrderReport, Trade

Entry = TypeVar("Entry")

_PLENTY = Decimal(10) ** 18  # JSON has no infinity
_PAGE = 50


class Reading:
    def __init__(self, account: Account) -> None:
        self._account = account
        self._exchange = account.exchange

    def balance_ex(self, given: Terms) -> dict[str, Document]:
        totals, available = self._exchange.totals, self._exchange.balances()
        if totals is None:
            currencies = {each for market in self._exchange.markets.values() for each in market.pair}
            totals = available = dict.fromkeys(sorted(currencies), _PLENTY)
        rows: dict[str, Document] = {}
        for currency, total in totals.items():
            rows |= documents.balances(currency, total, available[currency])
            if currency in self._account.oddities.null_balances:
                rows[documents.asset_id(currency)]["balance"] = None
        return rows

    def balance(self, given: Terms) -> object:
        return {asset: row["balance"] for asset, row in self.balance_ex(given).items()}

    def trade_volume(self, given: Terms) -> object:
        markets = terms.markets(self._exchange, given) if "pair" in given else []
        return documents.fee_tier(markets, self._exchange.fees)

    def open_orders(self, given: Terms) -> object:
        return {"open": self._order_rows(self._shown(self._exchange.open_orders(), given), given)}

    def closed_orders(self, given: Terms) -> object:
        if self._account.oddities.hides_finished:
            raise KrakenError("EService:Archive unavailable")
        orders, (start, end) = self._exchange.orders, self._span(given)
        if (basis := given.get("closetime", "both")) not in ("open", "close", "both"):
            raise terms.invalid("closetime")
        client_id = given.get("cl_ord_id")
        closed = [
            each
            for each in (
                self._exchange.orders_under(with_dashes(client_id)) if client_id else orders.values()
            )
            if each.closed_at is not None
            and start < (each.closed_at if basis == "close" else each.created_at)
            and (each.created_at if basis == "open" else each.closed_at) <= end
            and self._shows(each.created_at)
        ]
        closed.sort(key=lambda each: each.closed_at or 0)
        page, paging = self._page(closed, lambda each: each.order_id, given, _PAGE)
        reports = filter(None, (self._exchange.order_status(each.order_id) for each in page))
        return {"closed": self._order_rows(reports, given), **paging}

    def query_orders(self, given: Terms) -> object:
        oddities, ids = self._account.oddities, _ids(given, ORDERS_PER_QUERY)
        is_forgetful = oddities.forgets_finished or oddities.hides_finished
        reports = self._shown(filter(None, map(self._exchange.order_status, ids)), {})
        reports = [each for each in reports if each.is_live or not is_forgetful]
        if oddities.refuses_unknown_ids and len(reports) < len(ids):
            raise KrakenError("EOrder:Invalid order")
        return self._order_rows(self._shown(reports, given), given)

    def trades_history(self, given: Terms) -> object:
        start, end = self._span(given)
        symbols = {each.symbol for each in terms.markets(self._exchange, given)} if "pair" in given else None
        trades = [
            each
            for each in self._listed(self._exchange.trades(max(start, 0)))
            if start < each.time <= end and (symbols is None or each.symbol in symbols)
        ]
        size = min(max(int(terms.decimal(given, "limit", _PAGE)), 1), TRADES_PER_PAGE)
        page, paging = self._page(trades, lambda each: each.trade_id, given, size)
        return {"trades": self._trade_rows(page), **paging}

    def query_trades(self, given: Terms) -> object:
        ids = _ids(given, TRADES_PER_QUERY)
        trades = self._listed(filter(None, map(self._exchange.trade, ids)))
        if len(trades) < len(ids):
            raise KrakenError("EOrder:Invalid order")
        return self._trade_rows(trades)

    def _shows(self, moment: float) -> bool:
        return not (lag := self._account.oddities.lag) or moment + lag <= self._exchange.clock.now()

    def _shown(self, reports: Iterable[OrderReport], given: Terms) -> list[OrderReport]:
        wanted = with_dashes(given.get("cl_ord_id", ""))
        return [each for each in reports if self._shows(each.created_at) and wanted in ("", each.client_id)]

    def _listed(self, trades: Iterable[Trade]) -> list[Trade]:
        return (
            [] if self._account.oddities.hides_trades else [each for each in trades if self._shows(each.time)]
        )

    def _order_rows(self, reports: Iterable[OrderReport], given: Terms) -> dict[str, Document]:
        rows = {}
        for report in reports:
            order = self._exchange.orders[report.order_id]
            if report.executed and not report.trades:  # a listing leaves them out
                status = self._exchange.order_status(report.order_id)
                report = status if status and status.executed == report.executed else report
            market, is_post_only = self._exchange.listing(report.symbol), order.option == "maker-or-cancel"
            row = rows[report.order_id] = documents.order(
                market, report, order.closed_at, is_post_only=is_post_only
            )
            if report.is_live and self._account.oddities.drops_after is not None:
                row["status"] = "pending"
            if terms.is_on(given, "trades") and (trades := self._listed(report.trades)):
                row["trades"] = [each.trade_id for each in trades]
        return rows

    def _trade_rows(self, trades: Iterable[Trade]) -> dict[str, Document]:
        garbled = self._account.oddities.garbled_trades
        return {
            each.trade_id: documents.trade(self._exchange.listing(str(each.symbol)), each)
            | ({"price": None} if each.trade_id in garbled else {})
            for each in trades
        }

    def _span(self, given: Terms) -> tuple[float, float]:
        """`start`, which is exclusive, and `end`. Each is a time or an id."""

        def moment(key: str, default: float) -> float:
            if key not in given:
                return default
            if order := self._exchange.orders.get(given[key]):
                return order.created_at
            trade = self._exchange.trade(given[key])
            return trade.time if trade else float(terms.decimal(given, key))

        return moment("start", -inf), moment("end", inf)

    def _page(
        self, oldest_first: Sequence[Entry], id_of: Callable[[Entry], str], given: Terms, size: int
    ) -> tuple[list[Entry], Document]:
        entries = list(reversed(oldest_first))
        if not (
            self._account.oddities.has_cursors and (terms.is_on(given, "with_cursor") or "cursor" in given)
        ):
            first = int(terms.decimal(given, "ofs", 0))
            return entries[first : first + size], {"count": len(entries)}
        ids = list(map(id_of, entries))
        if "ofs" in given or given.get("cursor") not in (None, *ids):
            raise terms.invalid("cursor")
        first = ids.index(given["cursor"]) if "cursor" in given else 0
        following = next(iter(ids[first + size :]), None)
        return entries[first : first + size], {"count": 0, "cursor": {"next": following}}


def _ids(given: Terms, most: int) -> list[str]:
    ids = list(dict.fromkeys(filter(None, given.get("txid", "").split(","))))
    if not 0 < len(ids) <= most:
        raise terms.invalid("txid")
    return ids
