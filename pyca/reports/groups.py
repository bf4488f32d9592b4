"""Rules as their owner thinks of them: a basket is one thing. And what each does next."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from decimal import Decimal
from typing import NamedTuple

from pyca import text
from pyca.config.rules import Rule
from pyca.config.settings import Config
from pyca.model import ZERO, Side
from pyca.reports.rule_status import RuleStatus, short_time
from pyca.rules.book import Book
from pyca.rules.paydays import released
from pyca.rules.plans import plan_of
from pyca.rules.waits import Wait


class Share(NamedTuple):
    """One coin of a basket. Both figures are fractions."""

    coin: str
    share: Decimal | None  # of the worth of the basket's coins; None until they all have a price
    weight: Decimal | None  # None if the config no longer lists it


@dataclass(frozen=True, slots=True)
class Group:
    """A plain rule, a basket or a one-off request."""

    name: str
    rules: tuple[RuleStatus, ...]
    shares: tuple[Share, ...] = ()
    next_amount: Decimal = ZERO  # of its next slot, before any tilt; 0 if that is not known

    @property
    def is_over(self) -> bool:
        return all(rule.is_over for rule in self.rules)

    @property
    def next_slot(self) -> float | None:
        return min((rule.next_slot for rule in self.rules if rule.next_slot), default=None)

    def next_step(self, zone: tzinfo, now: float) -> str:
        going = [rule for rule in self.rules if not rule.is_over]
        if not going:
            return self.rules[0].book.doing.reason or self.rules[0].state
        if all(rule.state in ("paused", "halted") for rule in going):
            return f"nothing while it is {going[0].state}"
        orders = [_order_words(rule) for rule in going if rule.open_order]
        steps = [", and ".join(orders)] if orders else []
        if self.next_slot and not all(rule.book.doing.reason_kind is Wait.SAVING_UP for rule in going):
            when = short_time(self.next_slot, zone)
            steps.append(
                f"{_slot_words(going, self.next_amount)} {'on' if self.next_slot > now else 'was due on'} {when}"
            )
        return "; then ".join(steps) or going[0].reason


def _order_words(rule: RuleStatus) -> str:
    book, order = rule.book, rule.open_order
    assert order
    size, price = text.money(order.unbooked, book.pair.base), text.price(order.price, book.pair.quote)
    return f"an order to {book.side} {size} at {price} is open"


def _slot_words(rules: Sequence[RuleStatus], amount: Decimal) -> str:
    book = rules[0].book
    words = f"a {'buy' if book.side is Side.BUY else 'sale'}"
    if amount:
        words += f" of {book.money(amount)}"
    if not (book.in_coins and amount):
        words += f" of {', '.join(rule.book.pair.base for rule in rules)}"
    is_tilted = any(rule.book.doing.pace_reason for rule in rules)
    return f"{words}, which its signals may raise or lower," if is_tilted else words


def groups_of(rules: Sequence[RuleStatus], config: Config, books: Iterable[Book]) -> tuple[Group, ...]:
    """In the order of the ledger, with what is over last. `books` is all of them, removed ones too."""
    tables: defaultdict[str, list[RuleStatus]] = defaultdict(list)
    for rule in rules:
        tables[rule.book.table_name].append(rule)
    granted: defaultdict[str, Decimal] = defaultdict(Decimal)
    for book in books:
        granted[book.table_name] += book.sums.granted
    groups = []
    for name, members in tables.items():
        written = config.groups.get(name, ())
        book = next((each.book for each in members if not each.is_over), members[0].book)
        amount = (
            _next_amount(book, written[0], config, granted[name]) if written else book.calendar.slot_amount
        )
        groups.append(Group(name, tuple(members), _shares(members, written) if book.basket else (), amount))
    return tuple(sorted(groups, key=lambda group: group.is_over))


def _next_amount(book: Book, rule: Rule, config: Config, granted: Decimal) -> Decimal:
    """A part of a payday, or of a total, is worked out as the engine will."""
    if not (book.calendar.next_slot and (rule.spread or rule.by_end)):
        return book.calendar.slot_amount
    _, release = released(book, plan_of(rule, config, with_jitter=False), book.calendar.next_slot, granted)
    return release.amount + release.earlier if release else ZERO


def _shares(members: Sequence[RuleStatus], written: Sequence[Rule]) -> tuple[Share, ...]:
    """Of the coins that the basket itself has traded, at the last prices."""
    weights = {rule.symbol: round(rule.weight, 12) for rule in written}
    values = [each.value if each.book.traded.filled else ZERO for each in members]
    whole = ZERO if None in values else sum(filter(None, values), ZERO)
    return tuple(
        Share(
            each.book.pair.base,
            round((value or ZERO) / whole, 12) if whole else None,
            weights.get(each.book.symbol),
        )
        for each, value in zip(members, values, strict=True)
    )
