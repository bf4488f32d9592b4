"""What the parts of the practice face share: the account, and its settings at Kraken."""

from dataclasses import dataclass, field

from pyca.clock import Clock
from pyca.exchange.kraken.practice.oddities import Oddities
from pyca.exchange.kraken.practice.terms import KrakenError
from pyca.exchange.kraken.wire import TIERS, Allowance, Tier
from pyca.exchange.paper.exchange import PaperExchange


@dataclass(slots=True)
class Meter:
    """Kraken's side of a rate counter. It shares no code with the client's, which it is there to check."""

    level: float = 0
    read_at: float = 0


@dataclass
class Account:
    """Its attributes can be changed between calls."""

    exchange: PaperExchange
    clock: Clock
    tier: str = "starter"
    status: str = "online"  # of the whole exchange
    oddities: Oddities = field(default_factory=Oddities)
    rate_errors: int = 0

    @property
    def limits(self) -> Tier:
        return TIERS[self.tier]

    def charge(self, meter: Meter, cost: int, allowance: Allowance, category: str) -> None:
        now = max(self.exchange.clock.monotonic(), meter.read_at)
        meter.level, meter.read_at = max(meter.level - (now - meter.read_at) * allowance.drain, 0), now
        if cost and meter.level + cost > allowance.cap:
            self.rate_errors += 1
            raise KrakenError(f"{category}:Rate limit exceeded")
        meter.level += cost
