"""Which exchange a config trades on."""

from pyca.config.settings import Config, Gemini
from pyca.exchange.gemini.venue import gemini
from pyca.exchange.venue import Venue


def venue_of(config: Config) -> Venue:
    return gemini(config.gemini)


def keyless_venue_of(config: Config) -> Venue:
    """For a process that reads prices, and need not learn whose account this is or where its key lies."""
    return gemini(config.gemini.model_copy(update={"credentials_dir": None, "account": None}))


def offline_venue_of(config: Config) -> Venue:
    """The config's exchange with none of its settings, for a client whose transport is a practice face."""
    return gemini(Gemini(base_url="http://localhost"))
