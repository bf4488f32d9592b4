"""Cancelling and placing: the only code that changes anything on the exchange."""

import math
from dataclasses import dataclass, field, replace
from decimal import Decimal

from pyca import text
from pyca.engine.booking import Booking
from pyca.engine.funds import Funds
from pyca.engine.markets import QUOTE_LIFE, Markets
from pyca.engine.planning import COMPETING, TOO_SMALL, Draft, Planner
from pyca.engine.reconcile import Reconciler
from pyca.engine.world import LONGEST_BACKOFF, Backoff, Plan, Reason, World
from pyca.exchange import ClockWrong, ExchangeError, KeyRefused, OutcomeUnknown, Refused, RetryLater
from pyca.ledger.rows import Mark
from pyca.model import MINUTE, OrderRequest, Side
from pyca.rules import ladder
from pyca.rules.book import Book, Order, OrderState
from pyca.rules.budget import left_of_total, oldest_unspent_slot
from pyca.rules.client_ids import new_client_id

_LONGEST_WAIT = MINUTE  # between looks at a price, a limit or a balance
_REJECTED = "rejected"
_OUTDATED = "it was not placed under the rule's present terms"


@dataclass(slots=True)
class _Wait:
    backoff: Backoff = field(default_factory=Backoff)
    ends_on_change_of: tuple[Decimal, Decimal] | None = None  # granted and spent; errors ignore both
    attempts: int = 0  # in a row that ended for the same reason


