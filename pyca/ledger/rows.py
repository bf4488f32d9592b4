"""Records to rows and back. A record's fields are its table's columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from operator import attrgetter
from typing import Any, Generic, TypeVar, get_type_hints

from pyca.model import Event
from pyca.rules.book import Book, Fill, Order

Record = TypeVar("Record")


@dataclass(frozen=True, slots=True)
class Grant:
    """One or more slots, closed together."""

    rule_id: int
    slot: int  # the newest
    time: float
    slots: int
    amount: Decimal  # of each slot, before pace
    pace: Decimal  # of the newest
    forgone: Decimal
    reserve: Decimal  # afterwards
    reason: str


@dataclass(frozen=True, slots=True)
class Mark:
    """A market's last known price."""

    symbol: str
    price: Decimal
    time: float


@dataclass(frozen=True, slots=True)
class Incident:
    """Trouble that has been announced and is not over. Keeping it makes each alert go out once."""

    name: str
    since: float
    message: str


class Table(Generic[Record]):
    def __init__(self, name: str, record: type[Record]) -> None:
        types = get_type_hints(record)
        self._record = record
        self._values = attrgetter(*types)
        self._decimals = [index for index, kind in enumerate(types.values()) if kind is Decimal]
        self._parsers: list[tuple[int, Callable[[Any], Any]]] = [
            (index, kind)
            for index, kind in enumerate(types.values())
            if isinstance(kind, type) and issubclass(kind, Decimal | bool | Enum)
        ]
        columns = ", ".join(types)
        updates = ", ".join(f"{column} = excluded.{column}" for column in list(types)[1:])
        self.select = f"SELECT {columns} FROM {name}"
        self.insert = f"INSERT INTO {name} ({columns}) VALUES ({', '.join('?' * len(types))})"
        self.upsert = f"{self.insert} ON CONFLICT ({next(iter(types))}) DO UPDATE SET {updates}"

    def row(self, record: Record) -> list[Any]:
        row = list(self._values(record))
        for index in self._decimals:
            row[index] = str(row[index])
        return row

    def record(self, row: Sequence[Any]) -> Record:
        values = list(row)
        for index, parse in self._parsers:
            values[index] = parse(values[index])
        return self._record(*values)


BOOKS = Table("books", Book)
ORDERS = Table("orders", Order)
FILLS = Table("fills", Fill)
GRANTS = Table("grants", Grant)
MARKS = Table("marks", Mark)
EVENTS = Table("events", Event)
INCIDENTS = Table("incidents", Incident)
