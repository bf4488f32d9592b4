"""Taking in what has changed since a table's slots last accrued: an edit, or slots learned from orders."""

from collections.abc import Sequence
from dataclasses import replace

from pyca.engine.owner import Owner
from pyca.engine.words import notices
from pyca.engine.world import World
from pyca.ledger.spending import spent_since
from pyca.model import ZERO
from pyca.rules import budget, paydays, retiming
from pyca.rules.baskets import given_out, in_step_with, pacesetter, pooled
from pyca.rules.book import Book, Move, Payout
from pyca.rules.corrections import corrected
from pyca.rules.plans import Plan


class Adoption:
    def __init__(self, world: World, owner: Owner) -> None:
        self._world = world
        self._owner = owner
        self._ledger = world.ledger

    def run(self, table: Sequence[int], now: float, first_run: float) -> Book:
        """Returns a book whose calendar is the table's, which the caller passes on to the others."""
        ledger, plan = self._ledger, self._world.plans[table[0]]
        first = ledger.books[table[0]]
        if any(book.recovery.orders_learned for book in self._world.family(first)):
            # They may have been learned while the rule was out of the config, with no `reserve` to note.
            ledger.save_book(first.having(budget.reserve_taken_as_given(first.sums, plan.rule)))
        lead = pacesetter(self._world.family(first))
        if not plan.rule.enabled:
            return lead
        if lead.calendar.begins_at is None:
            lead = lead.having(replace(lead.calendar, begins_at=int(first_run)))
        if lead.calendar.last_slot != lead.calendar.accrued_to:
            lead = self._after_learning(lead, plan)
        self._follow_reserve(ledger.books[table[0]], plan)
        if any(budget.is_lowered(ledger.books[rule_id], plan.rule) for rule_id in table):
            lead = self._correct([in_step_with(lead, ledger.books[rule_id]) for rule_id in table], plan)
        lead, skipped = retiming.retimed(lead, plan.schedule, now)
        if skipped:
            self._owner.tell_of_table(lead, notices.ScheduleChanged(skipped))
        return lead

    def _after_learning(self, lead: Book, plan: Plan) -> Book:
        slot = lead.calendar.last_slot or 0
        if plan.rule.spread or lead.payout.covers(slot):
            family, payday = self._world.family(lead), paydays.payday_of(slot, lead, plan)
            traded = sum(spent_since(self._ledger, family, payday), ZERO) + sum(
                map(self._world.held, family), ZERO
            )
            lead = paydays.relearned(lead, plan, payday, traded, given_out(family)).having(Move())
        else:
            lead = retiming.after_learning(lead, plan.schedule).having(Payout())
        return lead.having(replace(lead.calendar, accrued_to=slot))

    def _follow_reserve(self, first: Book, plan: Plan) -> None:
        first = self._world.holding_reserve(first)
        sums = budget.with_reserve(first.sums, plan.rule.reserve)
        if sums != first.sums:
            self._ledger.save_book(first.having(sums))
        if sums.forgone != first.sums.forgone:
            self._owner.tell_of_table(first, notices.ReserveLowered(sums.forgone - first.sums.forgone))

    def _correct(self, books: list[Book], plan: Plan) -> Book:
        spent = spent_since(self._ledger, books, books[0].last_payday or 0)
        after = corrected(books, plan.rule, spent)
        for book in pooled(after):
            self._ledger.save_book(book)
        was = max(book.sums.newest_amount for book in books)
        released = sum(
            (new.sums.forgone - old.sums.forgone for old, new in zip(books, after, strict=True)), ZERO
        )
        self._owner.tell_of_table(after[0], notices.AmountLowered(was, plan.rule.amount.value, released))
        return after[0]
