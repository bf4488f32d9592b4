"""The real engine, ledger and client against the practice exchange, in process, on a virtual clock.

It is Gemini, unless the settings have a table `kraken`.
"""

import sqlite3
import tomllib
from collections import Counter
from decimal import Decimal
from random import Random
from urllib.parse import urlsplit

from pyca.clock import VirtualClock
from pyca.config.loading import parse_config
from pyca.engine.engine import Engine
from pyca.exchange.http import Reply, TransportError
from pyca.exchange.paper.exchange import PaperExchange
from pyca.exchange.paper.feed import quote_at
from pyca.exchange.venues import venue_of
from pyca.ledger.commands import Command
from pyca.ledger.requests import Request
from pyca.ledger.writer import Ledger
from pyca.model import DAY, FeeRates, Side, Signals, exact_arithmetic

START = 1_767_225_600  # Thursday 2026-01-01 00:00 UTC
PRICES = {"btcusd": 80_000, "ethusd": 3_000, "shibusd": 0.0000123, "ethbtc": 0.0375}
FEES = FeeRates(Decimal("0.006"), Decimal("0.012"))
GEMINI = {"environment": "sandbox", "base_url": "http://127.0.0.1:1", "settle_time": "2m"}
KRAKEN = GEMINI | {"environment": "live"}


class Crash(BaseException):
    """The process dies here. No handler in the engine may catch it."""


class MachineClock:
    """The daemon's view of time, which can be wrong."""

    def __init__(self, truth):
        self.truth = truth
        self.error = 0.0
        self.sleep = truth.sleep
        self.monotonic = truth.monotonic

    def now(self):
        return self.truth.now() + self.error


class Disk(sqlite3.Connection):
    """A database whose commits pass through `around_commit`."""

    def around_commit(self, commit):
        commit()

    def commit(self):
        self.around_commit(super().commit)


def new_disk():
    return sqlite3.connect(":memory:", factory=Disk)


def rule(name="btc", **keys):
    table = {"name": name, "symbol": "btcusd", "amount": 50, "every": "1d", "jitter": "0s"} | keys
    return {
        key: value
        for key, value in table.items()
        if value is not None and (key, "cron" in keys) != ("every", True)
    }


def config_of(document):
    if isinstance(document, str):
        document = tomllib.loads(document, parse_float=Decimal)
    table, usual = ("kraken", KRAKEN) if "kraken" in document else ("gemini", GEMINI)
    return parse_config(document | {table: usual | document.get(table, {})})


def lose_reply(send):
    send()
    raise TransportError("connection reset")


def lose_request(send):
    raise TransportError("timed out")


def answer(status, body=b"<html>down</html>"):
    return lambda send: Reply(status, {}, body)


class Spool(dict):
    """Requests for one trade, by their slots."""

    def read(self):
        return list(self.values())

    def remove(self, slot):
        self.pop(slot, None)


