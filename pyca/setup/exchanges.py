"""What a first config says of its exchange."""

import re
from contextlib import suppress
from pathlib import Path

from pyca.config.state import OfAnotherExchange, StatePaths, default_state_dir
from pyca.errors import PycaError
from pyca.ledger.files import check_folder

_TABLES = {
    "kraken": """\
[kraken]
# environment = "live"    # remove the first # to spend real money; until then, only a dry run works
tier = "starter"          # safe for every account; "intermediate" or "pro" lets pyca call more often
"""
}
_BEFORE_GOING_LIVE = {
    "gemini": 'It trades in Gemini\'s sandbox, which is play money, until you set environment = "live".',
    "kraken": 'Kraken has no sandbox, so it trades only on paper until you set environment = "live".',
}


def on_exchange(starter: str, exchange: str) -> str:
    """The starter config is written for Gemini."""
    table = _TABLES.get(exchange)
    return re.sub(r"\[gemini\]\n(\w.*\n)+", table, starter, count=1) if table else starter


def before_going_live(exchange: str) -> str:
    return _BEFORE_GOING_LIVE[exchange]


def folder_of_its_own(exchange: str) -> Path | None:
    """None unless the usual state folder holds another exchange's files, as it does after a first dry run."""
    with suppress(PycaError):  # `doctor` reports a folder that cannot be read
        folder = default_state_dir()
        try:
            check_folder(StatePaths(folder, "live"), exchange)
            check_folder(StatePaths(folder, "paper"), exchange)
        except OfAnotherExchange:
            return folder / exchange
    return None
