import json
import re
import shutil
import sqlite3
import threading
from contextlib import closing
from dataclasses import asdict, replace
from decimal import Decimal
from pathlib import Path

import pytest

from pyca.config.state import StatePaths
from pyca.errors import PycaError
from pyca.ledger.commands import CommandFile, UnreadableCommands
from pyca.ledger.files import (
    DamagedLedger,
    back_up,
    is_in_use,
    open_ledger,
    read_ledger,
    read_ledger_if_any,
    verify,
)
from pyca.ledger.schema import MIGRATIONS, migrate, version_of
from pyca.ledger.writer import Ledger, StorageError
from pyca.model import DAY, HOUR, Event, OrderReport
from pyca.text import plain
from tests.world import World, new_disk

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture
def paths(tmp_path):
    paths = StatePaths(tmp_path, "sandbox")
    shutil.copy(FIXTURES / "format-1.db", paths.ledger)
    return paths


@pytest.fixture(params=range(1, len(MIGRATIONS) + 1), ids="format-{}".format)
def record(request, paths):
    """Puts a ledger of each format in place, and gives what its exchange had on record."""
    shutil.copy(FIXTURES / f"format-{request.param}.db", paths.ledger)
    return json.loads((FIXTURES / f"format-{request.param}.json").read_text())


def sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(statement)


@pytest.mark.parametrize("opened", [lambda paths: read_ledger(paths.ledger), open_ledger])
def test_a_ledger_of_each_format_opens_whole(paths, record, opened):
    with opened(paths) as ledger:
        for book in ledger.read_books().values():
            stored, figures = record["books"][book.name], asdict(book.sums) | asdict(book.traded)
            assert {key: plain(figures[key]) for key in stored} == stored
        fills = [
            [fill.trade_id, *map(plain, (fill.price, fill.quantity, fill.fee))] for fill in ledger.fills()
        ]
        assert fills == record["fills"]
        assert len(list(ledger.orders())) == record["orders"]
        assert sorted(order.client_id for order in ledger.read_working_orders()) == record["resting"]


def test_a_ledger_of_each_format_trades_on(paths, record):
    world = World(*record["config"]["buy"], sells=record["config"]["sell"], start=record["now"])
    disk = new_disk()
    with closing(sqlite3.connect(paths.ledger)) as stored:
        stored.backup(disk)
        was_format_1 = version_of(stored) == 1
    world.restore(disk)
    for order in world.ledger.working_orders():
        book = world.ledger.books[order.rule_id]
        terms = (order.order_id, order.client_id, book.symbol, book.side, order.price, order.quantity)
        world.exchange.restore(OrderReport(*terms, order.booked, True, False, order.placed_at))
    world.exchange._next_id += 100  # past the ids of the fixture's fills
    is_kept = sorted(order.client_id for order in world.run(60).resting) == record["resting"]
    assert is_kept or was_format_1  # which stored too few of an order's terms to know that they still hold
    book = world.run(DAY, step=HOUR, fill=True).book("daily-btc")
    assert book.sums.granted == Decimal(record["books"]["daily-btc"]["granted"]) + 25
    assert book.sums.budget < 1
    assert not {"halted", "recovery"} & set(world.alerts())


def test_migrations_run_in_order_and_a_failed_one_changes_nothing(paths):
    with closing(sqlite3.connect(paths.ledger)) as connection:
        later = (*MIGRATIONS, "ALTER TABLE books ADD note TEXT", "ALTER TABLE books ADD other TEXT; NOT SQL")
        with pytest.raises(sqlite3.OperationalError):
            migrate(connection, later)
        assert version_of(connection) == len(MIGRATIONS) + 1
        assert [column[1] for column in connection.execute("PRAGMA table_info(books)")][-1] == "note"


def garble_a_page(path):
    content = bytearray(path.read_bytes())
    content[3 * 4096 : 12 * 4096] = b"\xff" * 9 * 4096
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda path: sql(path, "PRAGMA user_version = 99"), "newer pyca .*; upgrade pyca$"),
        (lambda path: path.write_text("not a database, " * 100), r"is damaged \(file is not a database\)"),
        (lambda path: path.write_bytes(path.read_bytes()[:20_000]), "is damaged"),
        (garble_a_page, "is damaged"),
        (
            lambda path: sql(path, "UPDATE books SET budget = '1000'"),
            'the books of "daily-btc" do not balance',
        ),
        (lambda path: sql(path, "UPDATE books SET budget = 'lots'"), r"\(a stored value cannot be read\)"),
        (lambda path: sql(path, "DROP TABLE fills"), "is damaged"),
        (lambda path: sql(path, "PRAGMA application_id = 7"), r"\(it is not a pyca ledger\)"),
        (
            lambda path: sql(path, "UPDATE facts SET value = 'paper' WHERE name = 'mode'"),
            "a paper .*; move it aside$",
        ),
    ],
)
def test_a_ledger_that_cannot_be_trusted_is_refused_by_name_and_left_as_it_is(paths, damage, words):
    damage(paths.ledger)
    before = paths.ledger.read_bytes()
    with pytest.raises(PycaError, match=words) as caught, open_ledger(paths):
        pass
    assert str(paths.ledger) in str(caught.value)
    if isinstance(caught.value, DamagedLedger):
        assert re.fullmatch(
            "move it aside, .* put a backup in its place, .* from the exchange", caught.value.fix
        )
    assert paths.ledger.read_bytes() == before


