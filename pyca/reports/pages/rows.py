"""One row for each rule, basket or one-off trade: how it is doing, at a glance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pyca import text
from pyca.config.settings import Config
from pyca.events import Trouble
from pyca.model import DAY, HOUR, MINUTE, ZERO, Side
from pyca.reports import plan
from pyca.reports.groups import Group
from pyca.reports.needs import Need, NeedKind
from pyca.reports.pages.cards import Card, Cards
from pyca.reports.status import Status
from pyca.rules.waits import Wait

_OF_THE_DAEMON = (NeedKind.STOPPED, NeedKind.HUNG, NeedKind.TROUBLE)


class Badge(NamedTuple):
    tone: str  # going, waiting, alarm or over
    words: str


@dataclass(frozen=True, slots=True)
class Row:
    group: Group
    badge: Badge
    plan: str
    next_step: str
    traded: str
    cards: list[Card]  # none for one-off trades, which are only listed


def row_of(group: Group, cards: Cards) -> Row:
    found, book = cards.found, group.rules[0].book
    shown = [] if book.is_request else [cards.of(rule) for rule in group.rules]
    cash = sum((rule.cash for rule in group.rules), ZERO)
    needs = [need for need in found.needs if _holds_up(need, group)]
    return Row(
        group,
        _badge(group, needs, found),
        _plan(group, shown, cards.config),
        _next_step(group, needs, found),
        f"{text.money(cash, book.pair.quote)} {'paid' if book.side is Side.BUY else 'received'}",
        shown,
    )


def _plan(group: Group, shown: Sequence[Card], config: Config) -> str:
    book = group.rules[0].book
    if book.is_request:
        count = text.counted(len(group.rules), f"one-off {'buy' if book.side is Side.BUY else 'sale'}")
        return f"{count} of {book.pair.base}"
    if planned := next((card.planned for card in shown if card.planned), None):
        return plan.table_headline(planned, config)
    return f"{book.side} {text.listed([rule.book.symbol for rule in group.rules])}"


def _next_step(group: Group, needs: Sequence[Need], found: Status) -> str:
    if own := next((need for need in needs if need.rule and isinstance(need.kind, Wait)), None):
        return own.message if own.rule == group.name else f"{own.rule}: {own.message}"
    return ("" if group.is_over else "Next: ") + group.next_step(found.zone, found.now)


def _holds_up(need: Need, group: Group) -> bool:
    if need.rule:
        return need.rule in (group.name, *(rule.book.name for rule in group.rules))
    if need.kind in _OF_THE_DAEMON:
        return not group.is_over
    return any(rule.book.doing.reason_kind is need.kind for rule in group.rules)


def _badge(group: Group, needs: Sequence[Need], found: Status) -> Badge:
    """Green only while nothing holds it up."""
    faults = [need for need in needs if not need.is_asked_for]
    if stops := [need for need in faults if not isinstance(need.kind, Trouble)]:
        return Badge("alarm", _part(group, stops) + "not trading" + _age(stops[0].since, found.now))
    if faults:
        return Badge("alarm", "needs you" + _age(faults[0].since, found.now))
    if needs:
        state = "paused" if all(rule.paused for rule in group.rules) else "waiting"
        return Badge("waiting", _part(group, needs) + state + _age(needs[0].since, found.now))
    return Badge("over", group.rules[0].state) if group.is_over else Badge("going", "on plan")


def _part(group: Group, needs: Sequence[Need]) -> str:
    """How many of a basket's coins are held up, unless all are."""
    members = [rule.book.name for rule in group.rules if not rule.is_over]
    held = {need.rule for need in needs}
    return f"{len(held)} of {len(members)} " if held < set(members) else ""


def _age(since: float | None, now: float) -> str:
    """In one unit, to fit a badge."""
    seconds = 0 if since is None else now - since
    whole = next((seconds // unit * unit for unit in (DAY, HOUR, MINUTE) if seconds >= unit), 0)
    return f", {text.duration(whole)}" if whole else ""
