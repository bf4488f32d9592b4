"""What rules have used of their budgets lately."""

from collections.abc import Sequence
from decimal import Decimal

from pyca.ledger.reader import LedgerReader
from pyca.ledger.working import WorkingLedger
from pyca.model import ZERO
from pyca.rules.book import Book


def spent_since(ledger: WorkingLedger | LedgerReader, books: Sequence[Book], since: float) -> list[Decimal]:
    """For each book, in its own unit. A write-off counts as if it had filled."""
    by_id = {book.id: book for book in books}
    spent = dict.fromkeys(by_id, ZERO)
    for fill in ledger.fills(since=since):
        if fill.rule_id in by_id:
            spent[fill.rule_id] += by_id[fill.rule_id].cost_of(fill)
    for order in ledger.written_off(since):
        if order.rule_id in by_id:
            spent[order.rule_id] += order.written_off
    return list(spent.values())
