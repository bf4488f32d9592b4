"""A practice exchange in process, and clients of it whose wall clocks can be wrong."""

import base64
import json
from decimal import Decimal

from pyca.clock import VirtualClock
from pyca.config.credentials import Credentials
from pyca.config.settings import Gemini
from pyca.exchange.gemini.client import GeminiClient
from pyca.exchange.gemini.practice.api import PracticeApi
from pyca.exchange.gemini.venue import gemini
from pyca.exchange.paper.exchange import PaperExchange
from pyca.exchange.paper.markets import offline_market
from pyca.model import FeeRates, OrderRequest, Quote, Side

START = 1_789_948_800  # a midnight in UTC
URL = "http://127.0.0.1:1"
FEES = FeeRates(Decimal("0.006"), Decimal("0.012"))
KEY, SECRET = "account-sentinelkey", "sentinelsecret"


def quote(bid, ask, last=None):
    return Quote(*(None if price is None else Decimal(price) for price in (bid, ask, last)))


def buy(price="100", quantity="1", client_id="pyca-1", symbol="btcusd"):
    return OrderRequest(client_id, symbol, Side.BUY, Decimal(price), Decimal(quantity))


def sell(price="101", quantity="1", client_id="pyca-2", symbol="btcusd"):
    return OrderRequest(client_id, symbol, Side.SELL, Decimal(price), Decimal(quantity))


def paper(clock=None, **balances):
    funds = {currency: Decimal(amount) for currency, amount in balances.items()}
    exchange = PaperExchange(
        clock or VirtualClock(START), FEES, funds or None, candle_counts=gemini(Gemini()).candle_counts
    )
    exchange.set_market(offline_market("btcusd"))
    exchange.set_quote("btcusd", quote(100, 101, 100))
    return exchange


def payload_of(headers):
    return json.loads(base64.b64decode(headers["X-GEMINI-PAYLOAD"]))


class MachineClock:
    def __init__(self, true_clock):
        self.monotonic, self.sleep = true_clock.monotonic, true_clock.sleep
        self.error = 0

    def now(self):
        return self.monotonic() + self.error


class World:
    def __init__(self, key=KEY, **api_options):
        self.clock = VirtualClock(START)
        self.machine = MachineClock(self.clock)
        self.exchange = paper(self.clock)
        self.api = PracticeApi(self.exchange, self.clock, key, SECRET, **api_options)
        self.credentials = Credentials(key, SECRET)
        self.calls = []  # time, path, payload and status

    def __call__(self, method, url, headers, timeout):
        reply = self.api(method, url, headers, timeout)
        payload = payload_of(headers) if method == "POST" else None
        self.calls.append((self.clock.now(), url.removeprefix(URL), payload, reply.status))
        return reply

    def client(self, nonce_file=None, **settings):
        return GeminiClient(
            Gemini(base_url=URL, **settings), self.machine, self.credentials, self, nonce_file
        )

    @property
    def paths(self):
        return [path for _, path, _, _ in self.calls]

    @property
    def payloads(self):
        return [payload for _, _, payload, _ in self.calls if payload]

    @property
    def statuses(self):
        return {status for _, _, _, status in self.calls}
