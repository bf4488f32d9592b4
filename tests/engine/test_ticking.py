"""What the engine tells whoever drives it: a daemon, a crontab or a replay."""

import logging
import math
import sqlite3
from datetime import UTC, datetime
from decimal import Decimal as D
from logging.handlers import BufferingHandler

import pytest

from pyca.model import DAY, HOUR, MINUTE, Signals
from tests.stories.faults import CANCEL, PLACE, TICKER, crossed, refusal
from tests.world import FEES, START, World, answer, rule

ETH = rule("eth", symbol="ethusd")


def at(seconds):
    return datetime.fromtimestamp(START + seconds, UTC)


def test_a_stop_lets_the_tick_place_nothing_more():
    world = World(rule(), ETH)
    world.faults[PLACE] = lambda send: world.engine.stop() or send()
    assert len(world.settle().orders) == 1


@pytest.mark.parametrize(
    ("keys", "until"),
    [({}, 7 * MINUTE), ({"every": "3m"}, 3 * MINUTE), ({"end": at(4 * MINUTE)}, 4 * MINUTE)],
)
def test_a_resting_order_needs_no_tick_until_its_review_its_next_slot_or_its_end(keys, until):
    assert World(rule(**keys)).settle().engine.idle_until() == START + until


def test_no_tick_may_be_skipped_while_anything_is_unsettled():
    assert World().settle().engine.idle_until() == math.inf
    world = World(rule()).settle(fill=True)
    world.edit(rule())
    assert world.engine.idle_until() == -math.inf
    world.restart()
    assert world.run(0).engine.idle_until() == -math.inf

    world = World(rule()).settle()
    world.faults[CANCEL] = answer(503)
    world.command("pause")
    assert world.run(0).engine.idle_until() == -math.inf


def test_a_bug_is_logged_with_its_rule_and_its_traceback():
    world, log, handler = World(rule()), logging.getLogger("pyca.engine"), BufferingHandler(9)
    world.faults["/v1/balances"] = lambda send: 1 / 0
    log.addHandler(handler)
    try:
        with pytest.raises(AssertionError):
            world.settle()
    finally:
        log.removeHandler(handler)
    [record] = handler.buffer
    assert (record.getMessage(), record.exc_info[0]) == ("btc: unexpected error", ZeroDivisionError)


def test_a_full_disk_during_an_outage_does_not_end_the_tick_with_an_error():
    def fail(commit):
        raise sqlite3.OperationalError("disk full")

    world = World(rule(), alerts={"idle_after": "2h"}).settle()
    world.faults["*"] = answer(503)
    world.run(HOUR, step=20 * MINUTE).disk.around_commit = fail
    assert "503" in world.run(2 * HOUR, step=HOUR).engine.trouble


def test_a_daemon_owes_no_slot_from_before_its_start_and_a_pass_owes_the_last_minutes():
    for is_one_pass, orders in ((False, 0), (True, 1)):
        world = World(rule(cron="0 0 * * *", jitter="1h"), start=START + 30, is_one_pass=is_one_pass)
        assert len(world.settle().orders) == orders


def test_a_pause_is_in_force_before_its_rule_has_taken_it_in():
    world = World(rule()).settle()
    world.restart()
    world.command("pause", "btc")
    assert not world.run(0).resting
    assert world.run(6).book().doing.reason.startswith("paused")


def test_a_resume_is_what_a_rule_shows_if_the_tick_then_fails():
    world = World(rule()).settle()
    world.command("pause")
    world.run(0).command("resume")
    world.faults["/v1/balances"] = answer(503)
    assert "503" in world.run(0).book().doing.reason


def test_a_command_typed_within_a_minute_ahead_counts_from_now():
    world = World(rule()).settle(fill=True)
    world.time.sleep(DAY)
    world.clock.error = 50
    world.command("pause")
    world.clock.error = 0
    assert world.run(0).book().sums.forgone == 0


def test_a_new_rule_is_not_caught_by_an_old_pause_but_a_new_ledgers_rules_are():
    world = World(rule())
    world.command("pause")
    world.command("resume", "other")
    assert not world.settle().orders
    world.edit(rule(), ETH)
    assert [order.symbol for order in world.run(0).orders] == ["ethusd"]


def test_fees_are_read_again_when_a_day_begins():
    world = World(rule(every="2h"), start=START + 23 * HOUR).settle(fill=True)
    world.exchange.fees = type(FEES)(D("0.001"), D("0.002"))
    assert list(world.run(2 * HOUR, step=2 * HOUR).ledger.orders())[-1].fee_rate == D("0.001")


