"""Ledgers on disk, made by the real engine."""

import sqlite3
from contextlib import closing
from decimal import Decimal
from functools import partialmethod

from pyca.config.state import StatePaths
from pyca.currencies import pair_of
from pyca.history.candles import Candles
from pyca.history.store import CandleStore
from pyca.ledger.rows import FILLS
from pyca.ledger.writer import Ledger
from pyca.model import DAY, Candle, Side
from pyca.rules.book import Book
from pyca.rules.orders import Fill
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


class Trades:
    """A ledger of fills that are written straight in, for sums that would take the engine years. Days are from START."""

    def __init__(self):
        self.disk = sqlite3.connect(":memory:")
        self.ledger = Ledger(self.disk)
        self.disk.execute("PRAGMA foreign_keys = OFF")  # these fills have no orders
        self.fills = []

    def add(self, side, day, coins, price, fee=0, symbol="btcusd", fee_currency=None, trade_id=None):
        pair, name = pair_of(symbol), f"{side} {symbol}"
        books = {book.name: book for book in self.ledger.books.values()}
        book = books.get(name) or Book(len(books) + 1, name, Side(side), symbol, pair)
        self.ledger.save_book(book)
        numbers = map(Decimal, (price, coins, fee))
        trade_id = trade_id or str(len(self.fills) + 1)
        self.fills.append(
            Fill(trade_id, "", "", book.id, START + day * DAY, *numbers, fee_currency or pair.quote)
        )
        self.disk.execute(FILLS.store, FILLS.row(self.fills[-1]))
        self.disk.commit()
        return self

    buy = partialmethod(add, "buy")
    sell = partialmethod(add, "sell")
