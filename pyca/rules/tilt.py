"""From signals to a pace and a discount. Missing signals mean plain DCA."""

import math
from collections.abc import Mapping
from decimal import Decimal
from typing import NamedTuple

from pyca import text
from pyca.config.fields import MAX_DISCOUNT
from pyca.config.rules import Condition, Rule, When
from pyca.model import ONE, ZERO, Signals


class Lack(NamedTuple):
    """Signals that a rule reads, and that have no usable value."""

    names: frozenset[str]
    signals: Signals
    is_stale: bool

    @property
    def is_fault(self) -> bool:
        """A signal can also be without a value for want of history, with nothing wrong."""
        return self.is_stale or self.signals.as_of is None or bool(self.signals.problem)

    def words(self) -> str:
        as_of, problem = self.signals.as_of, self.signals.problem
        if as_of is None:
            return problem or "analytics have no result yet"
        if self.is_stale:
            cause = f" ({problem})" if problem else ""
            return f"analytics are stale: their last candle closed at {text.iso(as_of)}{cause}"
        return problem or f"{min(self.names)} has no value"


class Tilt(NamedTuple):
    pace: Decimal
    discount: Decimal
    clause: When | None = None  # the one that matched
    lack: Lack | None = None

    def words(self, rule: Rule) -> str:
        if self.clause:
            return f"pace {text.plain(self.pace)}, as {describe(self.clause)}"
        if self.lack:
            return f"plain DCA, as {self.lack.words()}"
        return "pace 1, as no condition matches" if rule.when else ""


def usable_values(signals: Signals, now: float, stale_after: int) -> dict[str, float | str]:
    if signals.as_of is None or _is_stale(signals, now, stale_after):
        return {}
    return {
        name: value
        for name, value in signals.values.items()
        if isinstance(value, str) or math.isfinite(value)
    }


def tilt(rule: Rule, signals: Signals, now: float, stale_after: int) -> Tilt:
    values = usable_values(signals, now, stale_after)
    missing = rule.signals.difference(values)
    lack = Lack(missing, signals, _is_stale(signals, now, stale_after)) if missing else None
    for clause in rule.when:
        if matches(clause, values):
            discount = rule.discount if clause.discount is None else clause.discount
            return Tilt(clause.pace, _resolve(discount, values), clause, lack)
    return Tilt(ONE, _resolve(rule.discount, values), None, lack)


def matches(clause: When, values: Mapping[str, float | str]) -> bool:
    return all(_holds(condition, values) for condition in clause.conditions)


def _is_stale(signals: Signals, now: float, stale_after: int) -> bool:
    return signals.as_of is not None and now - signals.as_of > stale_after


def describe(clause: When) -> str:
    def test(condition: Condition) -> str:
        bounds = (("above", condition.above), ("below", condition.below))
        compared = " and ".join(f"{word} {text.plain(bound)}" for word, bound in bounds if bound is not None)
        return f"{condition.signal} is {condition.equals or compared}"

    return " and ".join(map(test, clause.conditions))


def _holds(condition: Condition, values: Mapping[str, float | str]) -> bool:
    value = values.get(str(condition.signal))
    if value is None or isinstance(value, str) or condition.equals is not None:
        return isinstance(value, str) and value.casefold() == (condition.equals or "").casefold()
    return (condition.above is None or value > float(condition.above)) and (
        condition.below is None or value < float(condition.below)
    )


def _resolve(discount: Decimal | str, values: Mapping[str, float | str]) -> Decimal:
    if isinstance(discount, Decimal):
        return discount
    value = values.get(discount)
    if value is None or isinstance(value, str):
        return ZERO
    return min(max(Decimal(f"{value:.8f}"), ZERO), MAX_DISCOUNT)
