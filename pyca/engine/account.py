"""Noticing that the key is for another account than the one whose trades the ledger holds."""

from pyca.engine.owner import Owner
from pyca.engine.words import notices
from pyca.engine.world import World
from pyca.exchange import ClockWrong, Exchange, ExchangeError, KeyRefused
from pyca.model import MINUTE
from pyca.rules.orders import Fill

_TOLD_OF = "account_lacks_trade"


class Account:
    def __init__(self, world: World, owner: Owner) -> None:
        self._world = world
        self._owner = owner
        self._checked: Exchange | None = None

    def check(self) -> None:
        """Once for each key. An exchange need not say whose account it is, so the newest fill stands in."""
        world, ledger = self._world, self._world.ledger
        if self._checked is world.exchange or world.venue.is_paper:
            return
        fill = ledger.newest_fill(before=world.exchange_now() - world.venue.settle_time)
        if fill and ledger.fact(_TOLD_OF) != fill.trade_id and not self._is_on_record(fill):
            with ledger.transaction():
                ledger.set_fact(_TOLD_OF, fill.trade_id)
                self._owner.announce(notices.AnotherAccount(ledger.books[fill.rule_id], fill))
        self._checked = world.exchange

    def _is_on_record(self, fill: Fill) -> bool:
        exchange = self._world.exchange
        try:
            report = exchange.order_status(fill.order_id)
        except (KeyRefused, ClockWrong):
            raise
        except ExchangeError:
            return True  # an error shows nothing, and the next start asks again
        if report and report.client_id in (fill.client_id, None):
            return True
        symbol = self._world.ledger.books[fill.rule_id].symbol
        return any(
            row.order_id == fill.order_id and row.client_id in (fill.client_id, None)
            for row in exchange.trades(fill.time - MINUTE, [symbol])
        )
