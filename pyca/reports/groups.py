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
from pyca.ledger.reader import LedgerReader
from pyca.model import ZERO, Side
from pyca.reports.next_slot import NextSum, next_sum
from pyca.reports.requests import foremost_first, in_words
from pyca.reports.rule_status import RuleStatus, short_time
from pyca.rules.book import Book
from pyca.rules.waits import Wait


class Share(NamedTuple):
    """One coin of a basket. Both figures are fractions."""

    coin: str
    share: Decimal | None  # of the worth of the basket's coins; None until they all have a price
    weight: Decimal | None  # None if the config no longer lists it


@dataclass(frozen=True, slots=True)
class Group:
    """A plain rule, a basket or the requests on one side of a market."""

    name: str
    rules: tuple[RuleStatus, ...]
    shares: tuple[Share, ...]
    next_sum: NextSum

    @property
    def is_over(self) -> bool:
        return all(rule.is_over for rule in self.rules)

    @property
    def next_slot(self) -> float | None:
        return min((rule.next_slot for rule in self.rules if rule.next_slot), default=None)

    def next_step(self, zone: tzinfo, now: float) -> str:
        going = [rule for rule in self.rules if not rule.is_over]
        if self.rules[0].book.is_request:
            return "; and ".join(_request_words(rule, zone) for rule in going) or self.rules[0].reason
        if not going:
            return self.rules[0].book.doing.reason or self.rules[0].state
        if all(rule.state in ("paused", "halted") for rule in going):
            return f"nothing while it is {going[0].state}"
        orders = [order_words(rule) for rule in going if rule.open_order]
        steps = [", and ".join(orders)] if orders else []
        if self.next_slot and not all(rule.book.doing.reason_kind is Wait.SAVING_UP for rule in going):
            when = f"{'on' if self.next_slot > now else 'was due on'} {short_time(self.next_slot, zone)}"
            steps.append(_slot_words(going, self.next_sum, when))
        return "; then ".join(steps) or going[0].reason


def order_words(rule: RuleStatus) -> str:
    book, order = rule.book, rule.open_order
    assert order
    size, price = text.money(order.unbooked, book.pair.base), text.price(order.price, book.pair.quote)
    return f"an order to {book.side} {size} at {price} is open"


def _request_words(rule: RuleStatus, zone: tzinfo) -> str:
    return in_words(rule.book, zone) + (f"; {order_words(rule)}" if rule.open_order else "")


def _slot_words(rules: Sequence[RuleStatus], sums: NextSum, when: str) -> str:
    book = rules[0].book
    words = f"a {'buy' if book.side is Side.BUY else 'sale'}"
    if sums.amount:
        words += f" of {book.money(sums.amount)}"
    if not (book.in_coins and sums.amount):
        trading = [rule for rule in rules if rule.state not in ("paused", "halted")]
        words += f" of {', '.join(rule.book.pair.base for rule in trading)}"
    if sums.amount != sums.usual:
        usual = f"in place of the usual {book.money(sums.usual)}"
        return f"{words if sums.amount else 'nothing'} {when}, {usual}, if its signals stay as they last were"
    return f"{words} {when}{', which its signals may change' if sums.is_tilted else ''}"


def groups_of(
    rules: Sequence[RuleStatus], config: Config, books: Iterable[Book], ledger: LedgerReader
) -> tuple[Group, ...]:
    """In the order of the ledger, with what is over last. `books` is all of them, removed ones too."""
    tables: defaultdict[str, list[RuleStatus]] = defaultdict(list)
    for rule in rules:
        tables[rule.book.table_name].append(rule)
    families: defaultdict[str, list[Book]] = defaultdict(list)
    for book in books:
        families[book.table_name].append(book)
    groups, all_written = [], config.groups
    for name, members in tables.items():
        written = all_written.get(name, ())
        shares = _shares(members, written) if members[0].book.basket else ()
        ordered = foremost_first(members) if members[0].book.is_request else members
        groups.append(Group(name, tuple(ordered), shares, next_sum(written, families[name], config, ledger)))
    return tuple(sorted(groups, key=lambda group: group.is_over))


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
