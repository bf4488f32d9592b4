"""All that the simulator knows of Kraken, and the ways in which it can be odd."""

import hashlib
import json

from pyca.exchange import Refused
from pyca.exchange.http import Reply
from pyca.exchange.kraken.client import KrakenClient
from pyca.exchange.kraken.practice.oddities import Oddities
from pyca.model import DAY, HOUR, MINUTE
from tests.simulation import oddities
from tests.simulation.oddities import cast, meddle

_ALL_ON_THE_WIRE = 10  # one seed in this many takes no shortcut
_PRIVATE = "/0/private/"
_UNCLEAR = ("EService:Unavailable", "EService:Busy", "EService:Deadline elapsed", "EGeneral:Internal error:5")
_EXTRAS = ("reason", "maker", "userref", "cost", "closetm", "c")
_ESSENTIALS = ("price", "vol", "vol_exec", "status", "type", "fee", "b", "a")


def _error(said):
    return Reply(200, {}, json.dumps({"error": [said]}).encode())


def orders_refused_in_new_words(sim):
    meddle(sim, f"{_PRIVATE}AddOrder", lambda sim, send: _error("EOrder:Trading suspended"))


def orders_placed_despite_an_error(sim):
    cast(sim, after_placing=sim.random.choice([*_UNCLEAR, "EAPI:Invalid nonce", 520]))


def cancels_left_pending(sim):
    cast(sim, cancel_delay=sim.random.choice([2, 25]))


def orders_dropped_while_pending(sim):
    cast(sim, [600, 3 * HOUR], drops_after=sim.random.choice([1, 20]))


def history_costs_double(sim):
    cast(sim, history_cost=4)


def calls_limited(sim):
    said = sim.random.choice(["EAPI:Rate limit exceeded", "EService:Throttled", "EGeneral:Temporary lockout"])
    meddle(sim, "/0/private", lambda sim, send: _error(said), [20, 15 * MINUTE])
    sim.dialect.resting_until = sim.time.now() + 40 * MINUTE  # the client leaves Kraken alone after these


def closed_orders_untraceable(sim):
    """Neither a lookup nor a trade tells what became of an order, so it can only be written off."""
    if sim.is_rebuilding:
        return False
    spans = [sim.random.choice([DAY, 3 * DAY])]
    cast(sim, spans, hides_trades=True, hides_finished=True)
    return True


def fields_dropped_or_nulled(sim):
    names = ("OpenOrders", "ClosedOrders", "QueryOrders", "TradesHistory", "QueryTrades")
    path = sim.random.choice([*(_PRIVATE + name for name in names), "/0/public/Ticker"])
    oddities.spoil(sim, path, [*_EXTRAS, sim.random.choice(_ESSENTIALS)])


class Kraken:
    writes = (f"{_PRIVATE}AddOrder", f"{_PRIVATE}CancelOrder")
    outages = ("/", "/", _PRIVATE, f"{_PRIVATE}ClosedOrders")
    spells = (
        *(orders_refused_in_new_words, orders_placed_despite_an_error, cancels_left_pending, calls_limited),
        *(orders_dropped_while_pending, history_costs_double, closed_orders_untraceable),
        *(fields_dropped_or_nulled, oddities.trades_omitted, oddities.balance_nulled),
        *(oddities.trades_garbled, oddities.absurd_quote),
    )
    lacks = ("fill_reversed",)  # its API has no way to say so
    resting_until = 0

    def draw_settings(self, random):
        tier, settle_time = random.choice(["starter", "starter", "pro"]), random.choice(["60s", "2m", "5m"])
        return {"kraken": {"tier": tier, "settle_time": settle_time}}

    def open(self, sim):
        """What is unknown about Kraken is drawn once for a seed, and pyca must be right either way."""
        switches = ("refuses_crossing", "forgets_finished", "refuses_unknown_ids", "has_cursors")
        sim.api.tier = sim.config.exchange.tier
        sim.api.oddities = self._usual = Oddities(
            **{name: sim.random.random() < 0.5 for name in switches},
            not_open=sim.random.choice(["EOrder:Unknown order", "EOrder:Invalid order"]),
            warning=sim.random.choice([None, "WGeneral:Something to know"]),
        )

    def connect(self, sim):
        client = KrakenClient if sim.seed % _ALL_ON_THE_WIRE < 1 else ShortcutClient
        return client(sim.config.exchange, sim.clock, sim.credentials, sim.network)

    def tag_of(self, name):
        return hashlib.sha256(name.encode()).hexdigest()[:8]

    def read_id(self, client_id):
        match (client_id or "").split("-"):
            case [tag, "dca1", high, middle, rest]:
                return tag, int(high[1:] + middle[1:] + rest[:3], 16)
        return None

    def is_odd(self, sim):
        return sim.api.oddities != self._usual or sim.time.now() < self.resting_until

    def error(self, status, reason, message):
        """Kraken's own errors come with HTTP 200, and the others from its gateway."""
        if status in (429, 502):
            return Reply(status, {}, b"<html>Web server error</html>")
        return _error("EGeneral:Internal error" if status == 500 else "EService:Unavailable")


def _public(name, path):
    def read(self, symbol):
        if not self.network.sim.is_odd() and self.network.is_clear(path):
            try:
                return getattr(self.network.sim.exchange, name)(symbol)
            except Refused:
                pass
        return getattr(KrakenClient, name)(self, symbol)

    return read


class ShortcutClient(KrakenClient):
    """A public read that meets nothing odd skips the JSON. The account is always read over the wire."""

    def __init__(self, settings, clock, credentials, network):
        super().__init__(settings, clock, credentials, network)
        self.network = network

    market = _public("market", "/0/public/AssetPairs")
    quote = _public("quote", "/0/public/Ticker")
