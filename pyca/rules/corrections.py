"""A lower `amount` is taken for a correction, so it applies to the newest payday too."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

from pyca.config.rules import Rule
from pyca.model import ZERO
from pyca.rules import budget
from pyca.rules.baskets import pooled
from pyca.rules.book import Book
from pyca.rules.shares import is_dust, part_of


def corrected(books: Sequence[Book], rule: Rule, spent: Sequence[Decimal]) -> list[Book]:
    """After `amount` was lowered. `spent` is what each has spent since the newest payday."""
    amount, overspent, oversaved = rule.amount.value, ZERO, ZERO
    scaled = []
    for book, since in zip(books, spent, strict=True):
        sums = book.sums
        if budget.is_lowered(book, rule):
            sums, over = budget.lowered(sums, amount, since)
            overspent += over
            oversaved += max(sums.newest_drawn - book.sums.newest_drawn, ZERO)
            ratio = Fraction(amount) / Fraction(book.sums.newest_amount)
            is_settled = is_dust(max(sums.budget, ZERO), part_of(book.sums.budget, ratio))
            idleness = book.idleness.scaled(ratio)
            book = book.having(idleness.ended() if is_settled else idleness)
        scaled.append(book.having(sums))
    first, *others = pooled(scaled)
    scaled = [first.having(budget.forgoing_reserve(first.sums, oversaved)), *others]

    payout = first.payout
    if payout.payable > amount:
        unpaid = part_of(payout.unpaid, Fraction(amount) / Fraction(payout.payable))
        payout = replace(payout, payable=amount, unpaid=max(unpaid - overspent, ZERO))
    return [book.having(payout) for book in scaled]
