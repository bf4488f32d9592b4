"""How slots turn into budget: pace, the reserve, and the cap on what piles up."""

import math
from dataclasses import replace
from decimal import Decimal

from pyca.config.rules import Rule
from pyca.model import ZERO
from pyca.rules.book import Book, Sums
from pyca.rules.schedule import Schedule

_UNLIMITED = Decimal("Infinity")


def grant(
    sums: Sums, slots: int, amount: Decimal, reserve_per_slot: Decimal, pace: Decimal
) -> tuple[Sums, Decimal]:
    """Grant `slots`, of which only the newest is paced. Also returns what that one came to."""
    reserve = sums.reserve + slots * reserve_per_slot
    drawn = min(amount * (pace - 1), reserve)
    granted = replace(
        sums,
        granted=sums.granted + slots * (amount + reserve_per_slot),
        budget=sums.budget + slots * amount + drawn,
        reserve=reserve - drawn,
    )
    return granted, amount + drawn


def forgo(sums: Sums, amount: Decimal) -> Sums:
    return replace(sums, granted=sums.granted + amount, forgone=sums.forgone + amount)


def writing_off(sums: Sums, amount: Decimal) -> Sums:
    """Set budget aside for an order of unknown fate. A negative amount brings it back, to pay for a fill."""
    return replace(
        sums,
        budget=sums.budget - amount,
        forgone=sums.forgone + amount,
        written_off=sums.written_off + amount,
    )


def funding(sums: Sums, learned_cost: Decimal) -> Sums:
    """Make the budget cover spending that another ledger decided: from the reserve, then as a grant."""
    shortfall = learned_cost - max(sums.budget, ZERO)
    if shortfall <= 0:
        return sums
    drawn = min(shortfall, sums.reserve)
    return replace(
        sums,
        budget=sums.budget + shortfall,
        reserve=sums.reserve - drawn,
        granted=sums.granted + shortfall - drawn,
    )


def catch_up_slots(rule: Rule, schedule: Schedule, newest: int) -> Decimal:
    slots, seconds = rule.catch_up
    if seconds is not None:
        return Decimal(schedule.slots_before(newest, seconds))
    return _UNLIMITED if slots is None else slots


def left_of_total(book: Book, rule: Rule) -> Decimal:
    used = book.sums.spent + book.sums.written_off
    return _UNLIMITED if rule.total is None else max(rule.total - used, ZERO)


def has_reached_total(book: Book, rule: Rule) -> bool:
    left = left_of_total(book, rule)
    return left == 0 or (left < book.minimum and book.sums.spent + book.sums.written_off > 0)


def capped(book: Book, rule: Rule, allowance: Decimal, held: Decimal) -> Sums:
    """Forgo budget beyond the largest of the allowance, what an order holds, and the market's minimum."""
    sums = book.sums
    cap = max(min(max(allowance, book.minimum), left_of_total(book, rule)), held)
    if sums.budget <= cap:
        return sums
    return replace(sums, budget=cap, forgone=sums.forgone + sums.budget - cap)


def with_reserve(sums: Sums, wanted: Decimal) -> Sums:
    """`reserve` is given once. Raising it adds the difference; lowering it forgoes what is still unspent."""
    if wanted == sums.reserve_stated:
        return sums
    added = max(wanted - sums.reserve_given, ZERO)
    taken = max(min(min(sums.reserve_stated, sums.reserve_given) - wanted, sums.reserve), ZERO)
    # What was already drawn stays given, so that lowering and raising again cannot give it twice.
    return replace(
        sums,
        granted=sums.granted + added,
        reserve=sums.reserve + added - taken,
        forgone=sums.forgone + taken,
        reserve_given=sums.reserve_given + added - taken,
        reserve_stated=wanted,
    )


def oldest_unspent_slot(book: Book, rule: Rule, schedule: Schedule) -> float:
    """Budget is spent first in, first out, so its size tells how far back it reaches."""
    slots = max(math.ceil((book.sums.budget - book.minimum) / rule.amount.value), 1)
    return (book.calendar.last_slot or 0) - (slots - 1) * schedule.typical_gap
