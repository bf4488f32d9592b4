"""Ways in which Gemini is known, or feared, to depart from its documentation. Tests switch them on."""

from dataclasses import dataclass, field
from typing import Any

from pyca.exchange import Refused
from pyca.exchange.gemini.wire import book_of
from pyca.exchange.http.documents import Row


@dataclass(slots=True)
class Oddities:
    hides_trades: bool = False  # orders show what was executed, and no trade is listed, as in the sandbox
    needs_symbol: bool = False  # /v1/mytrades is refused without one
    names_twin: bool = False  # a btcgusd order's trades come back as BTCUSD
    bare_errors: bool = False  # {"error": "MissingRole"}
    reasons: dict[str, str] = field(default_factory=dict)  # other words, by the usual one
    null_balances: set[str] = field(default_factory=set)  # currencies
    garbled_trades: set[str] = field(default_factory=set)  # trade ids, whose price is null

    def check(self, path: str, payload: Row) -> None:
        if self.needs_symbol and path == "/v1/mytrades" and "symbol" not in payload:
            raise Refused("MissingPayloadKey", "The payload has no `symbol`")

    def error(self, refusal: Refused) -> Row:
        reason = self.reasons.get(refusal.reason, refusal.reason)
        if self.bare_errors:
            return {"error": reason}
        return {"result": "error", "reason": reason, "message": str(refusal)}

    def altered(self, path: str, document: Any) -> Any:
        if path == "/v1/mytrades":
            return self._trades(document)
        for row in document if isinstance(document, list) else [document]:
            if "trades" in row:
                row["trades"] = self._trades(row["trades"])
            if row.get("currency") in self.null_balances:
                row["available"] = None
        return document

    def _trades(self, rows: list[Row]) -> list[Row]:
        for row in rows:
            if self.names_twin and "symbol" in row:
                row["symbol"] = book_of(row["symbol"].lower()).upper()
            if str(row["tid"]) in self.garbled_trades:
                row["price"] = None
        return [] if self.hides_trades else rows
