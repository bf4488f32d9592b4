"""All that differs between exchanges, so that the engine names none."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from random import Random
from typing import NamedTuple, Protocol, Self

from pyca.clock import Clock
from pyca.config.credentials import Credentials
from pyca.exchange import Exchange
from pyca.exchange.gemini.wire import Transport
from pyca.model import FeeRates


class ClientId(NamedTuple):
    """What an order's own id says of it, which is all that a lost ledger leaves behind."""

    tag: str  # of its rule's name
    slot: int  # the newest that it covers


class ClientIds(Protocol):
    def tag(self, rule_name: str) -> str: ...

    def new(self, rule_name: str, slot: int, random: Random) -> str: ...

    def parse(self, client_id: str | None) -> ClientId | None:
        """None for an order that is not pyca's."""


class Connect(Protocol):
    def __call__(
        self,
        clock: Clock,
        credentials: Credentials | None = None,
        transport: Transport | None = None,
        nonce_file: Path | None = None,
    ) -> Exchange:
        """Without credentials the client can read prices, and nothing else."""


@dataclass(frozen=True, slots=True)
class Venue:
    name: str  # as the owner knows it
    url: str
    connect: Connect
    client_ids: ClientIds
    buy_hold: Callable[
        [Decimal, FeeRates], Decimal
    ]  # cash that a resting buy ties up, for one coin at a price
    settle_time: int  # the longest that an order may take to show in a lookup
    is_paper: bool = False

    def on_paper(self) -> Self:
        """A paper account answers at once and forgets its orders at a restart, so nothing has to settle."""
        return replace(self, settle_time=0, is_paper=True)
