"""A file with several candidates: the file and the symbol settle it, or the refusal names the flag that does."""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from pyca.errors import PycaError
from pyca.history.generated import generate
from pyca.history.reader import read_prices
from pyca.model import DAY, HOUR, MINUTE, Candle
from pyca.text import iso
from tests.history.test_bad_files import days
from tests.history.test_layouts import DAILY, HOURLY, formatted, written

PRICES = "open,high,low,close,volume"


@pytest.mark.parametrize(
    ("header", "symbol", "options", "close"),
    [
        ("close (EUR),close (USD)", "btcusd", {}, 2),
        ("close (EUR),close (USD)", "btceur", {}, 1),
        ("4a. close (CNY),4b. close (USD)", "btcusd", {}, 2),
        ("close_eur,price_usdt", "btcusd", {}, 2),
        ("Close €,Close USD", "btcusd", {}, 2),
        ("price_usd,price_btc", "ethbtc", {}, 2),
        ("price_btc,price_usd", "btcusd", {}, 2),
        ("BTC-USD,ETH-USD", "ethusd", {}, 2),
        ("ETHEUR,ETHUSD", "ethusd", {}, 2),
        ("BTC,SOL", "solusd", {}, 2),
        ("EUR,USD", "btcusd", {}, 2),
        ("BTC close,ETH close", "ethusd", {}, 2),
        ("Close (BTC),Close (ETH)", "ethusd", {}, 2),
        ("BTC,price", "btcusd", {}, 2),
        ("adj close,close", "btcusd", {}, 2),
        ("adj close,close", "btcusd", {"close_column": "Adj Close"}, 1),
        ("close (bid),close (ask)", "btcusd", {"close_column": "close (ask)"}, 2),
        ("close,close", "btcusd", {"close_column": "3"}, 2),
        ("Erster,Zuletzt", "btcusd", {"close_column": "zuletzt"}, 2),
        ("Bitcoin,Ether", "ethusd", {"close_column": "3"}, 2),
    ],
)
def test_which_close(read, header, symbol, options, close):
    reading = read(days("1,2", "1,2", header=f"date,{header}"), symbol=symbol, **options)
    assert reading.candles.close.tolist() == [close] * 2
    assert len(reading.warnings) == 1  # that it has no high or low


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("low (EUR),high (EUR),close (EUR),low (USD),high (USD),close (USD)", {}),
        ("low,high,close,low (USD),high (USD),close (USD)", {}),
        ("low,high,close,low,high,close", {"close_column": "7"}),
    ],
)
def test_the_range_belongs_to_the_close_that_was_taken(read, header, options):
    reading = read(days(*["8,10,9,18,20,19"] * 2, header=f"date,{header}"), symbol="btcusd", **options)
    assert reading.candles.rows()[0][2:5] == (20, 18, 19)


def test_a_range_in_another_currency_is_left_out(read):
    text = days(*["99,101,100,100.5"] * 2, header="date,low,high,close (EUR),close (USD)")
    assert read(text, symbol="btcusd").candles.rows()[0][2:5] == (100.5, 100.5, 100.5)


@pytest.mark.parametrize(
    "text", [days("5", "6", header="date,close (EUR)"), days("€5", "€6", header="date,close")]
)
def test_a_lone_close_in_another_currency_is_named(read, text):
    assert "is for EUR, but it is used as btcusd" in read(text, symbol="btcusd").warnings[0]


