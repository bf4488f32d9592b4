"""The quick set of seeds, and proof that it can fail: bugs are planted, one at a time."""

from dataclasses import replace
from decimal import Decimal

import pytest

from pyca.engine.reconcile import Reconciler
from pyca.engine.trader import Trader
from pyca.engine.upkeep import Upkeep
from pyca.exchange import ExchangeError, OutcomeUnknown
from pyca.exchange.gemini.client import GeminiClient
from pyca.ledger.writer import Ledger
from pyca.rules.book import Book
from pyca.rules.orders import OrderState
from tests.simulation.referee.record import BrokenPromise
from tests.simulation.simulation import Simulation

QUICK_SEEDS = range(40)
QUICK_DAYS = 10


@pytest.mark.parametrize("seed", QUICK_SEEDS)
def test_no_promise_is_broken(seed):
    simulation = Simulation(seed).play(QUICK_DAYS)
    assert simulation.exchange.all_trades()


def test_a_seed_replays_exactly():
    first, second = (Simulation(3).play(QUICK_DAYS) for _ in range(2))
    assert first.exchange.all_orders() == second.exchange.all_orders()
    assert first.counts == second.counts


def resend_after_a_timeout(patch):
    place = GeminiClient.place

    def place_again(self, request):
        try:
            return place(self, request)
        except OutcomeUnknown:
            return place(self, request)

    patch.setattr(GeminiClient, "place", place_again)


def read_a_failed_lookup_as_never_placed(patch):
    look_up = Reconciler.look_up

    def give_up_on_error(self, order):
        if order.state is OrderState.UNKNOWN:
            try:
                self._world.exchange.find_orders(order.client_id)
            except ExchangeError:
                self._booking.release(order)
                return False
        return look_up(self, order)

    patch.setattr(Reconciler, "look_up", give_up_on_error)


def replace_before_a_cancel_is_confirmed(patch):
    cancel = Upkeep._cancel

    def assume_cancelled(self, cause, next_step):
        cancel(self, cause, next_step)
        order = self._ledger.order(cause.order.client_id)
        if order.state is OrderState.CANCELLING:
            self._ledger.save_order(replace(order, state=OrderState.CLOSED))
            self._waiting.wake(self._ledger.books[order.rule_id])

    patch.setattr(Upkeep, "_cancel", assume_cancelled)


def send_before_the_intent_is_committed(patch):
    send = Trader._send

    def send_inside_the_transaction(self, *arguments):
        with Ledger.transaction(self._ledger):
            return send(self, *arguments)

    patch.setattr(Trader, "_send", send_inside_the_transaction)


def size_without_the_fee(patch):
    patch.setattr(Book, "unit_cost", lambda self, price, fee_rate: Decimal(1) if self.in_coins else price)


def ignore_pauses(patch):
    patch.setattr("pyca.engine.engine.unapplied", lambda *arguments: [])


def forgo_every_missed_slot(patch):
    patch.setattr("pyca.rules.budget.catch_up_slots", lambda *arguments: Decimal(0))


@pytest.mark.parametrize(
    "plant",
    [
        resend_after_a_timeout,
        read_a_failed_lookup_as_never_placed,
        replace_before_a_cancel_is_confirmed,
        send_before_the_intent_is_committed,
        size_without_the_fee,
        ignore_pauses,
        forgo_every_missed_slot,
    ],
)
def test_the_quick_set_catches_a_planted_bug(plant, monkeypatch):
    plant(monkeypatch)
    with pytest.raises(BrokenPromise, match=r"^seed \d+: (P[1-5]|edits)") as caught:
        for seed in QUICK_SEEDS:
            Simulation(seed).play(QUICK_DAYS)
    print(str(caught.value).splitlines()[0])
    assert "replay it with" in str(caught.value)
