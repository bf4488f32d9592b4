"""From signals to a pace and a discount, with the reason. Missing signals mean plain DCA."""

import math
from collections.abc import Mapping
from decimal import Decimal
from typing import NamedTuple

from pyca import text
from pyca.config.fields import MAX_DISCOUNT
from pyca.config.rules import Condition, Rule, When
from pyca.model import ONE, ZERO, Signals


class Tilt(NamedTuple):
    pace: Decimal
    discount: Decimal
    reason: str  # empty for a rule that has no `when`


def why_unusable(signals: Signals, now: float, stale_after: int) -> str | None:
    if signals.as_of is None:
        return signals.problem or "analytics have no result yet"
    if now - signals.as_of > stale_after:
        cause = f" ({signals.problem})" if signals.problem else ""
        return f"analytics are stale: their last candle closed at {text.iso(signals.as_of)}{cause}"
    return None


def usable_values(signals: Signals, now: float, stale_after: int) -> dict[str, float | str]:
    if why_unusable(signals, now, stale_after):
        return {}
    return {
        name: value
        for name, value in signals.values.items()
        if isinstance(value, str) or math.isfinite(value)
    }


def tilt(rule: Rule, signals: Signals, now: float, stale_after: int) -> Tilt:
    values = usable_values(signals, now, stale_after)
    for clause in rule.when:
        if all(_holds(condition, values) for condition in clause.conditions):
            discount = rule.discount if clause.discount is None else clause.discount
            reason = f"pace {text.plain(clause.pace)}, as {describe(clause)}"
            return Tilt(clause.pace, _resolve(discount, values), reason)

    reason = "pace 1, as no condition matches" if rule.when else ""
    if missing := sorted(rule.signals - values.keys()):
        cause = why_unusable(signals, now, stale_after) or signals.problem or f"{missing[0]} has no value"
        reason = f"plain DCA, as {cause}"
    return Tilt(ONE, _resolve(rule.discount, values), reason)


def describe(clause: When) -> str:
    def test(condition: Condition) -> str:
        bounds = (("above", condition.above), ("below", condition.below))
        compared = " and ".join(f"{word} {text.plain(bound)}" for word, bound in bounds if bound is not None)
        return f"{condition.signal} is {condition.equals or compared}"

    return " and ".join(map(test, clause.conditions))


def _holds(condition: Condition, values: Mapping[str, float | str]) -> bool:
    value = values.get(str(condition.signal))
    if value is None or isinstance(value, str) or condition.equals is not None:
        return value is not None and value == condition.equals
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
