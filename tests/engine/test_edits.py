"""Config edits, pauses and resumes."""

import pytest

from pyca.errors import ConfigError
from pyca.model import DAY, HOUR, MINUTE
from tests.world import START, World, about, cost, new_disk, rule


def test_a_new_amount_applies_to_future_slots():
    world = World(rule()).settle()
    world.edit(rule(amount=80))
    world.run(HOUR, step=60).run(DAY, step=HOUR, fill=True)
    assert [round(cost(order)) for order in world.orders] == [50, 80]


def test_slots_missed_across_an_edit_get_the_lesser_terms():
    world = World(rule()).settle(fill=True)
    world.time.sleep(2 * DAY + 5 * HOUR)
    world.document["buy"] = [rule(amount=80, every="1h")]
    world.restart()
    assert cost(world.settle().resting[0]) == about(100)


def test_a_shorter_gap_grants_no_slots_for_the_past():
    world = World(rule()).settle(fill=True).run(20 * HOUR, step=HOUR)
    world.edit(rule(every="1h"))
    assert world.run(MINUTE).book().sums.granted == 50
    assert world.run(HOUR, step=60).book().sums.granted == 100


def test_new_price_terms_replace_the_order_at_once():
    world = World(rule(discount="1%", reprice_after="1d")).settle()
    world.edit(rule(discount="2%", reprice_after="1d"))
    assert [order.price for order in world.run(6).resting] == [78_400]
    world.edit(rule(discount="2%", reprice_after="1d", max_price=70_000))
    assert not world.run(6).resting


def test_a_rename_keeps_the_books_the_order_and_the_schedule():
    world = World(rule("old")).settle()
    world.edit(rule("new", was="old"))
    world.run(HOUR, step=60).run(6, fill=True)
    assert len(world.orders) == len(world.ledger.books) == 1
    assert (world.book("new").sums.spent, world.book("new").calendar.next_slot) == (about(50), START + DAY)


@pytest.mark.parametrize(
    ("buys", "sells", "words"),
    [
        ([rule(symbol="ethusd")], [], "cannot change"),
        ([], [rule()], "cannot change"),
        ([rule("other")], [], 'was = "btc"'),
    ],
)
def test_an_edit_that_could_trade_twice_is_refused(buys, sells, words):
    world = World(rule()).settle(fill=True)
    with pytest.raises(ConfigError, match=words):
        world.edit(*buys, sells=sells)
    assert world.run(DAY, step=HOUR, fill=True).debited() == about(100)


def test_a_former_name_cannot_be_given_to_a_new_rule():
    world = World(rule("old")).settle()
    world.edit(rule("new", was="old"))
    world.run(6)
    with pytest.raises(ConfigError, match="two names of one rule"):
        world.edit(rule("new"), rule("old"))


@pytest.mark.parametrize("edited", [[rule(enabled=False)], []])
def test_disabling_or_removal_cancels_the_order_and_skips_the_slots_between(edited):
    world = World(rule()).settle(fill=True).run(DAY, step=HOUR)
    world.edit(*edited)
    assert not world.run(5 * DAY, step=HOUR).resting
    assert world.book().sums.spent == about(50)
    world.edit(rule())
    assert cost(world.run(MINUTE).resting[0]) == about(50)
    assert world.book().sums.granted == 100


def test_the_reserve_is_given_once_however_it_is_edited():
    world = World(rule(reserve=100)).settle()
    for reserve, left in ((150, 150), (40, 40), (150, 150)):
        world.edit(rule(reserve=reserve))
        world.run(6).restart()
        assert world.settle().book().sums.reserve == left


def test_pause_cancels_survives_a_restart_and_forgoes_slots():
    world = World(rule(), rule("other")).settle()
    world.command("pause", "btc")
    assert len(world.run(6).resting) == 1
    world.restart()
    world.run(3 * DAY, step=HOUR)
    assert "paused" in world.book().doing.reason
    assert (world.book().sums.forgone, world.book().sums.budget) == (150, 50)
    world.command("resume")
    assert len(world.run(6).resting) == 2


def test_pause_cancels_even_while_recovering():
    world = World(rule()).settle()
    world.command("pause")
    world.restart()
    assert not world.run(0).resting


