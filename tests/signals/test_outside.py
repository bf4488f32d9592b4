"""`plugin = "csv"`."""

import json
import re
from datetime import UTC, datetime

import numpy as np
import pytest

from pyca.errors import ConfigError, PycaError
from pyca.history.generated import DEFAULT_START, generate
from pyca.history.outside import read_series
from pyca.model import DAY, HOUR
from pyca.signals.series import compute_signals
from pyca.signals.validation import validate_signals
from pyca.text import iso
from tests.signals.markets import arrays, config_with, write_csv

CANDLES = generate(1, 60)
CLEAN = (
    "date,value,Mood Word\n2024-01-13,20.5,Extreme Fear\n2024-01-14,-3,Fear\n2024-01-15,1200,extreme  fear\n"
)


@pytest.fixture
def configure(tmp_path):
    def run(text, when=(), **keys):
        (tmp_path / "fng.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        table = {"plugin": "csv", "file": "fng.csv"} | keys
        return config_with(tmp_path / "pyca.toml", {"mood": table}, when=list(when))

    return run


def history_of(config):
    return compute_signals(config, {"btcusd": CANDLES}, ["mood"], "cpu")


def values_at(history, day, hour=0):
    return dict(history.at("btcusd", DEFAULT_START + (day - 1) * DAY + hour * HOUR).values)


def dated(days):
    return "date,value\n" + "".join(f"{iso(DEFAULT_START + (day - 1) * DAY)[:10]},{day}\n" for day in days)


def test_a_row_counts_from_its_date_plus_the_delay_until_it_is_stale(configure):
    history = history_of(configure(CLEAN))
    assert values_at(history, 13, 23) == {}
    assert (
        values_at(history, 14)
        == values_at(history, 14, 23)
        == {"mood.value": 20.5, "mood.mood_word": "Extreme Fear"}
    )
    assert values_at(history, 15) == {"mood.value": -3, "mood.mood_word": "Fear"}
    assert values_at(history, 17, 6) == {"mood.value": 1200, "mood.mood_word": "Extreme Fear"}
    assert values_at(history, 17, 7) == {}
    assert "not stale; its rows run from 2024-01-13 to 2024-01-15" in history.at("btcusd", np.inf).problem

    at_once = history_of(configure(CLEAN, delay="0s", stale_after="2d"))
    assert (values_at(at_once, 13)["mood.value"], values_at(at_once, 18)["mood.value"]) == (20.5, 1200)


def test_a_series_may_be_weekly_or_rest_at_weekends_but_an_outage_excuses_nothing(configure):
    weekdays = history_of(configure(dated(day for day in range(1, 40) if day % 7 not in (6, 0))))
    assert values_at(weekdays, 22, 23) == {"mood.value": 19}
    assert values_at(history_of(configure(dated(range(1, 40, 7)))), 22, 23) == {"mood.value": 15}
    assert values_at(history_of(configure(dated([1, 2, 3, 4, 30, 31]))), 34) == {}


@pytest.mark.parametrize("cut", [1, 2, 9, 20])
def test_changing_or_removing_later_rows_changes_no_earlier_value(configure, cut):
    days = [1, 2, 3, 8, 9, 10, 11, 15, 16, 22, 23, 24, *range(30, 50)]
    whole = arrays(history_of(configure(dated(days))))["mood.value"]
    known = CANDLES.time + HOUR < DEFAULT_START + days[cut] * DAY
    for later in ([], range(days[cut] + 1, 60, 9)):
        changed = arrays(history_of(configure(dated([*days[:cut], *later]))))["mood.value"]
        np.testing.assert_array_equal(changed[known], whole[known])
    assert np.isfinite(whole[known]).any()


SAVED = {
    "German": "Datum;Value;Mood Word\r\n13.01.2024;20,5;Extreme Fear\r\n"
    "14.01.2024;-3;Fear\r\n15.01.2024;1.200;Extreme Fear\r\n",
    "newest first, under a title": 'My index, daily\n\n"Date","VALUE","mood word"\nUTC,points,\n'
    '1/15/24,"1,200",Extreme Fear\n'
    "1/14/24,(3),Fear\n1/13/24,20.50,Extreme Fear\n,,\n",
    "typed by hand": "date,value,mood word\n2024-01-13,20.5,Extreme Fear\n2024-01-14,3-,\uff26ear\n"
    "2024-01-15,1200,Extreme fear.\n",
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "a stamp beside the date": "timestamp,value,mood_word,date\n1705123800,20.5,Extreme Fear,2024-01-13\n"
    "1705210200,\u22123,Fear,2024-01-14\n1705296600,1.2E+03,Extreme Fear,2024-01-15\n",
    "a line break in a cell": 'timestamp,value,mood_word,date\n1705123800,20.5,"Extreme\nFear",2024-01-13\n'
    "1705210200,-3,Fear,2024-01-14\n1705296600,1200,Extreme Fear,2024-01-15\n",
    "an index, and percentages": ",date,value,mood word\n0,45304,2050%,Extreme Fear\n"
    "1,45305,-300%,Fear\n2,45306,120000%,Extreme Fear\n",
}


@pytest.mark.parametrize("way", SAVED)
def test_the_file_as_people_save_it(configure, way):
    clean, saved = (history_of(configure(text)) for text in (CLEAN, SAVED[way]))
    assert saved.warnings == []
    for day in range(13, 19):
        assert values_at(saved, day) == values_at(clean, day)


@pytest.mark.parametrize(
    "text",
    [
        '{\n\t"name": "Fear and Greed Index",\n\t"data": [\nfng_value,fng_classification,date\n14-01-2024,60,Greed\n'
        '13-01-2024,20,Fear\n\t],\n\t"metadata": {\n\t\t"error": null\n\t}\n}\n',
        "2024-01-13,20\n2024-01-14,60\n",
    ],
)
def test_alternative_mes_download_and_a_file_with_no_names(configure, text):
    history = history_of(configure(text))
    assert ([values_at(history, day)["mood.value"] for day in (14, 15)], history.warnings) == ([20, 60], [])


def test_a_doubtful_cell_is_skipped_and_named(configure):
    history = history_of(configure(dated(range(1, 9)).replace(",3\n", ",3*\n") + "2024-01-06,66\n"))
    assert [values_at(history, day, 12).get("mood.value") for day in (3, 4, 7, 8)] == [2, None, None, 7]
    assert 'line 4 has "3*"' in history.warnings[0] and "two values" in history.warnings[1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "date,value\n01/02/2024,5\n02/02/2024,6\n",
            'date_order = "dmy" or date_order = "mdy", under [analytics.mood]',
        ),
        ("date,coin,value\n2024-01-01,a,1\n2024-01-01,b,2\n", "keep one row for each time"),
        ("date,a b,A-B\n2024-01-01,1,2\n", "both be named `a_b`"),
        ("date;value\n2024-01-01;1.234\n", "could be 1.234 or 1234"),
        ("<html>Too many requests", "web page"),
    ],
)
def test_a_backtest_stops_at_a_file_that_could_mean_two_things(configure, text, cause):
    with pytest.raises(PycaError, match=re.escape(cause)):
        history_of(configure(text))


