"""The one way in which a rule waits: its reason's kind says when it looks again."""

import math
from dataclasses import dataclass

from pyca.engine.owner import Owner
from pyca.engine.words import Reason
from pyca.engine.world import LONGEST_BACKOFF, Backoff, World
from pyca.model import MINUTE
from pyca.rules.book import Book
from pyca.rules.waits import HANDLING, Retry, Wait

_LONGEST_DELAY = {
    Retry.OFTEN: MINUTE / 2,
    Retry.SOON: MINUTE,
    Retry.IN_TURN: MINUTE,
    Retry.PACED: MINUTE,
    Retry.SLOWLY: LONGEST_BACKOFF,
    Retry.RARELY: 30 * MINUTE,
}
_ENDED_BY_CHANGE = (Retry.ON_CHANGE, Retry.OFTEN, Retry.SOON, Retry.IN_TURN)


@dataclass(frozen=True, slots=True)
class _Hold:
    retry: Retry
    backoff: Backoff
    books: object  # what a change shows in, as it was when the hold began


class Waiting:
    def __init__(self, world: World, owner: Owner) -> None:
        self._world = world
        self._owner = owner
        self._holds: dict[int, _Hold] = {}

    def wait(self, book: Book, reason: Reason, longest: float = math.inf) -> None:
        retry = HANDLING[reason.kind].retry
        if retry in _LONGEST_DELAY:
            # Before the write, so that a failing disk cannot make the rule hammer the exchange.
            backoff = self._holds[book.id].backoff if book.id in self._holds else Backoff()
            backoff.extend(self._world, min(longest, _LONGEST_DELAY[retry]))
            self._holds[book.id] = _Hold(retry, backoff, _books(book))
        self._owner.explain(book, reason)
        if retry is Retry.ON_CHANGE:
            self._holds[book.id] = _Hold(retry, Backoff(until=math.inf), _books(book))

    def wake(self, book: Book) -> None:
        self._holds.pop(book.id, None)

    def wake_all(self) -> None:
        self._holds.clear()

    def wake_the_idle(self) -> None:
        for book in filter(self.is_idle, self._world.ledger.books.values()):
            self.wake(book)

    def is_ready(self, book: Book) -> bool:
        hold = self._holds.get(book.id)
        if hold is None or self._world.clock.monotonic() >= hold.backoff.until:
            return True
        if hold.retry is Retry.ON_CHANGE and book.id in self._world.ledger.working:
            return True  # an order has turned up late
        return hold.retry in _ENDED_BY_CHANGE and hold.books != _books(book)

    def is_idle(self, book: Book) -> bool:
        """Whether it has nothing to do before its next slot."""
        hold = self._holds.get(book.id)
        return hold is not None and hold.retry is Retry.ON_CHANGE and not self.is_ready(book)

    def is_held_by(self, book: Book, kind: Wait) -> bool:
        return book.id in self._holds and book.doing.reason_kind is kind


def _books(book: Book) -> object:
    return book.sums.granted, book.sums.budget, book.calendar.last_slot
