"""What the engine needs of a ledger. The books and working orders are held in memory; subclasses store."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from pyca.ledger.rows import Grant, Incident, Mark, Phase
from pyca.model import Event
from pyca.rules.book import Book
from pyca.rules.orders import Fill, Order

Stored = Book | Order | Fill | Grant | Phase | Mark | Incident


class WorkingLedger(ABC):
    keeps_events = True

    def __init__(self) -> None:
        self.on_event: Callable[[Event], None] = lambda event: None  # called once the event is committed
        self.revision = 0  # grows whenever an order or a fill changes
        self.books: dict[int, Book] = {}
        self.names: dict[str, int] = {}  # every name that a rule has had, with the rule's id
        self.incidents: dict[str, Incident] = {}
        self.working: dict[int, dict[str, Order]] = {}  # by the rule's id, then by client id

    @abstractmethod
    def transaction(self) -> AbstractContextManager[None]:
        """All or nothing. An inner one joins the outer."""

    @abstractmethod
    def refresh(self) -> None:
        """Bring what is held in memory back in step after a failed write."""

    @abstractmethod
    def order(self, client_id: str) -> Order | None: ...

    @abstractmethod
    def order_by_id(self, order_id: str) -> Order | None: ...

    @abstractmethod
    def written_off(self, since: float = -math.inf) -> Iterator[Order]:
        """Orders that were written off, whatever has been learned of them since."""

    @abstractmethod
    def newest_fill(self, before: float) -> Fill | None: ...

    @abstractmethod
    def fill(self, trade_id: str) -> Fill | None: ...

    @abstractmethod
    def fills(self, since: float = -math.inf, until: float = math.inf) -> Iterator[Fill]:
        """Oldest first, without reversed ones. `since` is inclusive and `until` is not."""

    @abstractmethod
    def newest_grants(self, rule_id: int) -> Iterator[Grant]: ...

    @abstractmethod
    def fact(self, name: str) -> str | None: ...

    @abstractmethod
    def set_fact(self, name: str, value: str) -> None: ...

    @abstractmethod
    def add_event(self, event: Event) -> None: ...

    @abstractmethod
    def _store(self, record: Stored) -> None: ...

    @abstractmethod
    def _store_name(self, name: str, book: Book) -> None: ...

    @abstractmethod
    def _delete_incident(self, name: str) -> None: ...

    def books_by_name(self) -> dict[str, Book]:
        return {name: self.books[rule_id] for name, rule_id in self.names.items()}

    def orders_of(self, book: Book) -> list[Order]:
        """The rule's working orders: one at most, unless one turned up late."""
        return list(self.working.get(book.id, {}).values())

    def working_orders(self) -> list[Order]:
        return [order for orders in self.working.values() for order in orders.values()]

    def save_book(self, book: Book) -> Book:
        if not book.sums.is_balanced:
            raise ArithmeticError(f"the books of {book.name} would not balance: {book}")
        self._store(book)
        self.books[book.id] = book
        return book

    def add_name(self, name: str, book: Book) -> None:
        self._store_name(name, book)
        self.names[name] = book.id

    def save_order(self, order: Order) -> Order:
        self._store(order)
        self.revision += 1
        orders = self.working.setdefault(order.rule_id, {})
        orders[order.client_id] = order
        if not order.is_working:
            del orders[order.client_id]
        if not orders:
            del self.working[order.rule_id]
        return order

    def save_fill(self, fill: Fill) -> None:
        self._store(fill)
        self.revision += 1

    def add_grant(self, grant: Grant) -> None:
        self._store(grant)

    def add_phase(self, phase: Phase) -> None:
        self._store(phase)

    def save_mark(self, mark: Mark) -> None:
        self._store(mark)

    def open_incident(self, incident: Incident) -> None:
        self._store(incident)
        self.incidents[incident.name] = incident

    def close_incident(self, name: str) -> None:
        self._delete_incident(name)
        del self.incidents[name]
