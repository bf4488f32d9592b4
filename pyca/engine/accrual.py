"""Keeping each table's books in step with the config, the owner's commands and the calendar."""

from collections.abc import Mapping, Sequence

from pyca.engine.adoption import Adoption
from pyca.engine.markets import Markets, MarketTrouble
from pyca.engine.owner import Owner
from pyca.engine.slots import Slots
from pyca.engine.words import notices
from pyca.engine.world import World
from pyca.events import Trouble
from pyca.ledger.commands import Command
from pyca.model import MINUTE, ZERO
from pyca.rules import budget, ladder, paydays
from pyca.rules.baskets import in_step_with
from pyca.rules.book import Book, Standing
from pyca.rules.plans import Plan
from pyca.rules.records import replace
from pyca.rules.waits import Wait


class Accrual:
    def __init__(self, world: World, owner: Owner, markets: Markets) -> None:
        self._world = world
        self._owner = owner
        self._ledger = world.ledger
        self._markets = markets
        self._adoption = Adoption(world, owner)
        self._slots = Slots(world, owner, markets)
        self._adopted: dict[int, Plan] = {}

    def awaits_correction(self, book: Book) -> bool:
        """`amount` was lowered, and the budget follows once every order of its table is known to be over."""
        return budget.is_lowered(book, self._world.plans[book.id].rule) and not book.control.halted

    def run(
        self,
        table: Sequence[int],
        commands: Sequence[Command],
        pending: Mapping[int, Sequence[Command]],
        now: float,
        first_run: float,
    ) -> None:
        """`now` has been checked against the exchange; `first_run` is when a new table begins."""
        ledger, plan = self._ledger, self._world.plans[table[0]]
        is_edited = self._adopted.get(table[0]) is not plan
        books = [ledger.books[rule_id] for rule_id in table]
        to_correct = [book for book in books if plan.rule.enabled and self.awaits_correction(book)]
        has_business = any(book.id in pending or _has_business(book, now) for book in books)
        if not (is_edited or to_correct or has_business) or any(
            book.id in ledger.working for book in to_correct
        ):
            return
        priced = [self._with_market(book) for book in books] if plan.rule.enabled else []
        with ledger.transaction():
            for book, before in zip(priced, books, strict=False):
                if book != before:
                    ledger.save_book(book)
                if is_edited and book.minimum > self._world.plans[book.id].share:
                    self._owner.tell(book, notices.SlotUnderMinimum())
            lead = self._adoption.run(table, now, first_run)
            learned_to = lead.calendar.last_slot
            for command in commands if pending else ():
                if concerned := [rule_id for rule_id in table if command in pending.get(rule_id, ())]:
                    lead = self._slots.close(table, lead, _typed_at(command, now), now)
                    for rule_id in concerned:
                        self._obey(ledger.books[rule_id], command)
            lead = self._up_to_date(self._slots.close(table, lead, now, now), plan)
            for rule_id in table:
                book = in_step_with(lead, ledger.books[rule_id])
                if book.recovery.orders_learned:
                    self._owner.tell(book, notices.Recovered(learned_to or 0))
                    book = book.having(replace(book.recovery, orders_learned=0))
                ledger.save_book(book)
        self._adopted[table[0]] = plan

    def close_out(self, table: Sequence[int], now: float) -> None:
        self._slots.close_out(table, now)

    def _up_to_date(self, lead: Book, plan: Plan) -> Book:
        if not plan.rule.enabled:
            return lead.having(replace(lead.calendar, standing=Standing.DISABLED, next_slot=None))
        return lead.having(
            replace(
                lead.calendar,
                standing=Standing.ENABLED,
                schedule=plan.schedule.stored,
                slot_amount=ZERO if plan.rule.by_end else plan.rule.amount.value,
                next_slot=paydays.next_release(lead, plan),
            )
        )

    def _with_market(self, book: Book) -> Book:
        """Note the currencies, and the smallest order, which the cap must never cut below."""
        rule = self._world.plans[book.id].rule
        try:
            market = self._markets.market(book.symbol)
            book = book.on_market(market.pair)
            best = self._markets.quote(book.symbol).best(book.side)
            if best is None:
                return book
            fees = self._markets.fees(book.symbol)
        except MarketTrouble:
            return book
        if self._ledger.fact("taker_rate") != str(fees.taker):
            self._ledger.set_fact("taker_rate", str(fees.taker))  # for "fees saved" in reports
        first_step = ladder.ladder_price(
            book.side, best, self._world.tilt(rule).discount, 1, rule.steps, market
        )
        minimum = ladder.smallest_quantity(market, min(best, first_step))
        minimum *= book.unit_cost(max(best, first_step), fees.maker)
        minimum += ladder.rounding_room(market, book.side)
        # One absurd quote must not make the rest of a `total` look too small to trade.
        if book.minimum and minimum > self._world.left_of_total(book):
            minimum = min(minimum, 2 * book.minimum)
        return replace(book, minimum=minimum)

    def _obey(self, book: Book, command: Command) -> None:
        pausing, control = command.action == "pause", book.control
        # A restored ledger reads old commands again, and an old resume must not lift a new halt.
        halt = self._owner.incident(Trouble.HALTED, book.id)
        stays_halted = halt is not None and (pausing or command.time < halt.since)
        if not pausing and (control.paused or control.halted) and not stays_halted:
            self._owner.tell(book, notices.Resumed())
            self._owner.end(Trouble.HALTED, book.id, book)
            # Trouble may end this tick before the rule has its next reason.
            doing = replace(book.doing, reason_kind=Wait.NOT_STARTED, reason="resumed")
            book = book.having(book.idleness.ended(), doing)
        paused_at = (control.paused_at or command.time) if pausing else None
        self._ledger.save_book(
            book.having(
                replace(
                    control, paused=pausing, halted=stays_halted, last_command=command.id, paused_at=paused_at
                )
            )
        )


def _has_business(book: Book, now: float) -> bool:
    next_slot = book.calendar.next_slot
    return (next_slot is not None and next_slot <= now) or book.recovery.orders_learned > 0


def _typed_at(command: Command, now: float) -> float:
    """One dated in the future was typed under a wrong clock. It is taken at its most cautious."""
    if command.time <= now + MINUTE:
        return min(command.time, now)
    return now if command.action == "resume" else 0
