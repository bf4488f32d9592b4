"""Which exchange a config trades on. Each is imported when it is needed, so a daemon holds only its own."""

from pyca.config.settings import Config, ExchangeTable, Gemini, Kraken
from pyca.exchange.venue import Venue

_OF_THE_ACCOUNT = ("credentials_dir", "account")


def venue_of(config: Config) -> Venue:
    return _venue(config.exchange)


def keyless_venue_of(config: Config) -> Venue:
    """For a process that reads prices, and need not learn whose account this is or where its key lies."""
    table = config.exchange
    return _venue(table.model_copy(update={key: None for key, _ in table if key in _OF_THE_ACCOUNT}))


def offline_venue_of(config: Config) -> Venue:
    """The config's exchange with none of its settings, for a client whose transport is a practice face."""
    return _venue(type(config.exchange)(base_url="http://localhost"))


def _venue(table: ExchangeTable) -> Venue:
    if isinstance(table, Kraken):
        from pyca.exchange.kraken.venue import kraken

        return kraken(table)
    from pyca.exchange.gemini.venue import gemini

    assert isinstance(table, Gemini)
    return gemini(table)
