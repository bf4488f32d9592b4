"""Keeping each rule's book in step with the config, the owner's commands and the calendar."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

from pyca.engine.markets import Markets, MarketTrouble
from pyca.engine.owner import Owner
from pyca.engine.words import notices
from pyca.engine.world import World
from pyca.events import Trouble
from pyca.ledger.commands import Command
from pyca.ledger.rows import FORGONE_WHOLE, Grant, GrantKind
from pyca.model import MINUTE, ONE, ZERO
from pyca.rules import budget, ladder
from pyca.rules.book import Book, Control, Standing
from pyca.rules.edits import match_books
from pyca.rules.plans import Plan, plans_of
from pyca.rules.schedule import Due


def register_rules(world: World) -> None:
    """Give each rule of the config a book. It needs neither the clock nor the exchange."""
    ledger = world.ledger
    matches = match_books(world.config, ledger.books_by_name())
    plans = {}
    with ledger.transaction():
        for plan in plans_of(world.config):
            rule = plan.rule
            book = matches[rule.name] or Book(
                max(ledger.books, default=0) + 1,
                rule.name,
                rule.side,
                rule.symbol,
                plan.pair,
                bool(rule.amount.coin),
            )
            new_names = [name for name in dict.fromkeys((rule.name, *rule.was)) if name not in ledger.names]
            if new_names:
                book = book.having(replace(book.recovery, history_read=False))
            # Enabling waits for accrual, which first skips the slots of the time in between.
            if book.calendar.standing is Standing.REMOVED:
                book = book.having(replace(book.calendar, standing=Standing.DISABLED))
            ledger.save_book(replace(book, name=rule.name))
            for name in new_names:
                ledger.add_name(name, book)
            plans[book.id] = plan
        for book in list(ledger.books.values()):
            if book.id not in plans or not plans[book.id].rule.enabled:
                listed = Standing.DISABLED if book.id in plans else Standing.REMOVED
                ledger.save_book(book.having(replace(book.calendar, standing=listed, next_slot=None)))
    world.plans = plans
    world.tags = {world.venue.client_ids.tag(name): rule_id for name, rule_id in ledger.names.items()}


class Accrual:
    def __init__(self, world: World, owner: Owner, markets: Markets) -> None:
        self._world = world
        self._owner = owner
        self._ledger = world.ledger
        self._markets = markets
        self._adopted: dict[int, Plan] = {}

    def run(self, book: Book, commands: Sequence[Command], now: float, first_run: float) -> None:
        """`now` has been checked against the exchange; `first_run` is when a new rule begins."""
        plan = self._world.plans.get(book.id)
        is_due = book.calendar.next_slot is not None and book.calendar.next_slot <= now
        if plan is None or not (
            commands or is_due or book.recovery.orders_learned or self._adopted.get(book.id) is not plan
        ):
            return
        book = self._with_market(book, plan) if plan.rule.enabled else book
        with self._ledger.transaction():
            book = self._announce_recovery(book)
            if self._adopted.get(book.id) is not plan and book.minimum > plan.rule.amount.value:
                self._owner.tell(book, notices.SlotUnderMinimum())
            if plan.rule.enabled:
                book = self._adopt(book, plan, first_run)
            for command in commands:
                # One dated in the future was typed under a wrong clock. It is taken at its most cautious.
                cautious = now if command.action == "resume" else 0
                typed_at = min(command.time, now) if command.time <= now + MINUTE else cautious
                book = self._obey(self._close_slots(book, plan, typed_at, now), command)
            book = self._close_slots(book, plan, now, now)
            if plan.rule.enabled and book.calendar.begins_at is not None:
                calendar = replace(
                    book.calendar,
                    standing=Standing.ENABLED,
                    schedule=plan.schedule.stored,
                    slot_amount=plan.rule.amount.value,
                    next_slot=plan.schedule.next_release(book.calendar.last_slot, book.calendar.begins_at),
                )
            else:
                calendar = replace(book.calendar, next_slot=None)
            self._ledger.save_book(book.having(calendar))
        self._adopted[book.id] = plan

    def _adopt(self, book: Book, plan: Plan, first_run: float) -> Book:
        calendar = book.calendar
        if calendar.begins_at is None:
            calendar = replace(calendar, begins_at=int(first_run))
        elif calendar.last_slot is None and calendar.schedule not in ("", plan.schedule.stored):
            # Until a first slot is due there is nothing to anchor a new schedule on, so it begins afresh.
            was_due = (
                plan.schedule.as_stored(calendar.schedule).due(None, calendar.begins_at, first_run).slots
            )
            calendar = calendar if was_due else replace(calendar, begins_at=int(first_run), schedule="")
        sums = budget.with_reserve(book.sums, plan.rule.reserve)
        if sums.forgone != book.sums.forgone:
            self._owner.tell(book, notices.ReserveLowered(sums.forgone - book.sums.forgone))
        return book.having(calendar, sums)

    def _with_market(self, book: Book, plan: Plan) -> Book:
        """Note the currencies, and the smallest order, which the cap must never cut below."""
        with suppress(MarketTrouble):
            market = self._markets.market(book.symbol)
            book = book.on_market(market.pair)
            if best := self._markets.quote(book.symbol).best(book.side):
                discount = self._world.tilt(plan.rule).discount
                dearest = max(
                    best, ladder.ladder_price(book.side, best, discount, 1, plan.rule.steps, market)
                )
                fees = self._markets.fees(book.symbol)
                if self._ledger.fact("taker_rate") != str(fees.taker):
                    self._ledger.set_fact("taker_rate", str(fees.taker))  # for "fees saved" in reports
                unit_cost = book.unit_cost(dearest, fees.maker)
                book = replace(book, minimum=ladder.smallest_quantity(market) * unit_cost)
        return book

    def _announce_recovery(self, book: Book) -> Book:
        if book.recovery.orders_learned:
            self._owner.tell(book, notices.Recovered())
            book = book.having(replace(book.recovery, orders_learned=0))
        return book

    def _obey(self, book: Book, command: Command) -> Book:
        pausing = command.action == "pause"
        # A restored ledger reads old commands again, and an old resume must not lift a new halt.
        halt = self._owner.incident(Trouble.HALTED, book.id)
        stays_halted = halt is not None and (pausing or command.time < halt.since)
        if not pausing and (book.control.paused or book.control.halted) and not stays_halted:
            self._owner.tell(book, notices.Resumed())
            self._owner.end(Trouble.HALTED, book.id, book)
        return book.having(Control(pausing, stays_halted, command.id))

    def _close_slots(self, book: Book, plan: Plan, until: float, now: float) -> Book:
        rule, schedule = plan.rule, plan.schedule
        if not rule.enabled or book.calendar.begins_at is None:
            return book
        due = schedule.due(book.calendar.last_slot, book.calendar.begins_at, until)
        slots, amount = due.slots, rule.amount.value
        if book.calendar.schedule:
            # An edit is for future slots, but nothing says when it was made: missed ones get the lesser terms.
            amount = min(amount, book.calendar.slot_amount)
            if book.calendar.schedule != schedule.stored:
                slots = min(
                    slots,
                    schedule.as_stored(book.calendar.schedule)
                    .due(book.calendar.last_slot, book.calendar.begins_at, until)
                    .slots,
                )
        was_off = book.calendar.standing is not Standing.ENABLED and bool(
            book.calendar.schedule or book.calendar.last_slot
        )
        book = book.having(replace(book.calendar, last_slot=due.newest))
        if was_off or budget.has_reached_total(book, rule):
            return book
        if slots < due.slots:
            self._owner.tell(book, notices.ScheduleChanged(due.slots - slots))
        if not slots:
            return book

        due = Due(slots, due.newest)
        if book.control.paused or book.control.halted or (schedule.end is not None and now >= schedule.end):
            control = book.control
            kind = (
                GrantKind.PAUSED
                if control.paused
                else GrantKind.HALTED
                if control.halted
                else GrantKind.PAST_END
            )
            forgone = book.having(budget.forgo(book.sums, slots * (amount + rule.reserve_per_slot)))
            return self._record(book, forgone, due, amount, ONE, kind)
        tilt = self._world.tilt(rule)
        pace, reason = (tilt.pace, tilt.words(rule)) if until == now else (ONE, "")
        kind = (
            GrantKind.WITHOUT_SIGNALS if until == now and tilt.lack and not tilt.clause else GrantKind.GRANTED
        )
        sums, paced = budget.grant(book.sums, slots, amount, rule.reserve_per_slot, pace)
        already_spent = sum(map(book.executed_but_unbooked, self._ledger.orders_of(book)), ZERO)
        allowance = paced + budget.catch_up_slots(rule, schedule, due.newest or 0) * amount + already_spent
        sums = budget.capped(book.having(sums), rule, allowance, self._world.held(book))
        return self._record(
            book, book.having(sums, replace(book.doing, pace_reason=reason)), due, amount, pace, kind
        )

    def _record(
        self, before: Book, book: Book, due: Due, amount: Decimal, pace: Decimal, kind: GrantKind
    ) -> Book:
        reason = f"the rule is {kind}" if kind in FORGONE_WHOLE else book.doing.pace_reason
        forgone = book.sums.forgone - before.sums.forgone
        grant = Grant(
            *(book.id, due.newest or 0, self._world.clock.now(), due.slots, amount, pace),
            *(forgone, book.sums.reserve, reason, kind),
        )
        self._ledger.add_grant(grant)
        self._owner.tell(book, notices.SlotsClosed(grant, before.sums.reserve))
        return book
