"""The owner edits, pauses and asks, and the ledger is lost or restored."""

from datetime import date
from decimal import Decimal as D

from pyca.ledger.requests import DamagedRequest
from pyca.model import DAY, HOUR, MINUTE
from tests.engine.test_recovery import second_copy
from tests.stories.faults import PLACE, STATUS, refusal
from tests.world import START, about, lose_request, new_disk, rule

EAGER = [{"signal": "stats.zscore", "below": 0, "pace": 2}]
FRESH = {"stale_after": "90d"}


def eth(**keys):
    return rule("eth", symbol="ethusd", **keys)


def basket(name="core", **keys):
    return rule(name, **{"symbol": None, "weights": {"btcusd": 3, "ethusd": 1}, "amount": 100} | keys)


def by_end(day):
    return {"amount": None, "start": date(2026, 1, 1), "end": date(2026, 1, day)}


def with_low_prices(world):
    world.set_signals(stats_zscore=-1.0)
    return world


def recover(world, disk=None):
    world.restore(disk or new_disk())
    return world.run(2 * MINUTE, step=60)


def test_a_typo_is_corrected_after_a_part_has_filled(story):
    keys = {"reserve": 1000, "when": EAGER}
    world = with_low_prices(story(rule(amount=400, **keys), analytics=FRESH)).begun()
    world.exchange.fill(world.resting[0].order_id, D("0.0002"))
    world.edit(rule(amount=40, **keys))
    world.run(6, fill=True).edit(rule(amount=30, **keys | {"reserve": 900}))
    assert world.run(6).debited() == about(80)


def test_a_baskets_typo_is_corrected_under_spread(story):
    keys = {"every": "4d", "spread": "1d"}
    world = story(basket(amount=800, **keys)).begun()
    world.exchange.fill(world.resting[0].order_id)
    world.edit(basket(amount=400, **keys))
    assert world.run(6, fill=True).run(3 * DAY, step=3 * DAY, fill=True).debited() == about(400, "0.02")


def test_new_terms_replace_the_order(story):
    world = story(rule()).begun()
    world.edit(rule(discount="1%"))
    world.run(0).edit(rule("bitcoin", was="btc", discount="1%"))
    assert len(world.run(6).orders) == 2


def test_a_slot_is_moved_and_the_frequency_is_changed(story):
    world = story(rule(cron="0 0 * * *")).begun(fill=True)
    world.edit(rule(cron="0 9 * * *"))
    world.run(6 * HOUR, step=6 * HOUR).edit(rule(every="1h"))
    world.run(0).edit(rule(cron="0 9 * * *"))
    assert world.run(27 * HOUR, step=27 * HOUR, fill=True).debited() == about(100)


def test_a_rule_is_disabled_removed_and_brought_back(story):
    world = story(rule(), eth(max_price=1)).begun()
    world.edit(rule(enabled=False))
    world.run(2 * DAY, step=2 * DAY).edit(rule(), eth(max_price=1))
    assert world.run(0, fill=True).debited() == about(50)


def test_a_pause_and_a_resume(story):
    world = story(rule(reserve_per_slot=5)).begun()
    world.command("pause")
    world.run(0).time.sleep(DAY)
    world.command("pause", "btc")
    world.run(0).time.sleep(DAY)
    world.command("resume")
    assert world.run(0, fill=True).debited() == about(50)


def test_commands_that_were_typed_while_pyca_was_stopped(story):
    world = story(rule(when=EAGER, reserve=100), analytics=FRESH).begun(fill=True)
    for days, action in ((1.5, "pause"), (1, "resume"), (1, None)):
        world.time.sleep(days * DAY)
        if action:
            world.command(action)
    with_low_prices(world).restart()
    assert world.run(2 * MINUTE, step=60, fill=True).debited() == about(200)


def test_commands_that_were_typed_under_a_clock_that_was_ahead(story):
    world = story(rule()).begun(fill=True)
    for action in ("pause", "resume"):
        world.time.sleep(DAY)
        world.clock.error = 2 * MINUTE
        world.command(action)
        world.clock.error = 0
        world.run(0)
    assert len(world.orders) == 1


def test_a_basket_draws_on_one_reserve(story):
    world = story(basket(reserve=150, reserve_per_slot=10, when=EAGER), analytics=FRESH)
    with_low_prices(world).skip(61, step=61).run(MINUTE, step=60, fill=True)
    assert world.run(DAY, step=DAY, fill=True).debited() == about(370, "0.02")


def test_a_basket_is_rebalanced(story):
    world = story(basket(rebalance=True)).begun(fill=True)
    world.set_price("ethusd", 9000)
    world.run(DAY, step=DAY, fill=True).command("pause", "core/btcusd")
    world.run(DAY, step=DAY, fill=True)


def test_coins_join_and_leave_a_basket(story):
    world = story(basket(reserve=40, total=1000), rule("shib", symbol="shibusd", every="3d")).begun()
    weights = {"btcusd": 1, "shibusd": 1}
    world.edit(
        basket(
            "main", was={"btcusd": "core/btcusd", "shibusd": "shib"}, weights=weights, reserve=40, total=1000
        ),
        eth(was="core/ethusd", amount=10),
    )
    world.run(0, fill=True).run(DAY, step=DAY)


