"""Reading public prices while nothing else needs the exchange: for reports, and to see an outage begin."""

import math
from contextlib import suppress

from pyca.engine.markets import Markets, MarketTrouble
from pyca.engine.reconcile import SWEEP_EVERY, Reconciler
from pyca.engine.world import World
from pyca.ledger.rows import Mark
from pyca.model import MINUTE, Side
from pyca.rules.waits import Wait

_MARK_EVERY = 15 * MINUTE
_PROBES_PER_OUTAGE = 10  # so that an outage's alert is late by a tenth of outage_after at most


class Lookout:
    def __init__(self, world: World, markets: Markets, reconciler: Reconciler) -> None:
        self._world = world
        self._ledger = world.ledger
        self._markets = markets
        self._reconciler = reconciler
        self._marked_at: dict[str, float] = {}
        self._probed_at = -math.inf
        self._was_answered = True

    def refresh_one_mark(self) -> None:
        """Keep a recent price for `status` and `check`. One a tick, so that it never holds up an order for long."""
        now = self._world.clock.monotonic()
        for book in self._ledger.books.values():
            is_wanted = book.traded.filled or book.doing.reason_kind is Wait.PRICE_BOUND
            if is_wanted and now >= self._marked_at.get(book.symbol, -math.inf) + _MARK_EVERY:
                self._marked_at[book.symbol] = now
                with suppress(MarketTrouble):
                    if price := self._markets.quote(book.symbol).best(Side.BUY):
                        self._ledger.save_mark(Mark(book.symbol, price, self._world.now()))
                return

    def probe(self) -> None:
        world, now = self._world, self._world.clock.monotonic()
        every = world.config.alerts.outage_after / _PROBES_PER_OUTAGE
        if self._ledger.working or every >= SWEEP_EVERY or now < self._probed_at + every or not world.plans:
            return
        self._probed_at = now
        try:
            self._markets.quote(next(iter(world.plans.values())).rule.symbol)
        except MarketTrouble:
            if self._was_answered:
                self._reconciler.sweep_soon()  # which tells one market's trouble from the exchange's
            self._was_answered = False
        else:
            self._was_answered = True
