"""The [[holding]] tables: coins that pyca did not buy."""

from typing import Self

from pydantic import model_validator

from pyca.config import fields
from pyca.config.rules import Table
from pyca.currencies import QUOTE_COINS, Pair


class Holding(Table):
    coin: fields.Currency
    amount: fields.Positive
    cost: fields.NonNegative  # of all of it, with fees
    currency: fields.Currency = "USD"
    acquired: fields.Moment

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.coin == self.currency:
            raise ValueError(
                f"has {self.coin} as both `coin` and `currency`; `coin` is what you hold, and `currency` "
                "what you paid for it with"
            )
        if self.coin.endswith(self.currency) and self.coin.removesuffix(self.currency) in QUOTE_COINS:
            raise ValueError(
                f'names a market as its `coin`; write coin = "{self.coin.removesuffix(self.currency)}"'
            )
        return self

    @property
    def pair(self) -> Pair:
        return Pair(self.coin, self.currency)
