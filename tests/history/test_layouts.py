"""The same candles, however they were written down."""

import gzip
import io
import json
import subprocess
import sys
import zipfile
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from pyca.history import Candles, load
from pyca.history.generated import generate
from pyca.history.reader import read_prices
from pyca.model import DAY, HOUR, Candle
from pyca.text import iso

# They run from the 12th to the 13th, which settles the order of day and month.
HOURLY = generate(3, 2, start=datetime(2024, 1, 12, tzinfo=UTC).timestamp())
DAILY = generate(3, 40, interval_seconds=DAY)
HEADER = "time,open,high,low,close,volume"


def written(candles=HOURLY, *, header=HEADER, separator=",", stamp=iso, number=repr, order="ohlcv"):
    lines = [header.replace(",", separator)] if header else []
    for candle in candles.rows():
        values = dict(zip("ohlcv", candle[1:], strict=True))
        lines.append(separator.join([stamp(candle.time), *(number(values[letter]) for letter in order)]))
    return "\n".join(lines) + "\n"


def formatted(pattern, zone=UTC):
    return lambda time: datetime.fromtimestamp(time, zone).strftime(pattern)


def grouped(thousands, mark, pattern="{}"):
    return lambda value: pattern.format(f"{value:,}".translate({ord(","): thousands, ord("."): mark}))


def zipped(text):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writer:
        writer.writestr("BTCUSD-1h.csv", text)
    return archive.getvalue()


