"""What the engine needs of an exchange, and the three ways in which a call can fail."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from enum import StrEnum
from typing import Literal, NamedTuple, Protocol

from pyca.errors import PycaError
from pyca.model import Candle, FeeRates, Market, OrderReport, OrderRequest, Quote, Trade, UnreadableRow

MAX_CLOCK_SKEW = 30  # seconds


class ExchangeError(PycaError):
    """Its message is safe to show: it never holds a secret."""


class Refused(ExchangeError):
    """The exchange answered no, and did nothing."""

    def __init__(self, reason: str, message: str, *, fix: str | None = None) -> None:
        super().__init__(message, fix=fix)
        self.reason = reason  # the exchange's own word: show it, and branch on the type


class OrderNotFound(Refused):
    """The exchange itself says that it has no such order."""


class NonceRefused(Refused):
    """Most likely another process used the key in between."""


class KeyRefused(Refused):
    """The key, its secret, role, nonce mode or account is at fault. The message names the fix."""


class RoleMissing(KeyRefused):
    """The key is good, but may not do this. Its reads may still work."""


class NoncesUnusable(KeyRefused):
    """The key takes none of the nonces that pyca can send."""


class AccountUnusable(KeyRefused):
    """The account that the config names, or leaves out, is not one that the key can trade on."""


class RetryLater(ExchangeError):
    """A read failed, or a write was certainly never sent."""


class ClockWrong(RetryLater):
    """This machine's clock is too far from the exchange's for anything to be signed."""


class OutcomeUnknown(ExchangeError):
    """A placement or a cancel got no clear answer, and may have taken effect."""


class UnclearRefusal(OutcomeUnknown):
    """A placement was refused for a reason that pyca does not know, so the order may exist all the same."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason  # the exchange's own word


class UnreadableBalance(ExchangeError):
    """The exchange answered, but not with a figure for this currency. The others can still be read."""

    def __init__(self, currency: str, message: str) -> None:
        super().__init__(message)
        self.currency = currency


class Role(StrEnum):
    """What a key may do."""

    TRADER = "Trader"
    AUDITOR = "Auditor"  # it only reads
    FUND_MANAGER = "FundManager"  # it can withdraw


class Remark(NamedTuple):
    """On a setting of the key that only its own exchange has. `doctor` shows it."""

    topic: Literal["key", "nonce", "roles", "account"]
    status: Literal["ok", "warn", "fail"]
    detail: str
    fix: str | None = None


class Exchange(Protocol):
    def clock_skew(self) -> float:
        """Seconds by which this machine is ahead of the exchange; past the limit it raises ClockWrong.

        It makes a request only when it has no reading yet, or the last one no longer fits the clock.
        """

    def market(self, symbol: str) -> Market: ...

    def quote(self, symbol: str) -> Quote: ...

    def candles(self, symbol: str, interval_seconds: int) -> Sequence[Candle]:
        """Recent finished candles, oldest first."""

    def fee_rates(self, symbol: str) -> FeeRates: ...

    def balances(self) -> Mapping[str, Decimal]:
        """What is available, by currency, even if that is negative.

        Index it: a currency not held gives zero, and one whose row is unreadable raises UnreadableBalance.
        A paper account with no stated balances gives Decimal("Infinity") for every currency.
        """

    def place(self, request: OrderRequest) -> OrderReport:
        """Send once. Refused and RetryLater promise that no order exists; all doubt is OutcomeUnknown."""

    def cancel(self, order_id: str) -> OrderReport: ...

    def order_status(self, order_id: str) -> OrderReport | None:
        """The order with its trades; None only when the exchange says that it has no such order."""

    def find_orders(self, client_id: str) -> Sequence[OrderReport]:
        """Orders under a client id, with their trades; empty only when the exchange says so."""

    def open_orders(self) -> Sequence[OrderReport | UnreadableRow]:
        """The whole account's live orders, the owner's own included."""

    def trades(self, since: float, symbols: Collection[str] = ()) -> Iterator[Trade | UnreadableRow]:
        """The whole account's trades from `since` on, reversed ones too: oldest first, each once.

        An exchange that will not list them all at once gives those of `symbols`.
        """


class Client(Exchange, Protocol):
    """An exchange that is reached with a key."""

    def roles(self) -> frozenset[Role]: ...

    def remarks(self) -> Sequence[Remark]:
        """Once the exchange has accepted the key. Those on its account hold once a balance has been read."""