def test_a_pause_that_began_and_ended_while_stopped_forgoes_only_its_own_slots():
    world = World(rule(catch_up="all")).settle(fill=True)
    for days, action in ((2, "pause"), (3, "resume")):
        world.time.sleep(days * DAY)
        world.command(action)
    world.time.sleep(DAY)
    world.restart()
    assert (world.settle().book().sums.forgone, cost(world.resting[0])) == (150, about(150))


def test_a_pause_outlives_the_ledger_or_the_file_of_commands():
    world = World(rule()).settle(fill=True)
    world.command("pause")
    world.run(6).restore(new_disk())
    assert not world.run(2 * DAY, step=HOUR).resting
    world.commands.clear()
    world.restart()
    assert not world.run(2 * DAY, step=HOUR).resting


def test_one_rule_can_resume_under_a_general_pause():
    world = World(rule(), rule("other"))
    world.command("pause")
    world.command("resume", "other")
    world.run(DAY + HOUR, step=HOUR, fill=True)
    assert (world.book().sums.spent, round(world.book("other").sums.spent)) == (0, 100)


def test_an_edit_before_the_first_slot_dates_nothing_back():
    world = World(rule(start="2026-06-01", catch_up="all")).run(20 * DAY, step=DAY)
    world.edit(rule(catch_up="all"))
    assert world.run(MINUTE).book().sums.granted == 50


def test_deleting_a_spent_reserve_leaves_later_savings_alone():
    paces = [{"signal": "a.b", "is": "up", "pace": 3}, {"signal": "a.b", "is": "down", "pace": 0}]
    world = World(rule(reserve=100, when=paces))
    world.set_signals(a_b="up")
    world.settle(fill=True).edit(rule(when=paces))
    for _ in range(2):
        world.time.sleep(DAY)
        world.set_signals(a_b="down")
        world.run(0)
    assert (world.book().sums.reserve, world.book().sums.forgone) == (100, 0)


def test_a_tighter_limit_or_keep_replaces_the_resting_order():
    sell = rule("eth", symbol="ethusd", amount="0.1 ETH")
    world = World(rule(amount=450), sells=[sell], balances={"USD": 10**5, "ETH": 1}).settle()
    world.edit(rule(amount=450), sells=[sell | {"keep": 1}])
    assert [order.side for order in world.run(6).resting] == ["buy"]
    world.edit(rule(amount=450), sells=[sell | {"keep": 1}], limits={"USD": {"per_day": 50}})
    assert cost(world.run(6).resting[0]) == about(50)


def test_a_lower_bound_cancels_without_waiting_for_recovery():
    world = World(rule()).settle()
    world.document["buy"] = [rule(max_price=70_000)]
    world.restart()
    assert not world.run(0).resting


def test_a_pause_typed_under_a_wrong_clock_takes_effect_at_once():
    world = World(rule()).settle(fill=True)
    world.clock.error = 365 * DAY
    world.command("pause")
    world.run(3 * DAY, step=HOUR).clock.error = 0
    assert world.run(HOUR, step=600).book().sums.forgone == 150


def test_a_larger_amount_does_not_enlarge_the_catch_up_of_past_slots():
    world = World(rule()).settle(fill=True)
    world.time.sleep(30 * DAY)
    world.document["buy"] = [rule(amount=500)]
    world.restart()
    assert cost(world.settle().resting[0]) == about(200)


def test_a_spent_reserve_that_is_deleted_and_put_back_is_not_given_again():
    eager = [{"signal": "a.b", "is": "up", "pace": 3}]
    world = World(rule(reserve=100, when=eager))
    world.set_signals(a_b="up")
    world.settle(fill=True).edit(rule(when=eager))
    world.run(6).edit(rule(reserve=100, when=eager))
    assert world.run(6).book().sums.granted == 150


def test_an_edit_keeps_a_first_slot_that_is_already_due():
    world = World(rule(cron="0 9 1 * *")).settle()
    world.time.sleep(10 * HOUR)
    world.document["buy"] = [rule(cron="0 9 1 * *", end="2030-01-01")]
    world.restart()
    assert world.settle().book().sums.granted == 50
