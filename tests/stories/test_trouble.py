"""Trouble that lasts, and what the owner is told of it."""

import sqlite3
from datetime import date
from decimal import Decimal as D

from pyca.ledger.commands import UnreadableCommands
from pyca.model import DAY, HOUR, MINUTE, Signals
from tests.stories.faults import PLACE, TICKER, refusal
from tests.world import START, about, answer, rule

LOW = {"signal": "stats.zscore", "below": 0, "pace": 2}


def eth(**keys):
    return rule("eth", symbol="ethusd", **keys)


def basket(**keys):
    return rule("core", **{"symbol": None, "weights": {"btcusd": 3, "ethusd": 1}, "amount": 100} | keys)


class Unreadable(list):
    def __iter__(self):
        raise UnreadableCommands("commands.json cannot be read")


def test_an_outage(story):
    world = story(rule(), eth(enabled=False)).begun(fill=True)
    world.faults["*"] = answer(503)
    world.run(10 * MINUTE, step=20).run(MINUTE, step=20).run(HOUR, step=60).faults = {}
    world.run(5 * MINUTE, step=60)


def test_an_outage_of_eight_days(story):
    world = story(rule()).begun(fill=True)
    world.faults["*"] = answer(503)
    world.skip(DAY, step=12 * HOUR).run(7 * DAY, step=DAY).faults = {}
    assert world.run(10 * MINUTE, step=300).run(2 * HOUR, step=HOUR, fill=True).debited() == about(250)


def test_an_outage_between_passes_from_a_crontab(story):
    world = story(rule(), is_one_pass=True).begun(fill=True)
    for faults in ({"*": answer(503)}, {"*": answer(503)}, {}, {"*": answer(503)}):
        world.faults = faults
        world.time.sleep(HOUR)
        world.restart()
        world.run(0)
    assert world.alerts() == ["outage", "outage_over"]


def test_one_ticker_that_fails_is_no_outage(story):
    world = story(rule()).begun(fill=True)
    world.faults[TICKER] = answer(404)
    world.run(4 * MINUTE, step=30).faults = {}
    world.run(MINUTE, step=30).faults[TICKER] = answer(404)
    assert world.run(MINUTE, step=30).alerts() == []


def test_a_key_is_refused_twice_within_an_hour(story):
    world = story(rule()).begun()
    for seconds, step in ((20 * MINUTE, 30), (HOUR, 20 * MINUTE)):
        world.faults["*"] = refusal("InvalidSignature")
        world.run(seconds, step).faults = {}
        world.run(5 * MINUTE, step=300)


def test_a_key_that_cannot_trade(story):
    world = story(rule(), alerts={"idle_after": "2h"}).skip(61, step=61)
    world.faults[PLACE] = refusal("MissingRole", 403)
    world.run(MINUTE, step=60).skip(HOUR, step=HOUR).run(HOUR, step=HOUR).faults = {}
    assert world.run(5 * MINUTE, step=300, fill=True).debited() == about(50)


def test_a_wrong_clock(story):
    world = story(rule()).begun()
    world.clock.error = HOUR
    world.run(MINUTE, step=30).clock.error = 0
    world.run(MINUTE, step=60)


def test_the_file_of_pauses_cannot_be_read(story):
    world = story(rule(), alerts={"idle_after": "2h"}).begun()
    world.commands = Unreadable()
    world.run(6).run(2 * HOUR, step=HOUR).commands = []
    world.run(5 * MINUTE, step=300)


def test_a_full_disk(story):
    def fail(commit):
        raise sqlite3.OperationalError("database or disk is full")

    world = story(rule()).begun(fill=True)
    world.time.advance_to(START + DAY)
    world.disk.around_commit = fail
    assert len(world.run(MINUTE, step=30).orders) == 1
    del world.disk.around_commit
    assert world.run(MINUTE, step=60, fill=True).debited() == about(100)


def test_a_bug_in_one_rule(story):
    world = story(rule(), eth()).skip(61, step=61)
    world.faults[TICKER] = lambda send: 1 / 0
    for _ in range(4):
        world.time.sleep(30)
        world.engine.tick()
    assert [order.symbol for order in world.look().orders] == ["ethusd"]


def test_an_order_that_never_fills_is_overdue_until_its_rule_is_paused(story):
    world = story(rule(), eth(discount="1%", steps=2)).begun().skip(59 * MINUTE, step=59 * MINUTE)
    world.run(MINUTE, step=60).run(MINUTE, step=60).run(10 * MINUTE, step=300).command("pause", "btc")
    world.run(0, fill=True)


