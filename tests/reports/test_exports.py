import csv
import io
import os
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from decimal import Decimal

import pytest

from pyca.currencies import Pair
from pyca.errors import PycaError
from pyca.model import DAY, HOUR, Side
from pyca.reports.exports import write_fills, write_taxes
from pyca.reports.output import replacing
from pyca.rules.book import Book
from pyca.rules.orders import Fill
from tests.reports.ledgers import saved, trade_days, trades_of
from tests.world import START, World, new_disk, rule

BUY = Book(1, "btc", Side.BUY, "btcusd", Pair("BTC", "USD"))
FILL = Fill("7", "5", "c", 1, 1_772_721_000, Decimal(50_000), Decimal("0.002"), Decimal("0.20"), "USD")
COLUMNS = {
    "koinly": ("Sent Amount", "Sent Currency", "Received Amount", "Received Currency"),
    "cointracker": ("Sent Quantity", "Sent Currency", "Received Quantity", "Received Currency"),
    "coinledger": ("Amount Sent", "Asset Sent", "Amount Received", "Asset Received"),
}


def written(layout, fills, books):
    file = io.StringIO()
    if layout == "fills":
        write_fills(fills, books, file)
    else:
        write_taxes(layout, fills, books, file)
    return file.getvalue()


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def totals(layout, text):
    sent, sent_currency, received, received_currency = COLUMNS[layout]
    sums = Counter()
    for row in rows_of(text):
        sums["sent", row[sent_currency]] += Decimal(row[sent])
        sums["received", row[received_currency]] += Decimal(row[received])
    return dict(sums)


@pytest.mark.parametrize(
    ("layout", "row"),
    [
        ("koinly", "2026-03-05 14:30:00,100.2,USD,0.002,BTC,,,,,,{},7"),
        ("cointracker", "03/05/2026 14:30:00,0.002,BTC,100.2,USD,,,"),
        ("coinledger", "03/05/2026 14:30:00,Gemini,USD,100.2,BTC,0.002,,,Trade,{},7"),
    ],
)
def test_a_fee_is_counted_once(layout, row):
    header, line = written(layout, [FILL], {1: BUY}).splitlines()
    assert line == row.format("pyca rule btc: the amounts count a fee of 0.2 USD")
    assert header.count(",") == line.count(",")
    sold = written(layout, [FILL], {1: replace(BUY, side=Side.SELL)})
    assert totals(layout, sold) == {("sent", "BTC"): Decimal("0.002"), ("received", "USD"): Decimal("99.8")}


@pytest.mark.parametrize("layout", COLUMNS)
def test_totals_equal_the_ledgers(busy, layout):
    btc, shib, eth = map(busy.book, ("btc", "shib", "eth"))
    exact = {
        ("sent", "USD"): btc.sums.spent + shib.sums.spent,
        ("received", "BTC"): btc.traded.filled,
        ("received", "SHIB"): shib.traded.filled,
        ("sent", "ETH"): eth.traded.filled,
        ("received", "USD"): eth.traded.gross - eth.traded.fees,
    }
    wanted = {key: round(total, 8) if layout == "cointracker" else total for key, total in exact.items()}
    assert totals(layout, written(layout, busy.ledger.fills(), busy.ledger.books)) == wanted


def test_a_disabled_rules_recovered_fills_have_their_currencies():
    world = trade_days(World(rule()), [80_000])
    world.edit(rule(enabled=False))
    world.restore(new_disk())
    world.settle()
    found = totals("koinly", written("koinly", world.ledger.fills(), world.ledger.books))
    assert found == {("sent", "USD"): world.debited(), ("received", "BTC"): trades_of(world)[0].quantity}


def test_rounding_to_eight_places_does_not_pile_up():
    fills = [replace(FILL, time=FILL.time + second, fee=Decimal("0.200000004")) for second in range(1000)]
    text = written("cointracker", fills, {1: BUY})
    assert totals("cointracker", text)["sent", "USD"] == Decimal("100200.000004")
    assert {row["Sent Quantity"] for row in rows_of(text)} == {"100.2", "100.20000001"}


@pytest.mark.parametrize("layout", ["fills", *COLUMNS])
@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "a;=1", 'a;"=1', 'a",=1'])
def test_no_cell_is_a_formula(layout, name):
    text = written(layout, [replace(FILL, trade_id=name, order_id=name)], {1: replace(BUY, name=name)})
    for delimiter in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]


def test_harmless_names_are_kept_as_they_are():
    name = 'é, "daily"  a-b'
    assert rows_of(written("fills", [FILL], {1: replace(BUY, name=name)}))[0]["rule"] == name


def test_fills_equal_the_exchanges_without_reversed_ones(pyca, tmp_path):
    world = trade_days(World(rule(symbol="shibusd")), [1.2e-7, 1.3e-7, 1.4e-7], "shibusd")
    world.exchange.reverse(trades_of(world)[-1].trade_id)
    world.restart()
    saved(world.settle(), tmp_path)
    result = pyca("export", "--format", "fills", "--state-dir", tmp_path)
    assert result.stdout.startswith("time,rule,symbol,side,price,amount,fee,fee_currency,order_id,trade_id\n")
    assert "E-" not in result.stdout and not result.stderr
    rows = rows_of(result.stdout)
    assert len(rows) == 2
    assert [
        (row["trade_id"], *(Decimal(row[key]) for key in ("price", "amount", "fee"))) for row in rows
    ] == [(trade.trade_id, trade.price, trade.quantity, trade.fee) for trade in trades_of(world)]


def test_a_year_is_in_the_configs_zone_and_paper_is_said_to_be_unreal(pyca, tmp_path):
    world = World(rule(every="4h"), start=START).settle(fill=True).run(DAY / 2 - HOUR, step=HOUR, fill=True)
    saved(world, tmp_path, "paper")
    (tmp_path / "pyca.toml").write_text('timezone = "America/New_York"\nstate_dir = "."\n')
    result = pyca("export", "--format", "koinly", "--year", 2025, "--out", "2025.csv")
    assert "not real" in result.stderr and not result.stdout
    assert [row["Date"][:13] for row in rows_of((tmp_path / "2025.csv").read_text())] == [
        "2026-01-01 00",
        "2026-01-01 04",
    ]
    assert [row["time"][:13] for row in rows_of(pyca("export", "--year", 2026).stdout)] == ["2026-01-01T08"]


@pytest.mark.parametrize("command", ["status", "export"])
def test_a_closed_pipe_is_no_error(paths, user_env, command):
    reader, writer = os.pipe()
    os.close(reader)
    arguments = [sys.executable, "-m", "pyca", command, "--state-dir", paths.folder]
    result = subprocess.run(arguments, stdout=writer, stderr=subprocess.PIPE, env=user_env, cwd=paths.folder)
    os.close(writer)
    assert (result.returncode, result.stderr) == (0, b"")


def test_out_never_costs_a_ledger_or_an_earlier_file(paths):
    earlier = paths.folder / "fills.csv"
    earlier.write_text("earlier")
    with pytest.raises(KeyboardInterrupt), replacing(earlier) as file:
        file.write("half")
        raise KeyboardInterrupt
    assert earlier.read_text() == "earlier"
    for target, cause in (
        (paths.ledger, "ledger"),
        (paths.folder, "folder"),
        (earlier / "x", "no such folder"),
    ):
        with pytest.raises(PycaError, match=cause), replacing(target):
            pass
