"""What Kraken's public calls answer."""

from email.utils import formatdate

from pyca.exchange.kraken.practice import documents, terms
from pyca.exchange.kraken.practice.terms import KrakenError, Terms
from pyca.exchange.kraken.wire import CANDLE_LENGTHS, CANDLE_ROWS
from pyca.exchange.paper.exchange import PaperExchange
from pyca.model import MINUTE, Candle
from pyca.text import iso


def public(exchange: PaperExchange, name: str, given: Terms, status: str) -> object:
    now = exchange.clock.now()
    match name:
        case "Time":
            return {"unixtime": int(now), "rfc1123": formatdate(now)}
        case "SystemStatus":
            return {"status": status, "timestamp": iso(now)}
        case "Assets":
            currencies = (each for market in exchange.markets.values() for each in market.pair)
            return {documents.asset_id(each): documents.asset(each) for each in currencies}
        case "AssetPairs":
            return {documents.pair_id(each): documents.pair(each) for each in terms.markets(exchange, given)}
        case "Ticker":
            return {
                documents.pair_id(each): documents.ticker(exchange.quote(each.symbol))
                for each in terms.markets(exchange, given)
            }
        case "OHLC":
            return _candles(exchange, given)
    raise KrakenError("EGeneral:Unknown method")


def _candles(exchange: PaperExchange, given: Terms) -> object:
    market, since = terms.market(exchange, given), terms.decimal(given, "since", 0)
    if (length := int(terms.decimal(given, "interval", 1)) * MINUTE) not in CANDLE_LENGTHS:
        raise terms.invalid("interval")
    start = int(exchange.clock.now()) // length * length
    finished = [each for each in exchange.candles(market.symbol, length) if each.time < start][
        1 - CANDLE_ROWS :
    ]
    price = float(exchange.quote(market.symbol).last or 0)
    rows = [
        *(each for each in finished if each.time >= since),
        Candle(start, price, price, price, price, 0.0),
    ]
    return {documents.pair_id(market): documents.candle_rows(rows), "last": start - length}
