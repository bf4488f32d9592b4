"""The practice exchange as `pyca practice` and the demo meet it: its keys, markets and table in a config."""

from dataclasses import replace
from decimal import Decimal

from pyca.clock import Clock
from pyca.config.credentials import Credentials
from pyca.currencies import CASH
from pyca.exchange.kraken.practice.api import KEY, SECRET, WITHDRAW_KEY, PracticeApi
from pyca.exchange.paper.exchange import PaperExchange
from pyca.exchange.paper.markets import offline_market
from pyca.exchange.venue import Face
from pyca.model import Market

_TABLE = """\
[kraken]
environment = "live"  # Kraken has no sandbox; it is base_url that makes this practice
base_url = "{url}"
tier = "{tier}"
settle_time = "2s\""""

_SYMBOLS = (
    *(coin + cash for coin in ("btc", "eth", "sol") for cash in ("usd", "eur", "gbp")),
    *("dogeusd", "dogeeur", "btcusdt", "ethbtc"),
)
# The price step and least amount of those whose listing in euros was seen, late in 2026.
_SEEN = {"BTC": ("0.1", "0.00006"), "SOL": ("0.01", "0.06")}


def market(symbol: str, price: Decimal | float | None = None) -> Market:
    guess = offline_market(symbol, price)
    if guess.quote not in CASH:
        return replace(
            guess, quantity_step=Decimal("1e-8"), cost_min=Decimal("2e-5"), fee_step=Decimal("1e-10")
        )
    price_step, least = map(Decimal, _SEEN.get(guess.base, (guess.price_step, guess.quantity_min)))
    terms = (Decimal("1e-8"), price_step, least)
    return Market(symbol, *guess.pair, *terms, cost_min=Decimal("0.45"), fee_step=Decimal("1e-5"))


def face(exchange: PaperExchange, clock: Clock, tier: str) -> Face:
    api = PracticeApi(exchange, clock, tier)
    return Face(
        api,
        Credentials(KEY, SECRET),
        note='pyca takes it for Kraken, so it says "real money". With its rate limits, an order takes some seconds.',
        config_table=lambda url: _TABLE.format(url=url, tier=tier),
        symbols=_SYMBOLS,
        market=market,
        transfers=api.transfers.account,
        withdraw_key=WITHDRAW_KEY,
    )
