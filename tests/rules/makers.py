"""Books and plans, made with few words."""

from dataclasses import replace
from decimal import Decimal as D

from pyca.currencies import Pair
from pyca.model import Side
from pyca.rules.book import Book, Sums
from pyca.rules.plans import plans_of
from tests.world import config_of, rule

BOOK = Book(1, "btc", Side.BUY, "btcusd", Pair("BTC", "USD"))
UNLIMITED = D("Infinity")
_GRANTED = ("spent", "budget", "reserve", "forgone")


def sums_of(**parts):
    parts = {name: D(amount) for name, amount in parts.items()}
    return Sums(granted=sum((parts.get(name, 0) for name in _GRANTED), D(0)), **parts)


def book_with(minimum=1, **parts):
    return replace(BOOK, minimum=D(minimum), sums=sums_of(**parts))


def parts_of(sums):
    assert sums.is_balanced
    return sums.budget, sums.reserve, sums.forgone


def plan_of(**keys):
    return plans_of(config_of({"buy": [rule(**keys)]}))[0]


def basket_plans(name="core", **keys):
    table = rule(name, **{"symbol": None, "weights": {"btcusd": 3, "ethusd": 1}, "amount": 100} | keys)
    return plans_of(config_of({"buy": [table]}))
