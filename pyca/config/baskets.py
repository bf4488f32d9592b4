"""A [[buy]] or [[sell]] table with `weights`, which trades as one rule for each of its markets."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, PlainValidator, StrictBool, ValidationInfo, field_validator, model_validator

from pyca.config import fields
from pyca.config.rules import BuyRule, Membership, Rule, SellRule, SellTerms, Terms
from pyca.model import ZERO, Side

_EXAMPLES = {
    "weights": "weights = { btcusd = 70, ethusd = 30 }",
    "was": 'was = { btcusd = "daily-btc" }, or, if the basket was named "old", was = { btcusd = "old/btcusd" }',
    "bound": "{ btcusd = 150000, ethusd = 6000 }, since each coin has its own price",
}


class Basket(Terms):
    _member_type: ClassVar[type[Rule]]

    weights: dict[fields.Symbol, fields.Weight]
    rebalance: StrictBool = False
    was: dict[fields.Symbol, fields.FormerNames] = Field(default_factory=dict)
    bound: dict[fields.Symbol, fields.Positive] = Field(default_factory=dict)

    @field_validator("weights", "was", "bound", mode="before")
    @classmethod
    def _check_is_by_symbol(cls, table: object, info: ValidationInfo) -> object:
        if not isinstance(table, Mapping) or (info.field_name == "weights" and not table):
            raise ValueError(
                f"must be a table by symbol in a basket, such as {_EXAMPLES[str(info.field_name)]}"
            )
        symbols = [symbol.strip().lower() for symbol in table]
        if len(set(symbols)) < len(symbols):
            raise ValueError("names a symbol twice; remove one")
        return table

    @model_validator(mode="after")
    def _check_basket(self) -> Self:
        if self.rebalance and self.side is Side.SELL:
            raise ValueError("is a sell, and `rebalance` only steers the new money of a [[buy]]; remove it")
        for key, table in self._tables_by_symbol().items():
            if strangers := [symbol for symbol in table if symbol not in self.weights]:
                raise ValueError(
                    f"names {strangers[0]} in `{key}` but not in `weights`; add it there, or remove it"
                )
        return self

    def _check_unit(self, key: str) -> None:
        if self.amount.coin:
            raise ValueError(
                f"is a basket of several coins, so its `{key}` is a plain number in the quote currency, such as 300"
            )

    def _tables_by_symbol(self) -> dict[str, Mapping[str, object]]:
        return {"was": self.was, self.bound_key: self.bound}

    def _keys_of(self, symbol: str) -> dict[str, Any]:
        return {key: getattr(self, key) for key in Terms.model_fields} | {
            "name": f"{self.name}/{symbol}",
            "symbol": symbol,
            "was": self.was.get(symbol, ()),
            "bound": self.bound.get(symbol),
        }

    def members(self) -> tuple[Rule, ...]:
        membership = Membership(self.name, self.weights, self.rebalance)
        return tuple(self._member_type.member(membership, **self._keys_of(each)) for each in self.weights)


class BuyBasket(Basket):
    side: ClassVar[Side] = Side.BUY
    _member_type: ClassVar[type[Rule]] = BuyRule

    bound: dict[fields.Symbol, fields.Positive] = Field(default_factory=dict, alias="max_price")


class SellBasket(SellTerms, Basket):
    _member_type: ClassVar[type[Rule]] = SellRule

    bound: dict[fields.Symbol, fields.Positive] = Field(default_factory=dict, alias="min_price")
    keep: dict[fields.Symbol, fields.NonNegative] = Field(default_factory=dict)

    @field_validator("keep", mode="before")
    @classmethod
    def _one_for_all(cls, keep: object, info: ValidationInfo) -> object:
        if isinstance(keep, Mapping):
            return keep
        return dict.fromkeys(info.data.get("weights", ()), keep)

    def _tables_by_symbol(self) -> dict[str, Mapping[str, object]]:
        return super()._tables_by_symbol() | {"keep": self.keep}

    def _keys_of(self, symbol: str) -> dict[str, Any]:
        return super()._keys_of(symbol) | {"keep": self.keep.get(symbol, ZERO)}


def _either(rule: type[Rule], basket: type[Basket]) -> PlainValidator:
    def read(table: object) -> Rule | Basket:
        is_basket = isinstance(table, Basket) or (isinstance(table, Mapping) and "weights" in table)
        return (basket if is_basket else rule).model_validate(table)

    return PlainValidator(read)


BuyTable = Annotated[BuyRule | BuyBasket, _either(BuyRule, BuyBasket)]
SellTable = Annotated[SellRule | SellBasket, _either(SellRule, SellBasket)]
