"""Which exchange a config trades on."""

from pyca.config.settings import Config
from pyca.exchange.gemini.venue import gemini
from pyca.exchange.venue import Venue


def venue_of(config: Config) -> Venue:
    return gemini(config.gemini)
