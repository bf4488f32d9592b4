"""A sell's `keep` guards its own coin, and no currency whose name merely looks like it."""

import pytest

from tests.world import World, about, rule


@pytest.mark.parametrize("symbol", ["usdcusd", "usdtusd"])
def test_a_disabled_sell_of_a_stablecoin_holds_back_no_dollars(symbol):
    floor = rule("stable", symbol=symbol, keep=5000, enabled=False)
    world = World(rule(), sells=[floor], balances={"USD": 1000})
    assert world.settle(fill=True).debited() == about(50)
