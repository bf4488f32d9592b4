"""What a resting buy ties up."""

from collections.abc import Callable
from decimal import Decimal

from pyca.model import FeeRates

BuyHold = Callable[[Decimal, FeeRates], Decimal]  # the cash for one coin at a price


def with_larger_fee(price: Decimal, fees: FeeRates) -> Decimal:
    """The fee is held at the taker rate, even for a maker order."""
    return price * (1 + max(fees.taker, fees.maker))
