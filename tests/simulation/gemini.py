"""All that the simulator knows of Gemini. Another exchange is another class like this one."""

import hashlib
import json

from pyca.exchange import Refused
from pyca.exchange.gemini.client import GeminiClient
from pyca.exchange.gemini.practice.oddities import Oddities
from pyca.exchange.http import Reply
from tests.simulation import oddities

_ALL_ON_THE_WIRE = 10  # one seed in this many takes no shortcut
_USUAL = Oddities()


class Gemini:
    writes = ("/v1/order/new", "/v1/order/cancel")
    outages = ("/", "/", "/v1/order/status")  # the starts of paths that go down together
    spells = oddities.SPELLS
    lacks = ()  # faults that cannot happen here

    def draw_settings(self, random):
        nonce, settle_time = random.choice(["increasing", "time"]), random.choice(["60s", "2m", "5m"])
        return {"gemini": {"nonce": nonce, "settle_time": settle_time}}

    def open(self, sim):
        """Set up `sim.api`, the practice face, as the config says."""
        sim.api.nonce = sim.config.gemini.nonce

    def connect(self, sim):
        client = GeminiClient if sim.seed % _ALL_ON_THE_WIRE < 1 else ShortcutClient
        return client(sim.config.gemini, sim.clock, sim.credentials, sim.network)

    def tag_of(self, name):
        return hashlib.sha256(name.encode()).hexdigest()[:10]

    def read_id(self, client_id):
        """Its tag and slot, or None if it is not in pyca's form."""
        parts = (client_id or "").split("-")
        return (parts[1], int(parts[2], 16)) if len(parts) == 4 and parts[0] == "pyca" else None

    def is_odd(self, sim):
        return sim.api.oddities != _USUAL

    def error(self, status, reason, message):
        return Reply(
            status, {}, json.dumps({"result": "error", "reason": reason, "message": message}).encode()
        )


def _read(name, path, is_signed=True):
    def read(self, *arguments, **options):
        if is_signed:
            self.clock_skew()
        if not self.network.sim.is_odd() and self.network.is_clear(path):
            try:
                return getattr(self.network.sim.exchange, name)(*arguments, **options)
            except Refused:
                pass
        return getattr(GeminiClient, name)(self, *arguments, **options)

    return read


class ShortcutClient(GeminiClient):
    """A read that meets nothing odd skips the signing and the JSON, which are a third of a seed's time."""

    def __init__(self, settings, clock, credentials, network):
        super().__init__(settings, clock, credentials, network)
        self.network = network

    market = _read("market", "/v1/symbols/details", is_signed=False)
    quote = _read("quote", "/v1/pubticker", is_signed=False)
    fee_rates = _read("fee_rates", "/v1/notionalvolume")
    balances = _read("balances", "/v1/balances")
    order_status = _read("order_status", "/v1/order/status")
    find_orders = _read("find_orders", "/v1/order/status")
    open_orders = _read("open_orders", "/v1/orders")
    trades = _read("trades", "/v1/mytrades")
