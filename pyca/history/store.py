"""The candle store: one SQLite file, shared by the daemon's analytics and the command line."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from pyca.config.marks import check_open_store, mark_store
from pyca.config.state import FIRST_EXCHANGE, StatePaths
from pyca.errors import PycaError
from pyca.history.candles import Candles
from pyca.history.combining import compare, overlap_reach
from pyca.model import Candle
from pyca.text import duration, iso

SCHEMA_VERSION = 1
_APPLICATION_ID = 0x70796368  # "pych": tells this file from a ledger, or another program's database
_SCHEMA = (
    """CREATE TABLE series (
        id INTEGER PRIMARY KEY, symbol TEXT NOT NULL, interval_seconds INTEGER NOT NULL,
        UNIQUE (symbol, interval_seconds))""",
    """CREATE TABLE candles (
        series INTEGER NOT NULL REFERENCES series, time INTEGER NOT NULL,
        open REAL NOT NULL, high REAL NOT NULL, low REAL NOT NULL, close REAL NOT NULL, volume REAL NOT NULL,
        PRIMARY KEY (series, time)) WITHOUT ROWID""",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {SCHEMA_VERSION}",
)
_BUSY_SECONDS = 120  # longer than the largest import holds the file
_BATCH_ROWS = 100_000
_ALL_TIME = (-(2**62), 2**62)
_HOW_TO_FILL = "Fetch some with `pyca history sync`, or load a file with `pyca history import`"


class NoCandles(PycaError):
    """The store, or the series asked for, does not exist yet."""


@dataclass(frozen=True, slots=True)
class Series:
    symbol: str
    interval_seconds: int
    rows: int
    first: int  # open times
    last: int
    first_close: float
    last_close: float


@dataclass(frozen=True, slots=True)
class Merge:
    added: int
    unchanged: int
    conflicts: int  # candles that differ from the stored ones for their time
    first_conflict: int | None


class CandleStore:
    """It holds no connection between calls, so threads and processes can share it."""

    def __init__(self, path: Path, exchange: str | None = None) -> None:
        """With `exchange`, another's store is refused."""
        self.path = Path(path)
        self._exchange = exchange

    @classmethod
    def of(cls, paths: StatePaths) -> Self:
        return cls(paths.candles, paths.exchange)

    def add(self, symbol: str, candles: Candles) -> int:
        """How many were new. `merge` also tells of conflicts."""
        return self.merge(symbol, candles).added

    def merge(self, symbol: str, candles: Candles, *, replace: bool = False) -> Merge:
        """Store all of the new candles or none. In a conflict the stored one stays, unless `replace`."""
        if not len(candles):
            return Merge(0, 0, 0, None)
        _refuse_impossible(symbol, candles)
        interval = candles.interval_seconds
        reach = overlap_reach(interval)
        with self._transaction(write=True) as database:
            key = (symbol.lower(), interval)
            database.execute("INSERT OR IGNORE INTO series (symbol, interval_seconds) VALUES (?, ?)", key)
            (series,) = database.execute(
                "SELECT id FROM series WHERE symbol = ? AND interval_seconds = ?", key
            ).fetchone()
            span = (int(candles.time[0]) - reach, int(candles.time[-1]) + reach)
            taken, same = compare(candles, _select(database, series, interval, span))
            conflicts = candles.time[taken & ~same].tolist()
            if replace:
                database.executemany(
                    "DELETE FROM candles WHERE series = ? AND time BETWEEN ? AND ?",
                    ((series, time - reach, time + reach) for time in conflicts),
                )
            _insert(database, series, candles[~same if replace else ~taken])
        return Merge(int((~taken).sum()), int(same.sum()), len(conflicts), min(conflicts, default=None))

    def load(self, symbol: str, interval_seconds: int | None = None) -> Candles:
        """One series; by default, the symbol's shortest interval."""
        with self._transaction(write=False) as database:
            stored = _series_by_interval(database, symbol)
            interval = interval_seconds or min(stored, default=0)
            if interval not in stored:
                kind = f"{symbol} candles" + (f" of {duration(interval)}" if interval else "")
                raise NoCandles(f"no {kind} in {self.path}. {_HOW_TO_FILL}")
            return _select(database, stored[interval], interval, _ALL_TIME)

    def intervals(self, symbol: str) -> list[int]:
        """The intervals stored for a symbol, shortest first; none when there is no store yet."""
        try:
            with self._transaction(write=False) as database:
                return sorted(_series_by_interval(database, symbol))
        except NoCandles:
            return []

    def series(self) -> list[Series]:
        """What is stored, by symbol and interval."""
        with self._transaction(write=False) as database:
            rows = database.execute(
                """SELECT symbol, interval_seconds, total, since, until, oldest.close, newest.close
                FROM (SELECT series AS id, count(*) AS total, min(time) AS since, max(time) AS until
                      FROM candles GROUP BY series)
                JOIN series USING (id)
                JOIN candles AS oldest ON oldest.series = id AND oldest.time = since
                JOIN candles AS newest ON newest.series = id AND newest.time = until
                ORDER BY symbol, interval_seconds"""
            )
            return [Series(*row) for row in rows]

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator[sqlite3.Connection]:
        # The rollback journal, not WAL: several processes write, and readers may lack write permission.
        try:
            if write:
                self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            elif not self.path.exists():
                raise NoCandles(f"no candle store at {self.path}. {_HOW_TO_FILL}")
            # Readers ask for "rw", which never creates the file, to be able to undo a killed writer's work.
            address = f"{self.path.absolute().as_uri()}?mode={'rwc' if write else 'rw'}"
            with closing(
                sqlite3.connect(address, uri=True, timeout=_BUSY_SECONDS, isolation_level=None)
            ) as database:
                database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                self._check_schema(database, create=write)
                yield database
                database.execute("COMMIT")
        except (sqlite3.Error, OSError) as error:
            verb = "write" if write else "read"
            raise PycaError(f"cannot {verb} the candle store {self.path}: {error}") from error

    def _check_schema(self, database: sqlite3.Connection, *, create: bool) -> None:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        (application,) = database.execute("PRAGMA application_id").fetchone()
        if version > SCHEMA_VERSION:
            raise PycaError(
                f"{self.path} has schema version {version}, from a newer pyca; this one reads "
                f"version {SCHEMA_VERSION}. Upgrade pyca"
            )
        if application == _APPLICATION_ID:
            if self._exchange:
                check_open_store(database, self.path, self._exchange)
            return
        if database.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise PycaError(f"{self.path} is a database, but not a candle store. Move it away")
        if not create:
            raise NoCandles(f"no candles in {self.path}. {_HOW_TO_FILL}")
        for statement in _SCHEMA:
            database.execute(statement)
        mark_store(database, self._exchange or FIRST_EXCHANGE)


