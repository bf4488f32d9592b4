"""Lost ledgers, restored backups and second copies."""

from decimal import Decimal

import pytest

from pyca.model import DAY, HOUR, MINUTE, Side
from tests.world import START, World, about, answer, cost, new_disk, rule

EAGER = [{"signal": "regimes.trend", "is": "falling", "pace": 2}]


def second_copy(world):
    other = World(*world.document["buy"], gemini={"nonce": "time"})
    other.time, other.clock, other.exchange, other.api = world.time, world.clock, world.exchange, world.api
    other.starts = 100
    other.restart()
    return other


@pytest.mark.parametrize("filled", ["none", "part", "all"])
def test_a_lost_ledger_does_not_buy_the_slot_again_and_keeps_the_schedule(filled):
    world = World(rule(discount="1%")).settle()
    if filled != "none":
        world.exchange.fill(world.resting[0].order_id, Decimal("0.0002") if filled == "part" else None)
    world.time.sleep(5 * HOUR)
    world.restore(new_disk())
    world.run(HOUR, step=30).run(HOUR, step=30, fill=True)
    assert world.book().sums.spent == world.debited() == about(50, slack="0.31")
    assert (world.book().calendar.next_slot, world.alerts()) == (START + DAY, ["recovery"])


def test_a_lost_ledger_waits_for_an_order_that_was_in_flight():
    in_flight = []

    def hold(send):
        in_flight.append(send)
        world.restore(new_disk())
        raise SystemExit

    world = World(rule(), gemini={"nonce": "time"})
    world.faults["/v1/order/new"] = hold
    with pytest.raises(SystemExit):
        world.settle()
    world.faults = {}
    world.run(20)
    in_flight[0]()
    assert world.run(HOUR, step=30, fill=True).debited() == about(50)


def test_a_lost_ledger_gives_no_second_reserve():
    world = World(rule(reserve=200, when=EAGER)).run(2 * DAY - HOUR, step=HOUR, fill=True)
    world.restore(new_disk())
    world.settle()
    assert (world.book().sums.reserve, world.book().sums.granted) == (0, world.debited())


def test_a_restored_backup_charges_budget_then_reserve_and_grants_the_rest():
    world = World(rule(reserve=120, when=EAGER)).settle()
    backup = world.backup()  # with the first order still working
    world.run(5 * DAY - HOUR, step=HOUR, fill=True)
    world.restore(backup)
    world.settle()
    assert len(list(world.ledger.fills())) == len(world.orders) == 5
    assert (world.book().sums.reserve, world.book().sums.granted) == (0, world.debited())
    assert world.run(DAY, step=HOUR, fill=True).debited() == about(300)


def test_a_restored_backup_whose_order_was_replaced_does_not_buy_again():
    world = World(rule(discount="1%")).settle()
    backup = world.backup()
    world.run(10 * MINUTE).run(6, fill=True)
    world.restore(backup)
    assert world.run(HOUR, step=30, fill=True).debited() == about(50)


def test_recovered_fills_count_towards_limits():
    world = World(rule(every="1h"), limits={"USD": {"per_day": 100}}).run(3 * HOUR, step=600, fill=True)
    world.restore(new_disk())
    assert world.run(6 * HOUR, step=600, fill=True).debited() == about(100)


def test_recovery_among_thousands_of_the_owners_trades():
    world = World(rule(every="1h"))
    for _ in range(4):
        world.run(HOUR - 700, step=300, fill=True)
        for _ in range(700):
            world.time.sleep(1)
            world.exchange.owner_trade("ethusd", Side.BUY, Decimal(3000), Decimal("0.001"))
    world.restore(new_disk())
    world.settle()
    assert len(list(world.ledger.fills())) == 4
    assert world.book().sums.spent == world.debited()


def test_a_renamed_rule_is_recovered_through_was():
    world = World(rule("old")).settle(fill=True)
    world.document["buy"] = [rule("new", was="old")]
    world.restore(new_disk())
    assert world.settle().book("new").sums.spent == about(50)
    assert len(world.orders) == 1


def test_a_rule_added_later_finds_its_own_history():
    world = World(rule(), rule("eth", symbol="ethusd")).settle(fill=True)
    world.document["buy"] = [rule()]
    world.restore(new_disk())
    world.settle().run(HOUR, step=60)
    world.edit(rule(), rule("eth", symbol="ethusd"))
    assert world.run(HOUR, step=60).book("eth").sums.spent == about(50)
    assert len(world.orders) == 2
    assert "halted" not in world.alerts()


def test_a_second_copy_halts_the_rule_across_restarts_until_resume():
    world = World(rule(), gemini={"nonce": "time"}).settle(fill=True)
    other = second_copy(world).settle()
    other.run(DAY, step=HOUR)
    theirs = other.resting[0]

    world.run(MINUTE)
    assert (world.alerts(), world.engine.problems()) == (["halted"], ["btc is halted"])
    world.restart()
    world.settle().run(HOUR, step=60)
    assert world.resting == [theirs]
    assert "pyca resume" in world.book().doing.reason

    world.fill()
    world.run(MINUTE).command("resume")
    world.run(DAY, step=HOUR)
    assert cost(world.resting[0]) == about(50)
    assert world.book().sums.spent == world.debited() == about(100)


def test_a_learned_order_that_is_long_gone_is_not_funded_again_by_a_later_restore():
    world = World(rule(discount="1%")).settle()
    world.restore(new_disk())
    backup = world.settle().backup()  # it holds the learned order as live
    world.run(10 * MINUTE).run(6, fill=True)
    world.faults["/v1/order/status"] = answer(503)
    world.restore(backup)
    assert world.run(HOUR, step=30, fill=True).debited() == about(50, slack="0.31")


def test_an_unsent_order_in_a_backup_does_not_raise_the_cap():
    world = World(rule(catch_up=0))
    world.faults["/v1/order/new"] = answer(502)
    backup = world.settle().backup()  # with an unknown order that never arrived
    world.faults.clear()
    world.run(10 * MINUTE).time.sleep(DAY)
    world.faults["/v1/order/status"] = answer(503)
    world.restore(backup)
    assert world.settle().book().sums.budget == 50
