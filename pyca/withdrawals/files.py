"""Opening, locking and copying the journal.

It is not in WAL mode, so that another user can read it without being able to write its folder.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import filelock

from pyca.config.state import OfAnotherExchange, StatePaths
from pyca.errors import PycaError
from pyca.files import replacing
from pyca.ledger.schema import migrate, version_of
from pyca.withdrawals.journal import APPLICATION_ID, MIGRATIONS, Journal

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class JournalError(PycaError):
    """Nothing is sent without the journal."""


class AnotherPass(PycaError):
    pass


@contextmanager
def open_journal(
    paths: StatePaths, exchange: str, factory: type[sqlite3.Connection] = sqlite3.Connection
) -> Iterator[Journal]:
    """For the one pass that may send. It creates the journal, or checks and migrates it."""
    path = paths.journal
    with _explained(path), ExitStack() as stack:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o750 if paths.withdraw_folder else 0o700)
        try:
            stack.enter_context(filelock.FileLock(path.with_suffix(".lock"), blocking=False, mode=0o600))
        except filelock.Timeout:
            raise AnotherPass("another `pyca withdraw` is at work, and this one leaves it to that") from None
        if not path.exists():
            path.touch(mode=0o640)
        connection = stack.enter_context(
            closing(sqlite3.connect(path, isolation_level=None, factory=factory))
        )
        _check(connection, path)
        # Unlike FULL, this also syncs the removal of the rollback journal, which is what commits.
        connection.execute("PRAGMA synchronous = EXTRA")
        migrate(connection, MIGRATIONS, APPLICATION_ID)
        journal = Journal(connection)
        if not check_account(journal, paths, exchange):
            with journal.transaction():
                journal.set_fact("mode", paths.mode)
                journal.set_fact("exchange", exchange)
        yield journal


def check_account(journal: Journal, paths: StatePaths, exchange: str) -> bool:
    """False for a journal that is new, and so nobody's yet."""
    if (mode := journal.fact("mode")) is None:
        return False
    if mode != paths.mode:
        raise JournalError(
            f"{paths.journal} is a {mode} journal, and cannot serve a {paths.mode} pass", fix="move it aside"
        )
    if (its := str(journal.fact("exchange"))) != exchange:
        raise OfAnotherExchange(paths.journal, "a journal", its, exchange)
    return True


@contextmanager
def read_journal(path: Path) -> Iterator[Journal]:
    """A copy in memory, so that no reader holds up a pass. One that does not exist yet is empty."""
    with _explained(path), closing(sqlite3.connect(":memory:", isolation_level=None)) as copy:
        if path.exists():
            with _reading(path) as connection:
                connection.backup(copy)
        migrate(copy, MIGRATIONS, APPLICATION_ID)
        yield Journal(copy)


def back_up_journal(path: Path, target: Path) -> bool:
    """False if there is none. The target appears whole or not at all, and replaces only an earlier backup."""
    with _explained(path):
        if not path.exists():
            return False
    if target.exists() and not (target.is_file() and _is_backup(target)):
        raise PycaError(f"{target} exists and is not an earlier backup; choose another name")
    with replacing(target, mode=0o600) as draft, _explained(path), _reading(path) as connection:
        connection.execute("VACUUM INTO ?", (draft.name,))
    return True


def _is_backup(path: Path) -> bool:
    """A journal that a pass has used has a lock beside it."""
    with path.open("rb") as file:
        return file.read(72)[68:] == APPLICATION_ID.to_bytes(4) and not path.with_suffix(".lock").exists()


@contextmanager
def _reading(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as connection:
        _check(connection, path)
        yield connection


def _check(connection: sqlite3.Connection, path: Path) -> None:
    has_tables = connection.execute("SELECT 1 FROM sqlite_master").fetchone()
    if has_tables and connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise sqlite3.DatabaseError("it is not a journal of withdrawals")
    if (version := version_of(connection)) > len(MIGRATIONS):
        raise JournalError(
            f"{path} was written by a newer pyca (format {version}; this one reads up to {len(MIGRATIONS)}), "
            "and has been left as it is",
            fix="upgrade pyca",
        )
    if (verdict := connection.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise sqlite3.DatabaseError(verdict.splitlines()[-1])


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    elsewise = "check free space, and that this user may use that folder"
    try:
        yield
    except OSError as error:
        raise JournalError(f"{path}: {error.strerror}", fix=elsewise) from None
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR)
        if code == sqlite3.SQLITE_READONLY_ROLLBACK:
            cause = f"{path} was left half written by a pass that was cut off"
            raise JournalError(cause, fix="the next `pyca withdraw` mends it") from None
        if code & 0xFF in _DAMAGE:  # the low byte is the primary code
            raise JournalError(
                f"{path} is damaged ({error}), and has been left as it is",
                fix="wait until the exchange's site lists your last withdrawal, and then move the file aside: "
                "pyca learns the past withdrawals from the exchange",
            ) from None
        raise JournalError(f"{path}: {error}", fix=elsewise) from None
