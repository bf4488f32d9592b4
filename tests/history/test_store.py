import multiprocessing
import sqlite3
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from pyca.errors import PycaError
from pyca.history.generated import generate
from pyca.history.store import SCHEMA_VERSION, CandleStore, Merge, NoCandles, Series
from pyca.model import DAY, HOUR

MARKET = generate(1, 5)
OTHER = generate(2, 5)


@pytest.fixture
def store(tmp_path):
    return CandleStore(tmp_path / "state #1?" / "candles.db")


def execute(store, statement):
    with closing(sqlite3.connect(store.path)) as database:
        database.execute(statement)


def test_candles_come_back_exactly_and_repeats_add_nothing(store):
    assert [store.add("btcusd", part) for part in (MARKET[50:], MARKET[:70], MARKET)] == [70, 50, 0]
    assert store.load("btcusd") == MARKET


def test_symbols_and_intervals_are_kept_apart(store):
    daily = MARKET.resampled(DAY)
    for symbol, candles in (("ethusd", OTHER), ("btcusd", daily), ("btcusd", MARKET)):
        store.add(symbol, candles)
    assert (store.load("btcusd"), store.load("btcusd", DAY), store.load("ethusd")) == (MARKET, daily, OTHER)
    assert store.intervals("btcusd") == [HOUR, DAY]
    assert store.series()[1] == Series("btcusd", DAY, 5, *daily.time[[0, -1]], *daily.close[[0, -1]])
    with pytest.raises(NoCandles, match="no ethusd candles of 1d"):
        store.load("ethusd", DAY)


def test_conflicts_are_counted_and_the_stored_candle_stays_unless_replaced(store):
    store.add("btcusd", MARKET[:10])
    assert store.merge("btcusd", OTHER[7:12]) == Merge(2, 0, 3, MARKET.time[7])
    assert store.load("btcusd")[:10] == MARKET[:10]
    assert store.merge("btcusd", OTHER[:12], replace=True) == Merge(0, 2, 10, MARKET.time[0])
    assert store.load("btcusd") == OTHER[:12]


@pytest.mark.parametrize("hours", [-12, -4, 4, 12])
def test_days_that_start_in_another_zone_are_not_stored_twice(store, hours):
    daily = MARKET.resampled(DAY)
    shifted = replace(daily, time=daily.time + hours * HOUR)
    store.add("btcusd", daily)
    assert store.merge("btcusd", shifted).conflicts == 5
    store.merge("btcusd", shifted, replace=True)
    assert store.load("btcusd") == shifted


def test_a_zero_low_is_never_stored(store):
    with pytest.raises(PycaError, match="impossible"):
        store.add("btcusd", replace(MARKET, low=MARKET.low * 0))
    assert not store.path.exists()


def test_a_failure_part_way_changes_nothing(store):
    store.add("btcusd", MARKET[:10])
    execute(
        store,
        f"CREATE TRIGGER full BEFORE INSERT ON candles WHEN new.time = {MARKET.time[-1]} "
        "BEGIN SELECT raise(FAIL, 'disk is full'); END",
    )
    with pytest.raises(PycaError, match=r"cannot write the candle store .*disk is full"):
        store.merge("btcusd", OTHER, replace=True)
    assert store.load("btcusd") == MARKET[:10]


def test_a_writer_killed_part_way_leaves_a_readable_store(store):
    store.add("btcusd", generate(1, 100))
    code = (
        "import os, sqlite3, sys; database = sqlite3.connect(sys.argv[1]);"
        "database.execute('PRAGMA cache_size = 1'); database.execute('UPDATE candles SET low = 1'); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", code, store.path], check=True)
    assert store.path.with_name("candles.db-journal").exists()
    assert store.load("btcusd") == generate(1, 100)


def test_reading_names_a_missing_store_and_does_not_create_it(store):
    for read in (store.series, lambda: store.load("btcusd")):
        with pytest.raises(NoCandles, match=r"no candle store at .*candles\.db"):
            read()
    assert store.intervals("btcusd") == []
    assert not store.path.parent.exists()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda store: execute(store, f"PRAGMA user_version = {SCHEMA_VERSION + 1}"), "newer pyca"),
        (lambda store: execute(store, "PRAGMA application_id = 0"), "not a candle store"),
        (lambda store: store.path.write_text("time,close\n" * 50), "not a database"),
    ],
)
def test_a_newer_or_foreign_file_is_refused_untouched(store, spoil, cause):
    store.add("btcusd", MARKET)
    spoil(store)
    before = store.path.read_bytes()
    for use in (store.series, lambda: store.add("ethusd", OTHER)):
        with pytest.raises(PycaError, match=cause):
            use()
    assert store.path.read_bytes() == before


def test_processes_that_race_to_create_and_fill_it_add_each_candle_once(store):
    parts = [MARKET[start : start + 30] for start in range(0, 120, 10)]
    with ProcessPoolExecutor(3, mp_context=multiprocessing.get_context("spawn")) as pool:
        assert sum(pool.map(store.add, ["btcusd"] * len(parts), parts)) == len(MARKET)
    assert store.load("btcusd") == MARKET
