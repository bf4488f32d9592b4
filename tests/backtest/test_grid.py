import tomllib
from decimal import Decimal

import pytest

from pyca.backtest.editing import config_lines, write_setting
from pyca.backtest.grid import default_axes
from pyca.config.loading import parse_config, read_document
from pyca.errors import PycaError, UsageError
from pyca.model import DAY, HOUR
from tests.backtest.studies import grid_of

CONFIG = """\
# My savings
[[buy]]
name = "daily.btc"
symbol = "btcusd"
amount = 25        # what I can spare
every = "1d"

[[buy.when]]       # dips
signal = "stats.zscore"
below = -1
pace = 2           # double

[[buy.when]]
all = [{ signal = "regimes.trend", is = "rising" }, { signal = "stats.zscore", above = 1 }]

# Trimming
[[sell]]
name = "trim"
symbol = "ethusd"
amount = "0.01 ETH"
cron = "0 9 * * mon"
"""
DOCUMENT = tomllib.loads(CONFIG, parse_float=Decimal)


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("daily.btc.when.0.pace=1:2:0.25", "1 1.25 1.5 1.75 2"),
        ("daily.btc.when.0.pace=0.1:0.3:0.1", "0.1 0.2 0.3"),
        ("daily.btc.when.1.all.1.above = -1, 0:1:0.5, 1.0", "-1 0 0.5 1"),
        ("daily.btc.discount=0:1%:0.5%,levels.below", "0% 0.5% 1% levels.below"),
        ('daily.btc.discount="0.5%"', "0.5%"),
        ("daily.btc.reprice_after=30m:2h:30m", "30m 1h 90m 2h"),
        ("daily.btc.order_gap=0:2h:1h", "0d 1h 2h"),
        ("daily.btc.steps=1:4:2", "1 3"),
        ("daily.btc.catch_up=0,7d,all", "0 7d all"),
        ("trim.premium=1%", "1%"),
    ],
)
def test_values_as_people_type_them(typed, values):
    grid = grid_of(DOCUMENT, typed)
    assert [grid.setting((at,)).popitem()[1] for at in range(grid.size)] == values.split()


def test_an_amount_in_coins_stays_in_coins():
    assert grid_of(DOCUMENT, "trim.amount=0.01:0.02:0.01").rule("trim", (1,)).amount[:2] == (
        Decimal("0.02"),
        "ETH",
    )


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        (["discount"], "write KEY=VALUES"),
        (["discount=1%"], "which rule"),
        (["trin.premium=1%"], "did you mean `trim`"),
        (["trim.discount=1%"], "has no such number"),
        (["daily.btc.when.5.pace=1"], "has no such number"),
        (["daily.btc.discount=0.5"], "must be a percentage"),
        (["daily.btc.discount=1:2%:0.5%"], "1 needs a % sign"),
        (["daily.btc.when.0.pace=1:4:1"], "pace=4: .* must be from 0 to 3"),
        (["daily.btc.when.0.pace=3:1:1"], "LAST at least FIRST"),
        (["daily.btc.when.0.pace=1:3:0"], "STEP above 0"),
        (["daily.btc.when.0.pace=1:3"], "FIRST:LAST:STEP"),
        (["daily.btc.when.0.pace=nan"], "must be a plain number"),
        (["daily.btc.steps=1.5"], "must be a whole number"),
        (["trim.steps=1", "trim.steps=2"], "twice"),
        (
            ["daily.btc.when.0.above=-3,0", "daily.btc.when.0.below=1,-2"],
            "above=0 .*below=-2: .* can never match",
        ),
        (["trim.min_price=1:1e12:1"], "1,000,000,000,000 settings; the limit is 100,000"),
        (["trim.min_price=1:1000:1", "trim.keep=1:101:1"], r"101,000 settings \(1,000 x 101\)"),
    ],
)
def test_a_mistake_is_named(typed, message):
    with pytest.raises(UsageError, match=message):
        grid_of(DOCUMENT, *typed)


def test_the_default_grid_suits_the_rule_and_the_candles():
    buy, sell = parse_config(DOCUMENT).rules
    assert [axis.path for axis in default_axes(buy, HOUR)] == [
        ("discount",),
        ("reprice_after",),
        ("when", 0, "pace"),
    ]
    premiums, waits = default_axes(sell, DAY)
    assert (premiums.key, premiums.values[0], waits.values[0]) == ("trim.premium", "0%", "1d")


GRID = (
    "daily.btc.when.0.pace=1.5",
    "daily.btc.discount=0.5%",
    "daily.btc.when.1.all.1.above=2",
    "trim.steps=3",
)


def test_the_lines_to_paste_say_where_they_go():
    assert config_lines(grid_of(DOCUMENT, *GRID), (0,) * 4) == [
        *('# in [[buy]] "daily.btc"', 'discount = "0.5%"'),
        *('# in [[buy]] "daily.btc", [[buy.when]] number 1', "pace = 1.5"),
        *('# in [[buy]] "daily.btc", [[buy.when]] number 2, condition 2 of `all`', "above = 2"),
        *('# in [[sell]] "trim"', "steps = 3"),
    ]


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_writing_changes_those_keys_and_nothing_else(tmp_path, encoding, newline):
    real, link = tmp_path / "real.toml", tmp_path / "pyca.toml"
    real.write_text(CONFIG, encoding, newline=newline)
    real.chmod(0o640)
    link.symlink_to(real)
    write_setting(link, grid_of(DOCUMENT, *GRID), (0,) * 4, read_document(link))

    expected = CONFIG.replace("pace = 2", "pace = 1.5").replace("above = 1", "above = 2")
    expected = expected.replace('"1d"\n', '"1d"\ndiscount = "0.5%"\n') + "steps = 3\n"
    assert real.read_bytes() == expected.replace("\n", newline).encode(encoding)
    assert (link.is_symlink(), real.stat().st_mode & 0o777, len(list(tmp_path.iterdir()))) == (True, 0o640, 2)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be"), ("", "cp1252")],
)
def test_any_config_that_check_reads_is_written_as_it_was_saved(tmp_path, mark, encoding, newline):
    path = tmp_path / "pyca.toml"
    text = f"{mark}# \u00c9pargne, 25 \u20ac\n{CONFIG}".replace("\n", newline)
    path.write_bytes(text.replace("amount = 25", "amount\u00a0= 25").encode(encoding))
    write_setting(path, grid_of(DOCUMENT, "daily.btc.amount=30,40"), (0,), read_document(path))
    assert path.read_bytes() == text.replace("amount = 25", "amount = 30").encode(encoding)


def test_a_config_edited_during_the_search_is_left_alone(tmp_path):
    path, edited = tmp_path / "pyca.toml", CONFIG.replace("amount = 25", "amount = 30")
    path.write_text(edited)
    with pytest.raises(PycaError, match="edited during the search"):
        write_setting(path, grid_of(DOCUMENT, *GRID), (0,) * 4, DOCUMENT)
    assert path.read_text() == edited
