"""A rule's fills and slots as arrays. They are floats, for charts and estimates; sums of money come from the books."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyca.ledger.reader import LedgerReader
from pyca.ledger.rows import FILLS, FORGONE_WHOLE
from pyca.rules.book import Book
from pyca.rules.orders import Fill

Floats = NDArray[np.float64]

_FILL = np.dtype([(name, np.float64) for name in ("rule", "time", "price", "quantity", "fee")])
_SLOT = np.dtype([(name, np.float64) for name in ("time", "slots", "amount", "pace", "forgone", "is_off")])
_FORGONE_WHOLE = tuple(kind.value for kind in FORGONE_WHOLE)


@dataclass(frozen=True, slots=True)
class Trades:
    """Oldest first. Fees are in the quote currency, and coins are net of one that was paid in them."""

    time: Floats
    price: Floats
    quantity: Floats
    fee: Floats

    @classmethod
    def of(cls, fills: Iterable[Fill], book: Book) -> Self:
        rows = [(fill.time, fill.price, book.coins_of(fill), book.fee_in_quote(fill)) for fill in fills]
        return cls(*np.array(rows, dtype=np.float64).reshape(-1, 4).T)

    @property
    def gross(self) -> Floats:
        return self.price * self.quantity

    def since(self, start: float) -> Self:
        first = np.searchsorted(self.time, start)
        return type(self)(self.time[first:], self.price[first:], self.quantity[first:], self.fee[first:])

    def total(self, column: Floats, moments: Floats) -> Floats:
        """The sum of a column over the trades made by each moment."""
        sums = np.concatenate(([0.0], np.cumsum(column)))
        return sums[np.searchsorted(self.time, moments, side="right")]

    def cash(self, sign: int, moments: Floats) -> Floats:
        """Paid with fees, or received after them."""
        return self.total(self.gross + sign * self.fee, moments)

    def gain(self, sign: int, moments: Floats, prices: Floats) -> Floats:
        """What the trades added to wealth, against not trading at all."""
        return sign * (self.total(self.quantity, moments) * prices - self.cash(sign, moments))


@dataclass(frozen=True, slots=True)
class Activity:
    trades: Trades
    grants: NDArray[Any]  # of _SLOT, oldest first
    recovered_until: (
        float  # the last fill that was learned from the exchange, whose slots this ledger never saw
    )

    @property
    def was_tilted(self) -> bool:
        return bool(np.any((self.grants["pace"] != 1) & (self.grants["is_off"] == 0)))


class ActivityReader(LedgerReader):
    """Queries that skip Decimal, which would take most of a page's time."""

    def __init__(self, ledger: LedgerReader) -> None:
        super().__init__(ledger._connection)

    def activities(self, books: list[Book]) -> dict[int, Activity]:
        rows = self._connection.execute(
            """SELECT rule_id, time, CAST(price AS REAL),
                      quantity - (fee_currency = books.base) * CASE side WHEN 'buy' THEN fee ELSE -fee END,
                      fee * CASE fee_currency WHEN books.base THEN price ELSE 1 END
               FROM fills JOIN books ON books.id = rule_id WHERE NOT is_reversed"""
        )
        fills = np.fromiter(rows, _FILL)
        fills = fills[np.argsort(fills["time"], kind="stable")]
        recovered = dict(
            self._connection.execute(
                """SELECT rule_id, max(time) FROM fills
                   WHERE client_id IN (SELECT client_id FROM orders WHERE learned) GROUP BY rule_id"""
            )
        )
        activities = {}
        for book in books:
            own = fills[fills["rule"] == book.id]
            trades = Trades(own["time"], own["price"], own["quantity"], own["fee"])
            activities[book.id] = Activity(trades, self._grants(book), recovered.get(book.id, -np.inf))
        return activities

    def _grants(self, book: Book) -> NDArray[Any]:
        rows = self._connection.execute(
            f"""SELECT time, slots, CAST(amount AS REAL), CAST(pace AS REAL), CAST(forgone AS REAL),
                       kind IN {_FORGONE_WHOLE}
               FROM grants WHERE rule_id = ? ORDER BY time""",
            (book.id,),
        )
        return np.fromiter(rows, _SLOT)

    def recent_fills(self, most: int) -> list[Fill]:
        """Newest first."""
        return list(self._select(FILLS, "WHERE NOT is_reversed ORDER BY time DESC LIMIT ?", most))
