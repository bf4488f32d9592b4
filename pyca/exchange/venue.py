"""All that differs between exchanges, so that the engine names none."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol, Self

from pyca.clock import Clock
from pyca.config.credentials import Credentials
from pyca.config.settings import Paper
from pyca.errors import ConfigError
from pyca.exchange import Client
from pyca.exchange.holds import BuyHold
from pyca.exchange.http import Transport
from pyca.exchange.http.recording import Unpack
from pyca.exchange.paper.exchange import FIRST_ID, PaperExchange
from pyca.exchange.paper.markets import MarketTerms
from pyca.model import FeeRates

if TYPE_CHECKING:
    from pyca.exchange.paper.transfers import PaperTransfers
    from pyca.exchange.transfers import ConnectTransfers

NonceMode = Literal["increasing", "time", "either"]


class ClientId(NamedTuple):
    """What an order's own id says of it, which is all that a lost ledger leaves behind."""

    tag: str  # of its rule's name
    slot: int  # the newest that it covers


class ClientIds(Protocol):
    def tag(self, rule_name: str) -> str: ...

    def new(self, rule_name: str, slot: int, random: Random) -> str: ...

    def parse(self, client_id: str | None) -> ClientId | None:
        """None for an order that is not a rule's."""

    def new_test(self, random: Random) -> str:
        """For `doctor`'s order. `parse` does not take it, so a daemon leaves it alone, like the owner's own."""

    def is_test(self, client_id: str | None) -> bool: ...


class Connect(Protocol):
    def __call__(
        self,
        clock: Clock,
        credentials: Credentials | None = None,
        transport: Transport | None = None,
        nonce_file: Path | None = None,
    ) -> Client:
        """Without credentials the client can read prices, and nothing else."""


class Face(NamedTuple):
    """A paper exchange that speaks a venue's protocol, and how to reach it."""

    transport: Transport
    credentials: Credentials
    note: str  # on other ways to log in
    config_table: Callable[[str], str]  # from its URL
    symbols: tuple[str, ...]  # that `pyca practice` lists
    market: MarketTerms
    transfers: "PaperTransfers | None" = None
    withdraw_key: str | None = None  # it has the same secret


class Rights(NamedTuple):
    """What a key needs, in the exchange's words. Each follows "a key with"."""

    to_trade: str
    to_withdraw: str


@dataclass(frozen=True, slots=True)
class Venue:
    name: str  # as the owner knows it
    url: str
    connect: Connect
    client_ids: ClientIds
    buy_hold: BuyHold
    settle_time: int  # the longest that an order may take to show in a lookup
    is_same_market: Callable[[str, str], bool]  # two symbols that share a book can come back as each other
    candle_counts: Mapping[int, int]  # how many it serves, by their length in seconds
    rights: Rights
    unpack: Unpack
    face: Callable[[PaperExchange, Clock, NonceMode], Face]
    flight_time: int = 0  # the part of `settle_time` in which a sent order may still be taken
    poll_every: float = 1.0  # seconds between reads of the open orders, which its rate limit must bear
    older_candles: str | None = None  # how to get them for a {symbol}, if it serves too few for signals
    is_paper: bool = False
    transfers: "Callable[[], ConnectTransfers] | None" = (
        None  # it imports them; None where pyca cannot withdraw
    )

    def connect_transfers(self) -> "ConnectTransfers":
        if self.transfers is None:
            raise ConfigError(f"pyca cannot withdraw from {self.name}", fix="remove the [[withdraw]] tables")
        return self.transfers()

    def on_paper(self) -> Self:
        """A paper account answers at once and forgets its orders at a restart, so nothing has to settle."""
        return replace(self, settle_time=0, flight_time=0, poll_every=1.0, is_paper=True)

    def paper_exchange(
        self, clock: Clock, paper: Paper, balances: Mapping[str, Decimal] | None, first_id: int = FIRST_ID
    ) -> PaperExchange:
        """A matching core that holds funds and serves candles as this exchange does."""
        fees = FeeRates(paper.maker_fee, paper.taker_fee)
        return PaperExchange(clock, fees, balances, first_id, self.buy_hold, self.candle_counts)