def test_a_price_for_reports_that_cannot_be_read_troubles_nobody():
    world = World(rule()).settle(fill=True)
    world.faults[TICKER] = answer(404)
    assert (world.run(HOUR, step=20 * MINUTE).engine.trouble, world.alerts()) == (None, [])


def test_with_somewhere_to_send_alerts_an_idle_rule_does_not_hold_the_ping():
    world = World(rule(max_price=1), alerts={"idle_after": "2h", "urls": ["json://127.0.0.1:1"]}).settle()
    assert (world.run(3 * HOUR, step=HOUR).alerts(), world.engine.problems()) == (["idle"], [])


def test_an_unknown_refusal_is_not_also_overdue_and_lapses_with_a_pause():
    world = World(rule())
    world.faults[PLACE] = refusal("Whim")
    assert world.settle().run(3 * HOUR, step=20 * MINUTE).alerts() == ["refused"]
    world.command("pause")
    assert world.run(HOUR, step=10 * MINUTE).said("refused_over") == [
        "its refused alert lapses, as it is paused"
    ]


def test_a_rule_that_is_not_begun_and_an_overdue_sale_say_so():
    world = World(rule(start=at(DAY)), sells=[ETH]).settle().run(2 * HOUR, step=HOUR)
    assert world.book().doing.reason == "not begun; the next slot is at Fri 2026-01-02 00:00:00 UTC"
    assert world.said("overdue")[0].endswith("lower `premium` or `reprice_after`")


def test_a_slot_that_a_correction_holds_up_is_overdue_from_its_own_time():
    world = World(rule(every="2h")).settle()
    world.exchange.fill(world.resting[0].order_id, D("0.0002"))
    world.run(6).faults[CANCEL] = answer(503)
    world.edit(rule(every="2h", amount=40))
    assert "a buy of 33.90 USD is overdue since" in world.run(4 * HOUR, step=HOUR).said("overdue")[0]


def test_an_order_that_would_take_is_tried_twice_at_first_and_then_once():
    world = World(rule())
    world.faults[PLACE] = crossed(world)
    assert len(world.settle().orders) == 2
    world.time.sleep(MINUTE)
    assert len(world.run(0).orders) == 3
    world.restart()
    assert len(world.settle().orders) == 5


def test_the_ladder_starts_again_after_a_rest_that_is_too_small_to_place():
    world = World(rule(discount="1%")).settle()
    world.exchange.fill(world.resting[0].order_id, D("0.00062"))
    world.run(6 * MINUTE, step=60).run(DAY, step=DAY)
    assert [order.price for order in world.orders] == [79_200, 79_200]


def test_an_order_at_the_best_price_is_looked_at_again_within_reprice_after():
    world = World(rule(reprice_after="10s")).settle().run(2 * MINUTE)
    world.set_price("btcusd", 81_000)
    assert world.run(18).resting[0].price == 81_000


def test_a_quote_that_has_aged_during_the_last_look_is_read_again():
    def slow(send):
        world.time.sleep(2)
        world.set_price("btcusd", world.exchange.quote("btcusd").bid + 100)
        return send()

    world = World(rule()).settle(fill=True)
    world.time.advance_to(START + DAY)
    world.faults["/v1/mytrades"] = slow
    assert world.run(0).resting[0].price == world.exchange.quote("btcusd").bid


def test_a_rule_that_is_added_during_a_long_recovery_owes_nothing_from_before_that():
    world = World(rule()).run(0)
    world.faults["*"] = answer(503)
    world.run(3 * DAY, step=DAY).edit(rule(), ETH)
    world.run(0).faults = {}
    world.run(HOUR, step=10 * MINUTE)
    assert (world.book().sums.granted, world.book("eth").sums.granted) == (200, 50)


def test_a_clock_that_is_a_little_ahead_is_taken_as_it_is():
    world = World(rule())
    world.clock.error = 20
    assert world.run(0).events[0].time == START + 20


def test_each_rule_reads_the_signals_of_its_own_market():
    when = [{"signal": "stats.zscore", "below": 0, "pace": 0}]
    world = World(rule(when=when), ETH | {"when": when})
    world.signals_of = lambda symbol: Signals({"stats.zscore": -1.0 if symbol == "btcusd" else 1.0}, START)
    assert [order.symbol for order in world.settle().orders] == ["ethusd"]