def _refuse_impossible(symbol: str, candles: Candles) -> None:
    possible = (
        (candles.low > 0)
        & (candles.low <= np.minimum(candles.open, candles.close))
        & (candles.high >= np.maximum(candles.open, candles.close))
        & (candles.volume >= 0)
        & np.isfinite(candles.high + candles.volume)
    )
    if not possible.all():
        raise PycaError(f"the {symbol} candle at {iso(int(candles.time[~possible][0]))} is impossible")


def _series_by_interval(database: sqlite3.Connection, symbol: str) -> dict[int, int]:
    return dict(
        database.execute("SELECT interval_seconds, id FROM series WHERE symbol = ?", (symbol.lower(),))
    )


def _select(database: sqlite3.Connection, series: int, interval: int, span: tuple[int, int]) -> Candles:
    rows = database.execute(
        f"SELECT {', '.join(Candle._fields)} FROM candles WHERE series = ? AND time BETWEEN ? AND ?",
        (series, *span),
    )
    return Candles.from_rows(rows, interval)


def _insert(database: sqlite3.Connection, series: int, candles: Candles) -> None:
    for start in range(0, len(candles), _BATCH_ROWS):
        columns = (getattr(candles, name)[start : start + _BATCH_ROWS].tolist() for name in Candle._fields)
        database.executemany(
            f"INSERT INTO candles VALUES ({series}, ?, ?, ?, ?, ?, ?)", zip(*columns, strict=True)
        )
