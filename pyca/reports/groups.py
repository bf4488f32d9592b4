"""Rules as their owner thinks of them: a basket is one thing. And what each does next."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo
from decimal import Decimal
from typing import NamedTuple

from pyca import text
from pyca.model import ZERO, Side
from pyca.reports.rule_status import RuleStatus, short_time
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
        steps = [_order_words(rule) for rule in going if rule.open_order]
        if self.next_slot and not all(rule.book.doing.reason_kind is Wait.SAVING_UP for rule in going):
            when = short_time(self.next_slot, zone)
            steps.append(f"{_slot_words(going)} {'on' if self.next_slot > now else 'was due on'} {when}")
        return "; then ".join(steps) or going[0].reason


def _order_words(rule: RuleStatus) -> str:
    book, order = rule.book, rule.open_order
    assert order
    size, price = text.money(order.unbooked, book.pair.base), text.price(order.price, book.pair.quote)
    return f"an order to {book.side} {size} at {price} is open"


def _slot_words(rules: Sequence[RuleStatus]) -> str:
    book = rules[0].book
    amount = book.money(sum((rule.book.calendar.slot_amount for rule in rules), ZERO))
    coins = "" if book.in_coins else f" of {', '.join(rule.book.pair.base for rule in rules)}"
    tilt = (
        ", which its signals may raise or lower,"
        if any(rule.book.doing.pace_reason for rule in rules)
        else ""
    )
    return f"a {'buy' if book.side is Side.BUY else 'sale'} of {amount}{coins}{tilt}"


def groups_of(rules: Sequence[RuleStatus]) -> tuple[Group, ...]:
    """In the order of the ledger, with what is over last."""
    groups = (Group(rule.book.name, (rule,)) for rule in rules)
    return tuple(sorted(groups, key=lambda group: group.is_over))
