"""What this process has heard, and failed to hear, of each working order that it had to ask about."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field

from pyca.engine.world import Backoff, World
from pyca.rules.orders import Order

PATIENCE = 30  # times settle_time, after which an order in doubt is written off
# One failed lookup after a long stop says little, and a write-off cannot be taken back.
_FEWEST_FRUITLESS_LOOKUPS = 3


@dataclass(slots=True)
class Doubt:
    unseen_since: float = math.inf  # on the monotonic clock
    lookups: Backoff = field(default_factory=Backoff)
    fruitless: int = 0  # lookups in a row that brought its fate no nearer
    answer: str | None = None  # what the exchange last said in place of its fate; only shown
    is_glimpsed: bool = False  # in a row that could not be read, so it is not absent


class Doubts:
    def __init__(self, world: World) -> None:
        self._world = world
        # Whatever an earlier process sent, it sent before this one started.
        started = world.clock.monotonic()
        self._doubts = {order.client_id: Doubt(started) for order in world.ledger.working_orders()}

    def of(self, order: Order) -> Doubt:
        return self._doubts.setdefault(order.client_id, Doubt())

    def raise_about(self, order: Order) -> None:
        """Start the wait after which silence about this order means that it was never placed."""
        doubt = self.of(order)
        doubt.unseen_since = min(doubt.unseen_since, self._world.clock.monotonic())

    def lay_to_rest(self, order: Order) -> None:
        self._doubts.pop(order.client_id, None)

    def keep_only(self, client_ids: Collection[str]) -> None:
        self._doubts = {key: doubt for key, doubt in self._doubts.items() if key in client_ids}

    def note_lookup(self, order: Order) -> Doubt:
        doubt = self.of(order)
        venue = self._world.venue
        doubt.lookups.extend(self._world, max(venue.settle_time / 4, venue.poll_every))
        return doubt

    def ask_again_at_once(self) -> None:
        for doubt in self._doubts.values():
            doubt.lookups = Backoff()

    def may_ask(self, order: Order) -> bool:
        return self._world.clock.monotonic() >= self.of(order).lookups.until

    def has_settled(self, order: Order, now: float) -> bool:
        """Whether "no such order" can be believed by now."""
        doubt = self.of(order)
        return not doubt.is_glimpsed and now >= doubt.unseen_since + self._world.venue.settle_time

    def is_hopeless(self, order: Order, now: float) -> bool:
        """`now` is the time of day, since the deadline holds across restarts."""
        venue = self._world.venue
        return (
            order.doubted_at is not None
            and now >= order.doubted_at + PATIENCE * (venue.settle_time - venue.flight_time)
            and self.of(order).fruitless >= _FEWEST_FRUITLESS_LOOKUPS
        )
