"""Markets for offline use. Online, the exchange's own details always apply."""

from collections.abc import Callable
from decimal import Decimal

from pyca.currencies import pair_of
from pyca.model import Market

MarketTerms = Callable[[str, float | None], Market]  # from a symbol and its price

# Base, quote, quantity step, price step and minimum, as Gemini listed them in October 2023.
_LISTED = (
    ("BTC", "USD", "1e-8", "0.01", "0.00001"),
    ("BTC", "GUSD", "1e-8", "0.01", "0.00001"),
    ("BTC", "GBP", "1e-8", "0.01", "0.00001"),
    ("BTC", "SGD", "1e-8", "0.01", "0.00001"),
    ("ETH", "USD", "1e-6", "0.01", "0.001"),
    ("ETH", "GUSD", "1e-6", "0.01", "0.001"),
    ("ETH", "BTC", "1e-6", "1e-5", "0.001"),
    ("SHIB", "USD", "1e-6", "1e-9", "1000"),
    ("PEPE", "USD", "1e-6", "1e-9", "1000"),
    ("AVAX", "USD", "1e-6", "0.001", "0.00499999"),
    ("DOGE", "BTC", "1e-8", "1e-9", "1"),
    ("LINK", "BTC", "1e-6", "1e-8", "0.1"),
    ("GUSD", "USD", "0.01", "0.01", "0.01"),
)
_KNOWN = {
    (base + quote).lower(): Market(
        (base + quote).lower(), base, quote, Decimal(quantity_step), Decimal(price_step), Decimal(minimum)
    )
    for base, quote, quantity_step, price_step, minimum in _LISTED
}


def offline_market(symbol: str, price: Decimal | float | None = None) -> Market:
    """The listed steps for a well-known symbol; for another, a guess that suits its price."""
    symbol = symbol.lower()
    if symbol in _KNOWN:
        return _KNOWN[symbol]
    base, quote = pair_of(symbol)
    if price is None or not 0 < float(price) < float("inf"):
        return Market(symbol, base, quote, Decimal("1e-8"), Decimal("1e-9"), Decimal("0.00001"))
    magnitude = Decimal(str(price)).adjusted()
    price_step = Decimal(10) ** min(magnitude - 5, -2)  # at least six significant digits
    # A minimum worth 10 cents to a dollar, or about as little in coins.
    minimum = Decimal(10) ** max((-6 if quote in ("BTC", "ETH") else -1) - magnitude, -8)
    return Market(symbol, base, quote, Decimal("1e-8"), price_step, minimum)
