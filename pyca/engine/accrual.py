"""Keeping each rule's book in step with the config, the owner's commands and the calendar."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

from pyca import text
from pyca.engine.markets import Markets, MarketTrouble
from pyca.engine.world import Plan, World
from pyca.ledger.commands import Command
from pyca.ledger.rows import Grant
from pyca.model import MINUTE, ONE, ZERO
from pyca.rules import budget, ladder
from pyca.rules.book import Book, Standing
from pyca.rules.edits import match_books
from pyca.rules.schedule import Due, Schedule


def register_rules(world: World) -> None:
    """Give each rule of the config a book. It needs neither the clock nor the exchange."""
    ledger = world.ledger
    matches = match_books(world.config, ledger.read_books_by_name())
    plans = {}
    with ledger.transaction():
        for rule in world.config.rules:
            book = matches[rule.name] or Book(
                max(ledger.books, default=0) + 1, rule.name, rule.side, rule.symbol, bool(rule.amount.coin)
            )
            new_names = [name for name in dict.fromkeys((rule.name, *rule.was)) if name not in ledger.names]
            # Enabling waits for accrual, which first skips the slots of the time in between.
            standing = (
                book.standing if rule.enabled and book.standing is Standing.ENABLED else Standing.DISABLED
            )
            book = replace(
                book, name=rule.name, standing=standing, history_read=book.history_read and not new_names
            )
            ledger.save_book(book)
            for name in new_names:
                ledger.add_name(name, book)
            plans[book.id] = Plan(
                rule, Schedule.of(rule, world.config), ladder.order_terms(rule, world.config)
            )
        for book in list(ledger.books.values()):
            if book.id not in plans or not plans[book.id].rule.enabled:
                listed = Standing.DISABLED if book.id in plans else Standing.REMOVED
                ledger.save_book(replace(book, standing=listed, next_slot=None))
    world.plans = plans


class Accrual:
    def __init__(self, world: World, markets: Markets) -> None:
        self._world = world
        self._ledger = world.ledger
        self._markets = markets
        self._adopted: dict[int, Plan] = {}

    def run(self, book: Book, commands: Sequence[Command], now: float, first_run: float) -> None:
        """`now` has been checked against the exchange; `first_run` is when a new rule begins."""
        plan = self._world.plans.get(book.id)
        is_due = book.next_slot is not None and book.next_slot <= now
        if plan is None or not (
            commands or is_due or book.orders_learned or self._adopted.get(book.id) is not plan
        ):
            return
        book = self._with_market(book, plan) if plan.rule.enabled else book
        with self._ledger.transaction():
            book = self._announce_recovery(book)
            if self._adopted.get(book.id) is not plan and book.minimum > plan.rule.amount.value:
                message = f"a slot is under the market's minimum of {book.money(book.minimum)}, so slots add up first"
                self._world.tell("warning", message, book)
            if plan.rule.enabled:
                book = self._adopt(book, plan, first_run)
            for command in commands:
                # One dated in the future was typed under a wrong clock. It is taken at its most cautious.
                cautious = now if command.action == "resume" else 0
                typed_at = min(command.time, now) if command.time <= now + MINUTE else cautious
                book = self._obey(self._close_slots(book, plan, typed_at, now), command)
            book = self._close_slots(book, plan, now, now)
            if plan.rule.enabled and book.begins_at is not None:
                book = replace(
                    book,
                    standing=Standing.ENABLED,
                    schedule=plan.schedule.stored,
                    slot_amount=plan.rule.amount.value,
                    next_slot=plan.schedule.next_release(book.last_slot, book.begins_at),
                )
            self._ledger.save_book(book if plan.rule.enabled else replace(book, next_slot=None))
        self._adopted[book.id] = plan

    def _adopt(self, book: Book, plan: Plan, first_run: float) -> Book:
        if book.begins_at is None:
            book = replace(book, begins_at=int(first_run))
        elif book.last_slot is None and book.schedule not in ("", plan.schedule.stored):
            # Until a first slot is due there is nothing to anchor a new schedule on, so it begins afresh.
            was_due = plan.schedule.as_stored(book.schedule).due(None, book.begins_at, first_run).slots
            book = book if was_due else replace(book, begins_at=int(first_run), schedule="")
        adopted = budget.with_reserve(book, plan.rule.reserve)
        if adopted.forgone != book.forgone:
            message = (
                f"`reserve` was lowered, so {book.money(adopted.forgone - book.forgone)} of it is forgone"
            )
            self._world.tell("warning", message, book)
        return adopted

    def _with_market(self, book: Book, plan: Plan) -> Book:
        """Note the currencies, and the smallest order, which the cap must never cut below."""
        with suppress(MarketTrouble):
            market = self._markets.market(book.symbol)
            book = book.on_market(market.base, market.quote)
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
        if book.orders_learned:
            message = (
                f"recovered {text.counted(book.orders_learned, 'order')} from Gemini that this ledger did not "
                f"know. Slots up to {self._world.local_time(book.last_slot or 0)} are closed, "
                f"and the reserve stands at {book.money(book.reserve)}"
            )
            self._world.tell("recovery", message, book, alert=True)
            book = replace(book, orders_learned=0)
        return book

    def _obey(self, book: Book, command: Command) -> Book:
        pausing = command.action == "pause"
        # A restored ledger reads old commands again, and an old resume must not lift a new halt.
        halt = self._ledger.incidents.get(f"halted:{book.id}")
        stays_halted = halt is not None and (pausing or command.time < halt.since)
        if not pausing and (book.paused or book.halted) and not stays_halted:
            self._world.tell("resumed", "resumed", book)
            self._world.end_incident("halted", book.id, "no longer halted", book)
        return replace(book, paused=pausing, halted=stays_halted, last_command=command.id)

    def _close_slots(self, book: Book, plan: Plan, until: float, now: float) -> Book:
        rule, schedule, _ = plan
        if not rule.enabled or book.begins_at is None:
            return book
        due = schedule.due(book.last_slot, book.begins_at, until)
        slots, amount = due.slots, rule.amount.value
        if book.schedule:
            # An edit is for future slots, but nothing says when it was made: missed ones get the lesser terms.
            amount = min(amount, book.slot_amount)
            if book.schedule != schedule.stored:
                slots = min(
                    slots, schedule.as_stored(book.schedule).due(book.last_slot, book.begins_at, until).slots
                )
        was_off = book.standing is not Standing.ENABLED and bool(book.schedule or book.last_slot)
        book = replace(book, last_slot=due.newest)
        if was_off or budget.has_reached_total(book, rule):
            return book
        if slots < due.slots:
            skipped = text.counted(due.slots - slots, "slot")
            self._world.tell(
                "warning", f"the schedule has changed; {skipped} of the new one fell before that", book
            )
        if not slots:
            return book

        due = Due(slots, due.newest)
        if book.paused or book.halted or (schedule.end is not None and now >= schedule.end):
            why = "paused" if book.paused else "halted" if book.halted else "past its end"
            forgone = budget.forgo(book, slots * (amount + rule.reserve_per_slot))
            return self._record(book, forgone, due, amount, ONE, f"the rule is {why}")
        tilt = self._world.tilt(rule)
        pace, reason = (tilt.pace, tilt.reason) if until == now else (ONE, "")
        granted, paced = budget.grant(book, slots, amount, rule.reserve_per_slot, pace)
        already_spent = sum(map(book.executed_but_unbooked, self._ledger.orders_of(book)), ZERO)
        allowance = paced + budget.catch_up_slots(rule, schedule, due.newest or 0) * amount + already_spent
        granted = budget.capped(granted, rule, allowance, self._world.held(book))
        return self._record(book, replace(granted, pace_reason=reason), due, amount, pace, reason)

    def _record(
        self, before: Book, book: Book, due: Due, amount: Decimal, pace: Decimal, reason: str
    ) -> Book:
        forgone = book.forgone - before.forgone
        slot = due.newest or 0
        self._ledger.add_grant(
            Grant(
                book.id, slot, self._world.clock.now(), due.slots, amount, pace, forgone, book.reserve, reason
            )
        )
        which = "slot of" if due.slots == 1 else f"{due.slots:,} slots up to"
        parts = [f"{which} {self._world.local_time(slot)}: the budget is {book.money(book.budget)}"]
        if book.reserve != before.reserve or book.reserve != ZERO:
            parts.append(f"the reserve is {book.money(book.reserve)}")
        if forgone * 1000 >= amount:  # less is the dust that rounding an order down leaves
            parts.append(f"{book.money(forgone)} is forgone")
        self._world.tell("slot", "; ".join(filter(None, (*parts, reason))), book)
        return book