def test_a_total_by_its_end_with_a_spread(story):
    world = story(rule(total=120, every="2d", spread="1d", **by_end(6)))
    world.skip(61, step=61).run(MINUTE, step=60, fill=True).run(3 * DAY, step=3 * DAY, fill=True)
    assert world.run(2 * DAY, step=DAY, fill=True).debited() == about(120)


def test_a_lost_ledger_finds_a_fill_and_a_resting_order(story):
    world = story(rule(reserve=100)).begun(fill=True).skip(DAY, step=DAY)
    world.exchange.fill(world.resting[0].order_id, D("0.0002"))
    assert recover(world).run(0, fill=True).debited() == about(100)


def test_a_lost_ledger_finds_orders_that_the_rules_would_not_place(story):
    world = story(rule(), eth(), rule("third")).begun()
    world.edit(rule(max_price=70_000), eth(max_order=20), rule("third", amount=10))
    recover(world).run(6)


def test_a_backup_is_restored_under_a_pause(story):
    world = with_low_prices(story(rule(reserve=120, when=EAGER), analytics=FRESH)).begun()
    backup = world.backup()
    world.skip(2 * DAY, step=DAY, fill=True).command("pause")
    assert recover(world, backup).debited() == about(270)


def test_a_lost_ledger_in_the_middle_of_a_payday(story):
    keys = {"every": "4d", "spread": "1d"}
    world = story(rule(amount=100, **keys), eth(total=160, **by_end(9), **keys))
    world.begun(fill=True).skip(DAY, step=DAY)
    assert recover(world).skip(3 * DAY - HOUR, step=DAY, fill=True).debited() == about(180, "0.02")


def test_a_lost_ledger_after_a_slot_was_moved(story):
    world = story(rule(cron="0 0 * * *")).begun(fill=True)
    world.edit(rule(cron="0 3 * * *"))
    assert recover(world).run(4 * HOUR, step=4 * HOUR).debited() == about(50)


def test_a_new_ledger_sees_the_orders_of_a_rule_that_it_does_not_have(story):
    world = story(rule("old")).begun(fill=True)
    world.document["buy"] = [eth(max_price=1)]
    world.time.sleep(29 * DAY)
    assert recover(world).alerts() == ["stranger"]
    world.time.sleep(DAY)
    world.restore(new_disk())
    assert world.begun().alerts() == ["stranger"]


def test_a_second_copy_halts_a_rule(story):
    world = story(rule(), gemini={"nonce": "time"}).begun(fill=True)
    world.command("resume")
    second_copy(world).settle().run(DAY, step=DAY)
    world.run(0).command("pause")
    world.run(0).fill()
    world.run(DAY, step=DAY).command("resume", "btc")
    assert world.run(0).debited() == about(100)


def test_requests_are_done_expire_and_are_withdrawn(story):
    world = story(rule(enabled=False)).begun()
    world.ask("buy", "ethusd", 100)
    world.ask("sell", "btcusd", "0.01", expires=HOUR, in_coins=True, bound=D(90_000))
    world.ask("buy", "btcusd", 30, bound=D(70_000))
    world.run(6, fill=True).run(HOUR, step=HOUR).command("pause", "once/buy/btcusd")
    assert (world.run(0).debited(), world.requests) == (about(100), {})


def test_a_request_expires_after_a_part_has_filled(story):
    world = story(rule(enabled=False)).begun()
    world.ask("buy", "btcusd", 100, expires=MINUTE)
    world.skip(0, step=1).exchange.fill(world.resting[0].order_id, D("0.0005"))
    assert not world.run(MINUTE, step=60).resting


def test_a_request_is_written_off(story):
    world = story(rule(enabled=False)).begun()
    world.faults = {PLACE: lose_request, STATUS: refusal("Whim")}
    world.ask("buy", "btcusd", 100)
    assert not world.skip(50 * MINUTE, step=10 * MINUTE).run(20 * MINUTE, step=10 * MINUTE).requests


def test_a_lost_ledger_finds_requests(story):
    world = story(rule(enabled=False)).begun()
    world.ask("buy", "ethusd", 100)
    world.skip(6, step=6, fill=True).ask("sell", "shibusd", 40)
    world.skip(0, step=1).requests.clear()
    assert not recover(world).resting


def test_a_request_that_is_open_in_a_backup_has_traded_since(story):
    world = story(rule(enabled=False)).begun()
    world.ask("buy", "btcusd", 100, bound=D(79_000))
    backup = world.skip(0, step=1).backup()
    world.set_price("btcusd", 78_000)
    request = dict(world.requests)
    world.skip(MINUTE, step=30, fill=True).requests.update(request)
    assert recover(world, backup).debited() == about(100)


def test_a_second_copy_makes_a_request(story):
    world = story(rule(enabled=False), gemini={"nonce": "time"}).begun()
    other = second_copy(world).settle()
    other.ask("buy", "btcusd", 100)
    other.run(0)
    assert len(world.run(5 * MINUTE, step=300).resting) == 1
    world.fill()
    world.run(6)


def test_requests_that_cannot_be_made(story):
    world = story(rule("once/buy/btcusd", enabled=False)).begun()
    world.ask("buy", "btcusd", 100)
    world.requests[START] = DamagedRequest(START, "its file cannot be read")
    assert not world.run(12).orders