def test_one_process_for_each_ledger(paths):
    with open_ledger(paths):
        assert is_in_use(paths)
        with pytest.raises(PycaError, match="another pyca"), open_ledger(paths):
            pass
        with open_ledger(replace(paths, mode="paper")):
            pass
    assert not is_in_use(paths)


def test_reading_creates_nothing(tmp_path):
    with pytest.raises(PycaError, match=r"no ledger at .*live\.db"), read_ledger(tmp_path / "live.db"):
        pass
    with read_ledger_if_any(tmp_path / "live.db") as ledger:
        assert ledger.read_books() == {}
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("mode", "synchronous"), [("live", 2), ("demo", 0)])
def test_a_new_ledger_is_private_and_each_commit_reaches_the_disk(tmp_path, mode, synchronous):
    paths = StatePaths(tmp_path / "state" / "pyca", mode)
    with open_ledger(paths) as ledger:
        assert ledger._connection.execute("PRAGMA synchronous").fetchone() == (synchronous,)  # 2 is FULL
    back_up(paths.ledger, tmp_path / "copy.db")
    modes = [path.stat().st_mode & 0o777 for path in (paths.folder, paths.ledger, tmp_path / "copy.db")]
    assert modes == [0o700, 0o600, 0o600]
    with pytest.raises(PycaError, match="nowhere: no such folder"):
        back_up(paths.ledger, tmp_path / "nowhere" / "copy.db")


def test_a_ledger_that_cannot_be_opened_is_not_called_damaged(tmp_path):
    with pytest.raises(PycaError) as refusal, read_ledger(tmp_path):
        pass
    assert refusal.value.cause.startswith(f"{tmp_path}: ")
    assert refusal.value.fix == "check free space, and run this as the user that runs pyca"


def test_a_full_disk_undoes_the_whole_transaction():
    connection = sqlite3.connect(":memory:")
    ledger = Ledger(connection)
    heard = []
    ledger.on_event = heard.append
    connection.execute("PRAGMA max_page_count = 1")
    with pytest.raises(StorageError, match="full"), ledger.transaction():
        ledger.set_fact("small", "1")
        ledger.add_event(Event(0, "note", "x" * 100_000))
    assert (ledger.fact("small"), heard) == (None, [])


def test_a_backup_is_consistent_while_the_ledger_is_written(paths, tmp_path):
    def write():
        while not done.is_set():
            with ledger.transaction():
                ledger.add_event(Event(0, "pair", "first"))
                ledger.add_event(Event(0, "pair", "second"))

    done = threading.Event()
    with open_ledger(paths) as ledger:
        writer = threading.Thread(target=write)
        writer.start()
        try:
            for _ in range(5):
                back_up(paths.ledger, tmp_path / "copy.db")
                verify(tmp_path / "copy.db", "sandbox")
                with read_ledger(tmp_path / "copy.db") as copy:
                    assert sum(event.kind == "pair" for event in copy.recent_events(10**6)) % 2 == 0
        finally:
            done.set()
            writer.join()


def test_a_backup_overwrites_nothing_else(paths, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with open_ledger(paths):
        for target in (tmp_path / "notes.txt", paths.ledger, tmp_path):
            with pytest.raises(PycaError, match="exists"):
                back_up(paths.ledger, target)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_backup_copied_over_a_crashed_ledger_is_not_mixed_with_its_journal(paths, tmp_path):
    journal = Path(f"{paths.ledger}-wal")
    with open_ledger(paths) as ledger:
        back_up(paths.ledger, tmp_path / "copy.db")
        for _ in range(50):
            ledger.add_event(Event(0, "later", "x" * 1000))
        left_by_the_crash = journal.read_bytes()
    journal.write_bytes(left_by_the_crash)
    shutil.copy(tmp_path / "copy.db", paths.ledger)
    with open_ledger(paths) as ledger:
        assert "later" not in {event.kind for event in ledger.recent_events(100)}


def test_a_damaged_file_of_pauses_is_named(paths):
    commands = CommandFile(paths)
    commands.append("pause", None, 1.0)
    assert [command.action for command in CommandFile(paths).read()] == ["pause"]
    paths.file("commands.json").write_text("{")
    with pytest.raises(UnreadableCommands, match=r"commands\.json"):
        commands.read()
