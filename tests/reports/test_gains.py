import csv
import io
import json
from collections import Counter
from datetime import date, timedelta
from decimal import Decimal

import pytest
from beancount import loader
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from pyca.cli import app
from pyca.config.loading import parse_config
from pyca.model import DAY, exact_arithmetic
from pyca.reports.gains import Gains, term_of
from pyca.reports.gains_files import write_form
from pyca.reports.method import Method
from tests.reports.ledgers import Trades
from tests.world import START

D = Decimal
DEMO = """
holding = [{ coin = "BTC", amount = 0.004, cost = 150.55, acquired = 2021-05-01 }]
buy = [{ name = "in", symbol = "btcusd", amount = 25, every = "2d" }]
sell = [{ name = "out", symbol = "btcusd", amount = 70, every = "7d" }]
"""


def holding(amount, cost, acquired, coin="BTC", **keys):
    return {"coin": coin, "amount": D(amount), "cost": D(cost), "acquired": acquired, **keys}


def matched(trades, method=Method.FIFO, year=None, **settings):
    gains = Gains(trades.ledger, parse_config(settings), method, year)
    with exact_arithmetic():
        return list(gains.sales()), list(gains.lots()), list(gains.warnings())


def form_of(sales):
    with exact_arithmetic():
        write_form(sales, file := io.StringIO())
    return list(csv.reader(io.StringIO(file.getvalue())))


@pytest.mark.parametrize(
    ("method", "used", "left"),
    [
        ("fifo", [101, D("151.5")], D("353.5")),
        ("lifo", [202, D("151.5")], D("252.5")),
        ("hifo", [303, 101], 202),
    ],
)
def test_each_method_takes_its_lots_with_fees_on_both_sides(method, used, left):
    trades = (
        Trades().buy(0, 1, 100, fee=1).buy(1, 1, 300, fee=3).buy(2, 1, 200, fee=2).sell(3, "1.5", 400, fee=6)
    )
    sales, lots, warnings = matched(trades.buy(4, 1, 999), Method(method))
    assert [each.sale.basis for each in sales] == used
    assert [each.sale.proceeds for each in sales] == [396, 198]
    assert sum(lot.basis for lot in lots) == left + 999
    assert not warnings


amounts = st.decimals("0.00000001", "3", places=8)
fills = st.lists(
    st.tuples(
        *(
            st.sampled_from(["buy", "sell"]),
            st.integers(0, 900),
            amounts,
            st.decimals("0.01", "99999", places=2),
        ),
        *(st.sampled_from(["btcusd", "btceur", "ethusd"]), st.booleans()),
    ),
    max_size=25,
)
holdings = st.lists(st.tuples(amounts, st.decimals(0, 9999, places=2), st.integers(0, 2000)), max_size=3)


@given(fills, holdings, st.sampled_from(Method))
def test_basis_used_and_basis_left_add_up_to_basis_bought(fills, holdings, method):
    trades, got, given_up = Trades(), Counter(), Counter()
    with exact_arithmetic():
        for side, day, coins, price, symbol, fee_in_coin in fills:
            coin, currency = symbol[:3].upper(), symbol[3:].upper()
            fee = D("0.006") * (coins if fee_in_coin else coins * price)
            trades.add(side, day - 1000, coins, price, fee, symbol, coin if fee_in_coin else currency)
            sign, sums = (1, got) if side == "buy" else (-1, given_up)
            sums[coin] += coins - sign * fee * fee_in_coin
            sums[currency] += coins * price + sign * fee * (not fee_in_coin)
        for coins, cost, _ in holdings:
            got.update(BTC=coins, USD=cost)
        own = [holding(coins, cost, date(2020, 1, 1) + timedelta(day)) for coins, cost, day in holdings]
        sales, lots, _ = matched(trades, method, holding=own)

        accounted, sold = Counter(), Counter()
        for lot in (*lots, *(each.sale.lot for each in sales if each.sale.lot)):
            assert lot.amount > 0 and lot.basis >= 0
            accounted.update({lot.pair.base: lot.amount, lot.pair.quote: lot.basis})
        for sale, *_ in sales:
            assert sale.lot is None or sale.lot.acquired <= sale.time
            sold.update({sale.pair.base: sale.amount, sale.pair.quote: sale.proceeds})
    assert (accounted, sold) == (got, given_up)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    (folder / "pyca.toml").write_text(DEMO)

    def run(*words):
        shared = "--config", str(folder / "pyca.toml"), "--state-dir", str(folder)
        result = CliRunner().invoke(app, [*words, *shared])
        assert result.exit_code == 0, result.exception
        return result.stdout

    run("demo", "--days", "600")
    return run


def beancounts_gains(fills, method):
    """By the time of each sale. It orders lots by date alone, so every fill gets a date of its own."""
    lines = [
        f'2000-01-01 open Assets:Coins "{method.upper()}"',
        *(f"2000-01-01 open {account}" for account in ("Assets:Cash", "Income:Gains")),
        '2021-05-01 * ""\n  Assets:Coins 0.004 BTC {{150.55 USD}}\n  Assets:Cash',
    ]
    for number, fill in enumerate(fills):
        coins, price, fee = (D(fill[name]) for name in ("amount", "price", "fee"))
        lines.append(f'{date(2024, 1, 1) + timedelta(number)} * "{fill["time"]}"')
        if fill["side"] == "buy":
            lines.append(f"  Assets:Coins {coins:f} BTC {{{{{coins * price + fee:f} USD}}}}\n  Assets:Cash")
        else:
            lines.append(f"  Assets:Coins -{coins:f} BTC {{}}\n  Assets:Cash {coins * price - fee:f} USD")
            lines.append("  Income:Gains")
    entries, errors, _ = loader.load_string("\n".join(lines))
    assert not errors
    return {
        entry.narration: -posting.units.number
        for entry in entries
        for posting in getattr(entry, "postings", ())
        if posting.account == "Income:Gains"
    }


