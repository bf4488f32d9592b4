"""What is doubtful gets a warning, what is ambiguous a refusal, and nothing a silently wrong number."""

import gzip
import io
import re
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyca.errors import PycaError
from pyca.history.reader import read_prices
from pyca.history.unpacking import MAX_BYTES, MAX_LINES
from pyca.model import DAY
from pyca.text import iso

SOUND = "100,110,90,105,7"


def days(*rows, header="date,open,high,low,close,volume", separator=","):
    return "\n".join([header, *(f"2024-01-{day:02}{separator}{row}" for day, row in enumerate(rows, 1)), ""])


def workbook():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("[Content_Types].xml", "<Types/>")
    return archive.getvalue()


@pytest.mark.parametrize(
    ("row", "mended", "warning"),
    [
        ("0,110,0,105,7", (105, 110, 105, 105, 7), "zero, missing or impossible"),
        ("100,inf,-1,105,7", (100, 105, 100, 105, 7), "zero, missing or impossible"),
        ("100,#REF!,90,105,7", (100, 105, 90, 105, 7), 'line 4 has "#REF!"'),
        ("80,110,90,105,7", (90, 110, 90, 105, 7), "outside the low and high"),
        ("100,110,90,110.5,7", (100, 110.5, 90, 110.5, 7), "outside the low and high"),
        ("100,110,0.01,105,7", (100, 110, 100, 105, 7), "impossible high or low"),
        ("100,11000,90,105,7", (100, 105, 90, 105, 7), "impossible high or low"),
        ("100,110,90,105,-7", (100, 110, 90, 105, 0), "volume"),
        ("100,110,30,105,7", (100, 110, 30, 105, 7), "doubles or halves"),
        ("100,110,90,0,7", None, "zero or impossible close"),
        ("100,110,90,-105,7", None, "zero or impossible close"),
        ("100,110,90,,7", None, "no close"),
        ("100,90,110,105,7", None, "impossible prices"),
        ("100,110,90,10,7", None, "impossible prices"),
        ("1,1.1,0.9,1.05,7", None, "off its neighbours"),
    ],
)
def test_a_bad_row_is_mended_or_skipped_and_the_rest_is_read(read, row, mended, warning):
    reading = read(days(SOUND, SOUND, row, SOUND, SOUND))
    sound = [(100, 110, 90, 105, 7)] * 2
    assert [candle[1:] for candle in reading.candles.rows()] == sound + ([mended] if mended else []) + sound
    assert warning in reading.warnings[0]


def test_rounding_noise_is_mended_without_a_word(read):
    reading = read(days(SOUND, "100,104.99999999999,90,105,7"))
    assert (reading.candles.high.tolist(), reading.warnings) == ([110, 105], [])


@pytest.mark.parametrize("step", [1, -1])
def test_of_conflicting_duplicates_the_fuller_candle_is_kept(read, step):
    rows = ["2024-01-01,100,9", "2024-01-01,100,9", "2024-01-02,101,2", "2024-01-02,102,5"]
    reading = read("\n".join(["date,close,volume", *rows[::step]]))
    assert reading.candles.close.tolist() == [100, 102]
    assert "1 row as conflicting duplicates" in reading.warnings[0]


def test_a_price_of_the_moment_does_not_shorten_the_interval(read):
    reading = read(days(*[SOUND] * 9) + f"2024-01-09 13:27,{SOUND}\n")
    assert (len(reading.candles), reading.candles.interval_seconds) == (9, DAY)
    assert "less than a candle (1d)" in reading.warnings[0]


def test_rows_with_no_valid_time_are_named_by_line(read):
    reading = read("A title\n" + days(SOUND, SOUND, SOUND).replace("2024-01-01", "soon") + "Total,,,,,21\n")
    assert len(reading.candles) == 2
    assert reading.warnings[0].endswith('skipped 2 rows with no valid time: line 3 has "soon"')


def test_a_last_line_cut_short_is_not_a_price(read):
    reading = read(days("105,7", "106,7", header="date,close,volume") + "2024-01-03,10")
    assert reading.candles.close.tolist() == [105, 106]
    assert "cut short" in reading.warnings[0]


@pytest.mark.parametrize(
    ("separator", "cells", "closes"),
    [
        (",", ["1.234", "1.235"], [1.234, 1.235]),
        (",", ['"1,234"', '"1,235.5"'], [1234, 1235.5]),
        (",", ['"1,234"', '"1,2"'], [1.234, 1.2]),
        (";", ["1.234", "1.234,5"], [1234, 1234.5]),
        (";", ["1.234", "0.999"], [1.234, 0.999]),
        (";", ["1,234", "0,999"], [1.234, 0.999]),
        (";", ["1,234"] * 11 + ["1,234.5"], [1234] * 11 + [1234.5]),
        (",", ['"12,34,567.5"', "1234567"], [1234567.5, 1234567]),
    ],
)
def test_other_numbers_settle_the_decimal_mark(read, separator, cells, closes):
    text = days(*cells, header=f"date{separator}close", separator=separator)
    assert read(text).candles.close.tolist() == closes


@pytest.mark.parametrize(("order", "first"), [("dmy", "2024-02-01"), ("mdy", "2024-01-02")])
def test_the_user_settles_the_order_of_day_and_month(read, order, first):
    candles = read("date,close\n01/02/2024,5\n02/02/2024,6\n", date_order=order).candles
    assert iso(candles.time[0]).startswith(first)


