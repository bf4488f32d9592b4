"""What a table's slots bring: `amount`, a share of a `total` by `end`, or a part of either under `spread`.

A payday is a slot of the schedule. Without `spread` it is paid whole, and is the only kind of slot.
"""

import math
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from pyca.model import HOUR, ZERO
from pyca.rules.book import Book, Payout
from pyca.rules.plans import Plan
from pyca.rules.retiming import schedule_of
from pyca.rules.schedule import Schedule
from pyca.rules.shares import part_of


class Release(NamedTuple):
    """Slots that fall due together, for the whole table."""

    slots: int
    amount: Decimal  # of the newest, which alone is paced
    earlier: Decimal  # of all the others
    paydays: int  # that begin with them
    payday_amount: Decimal  # of the newest payday
    unpaid: Decimal = ZERO  # of that, for parts that are still to come


def released(book: Book, plan: Plan, until: float, granted: Decimal) -> tuple[Book, Release | None]:
    """Close the slots up to `until`. `granted` is all that the table has been granted so far."""
    begins = book.calendar.begins_at or 0
    schedule, payout = schedule_of(book, plan.schedule), book.payout
    due = schedule.due(book.last_payday, begins, until)
    if not due.slots or due.newest is None:
        return _parts_released(book, plan, until, Release(0, ZERO, ZERO, 0, payout.payable))

    if plan.rule.by_end:
        left = max((plan.rule.total or ZERO) - granted - payout.unpaid, ZERO)
        slots_left = schedule.slots_left(book.last_payday, begins)
        earlier = part_of(left, Fraction(1, slots_left)) * (due.slots - 1)
        amount = part_of(left - earlier, Fraction(1, slots_left - due.slots + 1))
    else:
        # An edit is for future slots, but nothing says when it was made: missed ones get the lesser amount.
        amount = min(plan.rule.amount.value, book.calendar.slot_amount or plan.rule.amount.value)
        earlier = amount * (due.slots - 1)
    # What the last payday still had to pay is due with the next, even if an edit has brought that forward.
    before = Release(due.slots - 1 + payout.parts_left, ZERO, earlier + payout.unpaid, due.slots, amount)
    if plan.rule.spread:
        return _parts_released(book.having(_payout(plan, due.newest, amount)), plan, until, before)
    book = _closed_to(book, due.newest)
    return book.having(Payout()) if payout.parts else book, before._replace(
        slots=before.slots + 1, amount=amount
    )


def next_release(book: Book, plan: Plan) -> float | None:
    begins, payout = book.calendar.begins_at or 0, book.payout
    payday = schedule_of(book, plan.schedule).next_release(book.last_payday, begins)
    if not payout.parts_left:
        return payday
    return min(
        _part_schedule(payout, plan).release(payout.part(payout.parts_paid), begins), payday or math.inf
    )


def payday_of(slot: int, book: Book, plan: Plan) -> int:
    """For a slot that was learned from an order."""
    payout = book.payout
    if payout.covers(slot):
        return payout.part(0)
    first = max(book.calendar.begins_at or slot, plan.schedule.start or 0)
    return plan.schedule.latest(
        slot, book.move.moved_to or payout.payday or book.calendar.accrued_to or first
    )


def relearned(book: Book, plan: Plan, payday: int, traded: Decimal, granted: Decimal) -> Book:
    """The rest of a payday that another ledger began. `traded` is since then, and counts open orders."""
    payout, rule = book.payout, plan.rule
    if payout.payday != payday:
        amount = rule.amount.value
        if rule.by_end:
            paydays = 1 + plan.schedule.slots_left(payday, payday)
            amount = part_of(max((rule.total or ZERO) - granted, ZERO) + traded, Fraction(1, paydays))
            # Some of what was traded may be unread yet, so only the last payday makes up for any shortfall.
            amount = min(amount, rule.amount.value) if paydays > 1 else amount
        payout = _payout(plan, payday, amount)
    paid = min(((book.calendar.last_slot or 0) - payday) // payout.part_gap + 1, payout.parts)
    in_step = part_of(payout.payable, Fraction(payout.parts - paid, payout.parts))
    unpaid = max(min(payout.unpaid, in_step, payout.payable - traded), ZERO)
    return book.having(replace(payout, parts_paid=max(paid, payout.parts_paid), unpaid=unpaid))


def parts_in(gap: float, spread: int) -> int:
    # A change of the clocks makes a week an hour longer, which is no reason for an eighth daily part.
    slack = HOUR if spread >= 12 * HOUR else 0
    return max(math.ceil((gap - slack) / spread), 1)


def _payout(plan: Plan, payday: int, amount: Decimal) -> Payout:
    schedule, spread = plan.schedule, plan.rule.spread or 1
    until = schedule.next_slot(payday, payday) or schedule.end or payday
    return Payout(payday, spread, parts_in(until - payday, spread), 0, amount, amount)


def _part_schedule(payout: Payout, plan: Plan) -> Schedule:
    return replace(plan.schedule, every=payout.part_gap, cron=None, start=None, end=payout.part(payout.parts))


def _parts_released(book: Book, plan: Plan, until: float, before: Release) -> tuple[Book, Release | None]:
    payout = book.payout
    if not payout.parts_left:
        return book, None
    begins = min(book.calendar.begins_at or 0, payout.part(0))
    due = _part_schedule(payout, plan).due(payout.part(payout.parts_paid - 1), begins, until).slots
    due = max(due, 1) if before.paydays else due  # a payday's first part goes when it does
    if not due:
        return book, None
    earlier = part_of(payout.unpaid, Fraction(1, payout.parts_left)) * (due - 1)
    amount = part_of(payout.unpaid - earlier, Fraction(1, payout.parts_left - due + 1))
    payout = replace(payout, parts_paid=payout.parts_paid + due, unpaid=payout.unpaid - earlier - amount)
    release = before._replace(
        slots=before.slots + due, amount=amount, earlier=before.earlier + earlier, unpaid=payout.unpaid
    )
    return _closed_to(book, payout.part(payout.parts_paid - 1)).having(payout), release


def _closed_to(book: Book, slot: int) -> Book:
    # A payday that was moved can fall before a part that is already paid, and a slot's time is its name.
    slot = max(slot, (book.calendar.last_slot or 0) + 1)
    return book.having(replace(book.calendar, last_slot=slot, accrued_to=slot))
