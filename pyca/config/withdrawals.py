"""The [[withdraw]] tables: which coins go to the owner's wallet, and when."""

import re
from decimal import Decimal
from difflib import get_close_matches
from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, Field, PlainValidator, model_validator

from pyca.config import fields
from pyca.config.rules import Table
from pyca.currencies import CASH
from pyca.model import ZERO


class Network(NamedTuple):
    coin: str  # its own
    has_tokens: bool = False
    has_memos: bool = False
    places: int = 6  # the exchange does not say how many it takes, so these are few enough for any token


NETWORKS = {
    "bitcoin": Network("BTC", places=8),
    "bitcoincash": Network("BCH", places=8),
    "litecoin": Network("LTC", places=8),
    "dogecoin": Network("DOGE", places=8),
    "zcash": Network("ZEC", places=8),
    **dict.fromkeys(("ethereum", "arbitrum", "optimism", "base"), Network("ETH", has_tokens=True)),
    "avalanche": Network("AVAX", has_tokens=True),
    "solana": Network("SOL", has_tokens=True, has_memos=True),
    "xrpl": Network("XRP", has_tokens=True, has_memos=True),
    "cosmos": Network("ATOM", has_memos=True),
    "polkadot": Network("DOT"),
    "tezos": Network("XTZ"),
    "filecoin": Network("FIL"),
}
SAVED_NETWORK = "its saved network"  # for a coin with none of its own here, where the exchange needs no name
_ANY_NETWORK = Network("", has_tokens=True, has_memos=True)
_BANK_MONEY = ("USD", "EUR", "GBP", "SGD", "CAD", "AUD", "CHF", "JPY")
_LONGEST_MEMO = 256


class Threshold(NamedTuple):
    value: Decimal
    currency: str


def _homes(coin: object) -> list[str]:
    return [name for name, network in NETWORKS.items() if network.coin == coin]


def _network(name: str) -> str:
    if (name := name.strip().lower()) in NETWORKS:
        return name
    if guesses := _homes(name.upper()) or get_close_matches(name, NETWORKS, n=1):
        raise ValueError(f'is not a network that pyca knows; did you mean "{guesses[0]}"?')
    raise ValueError(f"is not a network that pyca knows; those are {', '.join(NETWORKS)}")


def _address(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("must be text in quotes")
    address = value.strip()
    if address.startswith(("xpub", "ypub", "zpub")):
        raise ValueError(
            "is a wallet's extended key; give one receiving address, which the exchange has approved"
        )
    if not re.fullmatch(r"(bitcoincash:|bchtest:)?[A-Za-z0-9.-]{1,128}", address):
        raise ValueError(
            "must be the address alone, in plain letters and digits, with no space, no prefix such as "
            "bitcoin: and nothing after it; copy it again from your wallet"
        )
    return address


def _memo(value: object) -> str:
    memo = str(value).strip()
    if type(value) not in (str, int) or not (0 < len(memo) <= _LONGEST_MEMO and memo.isprintable()):
        raise ValueError(
            f"must be 1 to {_LONGEST_MEMO} printable characters; leave it out if your wallet gives none"
        )
    return memo


def _threshold(value: object) -> Threshold:
    if not re.fullmatch(r"[-\d.]+\s+[A-Za-z0-9]+", str(value).strip()):
        raise ValueError(
            'must be a number and its currency, with no comma or sign, such as "2000 USD" or "0.05 BTC"'
        )
    amount = fields.parse_amount(value)
    return Threshold(amount.value, str(amount.coin))


class Withdraw(Table):
    coin: fields.Currency
    named_network: Annotated[str, AfterValidator(_network)] | None = Field(None, alias="network")
    address: Annotated[str, PlainValidator(_address)]
    memo: Annotated[str | None, PlainValidator(_memo)] = None
    above: Annotated[Threshold, PlainValidator(_threshold)]
    max_fee: fields.FeeShare = Decimal("0.005")
    keep: fields.NonNegative = ZERO

    @model_validator(mode="after")
    def _check(self) -> Self:
        network = NETWORKS.get(self.network, _ANY_NETWORK)
        if self.coin in _BANK_MONEY:
            raise ValueError(f"has {self.coin} as its `coin`; pyca withdraws coins, and not bank money")
        homes = _homes(self.coin)
        if self.network not in homes and (homes or not network.has_tokens):
            advice = f'write network = "{homes[0]}"' if homes else f"it carries only {network.coin}"
            raise ValueError(
                f'has `network` = "{self.network}", on which {self.coin} cannot be sent; {advice}'
            )
        if self.memo and not network.has_memos:
            raise ValueError(f"has a `memo`, but {self.network} has no memos; remove it")
        if self.memo and self.network == "xrpl" and not _is_destination_tag(self.memo):
            raise ValueError("needs a `memo` that is a destination tag: a whole number up to 4294967295")
        if self.above.currency not in (self.coin, *CASH):
            raise ValueError(
                f'has `above` in {self.above.currency}; give it in {self.coin}, or in cash such as "2000 USD"'
            )
        return self

    @property
    def network(self) -> str:
        return self.named_network or [*_homes(self.coin), SAVED_NETWORK][0]

    @property
    def step(self) -> Decimal:
        return Decimal(10) ** -NETWORKS.get(self.network, _ANY_NETWORK).places

    @property
    def priced_by(self) -> str | None:
        """The market that says what the coins are worth, unless `above` counts coins."""
        return None if self.above.currency == self.coin else f"{self.coin}{self.above.currency}".lower()


def _is_destination_tag(memo: str) -> bool:
    return memo.isascii() and memo.isdecimal() and int(memo) < 2**32