@pytest.mark.parametrize(
    ("text", "options", "advice"),
    [
        (days("1,2", "1,2", header="date,close (EUR),close (GBP)"), {}, '--close-column "close (EUR)"'),
        (days("1,2", "1,2", header="date,close,close"), {}, "--close-column 2"),
        (days("1,2", "1,2", header="date,close,close"), {"close_column": "close"}, "or --close-column 3"),
        (days("1,2", "1,2", header="date,ETH-USD,LTC-USD"), {}, "--close-column"),
        (days("1,2", "1,2", header="date,ETH close,LTC close"), {}, "--close-column"),
        (days("1", "2", header="date,close"), {"close_column": "last"}, 'takes one of "date", "close"'),
        (days("1", "2", header="date,close"), {"close_column": "1"}, "both the time and the close"),
        (days("1700000000,1", "1700000060,2", header="date,timestamp,close"), {}, "--time-column"),
        (written(header=f"Time (EST),{PRICES}", stamp=formatted("%F %T")), {}, "--timezone America/New_York"),
        (written(header=f"Local time,{PRICES}", stamp=formatted("%F %T")), {}, "--timezone"),
        (written(stamp=formatted("%F %T EST")), {}, "--timezone America/New_York"),
        (written(stamp=formatted("%F %T EST")), {"timezone": "Asia/Tokyo"}, "--timezone America/New_York"),
        (written(), {"timezone": "PST"}, "America/Los_Angeles"),
        (written(HOURLY[24:], stamp=formatted("%y-%m-%d %T")), {}, "--date-order ymd or --date-order dmy"),
    ],
)
def test_a_refusal_names_the_flag(read, text, options, advice):
    with pytest.raises(PycaError, match=re.escape(advice)):
        read(text, symbol="btcusd", **options)


def test_the_user_names_the_time(read):
    text = days("1700000000,1", "1700000060,2", header="date,timestamp,close")
    assert read(text, time_column="Date").candles.interval_seconds == DAY
    assert read(text, time_column="2").candles.interval_seconds == MINUTE
    foreign = "Kurs;Tag\n1,5;2024-01-01\n2,5;2024-01-02\n"
    assert read(foreign, time_column="Tag", close_column="Kurs").candles.close.tolist() == [1.5, 2.5]


TOKYO = formatted("%F %T", ZoneInfo("Asia/Tokyo"))


@pytest.mark.parametrize(
    ("above", "stamp", "options"),
    [
        ("Time(UTC+9)", TOKYO, {}),
        ("time GMT+09:00", TOKYO, {}),
        ("Time (Asia/Tokyo)", TOKYO, {}),
        ("Time zone: UTC+9\ntime", TOKYO, {}),
        ("time", TOKYO, {"timezone": "Asia/Tokyo"}),
        ("Time (JST)", TOKYO, {"timezone": "+09:00"}),
        ("Time (UTC-5:30)", lambda time: iso(time - 5.5 * HOUR)[:-1], {}),
        ("time", lambda time: f"{(time + 9 * HOUR) / DAY + 25569:.5f}", {"timezone": "UTC+9"}),
        ("time", formatted("%Y%m%d%H%M", ZoneInfo("Asia/Tokyo")), {"timezone": "UTC+9"}),
        ("Time (JST),Time (UTC)", lambda time: f"{TOKYO(time)},{iso(time)[:-1]}", {}),
        ("Saved at 09:00 GMT+9\ntime", formatted("%F %T"), {}),
        # These say when they are, whatever the zone.
        ("Time (UTC+9)", str, {}),
        ("time", lambda time: str(time * 1000), {"timezone": "Asia/Tokyo"}),
        ("time", iso, {"timezone": "Asia/Tokyo"}),
        ("Local time", formatted("%d.%m.%Y %T.000 GMT%z", ZoneInfo("Asia/Tokyo")), {}),
    ],
)
def test_times_in_a_zone(read, above, stamp, options):
    reading = read(written(header=f"{above},{PRICES}", stamp=stamp), **options)
    assert (reading.candles, reading.warnings) == (HOURLY, [])


@pytest.mark.parametrize("pattern", ["%F %T", "%F %T %Z"])
@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("day", [(3, 9), (11, 2)])
def test_no_hour_is_lost_when_the_clocks_change(read, day, step, pattern):
    candles = generate(1, 3, start=datetime(2024, *day, tzinfo=UTC).timestamp())
    header, *rows = written(candles, stamp=formatted(pattern, ZoneInfo("America/New_York"))).splitlines()
    assert read("\n".join([header, *rows[::step]]), timezone="America/New_York").candles == candles


