"""The records that every layer shares. Money is Decimal; times are seconds since the Unix epoch."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from decimal import Context, Decimal, localcontext
from enum import StrEnum
from typing import NamedTuple

from pyca.currencies import Pair

ZERO = Decimal(0)
ONE = Decimal(1)
MINUTE = 60
HOUR = 3600
DAY = 86400


def exact_arithmetic() -> AbstractContextManager[Context]:
    """Enough digits that no sum of price * quantity * fee rate is rounded; the default 28 are too few."""
    return localcontext(prec=80)


class Side(StrEnum):
    BUY = "buy"
    SELL = "sell"

    @property
    def sign(self) -> int:
        """Multiplying by it makes a higher price the worse one, on either side."""
        return 1 if self is Side.BUY else -1


@dataclass(frozen=True, slots=True)
class Market:
    symbol: str  # lower case, as everywhere in pyca
    base: str  # currencies are upper case
    quote: str
    quantity_step: Decimal
    price_step: Decimal
    quantity_min: Decimal
    status: str = "open"
    cost_min: Decimal = ZERO  # of price * quantity, where the exchange has such a minimum too
    fee_step: Decimal = ZERO  # what each fill's fee is rounded to, if it is

    @property
    def pair(self) -> Pair:
        return Pair(self.base, self.quote)

    @property
    def accepts_orders(self) -> bool:
        return self.status in ("open", "post_only", "limit_only")


@dataclass(frozen=True, slots=True)
class Quote:
    """The best prices as the exchange gave them: they can be missing, zero or crossed."""

    bid: Decimal | None
    ask: Decimal | None
    last: Decimal | None = None

    def best(self, side: Side) -> Decimal | None:
        """The price that a maker on this side joins, or None when the book is dead."""
        if self.bid is None or self.ask is None or not 0 < self.bid < self.ask:
            return None
        return self.bid if side is Side.BUY else self.ask


@dataclass(frozen=True, slots=True)
class FeeRates:
    maker: Decimal  # fractions: 0.006 is 0.6%
    taker: Decimal


class Candle(NamedTuple):
    time: int  # when it opens
    open: float
    high: float
    low: float
    close: float
    volume: float


@dataclass(frozen=True, slots=True)
class OrderRequest:
    """A maker-or-cancel limit order; pyca sends no other kind."""

    client_id: str
    symbol: str
    side: Side
    price: Decimal
    quantity: Decimal


@dataclass(frozen=True, slots=True)
class Trade:
    trade_id: str
    order_id: str
    client_id: str | None
    symbol: str | None  # some of Gemini's replies leave it out
    side: Side
    price: Decimal
    quantity: Decimal
    fee: Decimal
    fee_currency: str
    time: float
    is_maker: bool = True
    is_reversed: bool = False


@dataclass(frozen=True, slots=True)
class OrderReport:
    """What the exchange says of an order. A cancelled order can have fills."""

    order_id: str
    client_id: str | None
    symbol: str
    side: Side
    price: Decimal
    quantity: Decimal
    executed: Decimal
    is_live: bool
    is_cancelled: bool
    created_at: float
    reason: str | None = None
    trades: tuple[Trade, ...] = ()  # only status lookups list them


@dataclass(frozen=True, slots=True)
class UnreadableRow:
    """Stands in a listing for an order or a trade that cannot be read, with what could be."""

    client_id: str | None
    order_id: str | None
    trade_id: str | None
    cause: str


@dataclass(frozen=True, slots=True)
class Signals:
    """One symbol's newest signal values, by full name ("regimes.trend"). Missing values are left out."""

    values: Mapping[str, float | str] = field(default_factory=dict)
    as_of: float | None = None  # when the last candle closed
    problem: str | None = None  # why values are missing, in words for the user
    pending: bool = False  # the first computation is still under way, which is no fault


@dataclass(frozen=True, slots=True)
class Event:
    """A decision or an incident, in one readable line."""

    time: float
    kind: str
    message: str
    rule: str | None = None
    alert: bool = False  # worth waking the owner for
    id: int | None = None  # its row in the ledger; None when it could not be stored
