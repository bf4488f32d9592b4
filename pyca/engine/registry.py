"""Giving each rule of the config a book. It needs neither the clock's check nor the exchange."""

from dataclasses import replace

from pyca.engine.world import World
from pyca.ledger.ownership import claim
from pyca.rules.book import Book, Control, Standing
from pyca.rules.edits import match_books
from pyca.rules.plans import Plan, plans_of


def register_rules(world: World) -> None:
    ledger = world.ledger
    matches = match_books(world.config, ledger.books_by_name())
    # A new ledger cannot tell which rules are new, so there every old pause counts.
    joined_at = world.clock.now() if ledger.books else None
    plans, renamed = {}, {}
    with ledger.transaction():
        claim(ledger, world.config)
        for plan in plans_of(world.config, with_jitter=not world.is_one_pass):
            book = matches[plan.rule.name] or _new_book(max(ledger.books, default=0) + 1, plan, joined_at)
            if book.basket and plan.rule.basket and book.basket not in world.config.baskets:
                renamed[book.basket] = plan.rule.basket
            _enter(world, book, plan)
            plans[book.id] = plan
        for book in [book for book in ledger.books.values() if not book.is_request]:
            if book.id not in plans:
                # A coin that has left a basket still counts towards its total.
                book = replace(book, basket=renamed.get(book.basket, book.basket))
            if book.id not in plans or not plans[book.id].rule.enabled:
                listed = Standing.DISABLED if book.id in plans else Standing.REMOVED
                calendar = replace(book.calendar, standing=listed, next_slot=None)
                ledger.save_book(book.having(calendar, book.idleness.ended()))
    world.adopt(plans)


def _new_book(rule_id: int, plan: Plan, joined_at: float | None) -> Book:
    rule = plan.rule
    book = Book(rule_id, rule.name, rule.side, rule.symbol, plan.pair, bool(rule.amount.coin))
    return book.having(Control(joined_at=joined_at))


def _enter(world: World, book: Book, plan: Plan) -> None:
    ledger, rule = world.ledger, plan.rule
    new_names = [name for name in dict.fromkeys((rule.name, *rule.was)) if name not in ledger.names]
    if new_names:
        book = book.having(replace(book.recovery, history_read=False))
    # Enabling waits for accrual, which first skips the slots of the time in between.
    if book.calendar.standing is Standing.REMOVED:
        book = book.having(replace(book.calendar, standing=Standing.DISABLED))
    ledger.save_book(replace(book, name=rule.name, basket=rule.basket or ""))
    for name in new_names:
        ledger.add_name(name, book)
