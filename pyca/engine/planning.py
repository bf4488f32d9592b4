"""What order a rule may place now, or the reason why it may not."""

import math
from dataclasses import dataclass, replace
from decimal import Decimal

from pyca.config.rules import Rule
from pyca.engine.funds import Funds
from pyca.engine.markets import Markets, MarketTrouble
from pyca.engine.owner import Owner
from pyca.engine.words import Reason, alarms, reasons
from pyca.engine.world import World
from pyca.events import Trouble
from pyca.exchange import UnreadableBalance
from pyca.model import DAY, ZERO, FeeRates, Market
from pyca.rules import ladder
from pyca.rules.book import Book
from pyca.rules.plans import Plan
from pyca.rules.shares import is_dust
from pyca.rules.waits import Wait

_LIMIT_WINDOWS = (("per_day", DAY, "24 hours"), ("per_month", 30 * DAY, "30 days"))


@dataclass(frozen=True, slots=True)
class Draft:
    market: Market
    fees: FeeRates
    best: Decimal
    price: Decimal
    step: int
    is_last_step: bool
    unit_cost: Decimal
    quantity: Decimal
    cut_by: str | None = None

    @property
    def smallest(self) -> Decimal:
        return ladder.smallest_quantity(self.market, self.price)

    @property
    def is_too_small(self) -> bool:
        return self.quantity < self.smallest

    def cut_to(self, cash: Decimal, unit_cost: Decimal, by: str) -> "Draft":
        quantity = ladder.quantity_for(cash, unit_cost, self.market)
        return replace(self, quantity=quantity, cut_by=by) if quantity < self.quantity else self


