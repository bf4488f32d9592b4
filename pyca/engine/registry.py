"""Giving each rule of the config a book. It needs neither the clock's check nor the exchange."""

from dataclasses import replace

from pyca.engine.world import World
from pyca.ledger.ownership import claim
from pyca.rules.book import Book, Control, Standing
from pyca.rules.edits import match_books
from pyca.rules.plans import Plan, plans_of
from pyca.rules.regrouping import regrouped


def register_rules(world: World) -> None:
    ledger = world.ledger
    matches = match_books(world.config, ledger.books_by_name())
    # A new ledger cannot tell which rules are new, so there every old pause counts.
    joined_at = world.clock.now() if ledger.books else None
    books, plans = {book.id: book for book in ledger.books.values() if not book.is_request}, {}
    for plan in plans_of(world.config, with_jitter=not world.is_one_pass):
        book = matches[plan.rule.name] or _new_book(max([0, *ledger.books, *books]) + 1, plan, joined_at)
        books[book.id], plans[book.id] = book, plan
    with ledger.transaction():
        claim(ledger, world.config)
        for book in regrouped(books, plans).values():
            if book.id in plans:
                book = _enter(world, book, plans[book.id])
            if book.id not in plans or not plans[book.id].rule.enabled:
                listed = Standing.DISABLED if book.id in plans else Standing.REMOVED
                calendar = replace(book.calendar, standing=listed, next_slot=None)
                ledger.save_book(book.having(calendar, book.idleness.ended()))
    world.adopt(plans)


def _new_book(rule_id: int, plan: Plan, joined_at: float | None) -> Book:
    rule = plan.rule
    book = Book(rule_id, rule.name, rule.side, rule.symbol, plan.pair, bool(rule.amount.coin))
    return book.having(Control(joined_at=joined_at))


def _enter(world: World, book: Book, plan: Plan) -> Book:
    ledger, rule = world.ledger, plan.rule
    new_names = [name for name in dict.fromkeys((rule.name, *rule.was)) if name not in ledger.names]
    if new_names:
        book = book.having(replace(book.recovery, history_read=False))
    # Enabling waits for accrual, which first skips the slots of the time in between.
    if book.calendar.standing is Standing.REMOVED:
        book = book.having(replace(book.calendar, standing=Standing.DISABLED))
    book = ledger.save_book(replace(book, name=rule.name))
    for name in new_names:
        ledger.add_name(name, book)
    return book