class World:
    exchange_type = PaperExchange

    def __init__(self, *buys, sells=(), balances=None, start=START, is_one_pass=False, **settings):
        self.time = VirtualClock(start)
        self.clock = MachineClock(self.time)
        plenty = {"USD": 10**7, "BTC": 100, "ETH": 1000, "SHIB": 10**12}
        funds = {currency: Decimal(amount) for currency, amount in (balances or plenty).items()}
        self.exchange = self.exchange_type(self.time, FEES, funds)
        self.document = {"buy": list(buys), "sell": list(sells)} | settings
        self.venue = venue_of(config_of(self.document))
        self.face = self.venue.face(self.exchange, self.time, "either")
        self.api, self.credentials = self.face.transport, self.face.credentials
        for symbol, price in PRICES.items():
            self.list_market(symbol, price)
        self.disk = new_disk()
        self.faults = {}  # by path, or "*": a function from `send` to a reply
        self.calls = Counter()
        self.events = []
        self.commands = []
        self.requests = Spool()
        self.last_request = 0
        self.is_one_pass = is_one_pass
        self.signals = Signals()
        self.starts = 0
        self.restart()

    def transport(self, method, url, headers, timeout, *body):
        path = urlsplit(url).path
        self.calls[path] += 1
        self.calls[method] += 1
        fault = self.faults.get(path) or self.faults.get("*")

        def send():
            return self.api(method, url, headers, timeout, *body)

        return fault(send) if fault else send()

    def connect(self):
        return venue_of(self.config).connect(self.clock, self.credentials, self.transport)

    def read_config(self):
        return config_of(self.document)

    def restart(self):
        self.disk.rollback()
        self.starts += 1
        self.config = self.read_config()
        self.ledger = Ledger(self.disk)
        self.ledger.on_event = self.events.append
        self.client = self.connect()
        self.engine = Engine(
            *(self.config, self.ledger, venue_of(self.config), self.client, self.clock, Random(self.starts)),
            signals=lambda symbol: self.signals_of(symbol),
            commands=lambda: tuple(self.commands),
            requests=self.requests,
            is_one_pass=self.is_one_pass,
        )

    def backup(self):
        copy = new_disk()
        self.disk.backup(copy)
        return copy

    def restore(self, disk):
        self.disk = disk
        self.restart()

    def edit(self, *buys, sells=(), **settings):
        document = self.document | {"buy": list(buys), "sell": list(sells)} | settings
        config = config_of(document)
        self.engine.reconfigure(config, venue_of(config))
        self.document, self.config = document, config

    def command(self, action, name=None):
        self.commands.append(Command(str(len(self.commands)), self.clock.now(), action, name))

    def ask(self, side, symbol, amount, expires=DAY, **terms):
        """As `pyca buy` and `pyca sell` do."""
        now = self.clock.now()
        slot = self.last_request = max(int(now), self.last_request + 1)
        self.requests[slot] = Request(slot, Side(side), symbol, Decimal(amount), now, now + expires, **terms)
        return self.requests[slot]

    def list_market(self, symbol, price):
        self.exchange.set_market(self.face.market(symbol, None))
        self.set_price(symbol, price)

    def set_price(self, symbol, price):
        self.exchange.set_quote(symbol, quote_at(price, self.exchange.market(symbol).price_step))

    def signals_of(self, symbol):
        return self.signals

    def set_signals(self, **values):
        self.signals = Signals(
            {name.replace("_", ".", 1): value for name, value in values.items()}, self.time.now()
        )

    def run(self, seconds, step=6, fill=False):
        """Tick until `seconds` have passed, filling every order that rests if asked to."""
        end = self.time.now() + seconds
        while True:
            self.engine.tick()
            if fill and self.fill():
                self.time.sleep(1)
                self.engine.tick()
            if self.time.now() >= end:
                break
            self.time.advance_to(min(self.time.now() + step, end))
        assert not [event for event in self.events if event.kind == "bug"]
        return self

    def settle(self, fill=False):
        return self.run(venue_of(self.config).settle_time + 1, step=30, fill=fill)

    def land_an_order_late(self):
        """The first order is held up until pyca has given it up, and has bought the slot with another."""
        held_up = []
        self.faults["/v1/order/new"] = lambda send: lose_request(held_up.append(send))
        self.settle()
        sent_at, self.faults = self.time.now(), {}
        self.run(600, fill=True)
        self.api.clock = VirtualClock(sent_at)
        held_up[0]()
        self.api.clock = self.time
        return self

    def fill(self):
        return [self.exchange.fill(order.order_id) for order in self.resting]

    def is_pycas(self, order):
        return (order.client_id or "").startswith("pyca-") or bool(
            self.venue.client_ids.parse(order.client_id)
        )

    @property
    def orders(self):
        return [order for order in self.exchange.all_orders() if self.is_pycas(order)]

    @property
    def resting(self):
        return [order for order in self.exchange.open_orders() if self.is_pycas(order)]

    def book(self, name="btc"):
        return self.ledger.books[self.ledger.names[name]]

    def alerts(self):
        return [event.kind for event in self.events if event.alert]

    def said(self, kind):
        return [event.message for event in self.events if event.kind == kind]

    def debited(self):
        """What pyca's buys cost, by the exchange's record."""
        trades = [trade for order in self.orders for trade in order.trades if not trade.is_reversed]
        with exact_arithmetic():
            return sum(trade.price * trade.quantity + trade.fee for trade in trades if trade.side is Side.BUY)


def about(amount, slack="0.01"):
    """Equal to anything from just under `amount` up to it: orders round down, never up."""

    class About:
        def __eq__(self, other):
            return Decimal(amount) - Decimal(slack) <= other <= Decimal(amount)

        def __repr__(self):
            return f"just under {amount}"

    return About()


def cost(order):
    return order.price * order.quantity * (1 + FEES.maker)
