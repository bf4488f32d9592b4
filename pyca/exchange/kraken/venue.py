"""Kraken as a Venue."""

import operator
from functools import partial
from typing import TYPE_CHECKING

from pyca.clock import Clock
from pyca.config.settings import Kraken
from pyca.exchange.holds import with_larger_fee
from pyca.exchange.kraken.client import KrakenClient, flight_time
from pyca.exchange.kraken.client_ids import KrakenClientIds
from pyca.exchange.kraken.keys import TO_TRADE, WITHDRAWS
from pyca.exchange.kraken.refusals import labels
from pyca.exchange.kraken.session import unpack
from pyca.exchange.kraken.wire import CANDLE_LENGTHS, CANDLE_ROWS, TIERS, call_cost
from pyca.exchange.paper.exchange import PaperExchange
from pyca.exchange.venue import Face, NonceMode, Rights, Venue

if TYPE_CHECKING:
    from pyca.exchange.transfers import ConnectTransfers

_SHARE_FOR_POLLING = 0.4  # of the rate counter; the rest is for placing and cancelling


def kraken(settings: Kraken) -> Venue:
    return Venue(
        name="Kraken",
        url=settings.url,
        connect=partial(KrakenClient, settings),
        client_ids=KrakenClientIds(),
        buy_hold=with_larger_fee,  # Kraken does not say whether it holds the fee
        settle_time=flight_time(settings) + settings.settle_time,
        is_same_market=operator.eq,
        candle_counts=dict.fromkeys(CANDLE_LENGTHS, CANDLE_ROWS - 1),
        rights=Rights(f"the permissions {labels(TO_TRADE)}", f"the permission {labels([WITHDRAWS])}"),
        unpack=unpack,
        face=partial(_face, settings),
        transfers=partial(_transfers, settings),
        older_candles="download the OHLCVT archive from Kraken's support site, and run "
        "`pyca history import FILE.zip --symbol {symbol}`",
        flight_time=flight_time(settings),
        poll_every=call_cost("OpenOrders") / (TIERS[settings.tier].calls.drain * _SHARE_FOR_POLLING),
    )


def _face(settings: Kraken, exchange: PaperExchange, clock: Clock, nonce: NonceMode) -> Face:
    from pyca.exchange.kraken.practice.face import face  # a daemon never needs it

    return face(exchange, clock, settings.tier)


def _transfers(settings: Kraken) -> "ConnectTransfers":
    from pyca.exchange.kraken.transfers import KrakenTransfers  # the trading process must not hold this code

    return partial(KrakenTransfers, settings)
