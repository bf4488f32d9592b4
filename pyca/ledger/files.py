"""Opening, locking, checking and copying ledger files."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import filelock

from pyca.config.marks import check_store
from pyca.config.state import FIRST_EXCHANGE, OfAnotherExchange, StatePaths
from pyca.errors import PycaError
from pyca.files import is_locked, replacing
from pyca.ledger.reader import LedgerReader
from pyca.ledger.schema import APPLICATION_ID, MIGRATIONS, migrate, version_of
from pyca.ledger.writer import Ledger, StorageError
from pyca.model import exact_arithmetic
from pyca.rules.book import Outcome


class DamagedLedger(PycaError):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(
            f"{path} is damaged ({cause}), and has been left as it is",
            fix="move it aside, with any file beside it that ends in -wal or -shm. Then put a backup in its "
            "place, or start without one: either way, pyca learns the missing orders and fills from the exchange",
        )


def is_in_use(paths: StatePaths) -> bool:
    """Whether a daemon has this ledger open."""
    return is_locked(paths.ledger_lock)


@contextmanager
def locked(paths: StatePaths) -> Iterator[None]:
    paths.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    with ExitStack() as stack:
        try:
            # The short wait outlasts a `status` that is only probing the lock.
            stack.enter_context(filelock.FileLock(paths.ledger_lock, timeout=1, thread_local=False))
        except filelock.Timeout:
            raise PycaError(
                f"another pyca is running on {paths.ledger}; one ledger takes one process"
            ) from None
        yield


@contextmanager
def open_ledger(paths: StatePaths) -> Iterator[Ledger]:
    """For the one process that writes. It creates the ledger, or checks and migrates it."""
    path, exchange = paths.ledger, paths.exchange or FIRST_EXCHANGE
    with locked(paths):
        if path.exists():
            _drop_foreign_journal(path)
            verify(path, paths.mode)
            check_exchange(path, exchange)
        try:
            path.touch(mode=0o600)
            connection = sqlite3.connect(path, check_same_thread=False)
            # In WAL mode a slow reader, such as a page, can never hold up an order.
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute(f"PRAGMA synchronous = {'OFF' if paths.mode == 'demo' else 'FULL'}")
            ledger = Ledger(connection)
        except sqlite3.Error as error:
            raise StorageError(f"{path} cannot be written: {error}") from None
        with closing(connection):
            ledger.set_fact("exchange", exchange)  # first, since a mode alone marks an older ledger
            ledger.set_fact("mode", paths.mode)
            ledger.tally_fills()
            yield ledger


@contextmanager
def read_ledger(path: Path) -> Iterator[LedgerReader]:
    """A consistent snapshot, safe beside a running daemon. It never creates the file."""
    with _snapshot(path) as connection, ExitStack() as stack, exact_arithmetic():
        if version_of(connection) < len(MIGRATIONS):
            # Only the daemon may migrate the file, so an older ledger is read through a copy.
            copy = stack.enter_context(closing(sqlite3.connect(":memory:")))
            connection.backup(copy)
            migrate(copy)
            connection = copy
        yield LedgerReader(connection)


@contextmanager
def read_ledger_if_any(path: Path) -> Iterator[LedgerReader]:
    """A ledger that does not exist yet reads as an empty one."""
    if path.exists():
        with read_ledger(path) as ledger:
            yield ledger
        return
    with closing(sqlite3.connect(":memory:")) as connection, exact_arithmetic():
        migrate(connection)
        yield LedgerReader(connection)


def verify(path: Path, mode: str) -> None:
    """Read the whole file, and change nothing."""
    with _snapshot(path) as connection:
        (verdict,) = connection.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise DamagedLedger(path, verdict.splitlines()[-1])
    with read_ledger(path) as ledger:
        try:
            unbalanced = [book.name for book in ledger.read_books().values() if not book.sums.is_balanced]
            ledger.try_every_table()
        except (ArithmeticError, ValueError, TypeError, KeyError):
            raise DamagedLedger(path, "a stored value cannot be read") from None
        if unbalanced:
            raise DamagedLedger(path, f'the books of "{unbalanced[0]}" do not balance')
        if (stored := ledger.fact("mode")) not in (None, mode):
            raise PycaError(
                f"{path} is a {stored} ledger, and cannot serve a {mode} run", fix="move it aside"
            )


def exchange_of(path: Path) -> str | None:
    """None for a ledger that has never been used."""
    with _snapshot(path) as connection:
        facts = dict(connection.execute("SELECT name, value FROM facts")) if version_of(connection) else {}
    return facts.get("exchange", FIRST_EXCHANGE) if facts else None


def check_exchange(path: Path, wanted: str) -> None:
    """Another exchange knows none of its orders, and its fills would count against this one's limits."""
    if (its := exchange_of(path)) and its != wanted:
        raise OfAnotherExchange(path, "a ledger", its, wanted)