class Trader:
    def __init__(
        self, world: World, markets: Markets, funds: Funds, booking: Booking, reconciler: Reconciler
    ) -> None:
        self._world = world
        self._ledger = world.ledger
        self._markets = markets
        self._funds = funds
        self._booking = booking
        self._reconciler = reconciler
        self._planner = Planner(world, markets, funds)
        self._waits: dict[int, _Wait] = {}

    def wake(self, book: Book) -> None:
        self._waits.pop(book.id, None)

    def back_off(self, book: Book, reason: Reason) -> None:
        self._wait(book, reason, LONGEST_BACKOFF).ends_on_change_of = None

    def is_resting(self, book: Book) -> bool:
        """Whether it has nothing to do before its next slot."""
        wait = self._waits.get(book.id)
        return wait is not None and wait.backoff.until == math.inf and not self._is_ready(book)

    def queue(self, books: list[Book]) -> list[Book]:
        """Those that should try to place, oldest slot first."""
        idle = [book for book in books if book.id not in self._ledger.working]
        ready = {book.id for book in idle if self._is_ready(book)}
        if not ready:
            return []
        # Room that has just come free must be offered to everyone who has been waiting for it.
        queue = [book for book in idle if book.id in ready or book.reason_kind in COMPETING]
        return sorted(queue, key=lambda book: oldest_unspent_slot(book, *self._world.plans[book.id][:2]))

    def withdraw(self, book: Book, why: str) -> None:
        """Cancel the orders of a rule that has stopped. Those of another copy are left to it."""
        for order in self._ledger.orders_of(book):
            if not (order.learned and book.halted) and self._may_cancel(book, order):
                self._cancel(order, book.step, why)

    def review(self, book: Book, plan: Plan) -> None:
        """Leave the working order where it is, or cancel it so that the remainder can be placed afresh."""
        if not self._is_ready(book):
            return
        order, *others = self._ledger.orders_of(book)
        if others:
            for each in (order, *others):
                self._cancel(each, book.step, "a rule has one order at a time")
        elif order.state is not OrderState.LIVE or not self._is_current(book, plan, order):
            self._cancel(order, book.step, _OUTDATED)
        elif self._world.clock.now() - order.placed_at < plan.rule.reprice_after:
            self._world.explain(book, _resting(book, order, plan))
        else:
            self._reprice(book, plan, *self._ledger.orders_of(book))

    def withdraw_outdated(self, book: Book, plan: Plan) -> None:
        """An edit may have made the order unsafe, so this waits neither for lookups nor for recovery."""
        for order in self._ledger.orders_of(book):
            # A learned order gets its full hearing once recovery has given it a budget.
            is_unheard = order.learned and not order.terms
            is_outdated = (
                ladder.passes_bound(order.price, plan.rule) if is_unheard else order.terms != plan.terms
            )
            if is_outdated and order.state is not OrderState.UNKNOWN and self._may_cancel(book, order):
                self._cancel(order, book.step, _OUTDATED)

    def _may_cancel(self, book: Book, order: Order) -> bool:
        """The first try goes at once. Only repeats back off."""
        return order.state is OrderState.LIVE or self._is_ready(book)

    def _is_current(self, book: Book, plan: Plan, order: Order) -> bool:
        """Whether it fits the rule's present terms. A learned order is adopted if the rule could place it now."""
        if order.learned and not order.terms and order.state is OrderState.LIVE:
            draft = self._planner.price(book, plan.rule, book.step)
            if isinstance(draft, Draft) and book.held_by(order) <= min(
                book.budget, left_of_total(book, plan.rule)
            ):
                unit_cost = book.unit_cost(order.price, order.fee_rate)
                draft = replace(draft, price=order.price, unit_cost=unit_cost, quantity=order.unbooked)
                if self._planner.guard(book, plan.rule, draft) == draft:
                    order = self._ledger.save_order(replace(order, terms=plan.terms))
        return order.terms == plan.terms

    def place(self, book: Book, plan: Plan) -> None:
        # The price often moves between a quote and the order. One more try keeps the rule's turn in the queue.
        if self._try_placing(book, plan) == _REJECTED and self._waits[book.id].attempts == 1:
            self._try_placing(self._ledger.books[book.id], plan)

    def _try_placing(self, book: Book, plan: Plan) -> str:
        """Returns the kind of reason that the rule is left with."""
        draft = self._draft(book, plan)
        if isinstance(draft, Draft):
            revision, drafted_at = self._ledger.revision, self._world.clock.monotonic()
            self._reconciler.sweep()
            book = self._ledger.books[book.id]
            if book.halted or book.id in self._ledger.working:
                return ""
            if revision != self._ledger.revision or self._world.clock.monotonic() - drafted_at > QUOTE_LIFE:
                draft = self._draft(book, plan)
        if isinstance(draft, Draft):
            self._send(self._ledger.books[book.id], plan, draft)
        elif draft.kind == TOO_SMALL:
            self._rest(book, plan, draft)
        else:
            self._wait(book, draft)
        return self._ledger.books[book.id].reason_kind

    def _is_ready(self, book: Book) -> bool:
        wait = self._waits.get(book.id)
        if wait is None or self._world.clock.monotonic() >= wait.backoff.until:
            return True
        if wait.backoff.until == math.inf and book.id in self._ledger.working:
            return True  # an order has turned up late
        return wait.ends_on_change_of not in (None, (book.granted, book.spent))

    def _wait(self, book: Book, reason: Reason, longest: float = _LONGEST_WAIT) -> _Wait:
        wait = self._waits.setdefault(book.id, _Wait())
        wait.attempts = wait.attempts + 1 if reason.kind == self._ledger.books[book.id].reason_kind else 1
        wait.backoff.extend(self._world, longest)
        wait.ends_on_change_of = (book.granted, book.spent)
        self._world.explain(book, reason)
        return wait

    def _rest(self, book: Book, plan: Plan, reason: Reason) -> None:
        """Too little budget for an order: nothing more can happen until the books change."""
        if book.step != 1:
            self._ledger.save_book(replace(self._ledger.books[book.id], step=1))
        if book.budget * 100 < plan.rule.amount.value:
            reason = Reason("idle", "up to date", owes=False, routine=True)
        if book.budget < 0:
            reason = Reason(
                "repaying", f"later slots repay an excess of {book.money(-book.budget)}", owes=False
            )
        elif not book.last_slot:
            reason = Reason("idle", "not begun", owes=False, routine=True)
        coming = f"; the next slot is at {self._world.local_time(book.next_slot)}" if book.next_slot else ""
        pace = f" (last slot: {book.pace_reason})" if book.pace_reason else ""
        self._world.explain(book, reason._replace(message=reason.message + coming + pace))
        self._waits[book.id] = _Wait(Backoff(until=math.inf), (book.granted, book.spent))

    def _draft(self, book: Book, plan: Plan) -> Draft | Reason:
        if book.budget <= 0:
            return Reason(TOO_SMALL, "")
        draft = self._planner.price(book, plan.rule, book.step)
        if isinstance(draft, Reason):
            return draft
        opens_at = (book.last_completed_at or -math.inf) + plan.rule.order_gap
        if plan.rule.order_gap and draft.quantity >= draft.smallest and self._world.clock.now() < opens_at:
            return Reason(
                "order_gap", f"waiting until {self._world.local_time(opens_at)}, for order_gap", owes=False
            )
        return self._planner.guard(book, plan.rule, draft)

    def _reprice(self, book: Book, plan: Plan, order: Order) -> None:
        step = min(order.step + 1, plan.rule.steps)
        draft = self._planner.price(book, plan.rule, step)
        if isinstance(draft, Reason):
            self._wait(book, draft)  # With no market to move it to, the order is best left where it is.
        elif not draft.is_last_step or ladder.is_worse(draft.price, order.price, book.side):
            stale = text.duration(plan.rule.reprice_after)
            self._cancel(
                order, step, f"unfilled after {stale}, with the best price at {text.plain(draft.best)}"
            )
        elif self._would_grow(book, plan, order, draft):
            self._cancel(order, step, "more budget joins it")
        else:
            self._wait(book, _resting(book, order, plan), min(plan.rule.reprice_after, _LONGEST_WAIT))

    def _would_grow(self, book: Book, plan: Plan, order: Order, draft: Draft) -> bool:
        worthwhile = order.unbooked + draft.smallest
        if draft.quantity < worthwhile:
            return False
        guarded = self._planner.guard(book, plan.rule, draft)
        return isinstance(guarded, Draft) and guarded.quantity >= worthwhile

    def _cancel(self, order: Order, next_step: int, why: str) -> None:
        book = self._ledger.books[order.rule_id]
        if order.order_id is None or order.state is OrderState.UNKNOWN:
            if book.reason_kind != "unknown":  # if it is, the reason already has the cause
                self._world.explain(book, _unknown(order))
            return
        if order.state is OrderState.LIVE:
            with self._ledger.transaction():
                order = self._ledger.save_order(replace(order, state=OrderState.CANCELLING))
                self._ledger.save_book(replace(book, step=next_step))
                self._world.tell("cancel", f"cancelling the order at {text.plain(order.price)}: {why}", book)
        problem = "Gemini still lists it"
        if order.state is OrderState.CANCELLING:
            try:
                self._booking.take_report(order, self._world.exchange.cancel(str(order.order_id)))
            except (KeyRefused, ClockWrong):
                raise
            except ExchangeError as error:
                problem = str(error)
            order = self._ledger.order(order.client_id) or order
            if order.state is OrderState.CLOSING:
                self._reconciler.look_up(order)
                order = self._ledger.order(order.client_id) or order

        if order.state is OrderState.CLOSING:
            self._world.explain(
                book, Reason("closing", f"waiting for Gemini to list the fills of order {order.order_id}")
            )
        elif order.state.is_working:
            message = f"waiting until the cancel of order {order.order_id} is confirmed: {problem}"
            self._wait(self._ledger.books[book.id], Reason("cancelling", message))
        else:
            self._markets.forget_quote(book.symbol)  # the best price may have been this very order
            self.wake(book)

    def _send(self, book: Book, plan: Plan, draft: Draft) -> None:
        now = self._world.checked_now()
        client_id = new_client_id(book.name, book.last_slot or 0, self._world.random)
        order = Order(
            client_id,
            book.id,
            draft.price,
            draft.quantity,
            draft.fees.maker,
            now,
            step=draft.step,
            terms=plan.terms,
        )
        # Committed first, so that a crash below leaves an id to look up. If this fails, nothing is sent.
        with self._ledger.transaction():
            if (on_market := book.on_market(draft.market.base, draft.market.quote)) is not book:
                book = self._ledger.save_book(on_market)
            self._ledger.save_order(order)
            self._ledger.save_mark(Mark(book.symbol, draft.best, now))
        try:
            report = self._world.exchange.place(
                OrderRequest(client_id, book.symbol, book.side, draft.price, draft.quantity)
            )
        except OutcomeUnknown as error:
            # It may have filled. Only lookups may decide: sending again could trade twice.
            self._reconciler.doubt(order)
            self._world.explain(book, _unknown(order, f" ({error})"))
        except (Refused, RetryLater) as error:
            self._booking.write_off(order)
            if isinstance(error, KeyRefused | RetryLater):
                raise
            self._markets.forget(book.symbol)
            self.back_off(book, Reason("refused", f"Gemini refused the order, which is tried again: {error}"))
        else:
            with self._ledger.transaction():
                self._booking.take_report(order, report)
                if report.is_live or report.executed:
                    self._announce(book, plan, order, draft)
            if not (report.is_live or report.executed):
                self._markets.forget(book.symbol)
                message = f"Gemini cancelled the order at once ({report.reason}); it is tried again on a fresh quote"
                self._wait(book, Reason(_REJECTED, message)).ends_on_change_of = None

    def _announce(self, book: Book, plan: Plan, order: Order, draft: Draft) -> None:
        self.wake(book)
        self._world.end_incident("key", "role", "the key can trade now", alert=True)
        side_of_book = "bid" if book.side is Side.BUY else "ask"
        away = abs(draft.price / draft.best - 1)
        where = (
            f"{text.percent(round(away, 5))} from the {side_of_book}, step {draft.step} of {plan.rule.steps}"
        )
        message = (
            f"placed a {book.side} of {text.plain(order.quantity)} {book.base} at {text.plain(order.price)} "
            f"({where if away else f'the {side_of_book}'})"
            + (f", cut to {draft.cut_by}" if draft.cut_by else "")
        )
        self._world.tell("placed", message, book)
        self._world.explain(book, _resting(book, order, plan))
        if book.side is Side.BUY:
            self._funds.warn_if_low(book.quote, book.held_by(order))


def _resting(book: Book, order: Order, plan: Plan) -> Reason:
    step = f", step {order.step} of {plan.rule.steps}" if plan.rule.discount else ""
    pace = f" ({book.pace_reason})" if book.pace_reason else ""
    message = f"a {book.side} of {text.plain(order.unbooked)} {book.base} rests at {text.plain(order.price)}{step}{pace}"
    return Reason("resting", message, routine=True)


def _unknown(order: Order, cause: str = "") -> Reason:
    message = f"order {order.client_id} got no clear answer{cause}; this rule sends nothing until Gemini shows its fate"
    return Reason("unknown", message)