@pytest.mark.parametrize("pattern", ["%y-%m-%d", "%y/%m/%d", "%d-%m-%y", "%m/%d/%y", "%d.%m.%y"])
def test_several_days_show_where_a_short_year_stands(read, pattern):
    assert read(written(DAILY, stamp=formatted(pattern))).candles == DAILY


@pytest.mark.parametrize(("order", "day"), [("ymd", "2024-01-13"), ("dmy", "2013-01-24")])
def test_the_user_says_where_a_short_year_stands(read, order, day):
    candles = read(written(HOURLY[24:], stamp=formatted("%y-%m-%d %T")), date_order=order).candles
    assert iso(candles.time[0]).startswith(day)


def test_counted_zeros(read):
    text = days("$0.0₅570", "0.0₄12", header="date,close")
    assert read(text).candles.close.tolist() == [0.0000057, 0.000012]


@pytest.mark.parametrize(
    "cell", ["100¹", "10²", "99½", "1₀0", "①00", "100*", "100 (est.)", "1_00", "100%", "0x64"]
)
def test_a_cell_that_is_not_wholly_a_number_is_never_read_as_one(read, cell):
    reading = read(days("100", cell, "100", "100", header="date,close"))
    assert len(reading.candles) == 3
    assert f'line 3 has "{cell}"' in reading.warnings[0]


def test_a_snapshot_ends_the_day_before(read):
    candles = read(days("5", "6", header="snapped_at,price")).candles
    assert iso(candles.time[0]).startswith("2023-12-31")


@pytest.mark.parametrize("step", [1, -1])
def test_trades_are_built_into_candles(read, step):
    start = int(HOURLY.time[0])
    trades = [(0, 10, 1), (0, 12, 2), (7, 9, -1), (58, 11, 1), (58, 10.5, 1), (61, 13, 4), (190, 12, 1)]
    rows = [f"{start + second},{price},{size}" for second, price, size in trades]
    reading = read("\n".join(["timestamp,price,amount", *rows[::step]]))
    assert reading.candles.rows() == [
        Candle(start, 10, 12, 9, 10.5, 6),
        Candle(start + 60, 13, 13, 13, 13, 4),
        Candle(start + 180, 12, 12, 12, 12, 1),
    ]
    assert "7 trades, so they were built into 3 candles of 1m" in reading.warnings[0]


@pytest.mark.parametrize("interval", [1, 10, MINUTE, DAY])
def test_closes_with_gaps_are_not_taken_for_trades(read, interval):
    times = HOURLY.time[0] + interval * np.flatnonzero(np.random.default_rng(0).random(99) < 0.7)
    assert read("time,price\n" + "".join(f"{time},5\n" for time in times)).candles.time.tolist() == list(
        times
    )


@pytest.mark.parametrize(
    ("name", "symbol", "options", "rows", "first", "close"),
    [
        ("two-currencies", "btcusd", {}, 4, "2024-03-01T00", 61000.5),
        ("a-column-per-coin", "ethusd", {}, 3, "2024-03-01T00", 3400.1),
        ("subscript-zeros", "pepeusd", {}, 3, "2025-03-10T00", 0.0000057),
        ("short-year-first", "btcusd", {"date_order": "ymd"}, 6, "2025-03-14T00", 61000.5),
        ("offset-in-header", "btcusd", {}, 4, "2025-03-14T00", 61000.5),
        ("coingecko-snapshots", "btcusd", {}, 4, "2024-03-01T00", 61000.5),
        ("coingecko-2026", "btcusd", {}, 4, "2026-09-01T00", 61000.5),
        ("trades", "btcusd", {}, 13, "2025-03-03T00:00", 60934.32),
    ],
)
def test_files_that_were_once_misread(test_data, name, symbol, options, rows, first, close):
    candles = read_prices(test_data / "price-faults" / f"{name}.csv", symbol=symbol, **options).candles
    assert (len(candles), iso(candles.time[0])[: len(first)], candles.close[0]) == (rows, first, close)
