"""Which market a price file says that it holds, in its name or at its top."""

import os
import re
from pathlib import Path

from pyca.currencies import CASH, QUOTE_COINS, has_known_quote
from pyca.errors import PycaError
from pyca.history.layout import head_lines
from pyca.history.names import plain_symbol
from pyca.history.options import Hints
from pyca.history.price_layout import find_layout
from pyca.history.table import opened

_CASH = "|".join(CASH)
# ethusd, or ETH-USD; but not prices-usd.
_MARKET = re.compile(
    rf"(?<![A-Za-z])(?:[A-Za-z]{{3,4}}|(?:[A-Z]{{2,5}}|(?i:{'|'.join(QUOTE_COINS)}))[-_ ])(?i:{_CASH})(?![A-Za-z])"
)


def market_in_name(path: str) -> str | None:
    named = {plain_symbol(each) for each in _MARKET.findall(Path(path).name)}
    return named.pop() if len(named) == 1 else None


def stated_market(path: str, hints: Hints) -> str | None:
    """A column of symbols counts before the name. None where the file does not say, or says several."""
    if not os.path.isfile(path):  # a pipe can be read only once
        return None
    try:
        with opened(path) as text:
            layout = find_layout(head_lines(text), None, hints)
    except PycaError:  # reading it will say why, unless its name settles the doubt
        return market_in_name(path)
    cells = [layout.ticker or ""] if layout.symbol is None else layout.cells(layout.symbol)
    inside = {symbol for symbol in map(plain_symbol, cells) if has_known_quote(symbol)}
    return inside.pop() if len(inside) == 1 else market_in_name(path)
