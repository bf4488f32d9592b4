"""Reading a request's parameters, and refusing it as Kraken would."""

import re
from collections.abc import Mapping
from decimal import Decimal

from pyca.exchange.kraken.practice import documents
from pyca.exchange.paper.exchange import PaperExchange
from pyca.model import Market

Terms = Mapping[str, str]

_PLAIN_DECIMAL = re.compile(r"[0-9]{1,30}(\.[0-9]{1,30})?")


class KrakenError(Exception):
    """Its message is the string in the reply's `error`."""


def invalid(key: str) -> KrakenError:
    return KrakenError(f"EGeneral:Invalid arguments:{key}")


def is_on(terms: Terms, key: str) -> bool:
    return terms.get(key, "").lower() in ("true", "1")


def decimal(terms: Terms, key: str, default: int | None = None) -> Decimal:
    if not _PLAIN_DECIMAL.fullmatch(text := terms.get(key, str(default))):
        raise invalid(key)
    return Decimal(text)


def markets(exchange: PaperExchange, terms: Terms) -> list[Market]:
    """Those that `pair` lists; without it, all."""
    if "pair" not in terms:
        return list(exchange.markets.values())
    return [_named(exchange, name) for name in terms["pair"].upper().split(",")]


def market(exchange: PaperExchange, terms: Terms) -> Market:
    if "pair" not in terms:
        raise invalid("pair")
    return _named(exchange, terms["pair"].upper())


def _named(exchange: PaperExchange, name: str) -> Market:
    for each in exchange.markets.values():
        if name in documents.pair_names(each):
            return each
    raise KrakenError("EQuery:Unknown asset pair")
