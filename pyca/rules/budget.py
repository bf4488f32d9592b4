"""How slots turn into budget: pace, the reserve, and the cap on what piles up."""

import math
from dataclasses import replace
from decimal import Decimal

from pyca.config.rules import Rule
from pyca.model import ZERO
from pyca.rules.book import Book
from pyca.rules.schedule import Schedule

_UNLIMITED = Decimal("Infinity")


def grant(
    book: Book, slots: int, amount: Decimal, reserve_per_slot: Decimal, pace: Decimal
) -> tuple[Book, Decimal]:
    """Grant `slots`, of which only the newest is paced. Also returns what that one came to."""
    reserve = book.reserve + slots * reserve_per_slot
    drawn = min(amount * (pace - 1), reserve)
    granted = replace(
        book,
        granted=book.granted + slots * (amount + reserve_per_slot),
        budget=book.budget + slots * amount + drawn,
        reserve=reserve - drawn,
    )
    return granted, amount + drawn


def forgo(book: Book, amount: Decimal) -> Book:
    return replace(book, granted=book.granted + amount, forgone=book.forgone + amount)


def catch_up_slots(rule: Rule, schedule: Schedule, newest: int) -> Decimal:
    slots, seconds = rule.catch_up
    if seconds is not None:
        return Decimal(schedule.slots_before(newest, seconds))
    return _UNLIMITED if slots is None else slots


def left_of_total(book: Book, rule: Rule) -> Decimal:
    return _UNLIMITED if rule.total is None else max(rule.total - book.spent, ZERO)


def has_reached_total(book: Book, rule: Rule) -> bool:
    left = left_of_total(book, rule)
    return left == 0 or (left < book.minimum and book.spent > 0)


def capped(book: Book, rule: Rule, allowance: Decimal, held: Decimal) -> Book:
    """Forgo budget beyond the largest of the allowance, what an order holds, and the market's minimum."""
    cap = max(min(max(allowance, book.minimum), left_of_total(book, rule)), held)
    if book.budget <= cap:
        return book
    return replace(book, budget=cap, forgone=book.forgone + book.budget - cap)


def with_reserve(book: Book, wanted: Decimal) -> Book:
    """`reserve` is given once. Raising it adds the difference; lowering it forgoes what is still unspent."""
    if wanted == book.reserve_stated:
        return book
    added = max(wanted - book.reserve_given, ZERO)
    taken = max(min(min(book.reserve_stated, book.reserve_given) - wanted, book.reserve), ZERO)
    # What was already drawn stays given, so that lowering and raising again cannot give it twice.
    return replace(
        book,
        granted=book.granted + added,
        reserve=book.reserve + added - taken,
        forgone=book.forgone + taken,
        reserve_given=book.reserve_given + added - taken,
        reserve_stated=wanted,
    )


def oldest_unspent_slot(book: Book, rule: Rule, schedule: Schedule) -> float:
    """Budget is spent first in, first out, so its size tells how far back it reaches."""
    slots = max(math.ceil((book.budget - book.minimum) / rule.amount.value), 1)
    return (book.last_slot or 0) - (slots - 1) * schedule.typical_gap
