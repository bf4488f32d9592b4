"""A client of Kraken's practice face in process, on a virtual clock, with every call noted."""

import json
from decimal import Decimal
from random import Random
from urllib.parse import parse_qsl, urlsplit

from pyca.clock import VirtualClock
from pyca.config.credentials import Credentials
from pyca.config.settings import Kraken, Paper
from pyca.exchange.http import Reply
from pyca.exchange.kraken.practice.api import KEY, SECRET
from pyca.exchange.kraken.venue import kraken
from pyca.exchange.paper.moving import MovingMarket
from pyca.model import OrderRequest, Side
from tests.world import START, MachineClock

URL = "http://127.0.0.1:1"


def result(document):
    return Reply(200, {}, json.dumps({"error": [], "result": document}).encode())


def error(*errors):
    return Reply(200, {}, json.dumps({"error": errors}).encode())


class Rig:
    def __init__(self, tier="starter", start=START):
        self.time, self.random = VirtualClock(start), Random(0)
        self.machine = MachineClock(self.time)
        self.venue = kraken(Kraken(base_url=URL, tier=tier))
        funds = {"EUR": Decimal(100_000), "BTC": Decimal(1), "DOGE": Decimal(500)}
        self.exchange = self.venue.paper_exchange(self.time, Paper(), funds)
        self.face = self.venue.face(self.exchange, self.time, "either")
        self.api = self.face.transport
        MovingMarket(self.exchange, 0, self.face.symbols, self.face.market)
        self.answers = {}  # by call: a reply in place of the face's, or a function from the face's to one
        self.calls = []  # each one's name and parameters
        self.client = self.connect()

    def connect(self, nonce_file=None, key=KEY, secret=SECRET):
        return self.venue.connect(self.machine, Credentials(key, secret), self, nonce_file)

    def __call__(self, method, url, headers, timeout, body=b""):
        parts = urlsplit(url)
        name = parts.path.rpartition("/")[2]
        self.calls.append((name, dict(parse_qsl(parts.query or body.decode()))))
        if isinstance(answer := self.answers.get(name), Reply):
            return answer
        reply = self.api(method, url, headers, timeout, body)
        if answer and "result" in (document := json.loads(reply.body)):
            return result(answer(document["result"]))
        return reply

    def sent(self, name):
        return [parameters for called, parameters in self.calls if called == name]

    def request(self, symbol="btceur", quantity="0.001"):
        client_id = self.venue.client_ids.new("rule", START, self.random)
        return OrderRequest(client_id, symbol, Side.BUY, self.exchange.quote(symbol).bid, Decimal(quantity))