def test_an_outage_explains_an_overdue_order_for_an_hour(story):
    world = story(rule()).begun()
    world.faults["*"] = answer(503)
    world.skip(2 * HOUR, step=HOUR).faults = {}
    assert "overdue" not in world.run(65 * MINUTE, step=300).alerts()
    assert "overdue" in world.run(MINUTE, step=60).alerts()


def test_alerts_lapse_when_their_rule_is_removed(story):
    world = story(rule(), eth(), balances={"USD": 0}, alerts={"idle_after": "2h"}).begun()
    world.run(2 * HOUR, step=HOUR).edit(eth())
    world.run(0).edit(eth(enabled=False))
    assert not world.run(0).ledger.incidents


def test_analytics_are_late_then_stale_then_fresh(story):
    world = story(eth(), rule(when=[LOW], reserve=100))
    world.signals = Signals(pending=True)
    world.skip(61, step=61).run(MINUTE, step=60, fill=True)
    world.signals = Signals({"stats.zscore": -1.0}, START - 30 * DAY, "no candles")
    world.run(0).time.sleep(DAY)
    world.set_signals(stats_zscore=-1.0)
    assert world.run(0, fill=True).book().sums.spent == about(150)


def test_one_signal_of_several_is_missing(story):
    clauses = [LOW, {"signal": "stats.drawdown", "above": D("0.2"), "pace": 3}]
    for keys in ({"when": clauses}, {"when": [LOW], "discount": "levels.below"}):
        world = story(rule(**keys), analytics={"stats": {}, "levels": {}}).skip(61, step=61)
        world.signals = Signals({"stats.zscore": 1.0}, START, "a plugin failed")
        assert world.skip(59, step=59).alerts() == ["analytics"]
        told = world.said("analytics")[0].removeprefix("btc still follows its other signals, but ")
        effect = (
            "its `discount` is 0"
            if "discount" in keys
            else 'the clause "stats.drawdown is above 0.2" cannot match'
        )
        assert told == f"{effect}: a plugin failed. `pyca analyze` shows each signal"
    world.run(0)


def test_a_bound_leaves_a_rule_idle_and_money_is_forgone(story):
    world = story(rule(max_price=8000), alerts={"urls": []}).begun()
    world.run(4 * DAY, step=DAY).run(3 * DAY, step=DAY).skip(29 * DAY, step=29 * DAY).run(DAY, step=DAY)
    world.edit(rule())
    assert world.run(0, fill=True).debited() == about(200)


def test_a_rule_that_trickles_is_idle_until_it_is_well_ahead(story):
    keys = {"every": "1h", "catch_up": "all", "order_gap": "59m"}
    world = story(rule(max_order=20, **keys), alerts={"idle_after": "4h"}).begun(fill=True)
    world.skip(6 * HOUR, step=HOUR, fill=True).run(HOUR, step=HOUR, fill=True)
    world.edit(rule(max_order=120, **keys))
    world.run(HOUR, step=HOUR, fill=True).run(HOUR, step=HOUR, fill=True)


def test_slots_are_forgone_during_a_long_stop(story):
    world = story(rule()).begun(fill=True)
    world.time.sleep(10 * DAY)
    world.restart()
    world.skip(61, step=61).run(MINUTE, step=60).run(HOUR, step=HOUR)


def test_a_baskets_coins_are_idle_for_different_reasons(story):
    world = story(basket(weights={"btcusd": 2, "ethusd": 1, "shibusd": 1}), alerts={"idle_after": "2d"})
    world.command("pause", "core/ethusd")
    world.command("pause", "core/shibusd")
    world.begun().run(2 * DAY, step=2 * DAY).run(HOUR, step=HOUR)


def test_a_pace_of_nothing_leaves_a_rule_idle(story):
    world = story(
        rule(when=[LOW | {"pace": 0}]), alerts={"idle_after": "1d"}, analytics={"stale_after": "9d"}
    )
    world.set_signals(stats_zscore=-1.0)
    world.begun().run(DAY, step=DAY)


def test_an_order_that_rests_between_two_waits_names_the_wait(story):
    world = story(sells=[rule(min_price=90_000)], alerts={"idle_after": "2h", "overdue_after": "3h"}).begun()
    world.skip(HOUR, step=HOUR).set_price("btcusd", 90_000)
    world.run(HOUR, step=30 * MINUTE)


def test_rules_end_with_money_untraded(story):
    end = date(2026, 1, 3)
    rules = [
        rule(max_price=1, end=end),
        eth(amount=None, total=100, start=date(2026, 1, 1), end=end, max_price=1),
    ]
    world = story(*rules, rule("whole", end=end), rule("never", start=date(2025, 1, 1), end=date(2025, 2, 1)))
    world.begun(fill=True).skip(DAY, step=DAY, fill=True).run(DAY, step=DAY).run(DAY, step=DAY)
