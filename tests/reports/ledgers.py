"""Ledgers on disk, made by the real engine."""

import sqlite3
from contextlib import closing

from pyca.config.state import StatePaths
from pyca.history.candles import Candles
from pyca.history.store import CandleStore
from pyca.model import DAY, Candle
from tests.world import START, World, rule

HOSTILE = '<img src=x onerror=alert(1)>[red]{{7*7}}"`'


def saved(world, folder, mode="live"):
    paths = StatePaths(folder, mode)
    with closing(sqlite3.connect(paths.ledger)) as disk:
        world.disk.backup(disk)
    return paths


def trade_days(world, prices, symbol="btcusd"):
    """A day at each price, with whatever rests filled."""
    for price in prices:
        world.set_price(symbol, price)
        world.settle(fill=True)
        world.time.advance_to(START + ((world.time.now() - START) // DAY + 1) * DAY)
    return world


def store_days(paths, prices, first_day=0):
    """Hourly candles to match `trade_days`."""
    rows = [
        Candle(START + (first_day + day) * DAY + hour * 3600, price, price, price, price, 1)
        for day, price in enumerate(prices)
        for hour in range(24)
    ]
    CandleStore(paths.candles).add("btcusd", Candles.from_rows(rows, 3600))


def busy_world(name="btc"):
    """Three days of two buys and a sell in coins; the fourth day's orders rest."""
    buys = rule(name), rule("shib", symbol="shibusd", discount="1%")
    world = World(*buys, sells=[rule("eth", symbol="ethusd", amount="0.01 ETH")])
    return trade_days(world, [80_000, 70_000, 90_000]).settle()


def trades_of(world):
    return [trade for order in world.orders for trade in order.trades if not trade.is_reversed]
