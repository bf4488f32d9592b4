"""What the state folder remembers of a config's rules and markets. It makes no request."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Self

from pyca.config.rules import Rule
from pyca.config.settings import Config
from pyca.config.state import StatePaths
from pyca.errors import PycaError
from pyca.ledger.files import check_exchange, read_ledger
from pyca.ledger.ownership import books_of
from pyca.ledger.reader import LedgerReader
from pyca.ledger.rows import Mark
from pyca.model import ZERO
from pyca.rules.book import Book


@dataclass(frozen=True, slots=True)
class LastKnown:
    books: Mapping[str, Book | None] = field(default_factory=dict)  # by the name in the config
    prices: Mapping[str, Mark] = field(default_factory=dict)  # by symbol

    @classmethod
    def in_ledger(cls, config: Config, ledger: LedgerReader) -> Self:
        return cls(books_of(config, ledger), ledger.marks())

    @classmethod
    def in_folder(cls, config: Config, paths: StatePaths) -> Self:
        """From the candle store too. That loads NumPy, so the daemon makes do with its ledger."""
        known = cls()
        if paths.ledger.exists():
            check_exchange(paths.ledger, config.exchange.table)
            with read_ledger(paths.ledger) as ledger:
                known = cls.in_ledger(config, ledger)
        oldest_first = sorted([*_last_closes(paths), *known.prices.values()], key=lambda mark: mark.time)
        return replace(known, prices={mark.symbol: mark for mark in oldest_first})

    def shares_held(self, rules: Sequence[Rule]) -> dict[str, Decimal]:
        """Each rule's part of what their coins are worth together. Empty until that is known."""
        worth = dict.fromkeys((rule.name for rule in rules), ZERO)
        for rule in rules:
            if (book := self.books.get(rule.name)) and book.traded.filled:
                if rule.symbol not in self.prices:
                    return {}
                worth[rule.name] = book.traded.filled * self.prices[rule.symbol].price
        whole = sum(worth.values())
        return {name: each / whole for name, each in worth.items()} if whole else {}


def _last_closes(paths: StatePaths) -> list[Mark]:
    if paths.candles.exists():
        from pyca.history.store import CandleStore

        with suppress(PycaError):  # a damaged store does not make a config wrong, and `doctor` reports it
            return [
                Mark(each.symbol, Decimal(repr(each.last_close)), each.last + each.interval_seconds)
                for each in CandleStore.of(paths).series()
            ]
    return []
