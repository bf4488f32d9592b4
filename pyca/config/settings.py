"""The whole config file, and the checks that span its tables."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from decimal import ROUND_DOWN, Decimal
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from zoneinfo import ZoneInfo

from pydantic import (
    Field,
    PrivateAttr,
    field_validator,
    model_validator,
)

from pyca.config import fields
from pyca.config.baskets import Basket, BuyTable, SellTable
from pyca.config.holdings import Holding
from pyca.config.rules import Rule, SellRule, Table
from pyca.config.sections import (
    Alerts,
    Analytics,
    ExchangeTable,
    Gemini,
    Kraken,
    Limit,
    LocalPath,
    Paper,
    did_you_mean,
)
from pyca.config.totals import MAX_CRON_SLOTS, slots_between
from pyca.config.withdrawals import SAVED_NETWORK, Withdraw
from pyca.currencies import COMMON_QUOTES, Pair, has_known_quote, pair_of, readings
from pyca.model import HOUR

__all__ = [
    "DEFAULT_USD_PER_DAY",
    "MAX_RULES",
    "Alerts",
    "Analytics",
    "Config",
    "ExchangeTable",
    "Gemini",
    "Kraken",
    "Limit",
    "Paper",
    "did_you_mean",
]

MAX_RULES = 200
DEFAULT_USD_PER_DAY = Decimal(500)
_FINEST_AMOUNT = Decimal("1e-12")
_KRAKEN_FEES = {"maker_fee": "0.40%", "taker_fee": "0.80%"}  # its lowest tier, since July 2026


@dataclass(frozen=True, slots=True)
class _Source:
    path: Path | None = None
    document: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)


class Config(Table):
    seconds_per_tick: fields.Positive = Decimal(6)
    timezone: fields.Zone = "UTC"
    state_dir: LocalPath | None = None
    withdraw_dir: LocalPath | None = None
    gemini: Gemini = Field(default_factory=Gemini)
    kraken: Kraken | None = None
    limits: dict[fields.Currency, Limit] = Field(default_factory=dict, validate_default=True)
    buy: tuple[BuyTable, ...] = ()
    sell: tuple[SellTable, ...] = ()
    holding: tuple[Holding, ...] = ()
    withdraw: tuple[Withdraw, ...] = ()
    analytics: Analytics = Field(default_factory=Analytics)
    paper: Paper = Field(default_factory=Paper)
    alerts: Alerts = Field(default_factory=Alerts)

    _source: _Source = PrivateAttr(default_factory=_Source)

    def model_post_init(self, context: Any) -> None:
        if context:
            self._source = _Source(context["path"], context["document"])

    @model_validator(mode="before")
    @classmethod
    def _one_exchange(cls, document: Any) -> Any:
        if not isinstance(document, dict) or document.get("kraken") is None:
            return document
        if "gemini" in document:
            raise ValueError(
                "has both [gemini] and [kraken], and a config trades on one exchange; remove one, "
                "or give each its own config and `state_dir`"
            )
        paper = document.get("paper", {})
        return document | {"paper": _KRAKEN_FEES | paper} if isinstance(paper, dict) else document

    @field_validator("seconds_per_tick")
    @classmethod
    def _check_tick(cls, seconds: Decimal) -> Decimal:
        if not Decimal("0.1") <= seconds <= HOUR:
            raise ValueError("must be from 0.1 to 3600")
        return seconds

    @field_validator("limits")
    @classmethod
    def _add_usd_limit(cls, limits: dict[str, Limit]) -> dict[str, Limit]:
        for currency, limit in limits.items():
            if currency != "USD" and limit.per_day is None and limit.per_month is None:
                raise ValueError(f"needs `per_day` or `per_month` for {currency}")
        usd = limits.get("USD", Limit())
        return limits | {"USD": usd.model_copy(update={"per_day": usd.per_day or DEFAULT_USD_PER_DAY})}

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        copy = super().model_copy(update=update, deep=deep)
        vars(copy).pop("rules", None)  # it was worked out from the tables that the copy may have replaced
        return copy

    @model_validator(mode="after")
    def _check_rules(self) -> Self:
        if (count := sum(len(each.weights) for each in self.tables)) > MAX_RULES:
            raise ValueError(f"has {count} rules, counting each coin of a basket; the limit is {MAX_RULES}")
        for table in self.tables:
            if table.start and table.end and self.moment(table.start) >= self.moment(table.end):
                raise ValueError(f'rule "{table.name}": `end` must be after `start`')
            self._check_currencies(table)
        self._check_names()
        return self

    @model_validator(mode="after")
    def _check_holdings(self) -> Self:
        # A machine that boots with its clock far behind must still start, so the file's own date counts too.
        written = self.path.stat().st_mtime if self.holding and self.path and self.path.exists() else 0
        today = max(datetime.now(self.zone), datetime.fromtimestamp(written, self.zone)).date()
        for number, holding in enumerate(self.holding, 1):
            if datetime.fromtimestamp(self.moment(holding.acquired), self.zone).date() > today:
                raise ValueError(
                    f"holding {number} ({holding.coin}): `acquired` is in the future, as today is {today}; "
                    "give the day on which you got these coins"
                )
        return self

    @model_validator(mode="after")
    def _check_withdrawals(self) -> Self:
        for plan in self.withdraw:
            if self.exchange.needs_network and plan.named_network is None:
                example = "ethereum" if plan.network == SAVED_NETWORK else plan.network
                raise ValueError(
                    f"withdraw {plan.coin}: `network` is missing, and {self.exchange.name} needs it; "
                    f'write the one that your wallet names, as in network = "{example}"'
                )
        if repeated := [
            coin for coin, count in Counter(each.coin for each in self.withdraw).items() if count > 1
        ]:
            raise ValueError(
                f"two [[withdraw]] tables have {repeated[0]} as their `coin`; a coin goes to one address"
            )
        spenders = {}
        for rule in self.rules if self.withdraw else ():
            pair = self.pair(rule.symbol)
            if rule.enabled:
                spenders[pair.base if isinstance(rule, SellRule) else pair.quote] = rule
        for plan in self.withdraw:
            if (spender := spenders.get(plan.coin)) and "keep" not in plan.model_fields_set:
                verb = "sells" if isinstance(spender, SellRule) else "pays with"
                raise ValueError(
                    f'withdraw {plan.coin}: `keep` is missing, and rule "{spender.table_name}" {verb} {plan.coin}; '
                    "say how many coins to leave on the exchange for it, or write keep = 0"
                )
        return self

    def _check_currencies(self, table: Rule | Basket) -> None:
        quotes = {
            self.pair(symbol).quote: symbol
            for symbol in table.weights
            if has_known_quote(symbol) or self.pair(symbol).quote in self.limits
        }
        if len(quotes) > 1:
            (quote, symbol), (other_quote, other), *_ = quotes.items()
            raise ValueError(
                f'rule "{table.name}": `weights` mixes currencies, as {symbol} is priced in {quote} and {other} in '
                f"{other_quote}; pick markets of one currency, or make a basket for each"
            )
        for symbol in table.weights:
            # Only the exchange knows the quote currency for sure, so the engine checks this again.
            if not any(pair.quote in self.limits for pair in readings(symbol)):
                raise ValueError(f'rule "{table.name}": {_why_no_limit(symbol)}')

    def _check_names(self) -> None:
        names = Counter(name for rule in self.rules for name in {rule.name, *rule.was})
        for name, members in self.baskets.items():
            # A rule that became a basket may leave its name to it.
            names[name] += not any(name in member.was for member in members)
        names |= Counter(table.name for table in self.tables)
        for rule in self.rules:
            if rule.basket and names[rule.basket] == 1 and names[rule.name] > 1:
                raise ValueError(
                    f'basket "{rule.basket}" trades {rule.symbol} as "{rule.name}", which another rule has as '
                    "its `name` or `was`; rename the basket"
                )
        if repeated := [name for name, count in names.most_common() if count > 1]:
            raise ValueError(f'two rules have "{repeated[0]}" as their `name` or `was`; rename one')

    def _with_amount(self, rule: Rule) -> Rule:
        if rule.amount.value or not (rule.total and rule.start and rule.end):
            return rule
        slots = slots_between(rule.every, rule.cron, self.timezone, *map(self.moment, (rule.start, rule.end)))
        name = f'rule "{rule.table_name}"'
        if not slots:
            raise ValueError(f"{name}: `cron` has no slot from `start` to `end`; move one of them")
        if rule.cron and slots > MAX_CRON_SLOTS:
            raise ValueError(
                f"{name}: `cron` cuts `total` into more than {MAX_CRON_SLOTS:,} slots; "
                "trade less often, or use `every`"
            )
        if not (value := (rule.total / slots).quantize(_FINEST_AMOUNT, ROUND_DOWN)):
            raise ValueError(
                f"{name}: `total` is too small for {slots:,} slots; raise it, or trade less often"
            )
        return rule.model_copy(update={"amount": fields.SlotAmount(value, rule.amount.coin, slots)})

    @property
    def path(self) -> Path | None:
        """The file that this came from."""
        return self._source.path

    @property
    def document(self) -> Mapping[str, Any]:
        """The plain values that this came from, secrets included."""
        return self._source.document

    @property
    def exchange(self) -> ExchangeTable:
        """The table of the exchange that it trades on."""
        return self.kraken or self.gemini

    @property
    def only_withdraws(self) -> bool:
        return bool(self.withdraw) and not self.rules

    def with_exchange(self, **changes: object) -> Self:
        return self.model_copy(update={self.exchange.table: self.exchange.model_copy(update=changes)})

    @property
    def tables(self) -> tuple[Rule | Basket, ...]:
        """As they were written."""
        return (*self.buy, *self.sell)

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        """One for each market. With a `total` by `end`, `amount` is a slot of a plan that runs from `start`."""
        return tuple(self._with_amount(rule) for table in self.tables for rule in table.members())

    @property
    def groups(self) -> dict[str, list[Rule]]:
        """The rules of each table, by its name: a basket's members, or one rule."""
        groups: dict[str, list[Rule]] = {}
        for rule in self.rules:
            groups.setdefault(rule.table_name, []).append(rule)
        return groups

    @property
    def baskets(self) -> dict[str, list[Rule]]:
        return {name: rules for name, rules in self.groups.items() if rules[0].basket}

    @property
    def floors(self) -> list[SellRule]:
        """The sells with a `keep`, which binds every rule."""
        return [rule for rule in self.rules if isinstance(rule, SellRule) and rule.keep]

    @cached_property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def pair(self, symbol: str) -> Pair:
        """Offline. A limit on a currency that pyca does not know shows that it is a quote currency."""
        return pair_of(symbol, self.limits)

    def moment(self, when: datetime) -> int:
        """A time from the config; without an offset it is in the config's zone."""
        return int((when if when.tzinfo else when.replace(tzinfo=self.zone)).timestamp())


def _why_no_limit(symbol: str) -> str:
    quote = pair_of(symbol).quote
    if quote in COMMON_QUOTES:
        return (
            f"{symbol} is priced in {quote}, which needs a limit; add a table [limits.{quote}] with `per_day`"
        )
    return (
        f'{symbol} does not end in a currency that pyca knows. A `symbol` names both, like "btcusd"; '
        "if it is right, give its second currency a limit, as [limits.SOL] with `per_day` does for SOL"
    )
