"""Books that `was` moves between tables. What belongs to a basket as a whole stays with the basket."""

from collections.abc import Mapping
from dataclasses import replace

from pyca.model import ZERO
from pyca.rules.baskets import in_step_with, pacesetter, pooled
from pyca.rules.book import Book, Standing
from pyca.rules.plans import Plan
from pyca.rules.shares import split


def regrouped(books: Mapping[int, Book], plans: Mapping[int, Plan]) -> dict[int, Book]:
    """Each book in the basket that it now belongs to. One that the config has dropped stays in its own."""
    after = dict(books)
    baskets = {plan.rule.basket for plan in plans.values()}
    heirs: dict[str, str] = {}  # each basket's name from now on
    for name in dict.fromkeys(book.basket for book in books.values() if book.basket):
        family = [book for book in books.values() if book.basket == name]
        successors = (plans[book.id].rule.basket for book in family if book.id in plans)
        heirs[name] = name if name in baskets else next(filter(None, successors), name)
        after |= {book.id: book for book in _parted(family, plans, heirs[name])}

    for name in filter(None, baskets):
        active = [book for book in after.values() if book.calendar.standing is not Standing.REMOVED]
        incumbents = [book for book in active if book.basket == name] or [
            book for book in active if heirs.get(book.basket) == name and _goes_to(book, plans, name)
        ]
        members = [book for book in after.values() if book.id in plans and _goes_to(book, plans, name)]
        after |= {book.id: book for book in _joined(incumbents, members)}

    return {
        book.id: replace(
            book,
            basket=(plans[book.id].rule.basket or "") if book.id in plans else heirs.get(book.basket, ""),
        )
        for book in after.values()
    }


def _goes_to(book: Book, plans: Mapping[int, Plan], basket: str) -> bool:
    return book.id not in plans or plans[book.id].rule.basket == basket


def _parted(family: list[Book], plans: Mapping[int, Plan], heir: str) -> list[Book]:
    """A coin takes its budget along, but neither the basket's reserve nor what that has yet to pay out."""
    staying = [book for book in family if _goes_to(book, plans, heir)]
    leaving = [book for book in family if book not in staying]
    if not leaving or len(family) == 1:
        return family
    amounts = {plans[book.id].rule.table_name: plans[book.id].rule.amount.value for book in leaving}
    payout = pacesetter(family).payout
    if staying and any(plan.rule.basket == heir for plan in plans.values()):
        keeper, *others = pooled([*staying, *leaving])
        taken = sum((book.sums.used + max(book.sums.budget, ZERO) for book in leaving), ZERO)
        keeper = keeper.having(replace(keeper.sums, departed=keeper.sums.departed + taken))
        staying, leaving = [keeper, *others[: -len(leaving)]], others[-len(leaving) :]
        payable = unpaid = dict.fromkeys(amounts, ZERO)
    else:  # nothing is left of the basket, so its rules share the rest of the payday
        payable, unpaid = (
            dict(zip(amounts, split(each, list(amounts.values())), strict=True))
            for each in (payout.payable, payout.unpaid)
        )
    for book in leaving:
        table = plans[book.id].rule.table_name
        staying.append(_rehomed(book).having(replace(payout, payable=payable[table], unpaid=unpaid[table])))
    return staying


def _joined(incumbents: list[Book], members: list[Book]) -> list[Book]:
    """Whatever its own schedule was, a newcomer starts at the basket's next slot."""
    if not any(book.calendar.schedule for book in incumbents):
        return []
    lead, newcomers = pacesetter(incumbents), [book for book in members if book not in incumbents]
    # A new book is given the calendar when slots next accrue, if an older member is still there to give it.
    is_handed_on = len(newcomers) < len(members)
    return [
        in_step_with(lead, _rehomed(book)) for book in newcomers if book.calendar.schedule or not is_handed_on
    ]


def _rehomed(book: Book) -> Book:
    """Another table's `amount` is no correction of its own."""
    return book.having(replace(book.sums, newest_amount=ZERO))
