"""An order's price and size."""

from collections.abc import Iterable
from decimal import Decimal

from pyca.config.rules import Rule
from pyca.model import ZERO, Market, Side

_ROOM_IN_FEE_STEPS = 10


def round_down(value: Decimal, step: Decimal) -> Decimal:
    return value // step * step


def round_up(value: Decimal, step: Decimal) -> Decimal:
    lower = round_down(value, step)
    return lower if lower == value else lower + step


def is_last_step(step: int, steps: int, discount: Decimal) -> bool:
    return step >= steps or discount == 0


def ladder_price(
    side: Side, best: Decimal, discount: Decimal, step: int, steps: int, market: Market
) -> Decimal:
    """Step n rests discount/n away from the best price, and the last joins it. Rounding favours the owner."""
    price = best if step >= steps else best - side.sign * best * discount / step
    return _on_step(price, side, market)


def _on_step(price: Decimal, side: Side, market: Market) -> Decimal:
    return (round_down if side is Side.BUY else round_up)(price, market.price_step)


def clear_of(price: Decimal, side: Side, opposite_prices: Iterable[Decimal], market: Market) -> Decimal:
    """Back away from pyca's own orders on the other side of the book."""
    for opposite in opposite_prices:
        if not is_worse(opposite, price, side):
            price = _on_step(opposite - side.sign * market.price_step, side, market)
    return price


def is_worse(price: Decimal, than: Decimal, side: Side) -> bool:
    return side.sign * (price - than) > 0


def passes_bound(price: Decimal, rule: Rule) -> bool:
    return rule.bound is not None and is_worse(price, rule.bound, rule.side)


def smallest_quantity(market: Market, price: Decimal | None = None) -> Decimal:
    by_cost = market.cost_min / price if price and market.cost_min else ZERO
    # Some markets state a minimum that is not on their own step.
    return round_up(max(market.quantity_min, market.quantity_step, by_cost), market.quantity_step)


def rounding_room(market: Market, side: Side) -> Decimal:
    """What a buy leaves of its budget, since the fee of each of its fills may be rounded up by half a step."""
    return _ROOM_IN_FEE_STEPS * market.fee_step if side is Side.BUY else ZERO


def quantity_for(cash: Decimal, unit_cost: Decimal, market: Market) -> Decimal:
    """The largest quantity that `cash` covers. It rounds down: cash is a ceiling, and the rest can wait."""
    if cash.is_infinite():
        return cash
    return max(cash, Decimal(0)) // (unit_cost * market.quantity_step) * market.quantity_step
