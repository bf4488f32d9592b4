"""Which exchange a candle store belongs to. The daemon asks too, and must not load NumPy to do so."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from pyca.config.state import FIRST_EXCHANGE, OfAnotherExchange


def mark_store(database: sqlite3.Connection, exchange: str) -> None:
    database.execute("CREATE TABLE exchange AS SELECT ? AS name", (exchange,))


def check_open_store(database: sqlite3.Connection, path: Path, wanted: str) -> None:
    """Two exchanges' candles differ a little, and their volumes a lot, so one series must not hold both."""
    tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    (its,) = (
        database.execute("SELECT name FROM exchange").fetchone()
        if "exchange" in tables
        else (FIRST_EXCHANGE,)
    )
    if "candles" in tables and its != wanted:
        raise OfAnotherExchange(path, "a candle store", its, wanted)


def check_store(path: Path, wanted: str) -> None:
    """A store that is absent, busy or damaged passes: whatever reads its candles reports that."""
    address = f"{path.absolute().as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True, timeout=1)) as database:
        check_open_store(database, path, wanted)