class Planner:
    def __init__(self, world: World, owner: Owner, markets: Markets, funds: Funds) -> None:
        self._world = world
        self._ledger = world.ledger
        self._owner = owner
        self._markets = markets
        self._funds = funds

    def draft(self, book: Book, plan: Plan) -> Draft | Reason:
        """The rule's next order."""
        rule, budget = plan.rule, book.sums.budget
        if budget <= 0:
            return reasons.Repaying() if budget else reasons.Idle()
        has_nothing_to_hold_up = is_dust(budget, plan.share) and budget < book.minimum
        try:
            draft = self.price(book, rule, book.progress.step)
        except MarketTrouble:
            if has_nothing_to_hold_up:
                return reasons.Idle()
            raise
        if isinstance(draft, Reason):
            return reasons.Idle() if has_nothing_to_hold_up else draft
        opens_at = (book.progress.last_completed_at or -math.inf) + rule.order_gap
        if rule.order_gap and not draft.is_too_small and self._world.now() < opens_at:
            return reasons.InOrderGap(opens_at)
        return self.guard(book, rule, draft)

    def price(self, book: Book, rule: Rule, step: int) -> Draft | Reason:
        """An order for the whole budget at this step of the ladder, before any guard."""
        market = self._markets.market(book.symbol)
        if not market.accepts_orders:
            return reasons.MarketClosed(market)
        if market.quote not in self._world.config.limits:
            return reasons.NoLimit(market.quote)
        if rule.amount.coin and rule.amount.coin != market.base:
            return reasons.WrongCoin(rule.amount.coin, market.base)
        quote = self._markets.quote(book.symbol)
        best = quote.best(book.side)
        if best is None:
            return reasons.NoQuote(quote)

        discount = self._world.tilt(rule).discount
        price = ladder.ladder_price(book.side, best, discount, step, rule.steps, market)
        opposite = (
            order.price
            for order in self._ledger.working_orders()
            if (other := self._ledger.books[order.rule_id]).symbol == book.symbol
            and other.side is not book.side
            and order.price  # unknown, if it was seen only in an unreadable row
        )
        price = ladder.clear_of(price, book.side, opposite, market)
        if price <= 0:
            return reasons.PriceUnderStep()
        fees = self._markets.fees(book.symbol)
        unit_cost = book.unit_cost(price, fees.maker)
        cash = self._world.spendable(book) - ladder.rounding_room(market, book.side)
        quantity = ladder.quantity_for(cash, unit_cost, market)
        is_last = ladder.is_last_step(step, rule.steps, discount)
        return Draft(market, fees, best, price, min(step, rule.steps), is_last, unit_cost, quantity)

    def guard(self, book: Book, rule: Rule, draft: Draft) -> Draft | Reason:
        """Cut the order to what every guard allows. The rule's own working order counts as room."""
        book = book.on_market(draft.market.pair)
        minimum = draft.smallest * draft.unit_cost + ladder.rounding_room(draft.market, book.side)
        if draft.is_too_small:
            if rule.total is not None and rule.total < minimum and not book.sums.used:
                return reasons.KeyUnderMinimum("total", minimum)
            if is_dust(book.sums.budget, self._world.plans[book.id].share) or not book.calendar.last_slot:
                return reasons.Idle()
            return reasons.SavingUp(minimum)
        if rule.max_order is not None:
            draft = draft.cut_to(rule.max_order, draft.unit_cost, "max_order")
            if draft.is_too_small:
                return reasons.KeyUnderMinimum("max_order", minimum)
            draft = draft.cut_to(
                rule.max_order - self._traded_within_gap(book, rule), draft.unit_cost, "order_gap"
            )
            if draft.is_too_small:
                return reasons.MaxOrderTraded()
        if rule.bound and ladder.passes_bound(draft.price, rule):
            return reasons.PastBound(draft.price, rule.bound)
        if reason := self._check_move(book, rule, draft.best):
            return reason
        limited = self._cut_to_limits(book, draft)
        return limited if isinstance(limited, Reason) else self._cut_to_funds(book, limited)

    def _traded_within_gap(self, book: Book, rule: Rule) -> Decimal:
        """Without this, an order that keeps filling in part would be topped up without end."""
        if not rule.order_gap:
            return ZERO
        since = self._world.now() - rule.order_gap
        fills = self._ledger.fills(since=since)
        return sum(
            (book.cost_of(fill) for fill in fills if fill.rule_id == book.id and fill.time > since), ZERO
        )

    def _check_move(self, book: Book, rule: Rule, best: Decimal) -> Reason | None:
        if rule.max_move is None:
            return None
        median = self._markets.median_of_last_day(book.symbol)
        if not median:
            return reasons.NoMedian()
        move = book.side.sign * (best - median) / median
        if move < rule.max_move:
            self._owner.end(Trouble.MAX_MOVE, book.id, book)
            return None
        moved = alarms.PriceMoved(best, median, move, rule.max_move, book)
        self._owner.begin(moved, book.id, book)
        return reasons.PastMaxMove(moved)

    def _cut_to_limits(self, book: Book, draft: Draft) -> Draft | Reason:
        currency = book.pair.quote
        peers = {
            peer.id: peer
            for peer in (self._ledger.books | {book.id: book}).values()
            if peer.side is book.side and peer.pair.quote == currency
        }
        held = sum(
            order.unbooked
            * peers[order.rule_id].cash_per_coin(order.price, order.fee_rate or draft.fees.maker)
            for order in self._ledger.working_orders()
            if order.rule_id in peers and order.rule_id != book.id
        )
        now = self._world.exchange_now()
        has_write_offs = any(peer.sums.written_off for peer in peers.values())
        for key, window, span in _LIMIT_WINDOWS:
            limit: Decimal | None = getattr(self._world.config.limits[currency], key)
            if limit is None:
                continue
            fills = (fill for fill in self._ledger.fills(since=now - window) if fill.time > now - window)
            used = held + sum(
                (peers[fill.rule_id].cash_of(fill) for fill in fills if fill.rule_id in peers), ZERO
            )
            for order in self._ledger.written_off(since=now - window) if has_write_offs else ():
                if order.rule_id in peers and order.is_dormant:
                    used += order.unbooked * peers[order.rule_id].cash_per_coin(order.price, order.fee_rate)
            name = f"limits.{currency}.{key}"
            draft = draft.cut_to(limit - used, book.cash_per_coin(draft.price, draft.fees.maker), name)
            if draft.is_too_small:
                return reasons.AtLimit(name, span, used, limit)
        return draft

    def _cut_to_funds(self, book: Book, draft: Draft) -> Draft | Reason:
        currency = book.pays_with
        per_coin = self._funds.hold_per_coin(book.side, draft.price, draft.fees)
        try:
            available = self._funds.available(book, draft.fees)
        except UnreadableBalance as error:
            return reasons.BalanceUnreadable(error)
        needed = draft.quantity * per_coin
        if floor := self._funds.keep(currency):
            draft = draft.cut_to(available - floor, per_coin, "keep")
            return reasons.AtKeep(available, floor) if draft.is_too_small else draft
        if needed <= available:
            others = (other for other in self._ledger.books.values() if other.id != book.id)
            if not any(
                other.doing.reason_kind is Wait.FUNDS and other.pays_with == currency for other in others
            ):
                self._owner.end(Trouble.FUNDS, currency)
            return draft
        shortfall = alarms.Shortfall(currency, needed, available)
        self._owner.begin(shortfall, currency, book)
        draft = draft.cut_to(available, per_coin, "the balance")
        return reasons.OutOfFunds(shortfall) if draft.is_too_small else draft
