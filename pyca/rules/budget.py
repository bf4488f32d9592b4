"""The moves that one rule's sums can make. Each keeps them in balance."""

import math
from decimal import Decimal
from fractions import Fraction

from pyca.config.rules import Rule
from pyca.model import ZERO
from pyca.rules.book import Book, Sums
from pyca.rules.plans import Plan
from pyca.rules.records import replace
from pyca.rules.schedule import Schedule
from pyca.rules.shares import part_of

_UNLIMITED = Decimal("Infinity")


def grant(sums: Sums, amount: Decimal, drawn: Decimal = ZERO) -> Sums:
    """`drawn` comes from the table's reserve, or goes to it if negative: see `adding_reserve`."""
    return replace(
        sums,
        granted=sums.granted + amount + drawn,
        budget=sums.budget + amount + drawn,
        drawn=max(min(sums.drawn, sums.budget), ZERO) + max(drawn, ZERO),
        newest_drawn=drawn,
    )


def adding_reserve(sums: Sums, amount: Decimal) -> Sums:
    return replace(sums, granted=sums.granted + amount, reserve=sums.reserve + amount) if amount else sums


def forgo(sums: Sums, amount: Decimal) -> Sums:
    return replace(sums, granted=sums.granted + amount, forgone=sums.forgone + amount)


def capped(sums: Sums, cap: Decimal, just_drawn: Decimal = ZERO) -> Sums:
    """Of the budget beyond the cap, what earlier slots drew returns to the reserve, and the rest is forgone."""
    excess = sums.budget - cap
    if excess <= 0:
        return sums
    returned = min(excess, sums.drawn - max(just_drawn, ZERO))
    return replace(
        sums,
        budget=cap,
        drawn=sums.drawn - returned,
        reserve=sums.reserve + returned,
        forgone=sums.forgone + excess - returned,
    )


def saved_up(book: Book, plan: Plan) -> Decimal:
    """Small slots have to add up before they can trade, so the cap spares what they have saved."""
    enough = 2 * book.minimum  # the price may have doubled since the minimum was noted
    return max(min(book.sums.budget, enough), ZERO) if plan.share < enough else ZERO


def is_crumb(amount: Decimal, book: Book, plan: Plan) -> bool:
    """Whether `rebalance` has left a coin so little that it may never be enough for an order."""
    return plan.rule.rebalance and amount < 2 * book.minimum  # the price may have doubled


def is_lowered(book: Book, rule: Rule) -> bool:
    """Whether its newest slot was granted under a higher `amount` than the config now has."""
    return rule.amount.value < book.sums.newest_amount and not rule.by_end


def lowered(sums: Sums, amount: Decimal, spent: Decimal) -> tuple[Sums, Decimal]:
    """As if `amount` had been right all along; `spent` is since the newest slot. Also what was overspent."""
    ratio = Fraction(amount) / Fraction(sums.newest_amount)
    meant = part_of(max(sums.budget + spent, ZERO), ratio) - spent
    budget = min(max(meant, ZERO), sums.budget)
    drawn = max(min(sums.drawn, sums.budget), ZERO)
    returned = min(drawn - part_of(drawn, ratio), sums.budget - budget)
    sums = replace(
        sums,
        budget=budget,
        drawn=drawn - returned,
        reserve=sums.reserve + returned,
        forgone=sums.forgone + sums.budget - budget - returned,
        newest_amount=amount,
        newest_drawn=part_of(sums.newest_drawn, ratio),
    )
    return sums, max(-meant, ZERO)


def under_learned_slot(book: Book, plan: Plan, held: Decimal) -> Sums:
    """A newer slot than the ledger knows has an open order. Only its size tells under which `amount`."""
    amount = ZERO if plan.rule.by_end else plan.rule.amount.value
    if not is_lowered(book, plan.rule):
        return replace(book.sums, newest_amount=amount)
    return lowered(book.sums, amount, ZERO)[0] if held <= plan.share else book.sums


def forgoing_reserve(sums: Sums, most: Decimal) -> Sums:
    taken = max(min(most, sums.reserve), ZERO)
    return replace(sums, reserve=sums.reserve - taken, forgone=sums.forgone + taken)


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


def with_reserve(sums: Sums, wanted: Decimal) -> Sums:
    """`reserve` is given once. Raising it adds the difference; lowering it forgoes what is still unspent."""
    if wanted == sums.reserve_stated:
        return sums
    added = max(wanted - sums.reserve_given, ZERO)
    lessened = forgoing_reserve(sums, min(sums.reserve_stated, sums.reserve_given) - wanted)
    # What was already drawn stays given, so that lowering and raising again cannot give it twice.
    given = sums.reserve_given + added - (sums.reserve - lessened.reserve)
    return replace(adding_reserve(lessened, added), reserve_given=given, reserve_stated=wanted)


def reserve_taken_as_given(sums: Sums, rule: Rule) -> Sums:
    """A ledger that wrote a learned order had the reserve, and nothing says how much of it is left."""
    return replace(sums, reserve_given=max(sums.reserve_given, rule.reserve))


def catch_up_slots(rule: Rule, schedule: Schedule, newest: int) -> Decimal:
    slots, seconds = rule.catch_up
    if seconds is not None:
        return Decimal(schedule.slots_before(newest, seconds))
    return _UNLIMITED if slots is None else slots


def left_of_total(book: Book, rule: Rule, elsewhere: Decimal = ZERO) -> Decimal:
    """`elsewhere` is what the rest of its basket has used."""
    return _UNLIMITED if rule.total is None else max(rule.total - book.sums.used - elsewhere, ZERO)


def has_reached_total(book: Book, rule: Rule, elsewhere: Decimal = ZERO) -> bool:
    left = left_of_total(book, rule, elsewhere)
    return left == 0 or (left < book.minimum and book.sums.used + elsewhere > 0)


def oldest_unspent_slot(book: Book, plan: Plan) -> float:
    """Budget is spent first in, first out, so its size tells how far back it reaches."""
    slots = max(math.ceil((book.sums.budget - book.minimum) / plan.share), 1)
    return (book.calendar.last_slot or 0) - (slots - 1) * plan.gap
