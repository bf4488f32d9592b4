"""The [[buy]] and [[sell]] tables. A sell is a buy with other key names and the opposite sign."""

import math
from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    PrivateAttr,
    StrictBool,
    StrictInt,
    field_validator,
    model_validator,
)

from pyca.config import fields
from pyca.config.cron import gap_range
from pyca.currencies import readings
from pyca.model import ONE, ZERO, Side
from pyca.text import duration

MAX_PARTS = 1000
_FROM_TOTAL = fields.SlotAmount(ZERO, slots=0)  # until `Config.rules` has counted them, in the config's zone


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


class Terms(Table):
    """The keys that a rule and a basket have in common."""

    side: ClassVar[Side]

    name: fields.RuleName
    amount: fields.Amount = _FROM_TOTAL
    every: fields.Duration | None = None
    cron: fields.Cron | None = None
    spread: fields.Duration | None = None
    jitter: fields.Delay | None = None
    catch_up: fields.CatchUpField = fields.CatchUp(slots=Decimal(3))
    max_move: fields.MaxMove | None = None
    discount: fields.Discount = ZERO
    steps: Annotated[StrictInt, Field(ge=1, le=100)] = 4
    reprice_after: fields.Duration = 300
    reserve: fields.NonNegative = ZERO
    reserve_per_slot: fields.NonNegative = ZERO
    max_reserve: fields.NonNegative | None = None
    enabled: StrictBool = True
    start: fields.Moment | None = None
    end: fields.Moment | None = None
    total: fields.Total | None = None
    max_order: fields.Positive | None = None
    order_gap: fields.Delay = 0
    when: tuple[When, ...] = Field((), max_length=50)

    @model_validator(mode="wrap")
    @classmethod
    def _read(cls, table: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        terms = handler(table)
        if isinstance(table, Mapping):
            terms = terms._in_unit_of_total(fields.parse_amount(table["total"]).coin if terms.total else None)
            terms._check_schedule()
            terms._check_unit("total" if terms.by_end else "amount")
        return terms

    def _in_unit_of_total(self, coin: str | None) -> Self:
        if self.by_end:
            self._check_total_by_end()
            catch_up = self.catch_up if "catch_up" in self.model_fields_set else fields.CatchUp()
            return self.model_copy(update={"amount": _FROM_TOTAL._replace(coin=coin), "catch_up": catch_up})
        # Beside `amount`, a plain `total` has always been a cap, with or without an `end`.
        if coin and self.end:
            raise ValueError(
                "has an `amount` beside a `total` by `end`; remove `amount`, and pyca works out each slot"
            )
        if coin not in (None, self.amount.coin):
            raise ValueError(
                f"has its `total` in {coin} and its `amount` in {self.amount.coin or 'cash'}; give both in one unit"
            )
        return self

    def _check_total_by_end(self) -> None:
        if not self.total:
            raise ValueError("needs an `amount` for each slot, or else a `total` with a `start` and an `end`")
        if missing := " and ".join(f"`{key}`" for key in ("start", "end") if not getattr(self, key)):
            raise ValueError(
                f"has a `total` and no `amount`, so it needs {missing} to work out the slots, as in "
                "start = 2027-01-01 and end = 2028-01-01; or add an `amount` for each slot"
            )
        for key, is_set in (
            ("reserve", self.reserve),
            ("reserve_per_slot", self.reserve_per_slot),
            ("pace", any(clause.pace != 1 for clause in self.when)),
        ):
            if is_set:
                raise ValueError(
                    f"trades its `total` in equal slots, with no reserve; remove `{key}`, or add an `amount`"
                )

    def _check_schedule(self) -> None:
        if (self.every is None) == (self.cron is None):
            raise ValueError('needs exactly one schedule: every = "1d", or cron = "0 9 * * mon"')
        for key, gap in (("spread", self.spread), ("every", self.every)):
            if gap and self.jitter and self.jitter > gap:
                raise ValueError(f"has a `jitter` longer than `{key}`; shorten it")
        if not self.spread:
            return
        shortest, longest = (self.every, self.every) if self.every else gap_range(str(self.cron))
        if self.spread > shortest:
            raise ValueError(
                f"has a `spread` longer than the gap between its slots, which can be {duration(shortest)}. "
                '`spread` is the time from one part to the next, such as "1d" for a part each day; shorten it'
            )
        if longest > self.spread * MAX_PARTS:
            raise ValueError(
                f"has a `spread` that cuts a slot into more than {MAX_PARTS:,} parts; "
                f'make it at least "{duration(math.ceil(longest / MAX_PARTS), exact=True)}"'
            )

    def _check_unit(self, key: str) -> None:
        if self.amount.coin and self.side is Side.BUY:
            raise ValueError(f"is a buy, whose `{key}` is a plain number in the quote currency, such as 25")

    @property
    def by_end(self) -> bool:
        """Whether it has a `total` by `end` in place of an `amount`."""
        return self.amount.slots is not None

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


class SellTerms(Terms):
    side: ClassVar[Side] = Side.SELL

    discount: fields.Discount = Field(ZERO, alias="premium")
    when: tuple[SellWhen, ...] = Field((), max_length=50)


class Membership(NamedTuple):
    basket: str
    weights: Mapping[str, Decimal]
    rebalance: bool


class Rule(Terms):
    """What trades on one market. In a basket's member, `amount`, `total` and the reserve are the whole basket's."""

    was: fields.FormerNames = ()
    symbol: fields.Symbol
    bound: fields.Positive | None = None

    _membership: Membership | None = PrivateAttr(None)

    def _check_unit(self, key: str) -> None:
        super()._check_unit(key)
        if self.amount.coin and all(pair.base != self.amount.coin for pair in readings(self.symbol)):
            raise ValueError(
                f"has {'an' if key == 'amount' else 'a'} `{key}` in {self.amount.coin}, which is not the coin "
                f"that {self.symbol} sells; for cash, give a plain number"
            )

    @classmethod
    def member(cls, membership: Membership, **keys: Any) -> "Rule":
        """From keys that its basket has already checked."""
        rule = cls.model_construct(**keys)
        rule._membership = membership
        return rule

    def members(self) -> tuple["Rule", ...]:
        return (self,)

    @property
    def _member(self) -> Membership | None:
        """Read at every slot, so past pydantic's slow lookup of a private attribute."""
        return (self.__pydantic_private__ or {}).get("_membership")

    @property
    def basket(self) -> str | None:
        return member.basket if (member := self._member) else None

    @property
    def table_name(self) -> str:
        """The name of the table that it was written in: its basket's, or else its own."""
        return self.basket or self.name

    @property
    def weights(self) -> Mapping[str, Decimal]:
        """As written, by symbol, its own included. A rule in no basket has only its own."""
        return member.weights if (member := self._member) else {self.symbol: ONE}

    @property
    def weight(self) -> Decimal:
        """Its fraction of the basket, which is rounded: exact shares are made from `weights`."""
        return self.weights[self.symbol] / sum(self.weights.values())

    @property
    def rebalance(self) -> bool:
        return bool((member := self._member) and member.rebalance)

    def with_fixed_weights(self) -> Self:
        rule = self.model_copy()
        rule._membership = self._membership and self._membership._replace(rebalance=False)
        return rule

    def was_line(self, name: str) -> str:
        """What to write in its table to claim a former name."""
        return f'was = {{ {self.symbol} = "{name}" }}' if self.basket else f'was = "{name}"'


class BuyRule(Rule):
    side: ClassVar[Side] = Side.BUY

    bound: fields.Positive | None = Field(None, alias="max_price")


class SellRule(SellTerms, Rule):
    bound: fields.Positive | None = Field(None, alias="min_price")
    keep: fields.NonNegative = ZERO
