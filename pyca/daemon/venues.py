"""The exchange that a run trades on: the real one with a key, or paper with none."""

from collections import defaultdict
from decimal import Decimal

from pyca.clock import Clock
from pyca.config.settings import Config
from pyca.exchange import Exchange
from pyca.exchange.paper.dry_run import DryRunExchange
from pyca.exchange.venues import venue_of
from pyca.ledger.writer import Ledger
from pyca.model import OrderReport, exact_arithmetic


def dry_run_exchange(config: Config, public: Exchange, ledger: Ledger, clock: Clock) -> DryRunExchange:
    """The paper account as the ledger left it. `public` holds no key, so nothing here can trade."""
    # Ids from the clock, so that no run reuses those of the one before.
    first_id = int(clock.now() * 1000) * 10_000
    paper = venue_of(config).paper_exchange(clock, config.paper, _balances(config, ledger), first_id)
    for order in ledger.working_orders():
        book = ledger.books[order.rule_id]
        if order.order_id:
            paper.restore(
                OrderReport(
                    *(order.order_id, order.client_id, book.symbol, book.side, order.price, order.quantity),
                    executed=order.booked,
                    is_live=True,
                    is_cancelled=False,
                    created_at=order.placed_at,
                )
            )
    return DryRunExchange(public, paper)


def _balances(config: Config, ledger: Ledger) -> dict[str, Decimal] | None:
    if config.paper.balances is None:
        return None
    balances = defaultdict(Decimal, config.paper.balances)
    with exact_arithmetic():
        for book in ledger.books.values():
            balances[book.pair.base] += book.side.sign * book.traded.filled
            balances[book.pair.quote] -= book.side.sign * book.traded.gross + book.traded.fees
    return balances