def check_folder(paths: StatePaths, wanted: str) -> None:
    """Refuse another exchange's ledger or candles. Any other fault in them is for their readers to name."""
    try:
        if paths.ledger.exists():
            check_exchange(paths.ledger, wanted)
    except OfAnotherExchange:
        raise
    except PycaError:
        pass
    check_store(paths.candles, wanted)


def back_up(path: Path, target: Path) -> None:
    """The target appears whole or not at all, and never replaces anything but an earlier backup."""
    if not target.parent.is_dir():
        raise PycaError(f"{target.parent}: no such folder")
    if target.exists() and not (target.is_file() and _is_backup(target)):
        raise PycaError(f"{target} exists and is not an earlier backup; choose another name")
    with _snapshot(path) as connection, replacing(target, mode=0o600) as draft:
        connection.rollback()
        connection.execute("VACUUM INTO ?", (draft.name,))
        with closing(sqlite3.connect(draft.name)) as copy, copy:
            if version_of(copy) >= 3:
                # By the time that this copy is restored, its owner may have changed their mind.
                copy.execute(
                    "UPDATE books SET outcome = ? WHERE asked_at IS NOT NULL AND outcome = ?",
                    (Outcome.RESTORED, Outcome.OPEN),
                )


@contextmanager
def _snapshot(path: Path) -> Iterator[sqlite3.Connection]:
    if not path.exists():
        raise PycaError(f"no ledger at {path}. Only a run creates one; --dry-run and --demo look at theirs")
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as connection:
            connection.execute("BEGIN")
            has_tables = connection.execute("SELECT 1 FROM sqlite_master").fetchone()
            if has_tables and connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                raise DamagedLedger(path, "it is not a pyca ledger")
            if (version := version_of(connection)) > len(MIGRATIONS):
                raise PycaError(
                    f"{path} was written by a newer pyca (format {version}; this one reads up to "
                    f"{len(MIGRATIONS)}), and has been left as it is",
                    fix="upgrade pyca",
                )
            yield connection
    except sqlite3.DatabaseError as error:
        # The low byte is the primary code. SQLITE_ERROR here means a missing table or column.
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            raise DamagedLedger(path, error) from None
        raise PycaError(
            f"{path}: {error}", fix="check free space, and run this as the user that runs pyca"
        ) from None


def _is_backup(path: Path) -> bool:
    """A pyca ledger that no daemon has opened: its header lacks the mark of WAL mode."""
    with path.open("rb") as file:
        header = file.read(72)
    return header[18:20] == b"\x01\x01" and header[68:72] == APPLICATION_ID.to_bytes(4)


def _drop_foreign_journal(path: Path) -> None:
    # A backup copied over a crashed ledger sits beside that ledger's journal, which would corrupt it.
    journal = Path(f"{path}-wal")
    if journal.exists() and _is_backup(path):
        journal.replace(f"{journal}.before-restore")
        Path(f"{path}-shm").unlink(missing_ok=True)
