"""What withdrawing needs of an exchange. The trading process has no use for any of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple, Protocol

from pyca.clock import Clock
from pyca.config.credentials import Credentials
from pyca.exchange import Role
from pyca.exchange.http import Transport
from pyca.model import ZERO, Quote


class Destination(NamedTuple):
    coin: str
    network: str
    address: str
    memo: str | None = None
    name: str | None = None  # the approved address's, where the exchange sends by that


class ApprovedAddress(NamedTuple):
    address: str
    is_active: bool
    active_from: float | None = None  # when a wait of known length ends
    name: str | None = None  # only where the exchange sends by name, and so with the memo that it has saved
    memo: str | None = None


@dataclass(frozen=True, slots=True)
class Funds:
    """One coin on the exchange."""

    total: Decimal = ZERO  # without what is `leaving`, as far as the exchange shows that
    available: Decimal = ZERO  # without what orders and withdrawals hold
    withdrawable: Decimal = ZERO  # and without what came from a deposit that has not cleared
    leaving: Decimal = ZERO  # withdrawn, and not yet confirmed
    as_of: float | None = None  # it never falls, except in a stale reply


@dataclass(frozen=True, slots=True)
class ListedWithdrawal:
    """A row that may be a withdrawal, anyone's. What cannot be read is None, and a coin of None may be any."""

    time: float
    coin: str | None
    amount: Decimal | None = None
    fee: Decimal | None = None
    address: str | None = None
    exchange_id: str | None = None
    row_id: str | None = None  # it may change as the withdrawal completes
    tx_hash: str | None = None
    is_pending: bool = False
    has_failed: bool = False  # for good, and the coins are back


class Listing(NamedTuple):
    withdrawals: Sequence[ListedWithdrawal]
    whole_after: float  # none that is later is left out, though a new one may not be listed yet


class Fee(NamedTuple):
    amount: Decimal
    currency: str
    limit: Decimal | None = None  # the most that can arrive now, where only the estimate says so


class Receipt(NamedTuple):
    exchange_id: str
    amount: Decimal
    fee: Decimal | None


class Transfers(Protocol):
    def now(self) -> float:
        """The exchange's time. It raises ClockWrong unless this machine's is near it."""

    def roles(self) -> frozenset[Role]: ...

    def check_key(self) -> None:
        """It raises KeyRefused, with the fix in the exchange's words, if this key is known to be unable to send."""

    def quote(self, symbol: str) -> Quote: ...

    def funds(self, coin: str) -> Funds: ...

    def approved_addresses(self, coin: str, network: str) -> Sequence[ApprovedAddress]: ...

    def withdrawals(self, since: float, coin: str | None = None) -> Listing:
        """The whole account's, and often earlier ones too."""

    def fee(self, to: Destination, amount: Decimal) -> Fee:
        """An estimate. The fee comes on top of the amount."""

    def withdraw(self, to: Destination, amount: Decimal, fee: Decimal, transfer_id: str) -> Receipt:
        """Send once. Refused and RetryLater promise that nothing left; all doubt is OutcomeUnknown.

        `amount` is what arrives, and `fee` the estimate, which is a cap where the exchange takes one.
        Nothing relies on `transfer_id`: an exchange may ignore it, and pay a retry again.
        """


class ConnectTransfers(Protocol):
    def __call__(
        self,
        clock: Clock,
        credentials: Credentials,
        transport: Transport | None = None,
        nonce_file: Path | None = None,
        *,
        with_trading_key: bool = False,
    ) -> Transfers:
        """The trading key can read all of this, and should be unable to send."""
