"""Placing an order: whose turn it is, a last look at the exchange, the committed intent, and the answer."""

from dataclasses import replace

from pyca.engine.booking import Booking
from pyca.engine.doubts import Doubts
from pyca.engine.funds import Funds
from pyca.engine.markets import QUOTE_LIFE, Markets
from pyca.engine.owner import Owner
from pyca.engine.planning import Draft, Planner
from pyca.engine.reconcile import Reconciler
from pyca.engine.waiting import Waiting
from pyca.engine.words import Reason, alarms, notices, reasons
from pyca.engine.world import World
from pyca.events import Trouble
from pyca.exchange import KeyRefused, OutcomeUnknown, Refused, RetryLater, UnclearRefusal
from pyca.ledger.rows import Mark
from pyca.model import OrderRequest, Side
from pyca.rules.book import Book
from pyca.rules.budget import oldest_unspent_slot
from pyca.rules.orders import Order
from pyca.rules.plans import Plan
from pyca.rules.waits import HANDLING, Retry, Wait

_NOTHING_TO_PLACE = (Wait.IDLE, Wait.SAVING_UP, Wait.REPAYING)


class Trader:
    def __init__(
        self,
        world: World,
        owner: Owner,
        waiting: Waiting,
        markets: Markets,
        funds: Funds,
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
        self._funds = funds
        self._planner = planner
        self._booking = booking
        self._reconciler = reconciler
        self._doubts = doubts

    def queue(self, books: list[Book]) -> list[Book]:
        """Those that should try to place, oldest slot first."""
        free = [book for book in books if book.id not in self._ledger.working]
        ready = {book.id for book in free if self._waiting.is_ready(book)}
        if not ready:
            return []
        queue = [
            book
            for book in free
            if book.id in ready or HANDLING[book.doing.reason_kind].retry is Retry.IN_TURN
        ]
        return sorted(queue, key=lambda book: oldest_unspent_slot(book, self._world.plans[book.id]))

    def place(self, book: Book, plan: Plan) -> None:
        # The price often moves between a quote and the order. One more try keeps the rule's turn in the queue.
        for _ in range(1 if self._waiting.is_held_by(book, Wait.REJECTED) else 2):
            reason = self._try(self._ledger.books[book.id], plan)
            if reason is None:
                return
            book = self._ledger.books[book.id]
            if reason.kind in _NOTHING_TO_PLACE and book.progress.step != 1:
                book = self._ledger.save_book(book.having(replace(book.progress, step=1)))
            self._waiting.wait(book, reason)
            if reason.kind is not Wait.REJECTED:
                return

    def _try(self, book: Book, plan: Plan) -> Reason | None:
        """Returns the reason to wait, if there is one."""
        draft = self._planner.draft(book, plan)
        if isinstance(draft, Draft):
            revision, drafted_at = self._ledger.revision, self._world.clock.monotonic()
            self._reconciler.sweep()
            book = self._ledger.books[book.id]
            if book.control.halted or book.id in self._ledger.working:
                return None
            if revision != self._ledger.revision or self._world.clock.monotonic() - drafted_at > QUOTE_LIFE:
                draft = self._planner.draft(book, plan)
        return self._send(self._ledger.books[book.id], plan, draft) if isinstance(draft, Draft) else draft

    def _send(self, book: Book, plan: Plan, draft: Draft) -> Reason | None:
        now = self._world.checked_now()
        client_id = self._world.venue.client_ids.new(
            book.label, book.calendar.last_slot or 0, self._world.random
        )
        order = Order(
            client_id,
            book.id,
            draft.price,
            draft.quantity,
            draft.fees.maker,
            now,
            step=draft.step,
            terms=plan.terms,
            doubted_at=now,
        )
        # Committed first, so that a crash below leaves an id to look up. If this fails, nothing is sent.
        with self._ledger.transaction():
            if book.pair != draft.market.pair:
                book = self._ledger.save_book(book.on_market(draft.market.pair))
            self._ledger.save_order(order)
            self._ledger.save_mark(Mark(book.symbol, draft.best, now))
        try:
            report = self._world.exchange.place(
                OrderRequest(client_id, book.symbol, book.side, draft.price, draft.quantity)
            )
        except OutcomeUnknown as error:
            # It may have filled. Only lookups may decide: sending again could trade twice.
            self._doubts.raise_about(order)
            if isinstance(error, UnclearRefusal):
                self._owner.begin(alarms.RefusedUnclearly(book, order, error), book.id, book)
                return reasons.RefusedUnclearly(error)
            return reasons.OrderUnknown(order, str(error))
        except (Refused, RetryLater) as error:
            self._booking.release(order)
            if isinstance(error, KeyRefused | RetryLater):
                raise
            self._markets.forget(book.symbol)
            return reasons.OrderRefused(error)
        with self._ledger.transaction():
            self._booking.take_report(order, report)
            if report.is_live or report.executed:
                self._announce(book, plan, order, draft)
                return None
        self._markets.forget(book.symbol)
        return reasons.OrderRejected(report.reason)

    def _announce(self, book: Book, plan: Plan, order: Order, draft: Draft) -> None:
        self._waiting.wake(book)
        self._owner.end(Trouble.KEY, alarms.ROLE)
        self._owner.end(Trouble.REFUSED, book.id, book)
        self._owner.tell(book, notices.Placed(order, draft.best, plan.rule.steps, draft.cut_by))
        self._owner.explain(book, reasons.Resting(order, plan.rule))
        if book.side is Side.BUY and self._ledger.keeps_events:
            self._funds.warn_if_low(book.pair.quote, book.held_by(order))
