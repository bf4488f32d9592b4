"""A request for one trade. It has a book of its own, and trades as a rule with a single slot."""

from dataclasses import dataclass
from decimal import Decimal

from pyca.config.fields import SlotAmount
from pyca.config.rules import BuyRule, SellRule
from pyca.config.settings import Config
from pyca.currencies import Pair
from pyca.model import DAY, ZERO, Side
from pyca.rules.book import Asked, Book, Calendar, Outcome, Recovery, Standing, Sums, request_label
from pyca.rules.plans import Plan, plan_of


@dataclass(frozen=True, slots=True)
class Request:
    slot: int  # a second that no other request has; its orders carry it
    side: Side
    symbol: str
    amount: Decimal
    asked_at: float
    expires_at: float
    in_coins: bool = False
    bound: Decimal | None = None

    @property
    def label(self) -> str:
        return request_label(self.side, self.symbol)


def book_for(request: Request, book_id: int, pair: Pair) -> Book:
    book = _empty_book(book_id, request.side, request.symbol, pair, request.slot, request.in_coins)
    return book.having(
        Asked(request.asked_at, request.amount, request.bound or ZERO, request.expires_at),
        Sums(granted=request.amount, budget=request.amount),
    )


def learned_book(book_id: int, side: Side, symbol: str, pair: Pair, slot: int, *, is_open: bool) -> Book:
    """For a request that only its orders tell of. What it asked for is not known, so it can only end."""
    book = _empty_book(book_id, side, symbol, pair, slot, False)
    return book.having(Asked(slot, outcome=Outcome.RESTORED if is_open else Outcome.DONE))


def _empty_book(book_id: int, side: Side, symbol: str, pair: Pair, slot: int, in_coins: bool) -> Book:
    return Book(book_id, f"{request_label(side, symbol)}@{slot}", side, symbol, pair, in_coins).having(
        Calendar(Standing.ENABLED, begins_at=slot, last_slot=slot, accrued_to=slot),
        Recovery(history_read=True),
    )


def plan_for(book: Book, config: Config) -> Plan:
    asked = book.asked
    rule = (BuyRule if book.side is Side.BUY else SellRule).model_construct(
        name=book.label,
        symbol=book.symbol,
        amount=SlotAmount(asked.asked_amount, book.pair.base if book.in_coins else None),
        every=DAY,
        total=asked.asked_amount,
        bound=asked.asked_bound or None,
    )
    return plan_of(rule, config)
