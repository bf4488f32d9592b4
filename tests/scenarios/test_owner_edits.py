"""The owner changes something, and pyca does what they meant."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from pyca.model import DAY, HOUR, MINUTE
from tests.world import World, about, answer, cost, lose_request, new_disk, rule

ROOMY = {"limits": {"USD": {"per_day": 10_000}}}


def at(month, day, hour=0):
    return int(datetime(2026, month, day, hour, tzinfo=UTC).timestamp())


def until(world, moment, step=3 * HOUR):
    return world.run(moment - world.time.now(), step=step, fill=True)


def slots_bought(world):
    return [int(order.client_id.split("-")[2], 16) for order in world.orders if order.executed]


def weekly(amount, **keys):
    return rule(amount=amount, every="7d", **keys)


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(("typed", "meant"), [(450, 45), (2500, 25)])
def test_a_corrected_typo_is_what_is_spent(typed, meant, restarts):
    world = World(weekly(typed)).settle()
    world.edit(weekly(meant))
    if restarts:
        world.restart()
    assert [cost(order) for order in world.settle().resting] == [about(meant)]
    assert world.run(6 * DAY, step=6 * HOUR, fill=True).debited() == about(meant)
    assert world.book().sums.forgone == typed - meant


@pytest.mark.parametrize(("filled", "spent"), [("0.00025", 45), ("0.001", "80.48")])
def test_what_has_filled_counts_against_a_corrected_amount_and_is_not_repaid(filled, spent):
    world = World(weekly(450)).settle()
    world.exchange.fill(world.resting[0].order_id, Decimal(filled))
    world.edit(weekly(45))
    assert world.run(HOUR, step=600, fill=True).debited() == about(spent)
    assert world.run(7 * DAY, step=6 * HOUR, fill=True).debited() == about(Decimal(spent) + 45)


def test_the_budget_is_scaled_only_once_the_cancel_is_confirmed():
    world = World(weekly(450), **ROOMY).settle()
    world.faults["/v1/order/cancel"] = answer(503)
    world.edit(weekly(45))
    assert world.run(10 * MINUTE).book().sums.budget == 450
    world.fill()
    world.run(DAY, step=HOUR, fill=True)
    assert (len(world.orders), world.book().sums.budget) == (1, 0)


def test_a_correction_waits_for_an_order_in_doubt_and_then_applies():
    world = World(weekly(450))
    world.faults["/v1/order/new"] = lose_request
    world.settle().faults.clear()
    world.edit(weekly(45))
    assert world.run(HOUR, step=30, fill=True).debited() == about(45)


def test_a_typo_that_is_corrected_before_its_first_slot_scales_nothing():
    world = World(weekly(45, max_price=1)).settle()
    for amount in (450, 45):
        world.edit(weekly(amount, max_price=1))
        world.run(MINUTE)
    assert world.book().sums.budget == 45


def test_a_lower_catch_up_only_applies_its_cap():
    world = World(rule(max_price=1)).settle().run(2 * DAY, step=HOUR)
    world.edit(rule(max_price=1, catch_up=1))
    assert world.run(DAY, step=HOUR).book().sums.budget == 100


@pytest.mark.parametrize(("pace", "budget", "reserve"), [(2, 90, 955), ("0.5", "22.5", "1022.5")])
def test_a_correction_also_undoes_what_the_typo_did_to_the_reserve(pace, budget, reserve):
    keys = {
        "reserve": 1000,
        "max_price": 1,
        "when": [{"signal": "stats.zscore", "below": 0, "pace": Decimal(pace)}],
    }
    world = World(weekly(450, **keys))
    world.set_signals(stats_zscore=-1.0)
    world.settle().edit(weekly(45, **keys))
    sums = world.run(MINUTE).book().sums
    assert (sums.budget, sums.reserve) == (Decimal(budget), Decimal(reserve))


def monthly(cron="0 9 1 * *"):
    return rule(amount=400, cron=cron)


@pytest.mark.parametrize("loses_ledger", [False, True])
@pytest.mark.parametrize(
    ("cron", "zone", "then"),
    [
        ("0 18 1 * *", "UTC", at(3, 1, 18)),
        ("0 9 2 * *", "UTC", at(3, 2, 9)),
        ("0 9 1 * *", "America/New_York", at(3, 1, 14)),
    ],
)
def test_moving_a_slot_that_has_traded_does_not_add_one(cron, zone, then, loses_ledger):
    world = until(World(monthly(), start=at(1, 31)).settle(), at(2, 1, 12))
    world.edit(monthly(cron), timezone=zone)
    if loses_ledger:
        world.restore(new_disk())
    until(world.settle(), at(3, 10), step=12 * HOUR)
    assert slots_bought(world) == [at(2, 1, 9), then]
    assert world.debited() == about(800)


@pytest.mark.parametrize("began", [at(1, 1), at(2, 1, 11)])
def test_moving_a_slot_into_the_past_does_not_drop_it(began):
    world = until(World(monthly("0 18 1 * *"), start=began).settle(), at(2, 1, 12), step=DAY)
    before = world.debited()
    world.edit(monthly("0 9 1 * *"))
    assert world.run(MINUTE, fill=True).debited() == about(round(before) + 400)
    assert until(world, at(2, 28), step=DAY).debited() == about(round(before) + 400)


def test_moving_the_last_slot_before_the_end_does_not_add_one():
    world = until(World(monthly() | {"end": date(2026, 2, 3)}, start=at(1, 31)).settle(), at(2, 1, 12))
    world.edit(monthly("0 18 1 * *") | {"end": date(2026, 2, 3)})
    assert until(world, at(2, 4)).debited() == about(400)


@pytest.mark.parametrize("is_paused", [False, True])
def test_a_frequency_that_is_changed_and_changed_back_leaves_the_next_buy_where_it_was(is_paused):
    world = World(rule(every="4w")).settle(fill=True).run(27 * DAY + HOUR, step=DAY)
    next_slot = world.book().calendar.next_slot
    world.edit(rule(every="4h"))
    if is_paused:
        world.command("pause")
        world.run(9 * HOUR, step=HOUR).command("resume")
    world.run(30).edit(rule(every="4w"))
    assert world.run(30).book().calendar.next_slot == next_slot
    assert world.run(DAY, step=HOUR, fill=True).debited() == about(100)


def test_a_new_frequency_begins_with_its_next_slot():
    world = World(rule(every="4w")).settle(fill=True).run(27 * DAY + HOUR, step=DAY)
    world.edit(rule(every="4h"))
    assert world.run(2 * HOUR, step=600, fill=True).debited() == about(50)
    assert world.run(2 * HOUR, step=600, fill=True).debited() == about(100)


def test_a_rule_that_goes_from_cron_to_every_keeps_its_next_slot():
    world = until(World(rule(cron="0 9 * * mon"), start=at(1, 4)).settle(), at(1, 7))
    world.edit(rule(every="7d"))
    assert slots_bought(until(world, at(1, 20))) == [at(1, 5, 9), at(1, 12, 9), at(1, 19, 9)]


def test_an_end_that_is_put_off_after_it_has_passed_buys_nothing_for_the_time_between():
    world = until(World(rule(end=datetime(2026, 1, 2, 12, tzinfo=UTC))).settle(), at(1, 9, 12))
    world.edit(rule(end=date(2026, 2, 1)))
    assert world.run(HOUR, step=600, fill=True).debited() == about(100)


def test_the_recovery_alert_names_a_pause_that_a_backup_brought_back():
    world = World(rule()).settle(fill=True)
    world.command("pause")
    backup, commands = world.run(MINUTE).backup(), list(world.commands)
    world.command("resume")
    world.run(2 * DAY, step=HOUR, fill=True)
    world.commands[:] = commands
    world.restore(backup)
    [alert] = world.settle().said("recovery")
    assert "paused since Thu 2026-01-01" in alert
    assert "pyca resume btc" in alert


@pytest.mark.parametrize(("resumed", "trades"), [(["btc"], True), ([], False)])
def test_a_new_rule_is_paused_only_if_the_last_command_paused_every_rule(resumed, trades):
    world = World(rule(), rule("other", enabled=False)).settle()
    world.command("pause")
    for name in resumed:
        world.command("resume", name)
    world.run(HOUR, step=600).edit(rule(), rule("eth", symbol="ethusd"))
    assert bool(world.run(HOUR, step=600, fill=True).book("eth").sums.spent) is trades


def test_after_a_lost_ledger_a_pause_covers_the_rules_that_it_covered_before():
    eth, new = rule("eth", symbol="ethusd"), rule("new", symbol="shibusd")
    world = World(rule(), eth).settle(fill=True).run(HOUR, step=600)
    world.command("pause")
    world.command("resume", "btc")
    world.run(HOUR, step=600).edit(rule(), eth, new)
    world.run(HOUR, step=600, fill=True).restore(new_disk())
    world.settle().run(MINUTE)
    assert [world.book(name).control.paused for name in ("btc", "eth", "new")] == [False, True, False]
