"""The step between the config and the books: each of the config's tables becomes the rules that trade."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal

from pyca.config.rules import Rule, SellRule
from pyca.config.settings import Config, Limit
from pyca.currencies import Pair
from pyca.rules.orders import Order
from pyca.rules.schedule import Schedule
from pyca.text import plain


@dataclass(frozen=True, slots=True)
class Plan:
    """One rule on one market, with what is worked out from the config once."""

    rule: Rule
    pair: Pair
    schedule: Schedule
    terms: str  # stored with each order; when an edit changes them, the order is replaced
    format_2_terms: str  # the same, as ledgers up to format 2 stored them
    weight: Decimal  # as written
    gap: float  # between its slots, typically; under `spread`, between parts
    share: Decimal  # of one such slot, typically

    def covers(self, order: Order) -> bool:
        return order.terms in (self.terms, self.format_2_terms)


def plans_of(config: Config, *, with_jitter: bool = True) -> list[Plan]:
    return [plan_of(rule, config, with_jitter=with_jitter) for rule in config.rules]


def plan_of(rule: Rule, config: Config, *, with_jitter: bool = True) -> Plan:
    pair, schedule = config.pair(rule.symbol), Schedule.of(rule, config)
    limits = [config.limits[pair.quote]] if pair.quote in config.limits else []
    floors = [other for other in config.floors if config.pair(other.symbol).base in pair]
    gap = rule.spread or schedule.typical_gap
    share = rule.amount.value * rule.weight / math.ceil(schedule.typical_gap / gap)
    terms, old_terms = _terms(rule, limits, floors), _format_2_terms(rule, config)
    schedule = schedule if with_jitter else replace(schedule, jitter=0)
    return Plan(rule, pair, schedule, terms, old_terms, rule.weights[rule.symbol], gap, share)


def _format_2_terms(rule: Rule, config: Config) -> str:
    """A stored form, so its loose matching of currencies stays: an upgrade must not replace resting orders."""
    limits = [limit for name, limit in sorted(config.limits.items()) if rule.symbol.endswith(name.lower())]
    return _terms(rule, limits, [other for other in config.floors if other.symbol[:3] in rule.symbol])


def _terms(rule: Rule, limits: Iterable[Limit], floors: Iterable[SellRule]) -> str:
    terms: list[object] = [rule.bound, rule.max_order, rule.total, rule.steps, rule.discount, rule.max_move]
    terms += (clause.discount for clause in rule.when if clause.discount is not None)
    for limit in limits:
        terms += (limit.per_day, limit.per_month)
    terms += sorted({floor.keep for floor in floors})
    return " ".join(plain(term) if isinstance(term, Decimal) else str(term) for term in terms)
