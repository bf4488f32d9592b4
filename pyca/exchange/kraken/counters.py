"""Keeping under Kraken's rate counters, by keeping a copy of them."""

from dataclasses import dataclass

from pyca.exchange.kraken.wire import Allowance

_HEADROOM = 0.15  # of the cap, since calls that leave evenly spaced can arrive together


@dataclass(slots=True)
class Counter:
    """Calls are charged before they are sent, so the level can stand over the cap while they wait."""

    level: float = 0.0
    as_of: float = 0.0  # on the monotonic clock

    def charge(self, cost: float, allowance: Allowance, now: float) -> float:
        """Returns how long the call must wait."""
        # After a reboot the clock has started again, and nothing says how long that took.
        drained = max(now - self.as_of, 0) * allowance.drain
        self.level, self.as_of = max(self.level - drained, 0) + cost, now
        return max(self.level - allowance.cap * (1 - _HEADROOM), 0) / allowance.drain if cost else 0

    def refund(self, cost: float) -> None:
        self.level = max(self.level - cost, 0)

    def fill(self, allowance: Allowance, now: float) -> None:
        self.level, self.as_of = max(self.level, allowance.cap), now
