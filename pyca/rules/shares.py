"""Cutting a sum into shares that add up to it exactly."""

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

from pyca.model import ZERO, exact_arithmetic

_PLACES = 8  # finer than any market's step is worth, and short enough to read


def _places(amount: Decimal) -> int:
    return max(_PLACES, -int(amount.as_tuple().exponent))


def is_dust(amount: Decimal, beside: Decimal) -> bool:
    """Under 1% is what rounding an order down leaves over, and is worth no word to the owner."""
    return amount * 100 < beside


def part_of(amount: Decimal, fraction: Fraction) -> Decimal:
    """Rounded down; the whole of it is itself."""
    if fraction == 1:
        return amount
    places = _places(amount)
    with exact_arithmetic():
        return _tidy(Decimal(int(Fraction(amount) * fraction * 10**places)).scaleb(-places))


def split(amount: Decimal, weights: Sequence[Decimal]) -> list[Decimal]:
    """What rounding leaves over goes to the shares that it cut most. Some weight must be positive."""
    if len(weights) == 1:
        return [amount]
    places, whole = _places(amount), sum(map(Fraction, weights))
    units = int(Fraction(amount) * 10**places)
    cuts = [divmod(units * Fraction(weight), whole) for weight in weights]
    by_loss = sorted(range(len(cuts)), key=lambda index: -cuts[index][1])
    raised = set(by_loss[: units - sum(share for share, _ in cuts)])
    with exact_arithmetic():
        return [_tidy(Decimal(share + (at in raised)).scaleb(-places)) for at, (share, _) in enumerate(cuts)]


def shortfalls(weights: Sequence[Decimal], values: Sequence[Decimal], new_money: Decimal) -> list[Decimal]:
    """How far each holding is under its weight, once the new money is counted in; all scaled alike."""
    whole, worth = sum(weights, ZERO), sum(values, new_money)
    return [max(weight * worth - value * whole, ZERO) for weight, value in zip(weights, values, strict=True)]


def _tidy(amount: Decimal) -> Decimal:
    return amount.quantize(1) if amount == amount.to_integral() else amount.normalize()
