"""The practice exchange as `pyca practice` and the demo meet it: its keys, and its table in a config."""

from pyca.clock import Clock
from pyca.config.credentials import Credentials
from pyca.exchange.gemini.practice.api import KEY, MASTER_KEY, SECRET, WITHDRAW_KEY, PracticeApi
from pyca.exchange.paper.exchange import PaperExchange
from pyca.exchange.paper.markets import offline_market
from pyca.exchange.paper.moving import SYMBOLS
from pyca.exchange.venue import Face, NonceMode

_TABLE = """\
[gemini]
environment = "sandbox"
base_url = "{url}"
nonce = "{nonce}"
settle_time = "2s"
# account = "primary\""""


def face(exchange: PaperExchange, clock: Clock, nonce: NonceMode) -> Face:
    api = PracticeApi(exchange, clock, nonce=nonce, other_keys=(MASTER_KEY,))
    return Face(
        api,
        Credentials(KEY, SECRET),
        note=f"For a master key, use PYCA_API_KEY={MASTER_KEY} and uncomment `account`.",
        config_table=lambda url: _TABLE.format(url=url, nonce="time" if nonce == "time" else "increasing"),
        symbols=SYMBOLS,
        market=offline_market,
        transfers=api.transfers.account,
        withdraw_key=WITHDRAW_KEY,
    )
