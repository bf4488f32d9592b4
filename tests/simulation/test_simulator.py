"""The quick set of seeds, and proof that it can fail: bugs are planted, one at a time."""

import os
import re
from dataclasses import replace
from decimal import Decimal

import pytest

from pyca.engine.one_offs import OneOffs
from pyca.engine.owner import Owner
from pyca.engine.reconcile import Reconciler
from pyca.engine.trader import Trader
from pyca.engine.upkeep import Upkeep
from pyca.exchange import ExchangeError, OutcomeUnknown
from pyca.exchange.gemini.client import GeminiClient
from pyca.exchange.kraken.client import KrakenClient
from pyca.ledger.writer import Ledger
from pyca.rules.book import Book, Outcome
from pyca.rules.orders import OrderState
from pyca.rules.schedule import Schedule
from tests.simulation.referee.record import BrokenPromise
from tests.simulation.simulation import DIALECTS, Simulation

QUICK_SEEDS = range(30)
QUICK_DAYS = 10
PLANTED_ON = DIALECTS[os.environ.get("PYCA_EXCHANGE", "gemini")]  # `make soak-kraken` sets it


@pytest.mark.parametrize(
    ("exchange", "seed"), [*(("gemini", n) for n in QUICK_SEEDS), *(("kraken", n) for n in QUICK_SEEDS[:6])]
)
def test_no_promise_is_broken(exchange, seed):
    simulation = Simulation(seed, dialect=DIALECTS[exchange]()).play(QUICK_DAYS)
    assert simulation.exchange.all_trades()


def test_a_seed_replays_exactly():
    first, second = (Simulation(3).play(QUICK_DAYS) for _ in range(2))
    assert first.exchange.all_orders() == second.exchange.all_orders()
    assert first.counts == second.counts


def resend_after_a_timeout(patch):
    def twice(place):
        def place_again(self, request):
            try:
                return place(self, request)
            except OutcomeUnknown:
                return place(self, request)

        return place_again

    for client in (GeminiClient, KrakenClient):
        patch.setattr(client, "place", twice(client.place))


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


def ignore_a_correction(patch):
    patch.setattr("pyca.rules.budget.is_lowered", lambda book, rule: False)


def double_a_moved_slot(patch):
    def to_the_first_time_after_the_last_slot(self, moment, after):
        return replace(self, moved_to=None).next_slot(after, after or moment)

    patch.setattr(Schedule, "nearest", to_the_first_time_after_the_last_slot)


def drop_an_idle_alert(patch):
    patch.setattr(Owner, "remind", lambda *arguments: None)


def blame_the_wrong_cause(patch):
    patch.setattr("pyca.engine.words.reminders.cause_and_step", lambda book, voice: "waiting for funds")


def spend_a_write_off_again(patch):
    patch.setattr("pyca.engine.booking.writing_off", lambda sums, amount: sums)


def give_each_member_the_whole_slot(patch):
    patch.setattr("pyca.rules.granting.split", lambda amount, weights: [amount] * len(weights))


def never_call_a_request_off(patch):
    patch.setattr(OneOffs, "_called_off", lambda *arguments: Outcome.OPEN)


def let_a_request_lapse_in_silence(patch):
    patch.setattr("pyca.engine.words.requests.Lapsed.is_alert", False)


OVERSPENT = r"P1: \S+ (placed .* left|passed its total)"
# Each with the faults that bring it out, so that finding it does not hang on one seed's luck, and the verdict.
PLANTED = {
    # Kraken refuses an id while its order is open, so there the first must fill before the second arrives.
    resend_after_a_timeout: ("reply_lost fill_races_request", f"P1: .* orders working at once|{OVERSPENT}"),
    read_a_failed_lookup_as_never_placed: (
        "request_lands_late closed_orders_untraceable orders_placed_despite_an_error",
        "P1: .* (given up|at once)",
    ),
    replace_before_a_cancel_is_confirmed: ("request_lost", "P1: .* orders working at once"),
    send_before_the_intent_is_committed: (
        "crash_after_request crash_with_request_in_flight",
        "P[14]: ",
    ),
    size_without_the_fee: ("", "P[13]: "),
    ignore_pauses: ("pause", "edits: .* paused"),
    forgo_every_missed_slot: ("outage", "P2: .* keeps all slots"),
    ignore_a_correction: ("amount_mistyped", f"edits: .* was corrected|{OVERSPENT}"),
    double_a_moved_slot: ("slot_moved", OVERSPENT),
    drop_an_idle_alert: ("bound_mistyped", "P9: .* with no alert"),
    blame_the_wrong_cause: ("bound_mistyped", "P9: .* not as told"),
    spend_a_write_off_again: ("closed_orders_untraceable", OVERSPENT),
    give_each_member_the_whole_slot: ("", OVERSPENT),
    never_call_a_request_off: ("one_trade_requested", "P1: once/.* after its end"),
    let_a_request_lapse_in_silence: ("one_trade_requested", "P9: once/.* with no alert"),
}


@pytest.mark.parametrize("plant", PLANTED)
def test_the_referee_catches_a_planted_bug(plant, monkeypatch):
    favoured, verdict = PLANTED[plant]

    def play(seed):
        Simulation(seed, dialect=PLANTED_ON(), favoured=favoured.split()).play(QUICK_DAYS)

    plant(monkeypatch)
    for seed in range(100):
        try:
            play(seed)
        except BrokenPromise as broken:
            if re.match(rf"seed {seed}: ({verdict})", str(broken)):
                print(str(broken).splitlines()[0])
                break
    else:
        pytest.fail("no seed caught it")
    monkeypatch.undo()
    play(seed)  # so the bug is what it caught