def test_a_file_that_settles_its_own_order_is_not_overruled(read):
    candles = read("date,close\n01/12/2024,5\n01/13/2024,6\n", date_order="dmy").candles
    assert iso(candles.time[0]).startswith("2024-01-12")


@pytest.mark.parametrize(
    ("names", "closes", "warning"),
    [
        (["BTC/USD", "XBTUSD", "btc", "GEMINI:BTCUSD"], [1, 2, 3, 4], "no high or low"),
        (["ETHUSD"] * 4, [1, 2, 3, 4], 'its symbol is "ETHUSD", but it is used as btcusd'),
        (["BTCUSD", "BTCUSD", "ETHUSD", "ethusd"], [1, 2], "skipped 2 rows whose symbol is"),
    ],
)
def test_a_symbol_column(read, names, closes, warning):
    text = days(*(f"{name},{close}" for close, name in enumerate(names, 1)), header="date,symbol,close")
    reading = read(text, symbol="btcusd")
    assert reading.candles.close.tolist() == closes
    assert warning in reading.warnings[0]


REFUSALS = {
    "is empty": "\n\n",
    "no rows of prices": days(),
    "only one time": days(SOUND),
    "no row with a usable price": days("0,0,0,0,0", "0,0,0,0,0"),
    "JSON or a web page": "<!DOCTYPE html>\n<html>",
    "no table of prices": "Dear customer,\nyour export is ready.\n",
    "save the sheet as CSV": workbook(),
    "cannot be unpacked": gzip.compress(days(SOUND, SOUND).encode())[:-12],
    "stray quotation mark": days(SOUND, '"' + SOUND, SOUND),
    'no column of closing prices among "Datum"': days(
        SOUND, SOUND, header="Datum,Erster,Hoch,Tief,Zuletzt,Umsatz"
    ),
    'no column of closing prices among "date", "open"': days("5", "6", header="date,open"),
    "no column of times": "open,close\n1,2\n2,3\n",
    "3 columns could mean anything": days("42000,5", "42001,25", header=""),
    "its columns are not time, open": days("5,1,9,20", "6,1,9,20", header=""),
    "check the names of the columns": days(SOUND, SOUND, SOUND, header="date,open,low,high,close,volume"),
    "line 3 has more than 3 fields": days("999,7", "1,001,7", header="date,close,volume"),
    'line 2: "1,234" could be 1.234 or 1234': days('"1,234"', '"1,235"', header="date,close"),
    'line 2: "42.283" could be 42.283 or 42283': "date;close\n2024-01-01;42.283\n2024-01-02;42.300\n",
    'line 3: "1,5" does not fit the decimal point': "date;close\n2024-01-01;1.5\n2024-01-02;1,5\n",
    "--date-order dmy or --date-order mdy": "date,close\n01/02/2024,5\n01/03/2024,6\n",
    'the day first in "13/01/2024" on line 2': "date,close\n13/01/2024,5\n01/14/2024,6\n",
    "a month at most": "date,close\n2023-01-05,5\n2024-01-05,6\n",
    'line 2 has "2024-01-01 10:00 EST"': "date,close\n2024-01-01 10:00 EST,5\n2024-01-01 11:00 EST,6\n",
    "line 2 has none": "date,close\n,5\n,6\n",
    "a spreadsheet rounded": "time,close\n1.70407E+12,5\n1.70415E+12,6\n1.70424E+12,7\n",
    'several markets, "ETHUSD", "LTCUSD"': days("ETHUSD,1", "LTCUSD,2", header="date,symbol,close"),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_refusal_names_the_file_and_the_cause(read, cause):
    with pytest.raises(PycaError, match=rf"prices\.csv: .*{re.escape(cause)}"):
        read(REFUSALS[cause], symbol="btcusd")


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(PycaError, match=r"absent\.csv: cannot be read: No such file"):
        read_prices(tmp_path / "absent.csv")
    with pytest.raises(PycaError, match="cannot be read: Is a directory"):
        read_prices(tmp_path)


def test_the_size_limit_holds_before_and_after_unpacking(read, tmp_path):
    assert MAX_LINES > 10 * 366 * 1440
    with (tmp_path / "sparse.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(PycaError, match="too large"):
        read_prices(tmp_path / "sparse.csv")
    with pytest.raises(PycaError, match="too large"):
        read(gzip.compress(b"1\n" * (MAX_LINES + 1)))
    with pytest.raises(PycaError, match="too large"):
        read(gzip.compress(b"\n".rjust(2**20)) * (MAX_BYTES // 2**20 + 1))


@settings(max_examples=100)
@given(
    st.lists(st.tuples(st.integers(0, 150), st.integers(0, 12), st.text(',;"\n\r\0 .-:/09eé', max_size=4)))
)
def test_a_damaged_file_gives_sound_candles_or_a_message(tmp_path_factory, damage):
    text = days(*[SOUND] * 6)
    for position, length, insert in damage:
        text = text[:position] + insert + text[position + length :]
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_bytes(text.encode())
    try:
        rows = read_prices(path).candles.rows()
    except PycaError as error:
        assert str(error).startswith(f"{path}: ")
    else:
        for row in rows:
            assert (
                0 < row.low <= min(row.open, row.close) <= max(row.open, row.close) <= row.high < float("inf")
            )
