"""Gemini as a Venue."""

from functools import partial
from typing import TYPE_CHECKING

from pyca.clock import Clock
from pyca.config.settings import Gemini
from pyca.exchange.gemini.client import GeminiClient
from pyca.exchange.gemini.client_ids import GeminiClientIds
from pyca.exchange.gemini.session import unpack
from pyca.exchange.gemini.wire import CANDLE_FRAMES, book_of
from pyca.exchange.holds import with_larger_fee
from pyca.exchange.paper.exchange import PaperExchange
from pyca.exchange.venue import Face, NonceMode, Rights, Venue

if TYPE_CHECKING:
    from pyca.exchange.transfers import ConnectTransfers


def gemini(settings: Gemini) -> Venue:
    return Venue(
        name="Gemini",
        url=settings.url,
        connect=partial(GeminiClient, settings),
        client_ids=GeminiClientIds(),
        buy_hold=with_larger_fee,
        settle_time=settings.settle_time,
        is_same_market=_is_same_market,
        candle_counts={seconds: frame.rows for seconds, frame in CANDLE_FRAMES.items()},
        rights=Rights("the Trader role", "the Fund Manager role"),
        unpack=unpack,
        face=_face,
        transfers=partial(_transfers, settings),
    )


def _is_same_market(one: str, other: str) -> bool:
    return one == other or book_of(one) == book_of(other)


def _face(exchange: PaperExchange, clock: Clock, nonce: NonceMode) -> Face:
    from pyca.exchange.gemini.practice.face import face  # a daemon never needs it

    return face(exchange, clock, nonce)


def _transfers(settings: Gemini) -> "ConnectTransfers":
    from pyca.exchange.gemini.transfers import GeminiTransfers  # the trading process must not hold this code

    return partial(GeminiTransfers, settings)
