"""What a table's next slot will bring, worked out as the engine will."""

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from pyca.config.rules import Rule
from pyca.config.settings import Config
from pyca.ledger.reader import LedgerReader
from pyca.ledger.rows import FORGONE_WHOLE
from pyca.model import ONE, ZERO
from pyca.rules.baskets import given_out, pooled, used_of_total
from pyca.rules.book import Book
from pyca.rules.granting import Member, granted
from pyca.rules.paydays import Release, released
from pyca.rules.plans import plan_of

_UNLIMITED = Decimal("Infinity")


class NextSum(NamedTuple):
    amount: Decimal  # at the newest slot's pace
    usual: Decimal  # at a pace of 1; 0 if that is not known
    is_tilted: bool = False  # signals that are not known yet can change it


def next_sum(
    written: Sequence[Rule], family: Sequence[Book], config: Config, ledger: LedgerReader
) -> NextSum:
    """`family` is every book that the table has had, removed ones too."""
    by_name = {book.name: book for book in family}
    rules = [rule for rule in written if rule.name in by_name]
    if not rules:
        amount = max(family, key=lambda book: book.calendar.next_slot or 0).calendar.slot_amount
        return NextSum(amount, amount)
    rule, books = rules[0], pooled([by_name[each.name] for each in rules])
    release = _release(books[0], rule, config, given_out(family))
    is_tilted = any(clause.pace != 1 for clause in rule.when)
    members = [
        Member(
            book,
            plan_of(each, config, with_jitter=False),
            not (book.control.paused or book.control.halted),
            _newest_pace(book, ledger) if is_tilted else ONE,
        )
        for book, each in zip(books, rules, strict=True)
    ]
    shares = granted(members, release, ZERO, _UNLIMITED)
    trading = [share for share, member in zip(shares, members, strict=True) if member.is_trading]
    room = _UNLIMITED
    if rule.total is not None:
        room = max(rule.total - sum((book.sums.budget for book in family), used_of_total(family)), ZERO)
    paced, usual = sum((each.paced for each in trading), ZERO), sum((each.amount for each in trading), ZERO)
    return NextSum(min(paced, room), min(usual, room), is_tilted)


def _release(book: Book, rule: Rule, config: Config, so_far: Decimal) -> Release:
    amount = book.calendar.slot_amount
    if book.calendar.next_slot and (rule.spread or rule.by_end):
        plan, amount = plan_of(rule, config, with_jitter=False), ZERO
        if release := released(book, plan, book.calendar.next_slot, so_far)[1]:
            return release
    return Release(1, amount, ZERO, 1, amount)


def _newest_pace(book: Book, ledger: LedgerReader) -> Decimal:
    grant, _, _ = ledger.grants_around(book.id, math.inf, math.inf)
    return grant.pace if grant and grant.kind not in FORGONE_WHOLE else ONE
