"""Money that has not traded, told for a whole table at once."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from pyca.engine.words import Alarm, Notice, Voice
from pyca.engine.words.steps import cause_and_step
from pyca.events import Happening, Trouble
from pyca.model import ZERO
from pyca.rules.book import Book


class Backlog(NamedTuple):
    book: Book
    since: float  # its oldest slot that has traded nothing
    amount: Decimal


def _causes(books: Sequence[Book], voice: Voice) -> str:
    """Members that are held up alike are told as one."""
    symbols: dict[str, list[str]] = {}
    for book in books:
        symbols.setdefault(cause_and_step(book, voice), []).append(book.symbol)
    if not books[0].basket:
        return f"Now: {next(iter(symbols))}"
    return ". ".join(f"For {', '.join(each)}: {cause}" for cause, each in symbols.items())


class Idle(Alarm):
    kind = Trouble.IDLE
    backlogs: Sequence[Backlog]

    def words(self, voice: Voice) -> str:
        books = [backlog.book for backlog in self.backlogs]
        book, since = books[0], min(backlog.since for backlog in self.backlogs)
        amount = sum((backlog.amount for backlog in self.backlogs), ZERO)
        return (
            f"the {book.side} due {voice.time(since)} has not traded. With the later ones, that is "
            f"{book.money(amount)}. {_causes(books, voice)}"
        )


class Forgone(Notice):
    kind = Happening.FORGONE
    is_alert = True
    books: Sequence[Book]

    def words(self, book: Book, voice: Voice) -> str:
        amount = sum((each.idleness.untold for each in self.books), ZERO)
        told_at = max(each.idleness.forgone_told_at or 0 for each in self.books)
        since = f" since {voice.time(told_at)}" if told_at else ""
        lost = f"{book.money(amount)} was forgone{since}: it stays in your account, and will not be traded"
        if any(each.idleness.was_away and not each.idleness.obstacle_words for each in self.books):
            return (
                f"{lost}. Those slots fell while pyca was stopped or could not trade. To make up for it, run "
                f"`pyca {book.side}`; to catch up on more next time, raise `catch_up`"
            )
        is_halted = any(each.control.halted for each in self.books)
        cause = "" if is_halted else ", as `catch_up` lets no more wait"
        return f"{lost}{cause}. {_causes(self.books, voice)}"


class EndedShort(Notice):
    kind = Happening.FORGONE
    is_alert = True
    end: int
    amount: Decimal
    total: Decimal | None  # if it was to be reached by then

    def words(self, book: Book, voice: Voice) -> str:
        of_total = f" of its total of {book.money(self.total)}" if self.total else ""
        cause = (
            f" What last held it up: {book.idleness.obstacle_words}." if book.idleness.obstacle_words else ""
        )
        return (
            f"ended {voice.time(self.end)} with {book.money(self.amount)}{of_total} not traded, which stays in "
            f"your account.{cause} To trade it, run `pyca {book.side}`, or add a rule for it"
        )
