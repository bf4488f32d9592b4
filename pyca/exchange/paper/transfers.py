"""Coins leaving a paper account. Where a real exchange's behaviour is unknown, it does the worse thing."""

from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal

from pyca.exchange import Refused
from pyca.exchange.paper.exchange import PaperExchange
from pyca.model import DAY, MINUTE, ZERO, exact_arithmetic
from pyca.text import plain

APPROVAL_TIME = 7 * DAY
_FEES = {"BTC": "0.00005", "ETH": "0.0005"}
_USUAL_FEE = Decimal("0.01")


@dataclass(frozen=True, slots=True)
class PaperAddress:
    network: str
    address: str
    label: str
    asked_at: float
    active_from: float


@dataclass(frozen=True, slots=True)
class PaperTransfer:
    number: int
    time: float
    listed_from: float
    complete_from: float
    coin: str
    amount: Decimal
    fee: Decimal = ZERO  # on top of the amount
    network: str | None = None
    address: str | None = None  # None for a deposit
    memo: str | None = None
    client_id: str | None = None


class PaperTransfers:
    """Its public attributes can be changed between calls."""

    def __init__(self, exchange: PaperExchange) -> None:
        self.addresses: list[PaperAddress] = []
        self.history: list[PaperTransfer] = []  # oldest first, those that are not listed yet included
        self.fees = defaultdict(lambda: _USUAL_FEE, {coin: Decimal(fee) for coin, fee in _FEES.items()})
        self.uncleared: defaultdict[str, Decimal] = defaultdict(Decimal)  # it can be traded, but not sent
        self.listing_delay = 30.0
        self.confirmation_time = 10.0 * MINUTE
        self.honours_ids = False  # so a repeated id pays twice
        self._exchange = exchange
        self._clock = exchange.clock

    def approve(self, network: str, address: str, *, after: float = 0, label: str = "practice") -> None:
        self.remove(network, address)
        now = self._clock.now()
        self.addresses.append(PaperAddress(network, address, label, now, now + after))

    def remove(self, network: str, address: str) -> None:
        self.addresses = [
            each for each in self.addresses if (each.network, each.address) != (network, address)
        ]

    def is_active(self, entry: PaperAddress) -> bool:
        return entry.active_from <= self._clock.now()

    def withdrawable(self, coin: str, available: Decimal) -> Decimal:
        with exact_arithmetic():
            return min(available, max(available - self.uncleared[coin], ZERO))

    def pending(self, coin: str) -> Decimal:
        """What has left `available`, and is not yet confirmed on its chain."""
        now = self._clock.now()
        on_the_way = (each for each in self.history if each.complete_from > now and each.coin == coin)
        with exact_arithmetic():
            return sum((each.amount + each.fee for each in on_the_way), ZERO)

    def listed(self) -> list[PaperTransfer]:
        now = self._clock.now()
        return [each for each in self.history if each.listed_from <= now]

    def deposit(self, coin: str, amount: Decimal) -> None:
        self._exchange.deposit(coin, amount)
        now = self._clock.now()
        self.history.append(PaperTransfer(len(self.history) + 1, now, now, now, coin, amount))

    def withdraw(
        self,
        coin: str,
        amount: Decimal,
        network: str,
        address: str,
        memo: str | None = None,
        client_id: str | None = None,
    ) -> PaperTransfer:
        if self.honours_ids and client_id:
            for earlier in self.history:
                if earlier.client_id == client_id:
                    return earlier
        if not self.addresses:
            raise Refused(
                "CryptoAddressWhitelistsNotEnabled", "This account has no list of approved addresses"
            )
        if not any(
            (each.network, each.address) == (network, address)
            for each in filter(self.is_active, self.addresses)
        ):
            raise Refused(
                "AddressNotApproved", "That address is not active on the list of approved addresses"
            )
        if amount <= 0:
            raise Refused("InvalidQuantity", "The amount must be above zero")
        fee, now = self.fees[coin], self._clock.now()
        with exact_arithmetic():
            if amount + fee > (most := self.withdrawable(coin, self._exchange.balances()[coin])):
                raise Refused(
                    "InsufficientFunds",
                    f"{plain(amount + fee)} {coin} is needed and {plain(most)} is available for withdrawal",
                )
            self._exchange.deposit(coin, -(amount + fee))
        times = (now, now + self.listing_delay, now + self.confirmation_time)
        transfer = PaperTransfer(
            len(self.history) + 1, *times, coin, amount, fee, network, address, memo, client_id
        )
        self.history.append(transfer)
        return transfer
