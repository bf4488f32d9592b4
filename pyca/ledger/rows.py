"""Records to rows and back. A record's fields are its table's columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, is_dataclass
from decimal import Decimal
from enum import Enum, StrEnum
from operator import attrgetter
from typing import Any, Generic, TypeVar, get_type_hints

from pyca.currencies import Pair
from pyca.events import Trouble
from pyca.model import HOUR, Event
from pyca.rules.book import Book
from pyca.rules.orders import Fill, Order

Record = TypeVar("Record")
LONGEST_SILENCE = 2 * HOUR  # ticks can be an hour apart


class GrantKind(StrEnum):
    GRANTED = "granted"
    WITHOUT_SIGNALS = "without signals"  # granted at pace 1, for want of them
    PAUSED = "paused"
    HALTED = "halted"
    PAST_END = "past its end"


FORGONE_WHOLE = (GrantKind.PAUSED, GrantKind.HALTED, GrantKind.PAST_END)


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
    kind: GrantKind = GrantKind.GRANTED


@dataclass(frozen=True, slots=True)
class Phase:
    """What a rule began to do or wait for. It lasts until the rule's next one."""

    rule_id: int
    since: float
    kind: str  # a Wait; or "wait", where a ledger of an older format did not say which
    reason: str  # as it was at the start


@dataclass(frozen=True, slots=True)
class Run:
    """A time through which pyca ticked, with no silence over LONGEST_SILENCE."""

    since: float
    until: float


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

    @property
    def kind(self) -> Trouble:
        return Trouble(self.name.partition(":")[0])

    @property
    def subject(self) -> str:
        """A rule's id, a currency, or nothing for the whole account."""
        return self.name.partition(":")[2]


def incident_name(trouble: Trouble, subject: object = "") -> str:
    return f"{trouble}:{subject}"


def _is_record(kind: object) -> bool:
    return kind is Pair or is_dataclass(kind)


class Table(Generic[Record]):
    """A record within the record gives its own fields as columns."""

    def __init__(self, name: str, record: type[Record], *, is_append_only: bool = False) -> None:
        self._record = record
        self._parts: list[tuple[Any, int, int]] = []  # an inner record's class, and its first and last column
        types: dict[str, Any] = {}  # by the path of attributes
        for field, kind in get_type_hints(record).items():
            if _is_record(kind):
                inner = {f"{field}.{name}": each for name, each in get_type_hints(kind).items()}
                self._parts.insert(0, (kind, len(types), len(types) + len(inner)))
                types |= inner
            else:
                types[field] = kind
        self._values = attrgetter(*types)
        self._decimals = [index for index, kind in enumerate(types.values()) if kind is Decimal]
        self._parsers: list[tuple[int, Callable[[Any], Any]]] = [
            (index, kind)
            for index, kind in enumerate(types.values())
            if isinstance(kind, type) and issubclass(kind, Decimal | bool | Enum)
        ]
        key, *others = columns = [path.rpartition(".")[2] for path in types]
        self.select = f"SELECT {', '.join(columns)} FROM {name}"
        self.store = f"INSERT INTO {name} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        if not is_append_only:
            updates = ", ".join(f"{column} = excluded.{column}" for column in others)
            self.store += f" ON CONFLICT ({key}) DO UPDATE SET {updates}"

    def row(self, record: Record) -> list[Any]:
        row = list(self._values(record))
        for index in self._decimals:
            row[index] = str(row[index])
        return row

    def record(self, row: Sequence[Any]) -> Record:
        values = list(row)
        for index, parse in self._parsers:
            values[index] = parse(values[index])
        for kind, first, stop in self._parts:
            values[first:stop] = [kind(*values[first:stop])]
        return self._record(*values)


BOOKS = Table("books", Book)
ORDERS = Table("orders", Order)
FILLS = Table("fills", Fill)
GRANTS = Table("grants", Grant, is_append_only=True)
PHASES = Table("phases", Phase, is_append_only=True)
RUNS = Table("runs", Run)
MARKS = Table("marks", Mark)
EVENTS = Table("events", Event, is_append_only=True)
INCIDENTS = Table("incidents", Incident)
