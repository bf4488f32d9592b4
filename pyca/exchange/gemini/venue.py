"""Gemini as a Venue."""

from decimal import Decimal
from functools import partial

from pyca.config.settings import Gemini
from pyca.exchange.gemini.client import GeminiClient
from pyca.exchange.gemini.client_ids import GeminiClientIds
from pyca.exchange.venue import Venue
from pyca.model import FeeRates


def buy_hold(price: Decimal, fees: FeeRates) -> Decimal:
    """Gemini holds a buy's fee at the taker rate, even for a maker order."""
    return price * (1 + max(fees.taker, fees.maker))


def gemini(settings: Gemini) -> Venue:
    connect = partial(GeminiClient, settings)
    return Venue("Gemini", settings.url, connect, GeminiClientIds(), buy_hold, settings.settle_time)
