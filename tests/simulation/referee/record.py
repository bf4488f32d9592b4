"""What really happened: pyca's orders as the exchange has them, and what befell the ledger."""

from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal

from pyca.model import DAY, Side
from tests.simulation.referee.intent import Terms

SKEW = 31  # the engine trusts a clock that is this far off


class BrokenPromise(AssertionError):
    pass


def require(holds, promise, detail):
    if not holds:
        raise BrokenPromise(f"{promise}: {detail}")


@dataclass
class Placement:
    order_id: str
    rule: str  # its first name
    symbol: str
    slot: int
    sent_at: float
    terms: Terms  # as they were then
    known_fee: Decimal
    is_overdue: bool  # it landed after settle_time, which is outside what pyca can promise
    outlived_its_ledger: bool = False
    is_forgotten: bool = False  # its name was not in the config when a ledger was rebuilt


class Record:
    def __init__(self, exchange, intent):
        self.exchange = exchange
        self.intent = intent
        self.placements = {}  # by order id
        self.by_rule = defaultdict(list)
        self.fee_history = [(0, exchange.fees.maker)]
        self.restores = []  # when a backup was restored, or the ledger lost
        self.any_overdue = False
        self.last_fills = {}  # their times, by rule and symbol

    def note_fill(self, trade):
        if placement := self.placements.get(trade.order_id):
            self.last_fills[placement.rule, placement.symbol] = trade.time

    def note_order(self, report, sent_at, edition, is_overdue):
        rule, symbol, slot = self.intent.owner_of(report.client_id)
        terms = edition.terms.get(rule) or self.intent.versions[rule][0]
        # The fee is re-read daily, so any rate of the last day may be the one that was known.
        first = max(n for n, (time, _) in enumerate(self.fee_history) if time <= sent_at - DAY - SKEW)
        known_fee = min(rate for _, rate in self.fee_history[first:])
        placement = Placement(report.order_id, rule, symbol, slot, sent_at, terms, known_fee, is_overdue)
        self.placements[report.order_id] = placement
        self.by_rule[rule].append(placement)
        self.any_overdue |= is_overdue
        return placement

    def note_restore(self, now):
        self.restores.append(now)
        for order in self.live():
            self.of(order).outlived_its_ledger = True
        self.note_unlisted()

    def note_unlisted(self):
        """A new ledger cannot know the orders of a name that is not in the config (docs/reference/state.md)."""
        for placement in self.placements.values():
            is_listed = (placement.rule, placement.symbol) in self.intent.listed
            placement.is_forgotten |= not is_listed and placement.rule not in self.intent.requests

    def was_restored(self, since, until):
        return any(since <= time <= until for time in self.restores)

    def of(self, order_or_trade):
        return self.placements[order_or_trade.order_id]

    def live(self):
        return [order for order in self.exchange.truly_open() if order.order_id in self.placements]

    def trades(self, since=0):
        """pyca's, with those that were reversed."""
        return [trade for trade in self.exchange.true_trades(since) if trade.order_id in self.placements]

    def cash_for(self, order, quantity):
        gross = order.price * quantity
        return gross * (1 + self.of(order).known_fee) if order.side is Side.BUY else gross

    def cash_of(self, trade):
        """A fee that rose while the order rested is outside the promises."""
        return min(self.cash_for(trade, trade.quantity), paid_for(trade))

    def size(self, order):
        """In the unit of its rule's amount."""
        return order.quantity if self.of(order).terms.in_coins else self.cash_for(order, order.quantity)

    def spent(self, trade):
        return trade.quantity if self.of(trade).terms.in_coins else self.cash_of(trade)


def has_fee_in_coin(trade):
    return trade.symbol.upper().startswith(trade.fee_currency)


def paid_for(trade):
    """The cash that a buy took, or the worth of the coins that a sell took."""
    if trade.side is Side.BUY:
        return trade.price * trade.quantity + (0 if has_fee_in_coin(trade) else trade.fee)
    return trade.price * coins_moved(trade)


def coins_moved(trade):
    return trade.quantity - (trade.side.sign * trade.fee if has_fee_in_coin(trade) else 0)
