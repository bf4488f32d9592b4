"""What an edit of the config will do, in money and dates. It takes the same pure steps as the engine."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum, auto

from pyca import text
from pyca.config.settings import Config
from pyca.config.state import StatePaths
from pyca.ledger.files import read_ledger
from pyca.ledger.ownership import books_of
from pyca.ledger.reader import LedgerReader
from pyca.ledger.spending import spent_since
from pyca.model import ZERO, Side, exact_arithmetic
from pyca.reports.edited_keys import edited_keys, edited_limits
from pyca.reports.running_config import read_last_config
from pyca.rules import budget, ladder, paydays, retiming
from pyca.rules.baskets import in_step_with, pacesetter, pooled
from pyca.rules.book import Book, Standing
from pyca.rules.corrections import corrected
from pyca.rules.plans import Plan, plans_of
from pyca.rules.regrouping import regrouped
from pyca.rules.shares import is_dust
from pyca.rules.waits import Wait

# Their effects are told in money and dates, from the ledger.
_TOLD_BY_EFFECT = {"name", "was", "amount", "enabled", "reserve", "symbol"}


class Kind(StrEnum):
    ADDED = auto()
    REMOVED = auto()
    RENAMED = auto()
    DISABLED = auto()
    ENABLED = auto()
    KEY = auto()
    MOVED = auto()
    AMOUNT = auto()
    RESERVE = auto()
    CAPPED = auto()
    FREED = auto()
    ORDER = auto()


@dataclass(frozen=True, slots=True)
class Change:
    kind: Kind
    rule: str | None
    message: str

    def __str__(self) -> str:
        return f"{self.rule}: {self.message}" if self.rule else self.message


def changes(config: Config, paths: StatePaths, now: float) -> list[Change]:
    if not paths.ledger.exists():
        return []
    before = read_last_config(paths)
    with read_ledger(paths.ledger) as ledger, exact_arithmetic():
        matches = books_of(config, ledger)
        books = [book for book in ledger.read_books().values() if not book.is_request]
        if not books:
            return []
        planned = [(plan, matches[plan.rule.name]) for plan in plans_of(config)]
        moved = regrouped(
            {book.id: book for book in books}, {book.id: plan for plan, book in planned if book}
        )
        found = []
        for name in config.groups:
            members = [
                (plan, book and moved[book.id]) for plan, book in planned if plan.rule.table_name == name
            ]
            table = _Table(members, list(moved.values()), ledger, config, before, now)
            found += [Change(kind, name, message) for kind, message in table.changes()]
        kept = {book.id for book in matches.values() if book}
        for book in books:
            if book.id not in kept and book.calendar.standing is not Standing.REMOVED:
                found.append(
                    Change(Kind.REMOVED, book.name, f"it is not in the config, so {_stop([book], ledger)}")
                )
    return found + [Change(Kind.KEY, None, words) for words in edited_limits(before, config)]


def _stop(books: Sequence[Book], ledger: LedgerReader) -> str:
    ids = {book.id for book in books}
    effects = ["it stops"]
    if any(order.rule_id in ids for order in ledger.read_working_orders()):
        effects.append("its open order is cancelled")
    if waiting := _waiting(books):
        effects.append(f"{books[0].money(waiting)} of its budget is left unspent")
    return text.listed(effects)


def _waiting(books: Sequence[Book]) -> Decimal:
    """Budget that is more than the dust of rounding."""
    return sum((book.sums.budget for book in books if book.sums.budget > book.minimum), ZERO)


class _Table:
    def __init__(
        self,
        members: Sequence[tuple[Plan, Book | None]],
        all_books: Sequence[Book],
        ledger: LedgerReader,
        config: Config,
        before: Config | None,
        now: float,
    ) -> None:
        self._members = members
        self._plan = members[0][0]
        self._rule = self._plan.rule
        self._books = [book for _, book in members if book]
        baskets = {book.basket for book in self._books} - {""}
        self._family = self._books + [
            book for book in all_books if book.basket in baskets and book not in self._books
        ]
        self._ledger = ledger
        self._config = config
        self._before = before
        self._now = now

    def changes(self) -> Iterator[tuple[Kind, str]]:
        if not self._books:
            yield from self._added() if self._rule.enabled else ()
            return
        lead = pacesetter(self._family)
        was_on = any(book.calendar.standing is Standing.ENABLED for book in self._books)
        if (old_name := self._books[0].table_name) != self._rule.table_name:
            yield Kind.RENAMED, f'it carries on the books of "{old_name}"'
        if not self._rule.enabled:
            if was_on:
                yield Kind.DISABLED, f"it is disabled, so {_stop(self._books, self._ledger)}"
            return
        after = retiming.retimed(lead, self._plan.schedule, self._now).book
        if was_on:
            yield from self._keys()
            yield from self._moved(lead, after)
        else:
            after = paydays.released(after, self._plan, self._now, ZERO)[0]
            left = _waiting(self._books)
            old = f"{self._money(left)} from before trades at once" if left else "it makes up for nothing"
            yield Kind.ENABLED, f"it is on again: {old}, and {self._next(after)}"
        for plan, book in self._members:
            if book is None:
                yield Kind.ADDED, f"{plan.rule.symbol} joins from the next {self._trade}"
        yield from self._amount(lead)
        yield from self._reserve()
        yield from self._orders()

    @property
    def _trade(self) -> str:
        return "buy" if self._rule.side is Side.BUY else "sale"

    def _money(self, amount: Decimal) -> str:
        return text.money(amount, self._rule.amount.coin or self._plan.pair.quote)

    def _time(self, moment: float) -> str:
        return text.local_minute(moment, self._config.zone)

    def _when(self, moment: float) -> str:
        return "at once" if moment <= self._now else f"on {self._time(moment)}"

    def _next(self, book: Book) -> str:
        moment = paydays.next_release(book, self._plan)
        return f"its next {self._trade} is {self._when(moment)}" if moment else "it has no slot left"

    def _added(self) -> Iterator[tuple[Kind, str]]:
        if first := self._plan.schedule.next_release(None, int(self._now)):
            amount = self._money(self._rule.amount.value)
            yield Kind.ADDED, f"it is new, and its first {self._trade}, of {amount}, is {self._when(first)}"

    def _keys(self) -> Iterator[tuple[Kind, str]]:
        for key, words in edited_keys(self._before, self._books[0].table_name, self._config, self._rule):
            if key not in _TOLD_BY_EFFECT:
                yield Kind.KEY, words
            if key == "catch_up":
                yield from self._capped()
            elif key == "total" and self._rule.total:
                used = sum((book.sums.used for book in self._family), ZERO)
                yield Kind.KEY, f"{self._money(max(self._rule.total - used, ZERO))} of it is still to trade"

    def _capped(self) -> Iterator[tuple[Kind, str]]:
        slots = budget.catch_up_slots(self._rule, self._plan.schedule, int(self._now))
        if (excess := _waiting(self._books) - slots * self._rule.amount.value) > 0:
            yield (
                Kind.CAPPED,
                f"{self._money(excess)} of unspent budget is released at the next slot, unless it trades first",
            )

    def _moved(self, before: Book, after: Book) -> Iterator[tuple[Kind, str]]:
        if before.calendar.schedule in ("", self._plan.schedule.stored):
            return
        old, new = before.calendar.next_slot, paydays.next_release(after, self._plan)
        trade = f"the next {self._trade}"
        if old is None or (new is not None and old <= self._now):
            words = self._next(after)
        elif new is None:
            words = f"the {self._trade} of {self._time(old)} is dropped, and none follows"
        elif self._time(new) == self._time(old):
            words = f"{trade} stays on {self._time(old)}"
        elif new <= self._now:
            words = f"{trade} moves from {self._time(old)} to a time that has passed, so it is made at once"
        else:
            words = f"{trade} moves from {self._time(old)} to {self._time(new)}"
        yield Kind.MOVED, words

    def _amount(self, lead: Book) -> Iterator[tuple[Kind, str]]:
        old, new = lead.calendar.slot_amount, self._rule.amount.value
        if self._rule.by_end or old in (ZERO, new):
            return
        words = f"each slot {'falls' if new < old else 'rises'} from {self._money(old)} to {self._money(new)}"
        if not any(budget.is_lowered(book, self._rule) for book in self._books):
            yield Kind.AMOUNT, f"{words}, from the next one"
            return
        books = [in_step_with(lead, book) for book in self._books]
        after = corrected(books, self._rule, spent_since(self._ledger, books, lead.last_payday or 0))
        released = _unspent(books) - _unspent(after)
        if not is_dust(released, new):
            words += f"; {self._money(released)} of unspent budget is released and will not trade"
            words += f", and {self._money(_unspent(after))} is still to trade"
        else:
            words += ", from the next one"
        yield Kind.AMOUNT, words

    def _reserve(self) -> Iterator[tuple[Kind, str]]:
        sums = pooled(self._family)[0].sums
        if (new := budget.with_reserve(sums, self._rule.reserve).reserve) != sums.reserve:
            yield Kind.RESERVE, f"its reserve goes from {self._money(sums.reserve)} to {self._money(new)}"

    def _orders(self) -> Iterator[tuple[Kind, str]]:
        orders, marks = self._ledger.read_working_orders(), self._ledger.marks()
        for plan, book in self._members:
            if book is None:
                continue
            market = f" for {book.symbol}" if self._rule.basket else ""
            mark = marks.get(book.symbol)
            for order in orders:
                if order.rule_id == book.id and (
                    budget.is_lowered(book, plan.rule) or not plan.covers(order)
                ):
                    is_out = ladder.passes_bound(mark.price if mark else order.price, plan.rule)
                    fate = f"cancelled, and it waits on `{plan.rule.bound_key}`" if is_out else "replaced"
                    yield Kind.ORDER, f"its open order{market}, at {text.price(order.price)}, is {fate}"
            is_held = book.doing.reason_kind is Wait.PRICE_BOUND and not budget.is_lowered(book, plan.rule)
            if is_held and mark and not ladder.passes_bound(mark.price, plan.rule):
                yield (
                    Kind.FREED,
                    f"{book.money(book.sums.budget)} has waited on `{plan.rule.bound_key}`{market}, and can "
                    f"trade at once if the price is still near {text.price(mark.price)}",
                )


def _unspent(books: Sequence[Book]) -> Decimal:
    return sum((book.sums.budget for book in books), books[0].payout.unpaid)
