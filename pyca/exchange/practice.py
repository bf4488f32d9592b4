"""What `pyca practice` serves: a funded account on a moving market, and a config to trade there."""

from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path

import tomlkit

from pyca.clock import Clock, milliseconds
from pyca.config.settings import Config
from pyca.exchange.http import Reply
from pyca.exchange.paper.moving import MovingMarket, dollars
from pyca.exchange.venue import NonceMode
from pyca.exchange.venues import venue_of

_FUNDS = 1_000_000  # dollars' worth of each currency, roughly

_CONFIG = """\
# The practice exchange is listening on {url}. Its market is generated and its money is not real.
# Save this text as practice.toml and, in another terminal, run:
#
#   export PYCA_API_KEY={key} PYCA_API_SECRET={secret}
#   pyca run --config practice.toml
#   pyca status --config practice.toml
#
# {note}
# Ctrl-C stops the exchange, which then forgets its orders and balances.

seconds_per_tick = 1
state_dir = {state_dir}

{table}

{plan}"""
_PLAN = """\
[limits.USD]
per_day = 100000

[[buy]]
name = "practice-btc"
symbol = "btcusd"
amount = 25
every = "30s"
reprice_after = "5s"

[[sell]]
name = "practice-eth"
symbol = "ethusd"
amount = 20
every = "1m"
reprice_after = "5s"
"""

# On Bitcoin's test network, so that a live config refuses it.
ADDRESS = "tb1qw508d6qejxtdg4y5r3zarvary0c5xw7kxpjzsx"
_WITHDRAWAL = """
# To rehearse a withdrawal, uncomment the table below, whose address this account has approved, and run:
#
#   export PYCA_WITHDRAW_KEY={key} PYCA_WITHDRAW_SECRET={secret}
#   pyca withdraw --config practice.toml
#
# [[withdraw]]
# coin = "BTC"
# network = "bitcoin"
# address = "{address}"
# above = "2000 USD"
"""


class Practice:
    """A Transport. `config` supplies fees and balances from [paper], more symbols, and approved addresses."""

    def __init__(self, clock: Clock, config: Config, seed: int, nonce: NonceMode) -> None:
        venue = venue_of(config)
        # Ids from the clock, so that a ledger which outlives this exchange meets none of them twice.
        first_id = milliseconds(clock.now()) * 10_000
        exchange = venue.paper_exchange(clock, config.paper, config.paper.balances or {}, first_id)
        self._face = face = venue.face(exchange, clock, nonce)
        markets = (plan.priced_by or f"{plan.coin.lower()}usd" for plan in config.withdraw)
        symbols = (*face.symbols, *(rule.symbol for rule in config.rules), *markets)
        self._market = MovingMarket(exchange, seed, symbols, face.market)
        if config.paper.balances is None:
            traded = (each for market in exchange.markets.values() for each in (market.base, market.quote))
            for currency in dict.fromkeys(traded):
                exchange.deposit(currency, Decimal(f"{_FUNDS / dollars(currency):.1g}"))
        if transfers := face.transfers:
            transfers.approve("bitcoin", ADDRESS)
            for plan in config.withdraw:
                transfers.approve(plan.network, plan.address)

    def __call__(
        self, method: str, url: str, headers: Mapping[str, str], timeout: float, body: bytes = b""
    ) -> Reply:
        self._market.advance()
        return self._face.transport(method, url, headers, timeout, body)

    def config_text(self, url: str, state_dir: Path, plan: str | None = None) -> str:
        text = _CONFIG.format(
            url=url,
            key=self._face.credentials.key,
            secret=self._face.credentials.secret,
            note=self._face.note,
            state_dir=tomlkit.string(str(state_dir)).as_string(),
            table=self._face.config_table(url),
            plan=plan or _PLAN,
        )
        if key := self._face.withdraw_key:
            text += _WITHDRAWAL.format(key=key, secret=self._face.credentials.secret, address=ADDRESS)
        return text
