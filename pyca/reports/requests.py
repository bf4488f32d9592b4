"""Requests for one trade, from the ledger and from the files that the daemon has yet to take in."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, replace
from datetime import tzinfo
from typing import Any

from pyca import text
from pyca.config.settings import Config
from pyca.config.state import StatePaths
from pyca.ledger.requests import Request, RequestFiles
from pyca.model import DAY, Side, exact_arithmetic
from pyca.reports.rule_status import RuleStatus, short_time
from pyca.rules.book import Book, Standing, Sums, Traded
from pyca.rules.requests import book_for

_SHOWN_FOR = 7 * DAY  # after it would have lapsed


def filed_books(paths: StatePaths, config: Config, known: Iterable[Book]) -> list[Book]:
    """As the daemon will open them. Their ids are negative, so that they match nothing in the ledger."""
    taken = {book.calendar.last_slot for book in known if book.is_request}
    return [
        book_for(each, -each.slot, config.pair(each.symbol))
        for each in RequestFiles(paths).read()
        if isinstance(each, Request) and each.slot not in taken
    ]


def is_open(book: Book) -> bool:
    return book.is_request and book.calendar.standing is Standing.ENABLED and not book.asked.outcome


def is_recent(book: Book, now: float) -> bool:
    return book.is_request and now < book.asked.expires_at + _SHOWN_FOR


def in_words(book: Book, zone: tzinfo) -> str:
    asked, is_buy = book.asked, book.side is Side.BUY
    words = f"a {'buy' if is_buy else 'sale'} of {book.money(asked.asked_amount)}"
    if not book.in_coins:
        words += f" of {book.pair.base}"
    if asked.asked_bound:
        words += f" at {text.price(asked.asked_bound, book.pair.quote)} or {'less' if is_buy else 'more'}"
    return f"{words}, which lapses on {short_time(asked.expires_at, zone)}"


def request_document(rule: RuleStatus) -> dict[str, Any]:
    book, asked = rule.book, rule.book.asked
    return {
        "rule": book.label,
        "side": book.side.value,
        "symbol": book.symbol,
        "amount": asked.asked_amount or None,
        "unit": book.unit,
        "price_bound": asked.asked_bound or None,
        "asked_at": text.iso(asked.asked_at or 0),
        "expires_at": text.iso(asked.expires_at) if asked.expires_at else None,
        "spent": book.sums.spent,
        "state": asked.outcome.value or "open",
        "reason": rule.reason,
    }


def as_rules(rules: Sequence[RuleStatus]) -> list[RuleStatus]:
    """The requests on one side of a market, added up as one rule. Sums in different units stay apart."""
    alike: dict[tuple[str, str], list[RuleStatus]] = {}
    for rule in rules:
        alike.setdefault((rule.book.label, rule.unit), []).append(rule)
    return [_together(each) if each[0].book.is_request else each[0] for each in alike.values()]


def foremost_first(rules: Iterable[RuleStatus]) -> list[RuleStatus]:
    return sorted(
        rules, key=lambda rule: (not rule.open_order, rule.is_over, -(rule.book.asked.asked_at or 0))
    )


def _together(requests: Sequence[RuleStatus]) -> RuleStatus:
    def added(records: Iterable[Sums | Traded]) -> Iterable[Any]:
        return map(sum, zip(*map(astuple, records), strict=True))

    lead, books = foremost_first(requests)[0], [each.book for each in requests]
    with exact_arithmetic():
        sums, traded = (
            Sums(*added(book.sums for book in books)),
            Traded(*added(book.traded for book in books)),
        )
    return replace(lead, book=lead.book.having(sums, traded))
