"""Reading an exchange's JSON. Whatever does not have the expected shape raises Unreadable."""

import json
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any, TypeVar

from pyca.exchange import UnreadableBalance
from pyca.model import ZERO, Side

Row = dict[str, Any]
Record = TypeVar("Record")

_MAX_EXPONENT = 40
_MAX_QUOTED = 160
_WORD = re.compile(r"[\w .:/-]{1,64}", re.ASCII)
_SIDES = {side.value: side for side in Side}


class Unreadable(Exception):
    """Its message names the field, and never quotes the server."""


def decode(body: bytes, shrink: Callable[[Row], object] | None = None) -> object:
    """`shrink` takes the place of each object as it is read."""
    try:
        return json.loads(body, parse_float=Decimal, object_hook=shrink)
    except (ValueError, ArithmeticError, RecursionError):
        raise Unreadable("it is not JSON") from None


def as_row(document: object) -> Row:
    if not isinstance(document, dict) or document.get("result") == "error":
        raise Unreadable("it is not the expected object")
    return document


def as_list(document: object) -> list[Any]:
    if not isinstance(document, list):
        raise Unreadable("it is not a list")
    return document


def if_readable(parse: Callable[[Row], Record], row: Row) -> Record | None:
    try:
        return parse(row)
    except Unreadable:
        return None


def finite_number(value: Any) -> Decimal | None:
    """A JSON number or numeric string, of a size that arithmetic can take."""
    if type(value) not in (str, int, Decimal):
        return None
    try:
        number = Decimal(value)
    except ArithmeticError:
        return None
    return number if number.is_finite() and abs(number.adjusted()) <= _MAX_EXPONENT else None


def number_in(row: Row, key: str) -> Decimal:
    if (number := finite_number(row.get(key))) is None:
        raise Unreadable(f"`{key}` is not a number")
    return number


def positive_in(row: Row, key: str) -> Decimal:
    if (number := number_in(row, key)) <= 0:
        raise Unreadable(f"`{key}` is not above zero")
    return number


def word_in(row: Row, key: str) -> str:
    if (word := any_word_in(row, key)) is None:
        raise Unreadable(f"`{key}` is not a name")
    return word


def any_word_in(row: Row, key: str) -> str | None:
    return value if isinstance(value := row.get(key), str) and _WORD.fullmatch(value) else None


def side_in(row: Row, key: str) -> Side:
    if (side := _SIDES.get(str(row.get(key)).lower())) is None:
        raise Unreadable(f"`{key}` is neither buy nor sell")
    return side


def quotable(text: str, secrets: Iterable[str]) -> str:
    """One short line. Secrets go before the cut, which could otherwise leave half of one."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    line = "".join(each if each.isprintable() else " " for each in text[:_MAX_QUOTED])
    return " ".join(line.split()) + ("..." if len(text) > _MAX_QUOTED else "")


class Balances(dict[str, Decimal]):
    def __init__(self, exchange_name: str) -> None:
        super().__init__()
        self._name = exchange_name
        self.problems: dict[str | None, str] = {}  # a row with no name may be any currency that is not listed

    def __missing__(self, currency: str) -> Decimal:
        if problem := self.problems.get(currency) or self.problems.get(None):
            raise UnreadableBalance(
                currency, f"{self._name}'s balance of {currency} is unreadable: {problem}"
            )
        return ZERO