@pytest.mark.parametrize("method", ["fifo", "lifo", "hifo"])
def test_the_demos_gains_equal_beancounts(demo, method):
    theirs = beancounts_gains(csv.DictReader(io.StringIO(demo("export", "--demo"))), method)
    ours = Counter()
    for sale in json.loads(demo("gains", "--demo", "--json", "--method", method))["sales"]:
        ours[sale["time"]] += D(sale["gain"])
    assert len(ours) > 80
    assert {time: round(gain, 2) for time, gain in ours.items()} == {
        time: round(gain, 2) for time, gain in theirs.items()
    }
    assert round(ours.total(), 2) == round(sum(theirs.values()), 2)


def test_status_the_summary_and_the_form_agree(demo):
    document = json.loads(demo("gains", "--demo", "--json"))
    (held,) = json.loads(demo("status", "--demo", "--json"))["holdings"]
    with exact_arithmetic():
        assert sum(D(lot["amount"]) for lot in document["lots"]) == D(held["amount"])
        assert abs(sum(D(lot["basis"]) for lot in document["lots"]) - D(held["cost"])) < D("1e-20")

    rows = list(csv.DictReader(io.StringIO(demo("gains", "--demo", "--year", "2024", "--format", "8949"))))
    summary = demo("gains", "--demo", "--year", "2024")
    assert len(rows) == sum(sale["time"].startswith("2024") for sale in document["sales"])
    for term in ("short", "long"):
        (line,) = (line for line in summary.splitlines() if f"2024, {term} term" in line)
        columns = "Proceeds (sales price)", "Cost or other basis", "Gain or (loss)"
        totals = [sum(D(row[column]) for row in rows if row["Term"] == term) for column in columns]
        assert line.split()[-6::2] == [f"{total:,}" for total in totals]


@pytest.mark.parametrize(
    ("acquired", "last_short_day"),
    [("2025-03-03", "2026-03-03"), ("2024-02-29", "2025-02-28"), ("2023-12-31", "2024-12-31")],
)
def test_a_sale_is_long_term_from_the_day_after_the_anniversary(acquired, last_short_day):
    acquired, day = date.fromisoformat(acquired), date.fromisoformat(last_short_day)
    assert (term_of(acquired, day), term_of(acquired, day + timedelta(1))) == ("short", "long")


def test_days_and_years_are_those_of_the_configs_zone():
    trades = Trades().buy(-365.5, 1, 100).sell(0.1, 1, 90)  # sold at 02:24 UTC on New Year's Day of 2026
    (in_utc,), _, _ = matched(trades, year=2026)
    (in_new_york,), _, _ = matched(trades, year=2025, timezone="America/New_York")
    assert (in_utc.term, in_utc.sale.time) == ("long", START + DAY / 10)
    assert form_of([in_new_york])[1] == [
        *("1 BTC (trade 2)", "12/31/2024", "12/31/2025", "90.00", "100.00", "", "", "-10.00", "short", "")
    ]
    sales, left_at_the_end, _ = matched(trades, year=2025)
    assert (sales, len(left_at_the_end)) == ([], 1)


def test_what_is_not_known_is_blank_and_flagged():
    trades = Trades().sell(0, 1, 100).buy(1, 1, 50, symbol="btceur").sell(2, 1, 100)
    trades.buy(3, 1, 60, trade_id="unlisted-7").sell(4, 1, 100)
    later = holding(5, 5, date(2026, 6, 1))
    sales, _, warnings = matched(trades, holding=[later])
    assert [(each.sale.basis, each.term) for each in sales] == [
        (None, "unknown"),
        (None, "short"),
        (60, "short"),
    ]
    assert [[*row[3:8], row[9].split(":")[0]] for row in form_of(sales)[1:]] == [
        ["100.00", "", "", "", "", "basis unknown"],
        ["100.00", "", "", "", "", "not converted"],
        ["100.00", "60.00", "", "", "40.00", "estimated"],
    ]
    for words, warning in zip(("[[holding]]", "EUR", "never listed"), warnings, strict=True):
        assert words in warning


def test_the_forms_columns_add_up_however_small_its_rows():
    trades = Trades()
    for day in range(300):
        trades.buy(day / 100, "0.001", 4)
    sales, _, _ = matched(trades.sell(9, "0.3", 7, trade_id="=1+1;=2"))
    _, *rows = form_of(sales)
    assert [sum(D(row[column]) for row in rows) for column in (3, 4, 7)] == [D("2.1"), D("1.2"), D("0.9")]
    assert rows[0][0] == "0.001 BTC (trade =1+1;'=2)"


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ('coin = "BTC", amount = 1, cost = 1, acquired = 2099-01-01', "`acquired` is in the future"),
        ('coin = "btcusd", amount = 1, cost = 1, acquired = 2020-01-01', 'write coin = "BTC"'),
        ('coin = "BTC", amount = 0, cost = 1, acquired = 2020-01-01', "amount"),
        ('coin = "BTC", amount = 1, acquired = 2020-01-01', "cost` is missing"),
    ],
)
def test_a_bad_holding_is_named_and_no_file_is_written(tmp_path, table, words):
    (tmp_path / "pyca.toml").write_text(f"holding = [{{ {table} }}]")
    out = tmp_path / "8949.csv"
    result = CliRunner().invoke(app, ["gains", "--config", str(tmp_path / "pyca.toml"), "--out", str(out)])
    assert words in str(result.exception) and "holding 1" in str(result.exception)
    assert not out.exists()
