"""How numbers and times are written for people and for files."""

import time
from collections.abc import Sequence
from datetime import datetime, tzinfo
from decimal import Context, Decimal

from pyca.currencies import CASH

_CENT, _COIN_STEP, _WIDE = Decimal("0.01"), Decimal("1e-8"), Context(prec=80)
_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))


def plain(number: Decimal) -> str:
    """Every digit, with no exponent and no trailing zeros: `str` would give 1E-8."""
    digits = f"{number:f}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def rounded(amount: Decimal, currency: str) -> Decimal:
    """To the digits that `money` shows, for sums that must add up as shown."""
    return amount.quantize(_CENT if currency in CASH else _COIN_STEP, context=_WIDE)


def money(amount: Decimal, currency: str) -> str:
    """Rounded for reading: cents for cash, eight places for coins."""
    digits = f"{amount:,.2f}" if currency in CASH else f"{amount:,.8f}".rstrip("0").rstrip(".")
    return f"{digits} {currency}".rstrip()


def price(value: Decimal, currency: str = "") -> str:
    """Cents for most coins, and five figures for those worth less than a few dollars."""
    digits = f"{value:,.2f}" if abs(value) >= 10 else plain(Decimal(f"{value:.5g}"))
    return f"{digits} {currency}".rstrip()


def percent(fraction: Decimal | float) -> str:
    return f"{float(fraction) * 100:.4g}%"


def signed_percent(percentage: float) -> str:
    """To hundredths while it is small, which is as finely as a backtest can tell."""
    digits = f"{abs(percentage):,.{2 if abs(percentage) < 9.995 else 1}f}%"
    return digits if digits == "0.00%" else f"{'+' if percentage > 0 else '-'}{digits}"


def day(moment: float, zone: tzinfo) -> str:
    return f"{datetime.fromtimestamp(moment, zone):%Y-%m-%d}"


def iso(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))


def local_time(moment: float, zone: tzinfo) -> str:
    return datetime.fromtimestamp(moment, zone).strftime("%a %Y-%m-%d %H:%M:%S %Z")


def local_minute(moment: float, zone: tzinfo) -> str:
    return datetime.fromtimestamp(moment, zone).strftime("%a %Y-%m-%d %H:%M %Z")


def duration(seconds: float, *, exact: bool = False) -> str:
    """As the config spells it: rounded to two units, "2h30m", or `exact` in one, "150m"."""
    left = round(seconds)
    if exact:
        return next(f"{left // size}{unit}" for unit, size in _UNITS if left % size == 0)
    parts = []
    for unit, size in _UNITS:
        count, left = divmod(left, size)
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts[:2]) or "0s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))