STAMPS = {
    "seconds": str,
    "seconds with a fraction": lambda time: f"{time}.0",
    "milliseconds": lambda time: str(time * 10**3),
    "microseconds": lambda time: str(time * 10**6),
    "nanoseconds": lambda time: str(time * 10**9),
    "mixed units": lambda time: str(time * 1000 ** (time // HOUR % 3)),
    "grouped milliseconds": lambda time: f'"{time * 1000:,}"',
    "full exponent": lambda time: f"{time * 1000:.12E}",
    "spreadsheet serial": lambda time: f"{time / DAY + 25569:.5f}",
    "end of the candle": lambda time: str((time + HOUR) * 1000 - 1),
    "offset": formatted("%Y-%m-%dT%H:%M:%S%z", timezone(timedelta(hours=5, minutes=30))),
    "offset after GMT": formatted("%d.%m.%Y %H:%M:%S.000 GMT%z", timezone(timedelta(hours=-3))),
    **{
        pattern: formatted(pattern)
        for pattern in (
            *(
                "%Y-%m-%d %H:%M",
                "%Y-%m-%d %H:%M:%S UTC",
                "%Y-%m-%d %I-%p",
                "%Y/%m/%d %H:%M",
                "%Y.%m.%d %H:%M",
            ),
            *("%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%m/%d/%y %H:%M", "%d.%m.%Y %H:%M", "%d-%m-%Y %H:%M"),
            *("%d %b %Y %H:%M", '"%B %d, %Y, %I:%M %p"', "%d-%b-%y %H:%M", '"%a, %d %b %Y %H:%M:%S GMT"'),
            *("%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S", "%Y%m%d %H%M%S", "%Y%m%dT%H%M%SZ"),
        )
    },
}

TEXTS = {
    "banner": "Prices, as of 12-30-2024\n\nExported by,me\n" + written(),
    "separator line": "sep=;\n" + written(separator=";"),
    "row of units": written(header=f"{HEADER}\nUTC,USD,USD,USD,USD,BTC"),
    "tabs": written(separator="\t"),
    "bars": written(separator="|"),
    "spaces": written(separator=" "),
    "spaces after commas": written(separator=", "),
    "trailing separators": written().replace("\n", ",\n"),
    "empty rows": written().replace("\n", "\n,,,,,\n\n", 3) + ",,,,,\n \n",
    "no last line end": written().rstrip(),
    "decimal commas": written(separator=";", number=grouped("", ",")),
    "quoted decimal commas": written(number=grouped(".", ",", '"{}"')),
    "thousands commas": written(number=grouped(",", ".", '"{}"')),
    "thousands points": written(separator=";", number=grouped(".", ",")),
    "thousands spaces": written(separator=";", number=grouped("\u202f", ",")),
    "thousands apostrophes": written(separator=";", number=grouped("'", ".")),
    "currency signs": written(number=grouped(",", ".", '"${} "')),
    "exponents": written(number="{:.14E}".format),
    "newest first": "\n".join([HEADER, *reversed(written(header="").splitlines())]),
    "other column order": written(header="Date,Vol.,Price,Low,High,Open", order="vclho"),
    "decorated names": written(header="Open time (UTC),Open (USD),high_usd,LOW ,4. close,Volume BTC"),
    "unnamed index": written(header=",open,high,low,close,volume"),
    "date and time apart": written(header=f"date,{HEADER}", stamp=formatted("%Y.%m.%d,%H:%M")),
    "compact date and time": written(
        header="<DATE>,<TIME>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<VOL>", stamp=formatted("%Y%m%d,%H%M%S")
    ),
    "close times": written(header=f"close_{HEADER}", stamp=lambda time: iso(time + HOUR)),
    "rounded stamps beside dates": written(
        header=f"unix,{HEADER}", stamp=lambda time: f"{time * 1000:.5E},{iso(time)}"
    ),
    "no header": written(header="", stamp=str),
    "no header, with a banner": "My prices\n" + written(header=""),
    "no header, decimal commas": written(header="", separator=";", number=grouped("", ",")),
    "no header, low first": written(header="", stamp=str, order="lhocv"),
    "no header, close second": written(header="", stamp=str, order="ochlv"),
    "no header, a price before the volume": written(header="", order="ohlccv"),
    "no header, date and time apart": written(header="", stamp=formatted("%Y.%m.%d,%H:%M")),
}

SAVED = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "Windows line ends": lambda text: text.replace("\n", "\r\n").encode(),
    "old Mac line ends": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "zip": zipped,
}


@pytest.mark.parametrize("stamp", STAMPS)
def test_times_in_any_style(read, stamp):
    reading = read(written(stamp=STAMPS[stamp]))
    assert (reading.candles, reading.warnings) == (HOURLY, [])


@pytest.mark.parametrize("pattern", ["%Y%m%d", "%m/%d/%Y", '"%b %d, %Y"', "%d %B %Y", "%d-%b-%y"])
@pytest.mark.parametrize("header", [HEADER, ""])
def test_dates_with_no_time_of_day(read, pattern, header):
    assert read(written(DAILY, header=header, stamp=formatted(pattern))).candles == DAILY


@pytest.mark.parametrize("label", ["Dec 2023", "2023", "Jan 32 24"])
def test_a_part_of_a_date_or_an_impossible_one_is_not_made_into_a_day(read, label):
    text = written(DAILY, stamp=formatted("%b %d %y"))
    reading = read(f"{text}{label},{text.splitlines()[-1].partition(',')[2]}\n")
    assert reading.candles == DAILY
    assert "skipped 1 row with no valid time" in reading.warnings[0]


@pytest.mark.parametrize("layout", TEXTS)
def test_tables_in_any_layout(read, layout):
    reading = read(TEXTS[layout])
    assert (reading.candles, reading.warnings) == (HOURLY, [])


@pytest.mark.parametrize("saved", SAVED)
def test_files_as_programs_save_them(read, saved):
    text = "Cours relevés à Zürich\n" + written(separator=";", number=grouped("\xa0", ",", "{} €"))
    assert read(SAVED[saved](text)).candles == HOURLY


@pytest.mark.parametrize("header", ["date,price", "", "observation_date,CBBTCUSD"])
def test_closes_alone_give_flat_candles_and_a_warning(read, header):
    reading = read(written(DAILY, header=header, order="c"))
    assert reading.candles.rows() == [Candle(row.time, *[row.close] * 4, 0) for row in DAILY.rows()]
    assert "no high or low" in reading.warnings[-1]


def test_days_in_a_zone_with_summer_time_are_all_kept(read):
    start = datetime(2024, 3, 7, tzinfo=ZoneInfo("America/New_York"))
    days = [start + timedelta(days=count) for count in range(8)]
    reading = read("date,close\n" + "".join(f"{day},10\n" for day in days))
    assert reading.candles.time.tolist() == [day.timestamp() for day in days]
    assert reading.candles.interval_seconds == DAY


def test_volumes_with_a_suffix(read):
    text = "date,price,vol.\n2024-01-01,5,4.31K\n2024-01-02,5,1.5M\n2024-01-03,5,2B\n2024-01-04,5,-\n"
    assert read(text).candles.volume.tolist() == [4310, 1.5e6, 2e9, 0]


def test_volume_is_in_coins_even_where_the_publisher_swapped_it(read):
    reading = read("date,close,Volume USD,Volume BTC\n2024-01-01,100,200,2\n2024-01-02,100,3,300\n")
    assert reading.candles.volume.tolist() == [2, 3]
    assert "1 row with coin and cash volumes swapped" in reading.warnings[0]


def test_one_market_of_several_side_by_side(read):
    text = "Price,Close,Close\nTicker,BTC-USD,ETH-USD\nDate,,\n2024-01-01,400,20\n2024-01-02,410,21\n"
    assert read(text, symbol="ethusd").candles.close.tolist() == [20, 21]


def test_load_gives_a_notebook_the_candles_and_the_warnings(tmp_path):
    holed = HOURLY[np.arange(len(HOURLY)) != 5]
    holed.to_frame().to_csv(tmp_path / "saved.csv")
    with pytest.warns(UserWarning, match="1 gap, with 1 candle missing"):
        candles = load(str(tmp_path / "saved.csv"))
    assert isinstance(candles, Candles)
    assert candles == holed


def test_pandas_is_not_imported_until_a_file_is_read():
    code = "import sys, pyca.history.generated, pyca.signals.sync, pyca.cli.prices; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_publishers_own_files(test_data):
    folder = test_data / "price-layouts"
    expected = json.loads((folder / "expected.json").read_text())
    found = {}
    for path in folder.glob("*.csv"):
        rows = read_prices(path).candles.rows()
        found[path.name] = {
            "rows": len(rows),
            "first": iso(rows[0].time),
            "last": iso(rows[-1].time),
            "first_close": rows[0].close,
            "last_close": rows[-1].close,
        }
    assert found == expected


@pytest.mark.parametrize(("name", "rows"), [("gemini-btcusd", 35_292), ("bitfinex-ltcusd", 49_711)])
def test_real_history_with_defects_loses_no_row(test_data, name, rows):
    candles = read_prices(test_data / "prices" / f"{name}-1h.csv.gz").candles
    assert len(candles) == rows
    assert np.all((candles.low > 0) & (candles.low <= np.minimum(candles.open, candles.close)))
    assert np.all(candles.high >= np.maximum(candles.open, candles.close))
