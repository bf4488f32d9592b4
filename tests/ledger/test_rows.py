import sqlite3
from dataclasses import dataclass, replace
from decimal import Decimal

import pytest

from pyca.currencies import Pair
from pyca.events import Trouble
from pyca.ledger.rows import Incident, Table, incident_name
from pyca.model import Side


@dataclass
class Costs:
    fee: Decimal
    is_paid: bool


@dataclass
class Lot:
    id: int
    pair: Pair
    side: Side
    costs: Costs
    note: str | None


LOT = Lot(1, Pair("BTC", "USD"), Side.SELL, Costs(Decimal("0.10000000000000000000001"), True), None)


@pytest.fixture
def database():
    connection = sqlite3.connect(":memory:")
    connection.execute("CREATE TABLE lots (id PRIMARY KEY, base, quote, side, fee, is_paid, note)")
    return connection


def test_a_record_comes_back_as_it_was_last_stored_to_the_last_digit_and_type(database):
    table = Table("lots", Lot)
    for lot in (replace(LOT, side=Side.BUY, note="draft"), LOT):
        database.execute(table.store, table.row(lot))
    assert repr([table.record(row) for row in database.execute(table.select)]) == repr([LOT])


def test_an_append_only_table_is_never_overwritten(database):
    table = Table("lots", Lot, is_append_only=True)
    database.execute(table.store, table.row(LOT))
    with pytest.raises(sqlite3.IntegrityError):
        database.execute(table.store, table.row(LOT))


def test_an_incident_is_named_by_its_kind_and_subject():
    assert incident_name(Trouble.CLOCK) == "clock:"
    incident = Incident(incident_name(Trouble.FUNDS, "A:B"), 0, "")
    assert (incident.name, incident.kind, incident.subject) == ("funds:A:B", Trouble.FUNDS, "A:B")
