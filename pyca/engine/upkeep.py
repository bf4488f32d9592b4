"""Looking after a working order: leaving it be, or cancelling it so that the rest can be placed afresh."""

import math
from dataclasses import replace

from pyca.engine.booking import Booking
from pyca.engine.doubts import Doubts
from pyca.engine.markets import Markets
from pyca.engine.owner import Owner
from pyca.engine.planning import Draft, Planner
from pyca.engine.reconcile import Reconciler
from pyca.engine.waiting import Waiting
from pyca.engine.words import Reason, notices, reasons
from pyca.engine.world import World
from pyca.exchange import ClockWrong, ExchangeError, KeyRefused
from pyca.rules import ladder
from pyca.rules.book import Book
from pyca.rules.budget import is_lowered
from pyca.rules.orders import News, Order, OrderState
from pyca.rules.plans import Plan
from pyca.rules.waits import Wait


class Upkeep:
    def __init__(
        self,
        world: World,
        owner: Owner,
        waiting: Waiting,
        markets: Markets,
        planner: Planner,
        booking: Booking,
        reconciler: Reconciler,
        doubts: Doubts,
    ) -> None:
        self._world = world
        self._ledger = world.ledger
        self._owner = owner
        self._waiting = waiting
        self._markets = markets
        self._planner = planner
        self._booking = booking
        self._reconciler = reconciler
        self._doubts = doubts

    def withdraw(self, book: Book, state: Wait) -> None:
        """Cancel the orders of a rule that has stopped. Those of another copy are left to it."""
        for order in self._ledger.orders_of(book):
            if not (order.learned and book.control.halted) and self._may_cancel(book, order):
                self._cancel(notices.CancelAsStopped(order, state), book.progress.step)

    def withdraw_outdated(self, book: Book, plan: Plan) -> None:
        """An edit may have made the order unsafe, so this waits neither for lookups nor for recovery."""
        for order in self._ledger.orders_of(book):
            # An order found in recovery is checked against the rest of its rule once it has a budget.
            is_outdated = (
                ladder.passes_bound(order.price, plan.rule) if order.is_unchecked else not plan.covers(order)
            )
            if is_lowered(book, plan.rule) and not (order.is_unchecked and self._world.is_recovering):
                is_outdated = True
            if is_outdated and order.state is not OrderState.UNKNOWN and self._may_cancel(book, order):
                self._cancel(notices.CancelAsOutdated(order), book.progress.step)

    def review(self, book: Book, plan: Plan) -> None:
        if not self._waiting.is_ready(book):
            return
        order, *others = self._ledger.orders_of(book)
        doubt = self._doubt_about(order)
        if others:
            for each in (order, *others):
                self._cancel(notices.CancelAsSecond(each), book.progress.step)
        elif order.state is not OrderState.LIVE or not plan.covers(order := self._checked(book, plan, order)):
            self._cancel(notices.CancelAsOutdated(order), book.progress.step)
        elif self._world.now() - order.placed_at < plan.rule.reprice_after:
            self._owner.explain(book, doubt or reasons.Resting(order, plan.rule))
        elif doubt:
            self._cancel(notices.CancelAsMissing(order), book.progress.step)  # its reply may tell the fate
        else:
            self._reprice(book, plan, order)

    def next_review(self, book: Book, plan: Plan) -> float:
        """The time before which `review` would do nothing, unless the order fills."""
        order, *others = self._ledger.orders_of(book)
        is_settled = not others and order.state is OrderState.LIVE and plan.covers(order)
        return order.placed_at + plan.rule.reprice_after if is_settled else -math.inf

    def _doubt_about(self, order: Order) -> Reason | None:
        """For an accepted order that has left the open ones, and whose lookups fail."""
        doubt = self._doubts.of(order)
        return reasons.OrderUnknown(order, doubt.answer) if order.doubted_at and doubt.fruitless else None

    def _may_cancel(self, book: Book, order: Order) -> bool:
        """The first try goes at once. Only repeats back off."""
        return order.state is OrderState.LIVE or self._waiting.is_ready(book)

    def _checked(self, book: Book, plan: Plan, order: Order) -> Order:
        """An order found in recovery is given the rule's terms, if the rule could place it now."""
        if order.is_unchecked:
            draft = self._planner.price(book, plan.rule, book.progress.step)
            room = self._world.spendable(book)
            if isinstance(draft, Draft) and book.held_by(order) <= room:
                unit_cost = book.unit_cost(order.price, order.fee_rate)
                draft = replace(draft, price=order.price, unit_cost=unit_cost, quantity=order.unbooked)
                if self._planner.guard(book, plan.rule, draft) == draft:
                    return self._ledger.save_order(replace(order, terms=plan.terms))
        return order

    def _reprice(self, book: Book, plan: Plan, order: Order) -> None:
        step = min(order.step + 1, plan.rule.steps)
        draft = self._planner.price(book, plan.rule, step)
        if isinstance(draft, Reason):
            self._waiting.wait(book, draft)  # with no market to move it to, the order is best left be
        elif not draft.is_last_step or ladder.is_worse(draft.price, order.price, book.side):
            self._cancel(notices.CancelAsStale(order, plan.rule.reprice_after, draft.best), step)
        elif self._would_grow(book, plan, order, draft):
            self._cancel(notices.CancelToGrow(order), step)
        else:
            self._waiting.wait(book, reasons.Resting(order, plan.rule), plan.rule.reprice_after)

    def _would_grow(self, book: Book, plan: Plan, order: Order, draft: Draft) -> bool:
        worthwhile = order.unbooked + draft.smallest
        if draft.quantity < worthwhile:
            return False
        guarded = self._planner.guard(book, plan.rule, draft)
        return isinstance(guarded, Draft) and guarded.quantity >= worthwhile

    def _cancel(self, cancel: notices.Cancel, next_step: int) -> None:
        order = cancel.order
        book = self._ledger.books[order.rule_id]
        if order.order_id is None or order.state is OrderState.UNKNOWN:
            answer, kind = self._doubts.of(order).answer, book.doing.reason_kind
            # Without a newer answer, the reason already has the cause.
            if kind is not Wait.UNCLEAR_REFUSAL and (answer or kind is not Wait.UNKNOWN):
                self._waiting.wait(book, reasons.OrderUnknown(order, answer))
            return
        if order.state is OrderState.LIVE:
            with self._ledger.transaction():
                order = self._ledger.save_order(order.after(News.CANCEL_SENT))
                self._ledger.save_book(book.having(replace(book.progress, step=next_step)))
                self._owner.tell(book, cancel)
        failure = None
        if order.state is OrderState.CANCELLING:
            try:
                self._booking.take_report(order, self._world.exchange.cancel(str(order.order_id)))
            except (KeyRefused, ClockWrong):
                raise
            except ExchangeError as error:
                failure = error
            order = self._ledger.order(order.client_id) or order
            if order.state is OrderState.CLOSING:
                self._reconciler.look_up(order)
                order = self._ledger.order(order.client_id) or order

        if order.state is OrderState.CLOSING:
            self._waiting.wait(book, reasons.FillsUnlisted(order, self._doubts.of(order).answer))
        elif order.is_working:
            self._waiting.wait(self._ledger.books[book.id], reasons.CancelUnconfirmed(order, failure))
        else:
            self._markets.forget_quote(book.symbol)  # the best price may have been this very order
            self._waiting.wake(book)