@pytest.mark.parametrize(
    ("when", "keys", "cause"),
    [
        ({"signal": "mood.valeu", "below": 25}, {}, "did you mean `mood.value`"),
        ({"signal": "mood.mood_word", "is": "extrem fear"}, {}, 'is never "extrem fear"'),
        ({"signal": "mood.value", "below": 25}, {"file": "fgn.csv"}, "did you mean `fng.csv`"),
        ({"signal": "mood.value", "below": 25}, {"dealy": "1d"}, "did you mean `delay`"),
    ],
)
def test_a_mistake_in_the_config(configure, when, keys, cause):
    with pytest.raises(ConfigError, match=re.escape(cause)):
        validate_signals(configure(CLEAN, [when], **keys))


@pytest.mark.parametrize(("text", "warning"), [(CLEAN, 'has not yet been "Greed"'), ("<html>", "web page")])
def test_what_the_file_holds_today_never_stops_trading(configure, caplog, text, warning):
    validate_signals(configure(text, [{"signal": "mood.mood_word", "is": "Greed"}]))
    assert warning in caplog.text


def test_analyze_and_backtest_see_the_same_rows(pyca, tmp_path):
    (tmp_path / "fng.csv").write_text(CLEAN)
    (tmp_path / "pyca.toml").write_text(
        '[analytics.mood]\nplugin = "csv"\nfile = "fng.csv"\n[[buy]]\nname = "a"\nsymbol = "btcusd"\namount = 25\n'
        'every = "1d"\njitter = "0s"\n[[buy.when]]\nsignal = "mood.mood_word"\nis = "FEAR"\npace = 0\n'
    )
    prices = ("--prices", write_csv(tmp_path / "prices.csv", CANDLES[: 20 * 24]), "--json")
    report = json.loads(pyca("analyze", *prices, "--plugin", "mood", "--as-of", "2024-01-15").stdout)
    assert report["signals"] == {"mood.value": -3, "mood.mood_word": "Fear"}
    (rule,) = json.loads(pyca("backtest", *prices).stdout)["rules"]
    assert round(float(rule["idle"])) == 25


def test_the_fear_and_greed_index(test_data):
    columns = read_series(test_data / "prices/fear-greed.csv").columns
    assert list(columns) == ["value", "classification"]
    value = columns["value"]
    assert (len(value.time), value.values[0]) == (2644, 30)
    assert value.time[0] == datetime(2018, 2, 1, tzinfo=UTC).timestamp()
