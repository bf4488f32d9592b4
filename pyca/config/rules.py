"""The [[buy]] and [[sell]] tables. A sell is a buy with other key names and the opposite sign."""

from decimal import Decimal
from typing import Annotated, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt, field_validator, model_validator

from pyca.config import fields
from pyca.currencies import readings
from pyca.model import ONE, ZERO, Side


class Table(BaseModel):
    # Every model inherits this, since pydantic does not pass it down to nested ones.
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, defer_build=True)


class Condition(Table):
    signal: str | None = None
    equals: str | None = Field(None, alias="is")
    above: fields.Number | None = None
    below: fields.Number | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_test()
        return self

    def _check_test(self) -> None:
        compares = self.above is not None or self.below is not None
        if not self.signal:
            raise ValueError('needs a signal, such as signal = "regimes.trend"')
        if compares == (self.equals is not None):
            raise ValueError("needs either `is` for a named value, or `above` or `below` for a number")
        if self.above is not None and self.below is not None and self.above >= self.below:
            raise ValueError("can never match, since `above` is not less than `below`")


class When(Condition):
    all: tuple[Condition, ...] = Field((), max_length=20)
    pace: fields.NonNegative = ONE
    discount: fields.Discount | None = None

    @field_validator("pace")
    @classmethod
    def _check_pace(cls, pace: Decimal) -> Decimal:
        if pace > 3:
            raise ValueError("must be from 0 to 3")
        return pace

    def _check_test(self) -> None:
        if not self.all:
            super()._check_test()
        elif self.model_fields_set & set(Condition.model_fields):
            raise ValueError("has both `all` and a condition of its own; move that condition into `all`")

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return self.all or (self,)


class SellWhen(When):
    discount: fields.Discount | None = Field(None, alias="premium")


class Rule(Table):
    side: ClassVar[Side]

    name: fields.RuleName
    was: tuple[fields.RuleName, ...] = Field((), max_length=20)
    symbol: fields.Symbol
    amount: fields.Amount
    every: fields.Duration | None = None
    cron: fields.Cron | None = None
    jitter: fields.Delay | None = None
    catch_up: fields.CatchUpField = fields.CatchUp(slots=Decimal(3))
    bound: fields.Positive | None = None
    max_move: fields.MaxMove | None = None
    discount: fields.Discount = ZERO
    steps: Annotated[StrictInt, Field(ge=1, le=100)] = 4
    reprice_after: fields.Duration = 300
    reserve: fields.NonNegative = ZERO
    reserve_per_slot: fields.NonNegative = ZERO
    enabled: StrictBool = True
    start: fields.Moment | None = None
    end: fields.Moment | None = None
    total: fields.Positive | None = None
    max_order: fields.Positive | None = None
    order_gap: fields.Delay = 0
    when: tuple[When, ...] = Field((), max_length=50)

    @field_validator("was", mode="before")
    @classmethod
    def _one_or_many(cls, names: object) -> object:
        return [names] if isinstance(names, str) else names

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.every is None) == (self.cron is None):
            raise ValueError('needs exactly one schedule: every = "1d", or cron = "0 9 * * mon"')
        if self.every and self.jitter and self.jitter > self.every:
            raise ValueError("has a `jitter` longer than `every`; shorten it")
        if self.amount.coin and self.side is Side.BUY:
            raise ValueError("is a buy, whose `amount` is a plain number in the quote currency, such as 25")
        if self.amount.coin and all(pair.base != self.amount.coin for pair in readings(self.symbol)):
            raise ValueError(
                f"has an `amount` in {self.amount.coin}, which is not the coin that {self.symbol} sells; "
                "for cash, give a plain number"
            )
        return self

    @property
    def bound_key(self) -> str:
        return "max_price" if self.side is Side.BUY else "min_price"

    @property
    def discount_key(self) -> str:
        return "discount" if self.side is Side.BUY else "premium"

    @property
    def signals(self) -> frozenset[str]:
        """The names of the signals that this rule reads."""
        discounts = (self.discount, *(clause.discount for clause in self.when))
        tested = (condition.signal for clause in self.when for condition in clause.conditions)
        return frozenset(name for name in (*discounts, *tested) if isinstance(name, str))


class BuyRule(Rule):
    side: ClassVar[Side] = Side.BUY

    bound: fields.Positive | None = Field(None, alias="max_price")


class SellRule(Rule):
    side: ClassVar[Side] = Side.SELL

    bound: fields.Positive | None = Field(None, alias="min_price")
    discount: fields.Discount = Field(ZERO, alias="premium")
    keep: fields.NonNegative = ZERO
    when: tuple[SellWhen, ...] = Field((), max_length=50)
