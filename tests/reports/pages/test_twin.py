"""The estimate of plain DCA, against figures worked out by hand or by a plain rule that really ran."""

import pytest

from pyca.history.store import CandleStore
from pyca.ledger.commands import Command
from pyca.model import DAY
from pyca.reports.pages.activity import ActivityReader
from pyca.reports.pages.prices import stored_prices
from pyca.reports.pages.twin import compare
from tests.reports.ledgers import saved, store_days, trade_days
from tests.world import START, World, new_disk, rule

PRICES = [80_000, 40_000, 100_000, 50_000]
ALWAYS = [{"signal": "regimes.trend", "is": "falling", "pace": 3}]


def compared(world, folder, prices=PRICES, first_day=0):
    paths = saved(world, folder)
    store_days(paths, prices, first_day)
    book = world.book()
    line = stored_prices(CandleStore(paths.candles), "btcusd", START, world.time.now())
    return compare(book, ActivityReader(world.ledger).activities([book])[book.id], line, 0.006)


def wealth(book):
    return float(book.side.sign * (book.traded.filled * PRICES[-1] - book.traded.gross) - book.traded.fees)


@pytest.mark.parametrize(
    ("side", "terms"),
    [
        ("buy", {}),
        ("buy", {"max_price": 60_000}),
        ("buy", {"max_price": 60_000, "catch_up": 0}),
        ("buy", {"max_price": 1}),
        ("sell", {"min_price": 90_000}),
        ("sell", {"min_price": 90_000, "amount": "0.001 BTC"}),
    ],
)
def test_the_lead_is_that_over_a_plain_rule_that_ran(tmp_path, side, terms):
    def ran(table):
        return trade_days(World(table) if side == "buy" else World(sells=[table]), PRICES)

    world, plain = ran(rule(**terms)), ran(rule(amount=terms.get("amount", 50)))
    found = compared(world, tmp_path)
    lead = wealth(world.book()) - wealth(plain.book())
    assert abs(lead) > 5 or not terms
    assert found.lead == pytest.approx(lead, abs=0.005)
    stake = 200 if side == "buy" else float(plain.book().traded.filled) * PRICES[-1]
    assert found.lead_percent == pytest.approx(100 * lead / (stake + wealth(plain.book())), abs=0.005)


def test_the_reserve_is_spread_evenly(tmp_path):
    world = World(rule(reserve=100, when=ALWAYS))
    world.set_signals(regimes_trend="falling")
    trade_days(world, PRICES)
    plain = trade_days(World(rule(amount=75)), PRICES)
    assert world.book().sums.reserve == 0
    assert compared(world, tmp_path).lead == pytest.approx(
        wealth(world.book()) - wealth(plain.book()), abs=0.005
    )


def test_a_pause_or_an_outage_is_neither_skill_nor_fault(tmp_path):
    paused = trade_days(World(rule()), PRICES[:1])
    paused.commands.append(Command("first", START + DAY / 2, "pause", None))
    trade_days(paused, PRICES[1:3])
    paused.commands.append(Command("second", START + 2.5 * DAY, "resume", None))
    trade_days(paused, PRICES[3:])

    down = trade_days(World(rule(catch_up=0)), PRICES[:1])
    down.time.sleep(2 * DAY)
    trade_days(down, PRICES[3:])
    for world in (paused, down):
        assert world.book().sums.forgone >= 99.9
        assert compared(world, tmp_path).lead == pytest.approx(0, abs=0.005)


def test_slots_without_candles_are_left_out_of_both_sides(tmp_path):
    found = compared(trade_days(World(rule()), PRICES), tmp_path, PRICES[2:], first_day=2)
    assert (found.slots, found.slots_without_prices) == (2, 2)
    assert (found.stake, found.lead) == pytest.approx((100, 0), abs=0.005)


def test_old_candles_give_no_figure(tmp_path):
    assert "pyca history sync" in compared(trade_days(World(rule()), PRICES), tmp_path, PRICES[:1])


def test_recovered_spending_is_not_handed_to_the_twin(tmp_path):
    world = trade_days(World(rule()), PRICES[:2])
    world.restore(new_disk())
    found = compared(trade_days(world, PRICES[2:]), tmp_path)
    assert world.book().sums.spent > 199
    assert (found.follows_recovery, found.slots) == (True, 2)
    assert (found.stake, found.lead) == pytest.approx((100, 0), abs=0.005)
