"""The real withdrawer, journal and client against the practice exchange, on a virtual clock."""

import sqlite3
from decimal import Decimal
from random import Random
from urllib.parse import urlsplit

from pyca.clock import VirtualClock
from pyca.config.loading import parse_config
from pyca.config.state import StatePaths
from pyca.daemon.withdrawing import Withdrawer
from pyca.exchange.paper.exchange import PaperExchange
from pyca.exchange.paper.markets import offline_market
from pyca.model import FeeRates, Quote
from pyca.withdrawals.files import read_journal
from tests.exchange.world import MachineClock
from tests.withdrawals.gemini import GeminiWire

START = 1_767_225_600  # Thursday 2026-01-01 00:00 UTC
PRICES = {"BTC": 80_000, "ETH": 3_000}
# The examples of BIP 173 and EIP-55. Nobody should send real coins to them.
HOME = "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4"
ELSEWHERE = "bc1qrp33g0q5c5txsp9arysrx4k6zdkfs4nce4xj0gdcccefvpysxf3qccfmv3"
ETH_HOME = "0x5aAeb6053F3E94C9b9A09f33669435E7Ef1BeAed"
WALLET_KEY = "account-SentinelWalletKey"


def table(**keys):
    usual = {"coin": "BTC", "network": "bitcoin", "address": HOME, "above": "2000 USD"}
    return {key: value for key, value in (usual | keys).items() if value is not None}


def eth_table(**keys):
    return table(coin="ETH", network="ethereum", address=ETH_HOME) | keys


class Wallets:
    """Each pass is a new process, as under a timer. Give it a trading `World` to share its account."""

    def __init__(self, folder, *tables, balances=None, world=None, wire=GeminiWire, draw=None, **settings):
        self.time = world.time if world else VirtualClock(START)
        self.clock = MachineClock(self.time)
        self.exchange = world.exchange if world else self._new_exchange(balances or {"BTC": 1})
        self.wire = wire(self.exchange, self.time, world and world.api)
        if draw:
            self.wire.vary(draw)
        self.api, self.transfers, self.credentials = self.wire.api, self.wire.transfers, self.wire.credentials
        self.document = self.wire.settings | {"alerts": {"urls": ["json://127.0.0.1:1"]}} | settings
        self.plan(*tables or [table()])
        for each in self.config.withdraw:
            self.transfers.approve(each.network, each.address)
        self.paths = StatePaths(folder, self.config.exchange.environment)
        self.random = Random(0)
        self.faults = {}  # by path, or "*": a function from `send` to a reply
        self.requests = []  # the payloads of those to withdraw
        self.alerts = []
        self.alerts_fail = False
        wallets = self

        class Disk(sqlite3.Connection):
            def commit(self):
                wallets.around_commit(super().commit)

        self._disk = Disk

    def _new_exchange(self, balances):
        funds = {coin: Decimal(amount) for coin, amount in balances.items()}
        exchange = PaperExchange(self.time, FeeRates(Decimal("0.006"), Decimal("0.012")), funds)
        for coin, price in PRICES.items():
            exchange.set_market(market := offline_market(f"{coin}usd"))
            exchange.set_quote(market.symbol, Quote(Decimal(price), Decimal(price + 1)))
        return exchange

    def plan(self, *tables):
        self.document = self.document | {"withdraw": list(tables)}
        self.config = parse_config(self.document)

    def around_commit(self, commit):
        commit()

    def transport(self, *call):
        if asked := self.wire.asked(call):
            self.requests.append(asked.payload)
        fault = self.faults.get(urlsplit(call[1]).path) or self.faults.get("*")

        def send():
            return self.api(*call)

        return fault(send) if fault else send()

    def deliver(self, target, message):
        if self.alerts_fail:
            return "the connection was refused"
        self.alerts.append(f"{message.title}\n{message.body}")
        return None

    def withdrawer(self):
        outside = (self.clock, self.transport, self.random, self.deliver, self._disk)
        return Withdrawer(self.config, self.paths, self.credentials, *outside)

    def run(self, after=0, **options):
        """One pass, and its first coin's outcome."""
        self.time.sleep(after)
        return self.withdrawer().run(**options)[0]

    def run_with(self, faults, after=0):
        self.faults = faults
        try:
            return self.run(after)
        finally:
            self.faults = {}

    def buy(self, amount, coin="BTC"):
        self.exchange.deposit(coin, Decimal(amount))

    def lose_journal(self):
        for path in self.paths.folder.glob(f"{self.paths.mode}-withdraw*"):
            path.unlink()

    @property
    def paid(self):
        return [each for each in self.transfers.history if each.address]

    def recorded(self):
        with read_journal(self.paths.journal) as journal:
            return journal.sent()
