"""What the rules of one table have in common: a calendar and a reserve."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from pyca.model import ZERO
from pyca.rules.book import Book
from pyca.rules.budget import adding_reserve


def pacesetter(books: Sequence[Book]) -> Book:
    """A book with the table's calendar. A slot that any of them has closed is closed for all."""
    if len(books) == 1:
        return books[0]
    furthest = max(books, key=lambda book: (book.calendar.accrued_to or 0, bool(book.calendar.schedule)))
    # Of those that are as far, one that is still in the basket has followed its edits.
    in_step = [book for book in books if book.calendar.accrued_to == furthest.calendar.accrued_to]
    lead = next((book for book in in_step if book.calendar.next_slot and book.calendar.schedule), furthest)
    slots = [book.calendar.last_slot for book in books if book.calendar.last_slot is not None]
    beginnings = [book.calendar.begins_at for book in books if book.calendar.begins_at is not None]
    return lead.having(
        replace(lead.calendar, last_slot=max(slots, default=None), begins_at=min(beginnings, default=None))
    )


def in_step_with(lead: Book, book: Book) -> Book:
    return book.having(lead.calendar, lead.move, lead.payout)


def pooled(books: Sequence[Book]) -> list[Book]:
    """With the whole reserve in the first."""
    if len(books) == 1:
        return list(books)
    first, *others = books
    sums = replace(
        adding_reserve(first.sums, sum((book.sums.reserve for book in others), ZERO)),
        reserve_given=max(book.sums.reserve_given for book in books),
        reserve_stated=max(book.sums.reserve_stated for book in books),
    )
    emptied = (
        replace(adding_reserve(book.sums, -book.sums.reserve), reserve_given=ZERO, reserve_stated=ZERO)
        for book in others
    )
    return [first.having(sums), *map(Book.having, others, emptied)]


def used_of_total(family: Sequence[Book]) -> Decimal:
    """Coins that have left the basket count."""
    return sum((book.sums.used + book.sums.departed for book in family), ZERO)


def given_out(family: Sequence[Book]) -> Decimal:
    """Of a `total` by `end`. Once an `end` has passed and been put off, what never traded is given again."""
    was_closed_out = any(book.calendar.closed_out for book in family)
    return sum(
        (
            (book.sums.used + book.sums.budget if was_closed_out else book.sums.granted) + book.sums.departed
            for book in family
        ),
        ZERO,
    )
