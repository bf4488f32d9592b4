"""What order a rule may place now, or the reason why it may not."""

from dataclasses import dataclass, replace
from decimal import Decimal

from pyca import text
from pyca.config.rules import Rule
from pyca.engine.funds import Funds
from pyca.engine.markets import Markets
from pyca.engine.world import Reason, World
from pyca.model import DAY, ZERO, FeeRates, Market, Side
from pyca.rules import ladder
from pyca.rules.book import Book
from pyca.rules.budget import left_of_total

TOO_SMALL = "too_small"
COMPETING = ("limit", "funds", "keep")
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
    cut_by: str = ""

    @property
    def smallest(self) -> Decimal:
        return ladder.smallest_quantity(self.market)

    def cut_to(self, cash: Decimal, unit_cost: Decimal, by: str) -> "Draft":
        quantity = ladder.quantity_for(cash, unit_cost, self.market)
        return replace(self, quantity=quantity, cut_by=by) if quantity < self.quantity else self


class Planner:
    def __init__(self, world: World, markets: Markets, funds: Funds) -> None:
        self._world = world
        self._ledger = world.ledger
        self._markets = markets
        self._funds = funds

    def price(self, book: Book, rule: Rule, step: int) -> Draft | Reason:
        """An order for the whole budget at this step of the ladder, before any guard."""
        market = self._markets.market(book.symbol)
        if not market.accepts_orders:
            return Reason(
                "closed", f"waiting: {book.symbol} takes no orders; Gemini lists it as {market.status}"
            )
        if market.quote not in self._world.config.limits:
            return Reason(
                "config", f"waiting: {book.symbol} is quoted in {market.quote}; add [limits.{market.quote}]"
            )
        if rule.amount.coin not in (None, market.base):
            return Reason(
                "config", f"waiting: `amount` is in {rule.amount.coin}, but {book.symbol} sells {market.base}"
            )
        quote = self._markets.quote(book.symbol)
        best = quote.best(book.side)
        if best is None:
            return Reason(
                "dead", f"waiting: {book.symbol} has no usable quote (bid {quote.bid}, ask {quote.ask})"
            )

        discount = self._world.tilt(rule).discount
        price = ladder.ladder_price(book.side, best, discount, step, rule.steps, market)
        opposite = (
            order.price
            for order in self._ledger.working_orders()
            if (other := self._ledger.books[order.rule_id]).symbol == book.symbol
            and other.side is not book.side
        )
        price = ladder.clear_of(price, book.side, opposite, market)
        if price <= 0:
            return Reason("dead", f"waiting: the price of {book.symbol} is under its smallest step")
        fees = self._markets.fees(book.symbol)
        unit_cost = book.unit_cost(price, fees.maker)
        quantity = ladder.quantity_for(min(book.budget, left_of_total(book, rule)), unit_cost, market)
        is_last = ladder.is_last_step(step, rule.steps, discount)
        return Draft(market, fees, best, price, min(step, rule.steps), is_last, unit_cost, quantity)

    def guard(self, book: Book, rule: Rule, draft: Draft) -> Draft | Reason:
        """Cut the order to what every guard allows. The rule's own working order counts as room."""
        book = book.on_market(draft.market.base, draft.market.quote)
        minimum = book.money(draft.smallest * draft.unit_cost)
        if draft.quantity < draft.smallest:
            if not book.spent and left_of_total(book, rule) < draft.smallest * draft.unit_cost:
                return Reason(
                    "config", f"waiting: `total` is under the market's minimum of {minimum}; raise it"
                )
            message = f"saving up: {book.money(book.budget)} is under the market's minimum of {minimum}"
            return Reason(TOO_SMALL, message, owes=False)
        if rule.max_order is not None:
            draft = draft.cut_to(rule.max_order, draft.unit_cost, "max_order")
            if draft.quantity < draft.smallest:
                return Reason(
                    "config", f"waiting: `max_order` is under the market's minimum of {minimum}; raise it"
                )
            draft = draft.cut_to(
                rule.max_order - self._traded_within_gap(book, rule), draft.unit_cost, "order_gap"
            )
            if draft.quantity < draft.smallest:
                return Reason(
                    "order_gap", "waiting: `max_order` has traded within the last order_gap", owes=False
                )
        if ladder.passes_bound(draft.price, rule):
            relation = "above" if book.side is Side.BUY else "below"
            bound = f"{rule.bound_key} {text.plain(rule.bound or ZERO)}"
            return Reason(
                "bound", f"waiting: the price, {text.plain(draft.price)}, is {relation} {bound}", owes=False
            )
        if reason := self._check_move(book, rule, draft.best):
            return reason
        limited = self._cut_to_limits(book, draft)
        return limited if isinstance(limited, Reason) else self._cut_to_funds(book, limited)

    def _traded_within_gap(self, book: Book, rule: Rule) -> Decimal:
        """Without this, an order that keeps filling in part would be topped up without end."""
        if not rule.order_gap:
            return ZERO
        since = self._world.clock.now() - rule.order_gap
        fills = self._ledger.fills(since=since)
        return sum(
            (book.cost_of(fill) for fill in fills if fill.rule_id == book.id and fill.time > since), ZERO
        )

    def _check_move(self, book: Book, rule: Rule, best: Decimal) -> Reason | None:
        if rule.max_move is None:
            return None
        median = self._markets.median_of_last_day(book.symbol)
        if not median:
            return Reason(
                "no_median", f"waiting: `max_move` needs candles of the last day, and {book.symbol} has none"
            )
        move = book.side.sign * (best - median) / median
        if move < rule.max_move:
            self._world.end_incident("max_move", book.id, "the price is back within max_move", book)
            return None
        message = (
            f"waiting: the price, {text.plain(best)}, is {text.percent(move)} worse than the last day's median "
            f"of {text.plain(median)}, and max_move is {text.percent(rule.max_move)}"
        )
        self._world.begin_incident("max_move", book.id, message, book)
        return Reason("max_move", message, owes=False, routine=True)

    def _cut_to_limits(self, book: Book, draft: Draft) -> Draft | Reason:
        currency = draft.market.quote
        # A recovered book whose market cannot be read has no currency yet; counting it errs on the safe side.
        peers = {
            peer.id: peer
            for peer in self._ledger.books.values()
            if peer.side is book.side
            and (peer.quote == currency if peer.quote else peer.symbol.endswith(currency.lower()))
        }
        held = sum(
            order.unbooked
            * peers[order.rule_id].cash_per_coin(order.price, order.fee_rate or draft.fees.maker)
            for order in self._ledger.working_orders()
            if order.rule_id in peers and order.rule_id != book.id
        )
        now = self._world.exchange_now()
        for key, window, span in _LIMIT_WINDOWS:
            limit: Decimal | None = getattr(self._world.config.limits[currency], key)
            if limit is None:
                continue
            fills = (fill for fill in self._ledger.fills(since=now - window) if fill.time > now - window)
            used = held + sum(
                (peers[fill.rule_id].cash_of(fill) for fill in fills if fill.rule_id in peers), ZERO
            )
            name = f"limits.{currency}.{key}"
            draft = draft.cut_to(limit - used, book.cash_per_coin(draft.price, draft.fees.maker), name)
            if draft.quantity < draft.smallest:
                usage = f"{text.money(used, currency)} of {text.money(limit, currency)}"
                return Reason(
                    "limit", f"waiting for room under {name}: {book.side}s of the last {span} take {usage}"
                )
        return draft

    def _cut_to_funds(self, book: Book, draft: Draft) -> Draft | Reason:
        # Gemini holds a buy's fee at the taker rate, even for a maker order.
        buying = book.side is Side.BUY
        currency = draft.market.quote if buying else draft.market.base
        per_coin = draft.price * (1 + max(draft.fees.taker, draft.fees.maker)) if buying else Decimal(1)
        available = self._funds.available(currency, book, draft.fees)
        needed = draft.quantity * per_coin
        if floor := self._funds.keep(currency):
            draft = draft.cut_to(available - floor, per_coin, "keep")
            if draft.quantity < draft.smallest:
                kept = f"{text.money(available, currency)} is available, and keep is {text.plain(floor)}"
                return Reason("keep", f"waiting: {kept}", owes=False)
            return draft
        if needed <= available:
            others = (other for other in self._ledger.books.values() if other.id != book.id)
            if not any(other.reason_kind == "funds" and other.pays_with == currency for other in others):
                self._world.end_incident("funds", currency, f"{currency} funds cover the orders again")
            return draft
        message = (
            f"{text.money(needed - available, currency)} short: the order needs {text.money(needed, currency)}, "
            f"and {text.money(available, currency)} is available"
        )
        self._world.begin_incident("funds", currency, message, book)
        draft = draft.cut_to(available, per_coin, "the balance")
        return (
            draft
            if draft.quantity >= draft.smallest
            else Reason("funds", f"waiting for funds: {message}", routine=True)
        )
