"""A fee in the coin, a fill that is never listed and a written-off order, as every report shows them."""

import csv
import io
import json
from decimal import Decimal

import pytest
from typer.testing import CliRunner

from pyca.cli import app
from pyca.daemon.alerts.digest import digest_text
from pyca.model import DAY, HOUR
from pyca.reports.pages.activity import ActivityReader
from pyca.text import money
from tests.reports.ledgers import saved, trade_days
from tests.scenarios.test_doubt import in_doubt, with_hidden_trades
from tests.world import START, World, rule


@pytest.fixture
def shown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pyca.toml").write_text('state_dir = "."\ngemini = { environment = "live" }')

    def run(world, line):
        saved(world, tmp_path)
        result = CliRunner().invoke(app, [*line.split(), "--config", "pyca.toml"])
        assert result.exit_code == 0, result.exception
        return json.loads(result.stdout) if "--json" in line else result.stdout

    return run


@pytest.fixture(scope="module")
def fees_in_the_coin():
    """The world, and by the exchange's balances the coins gained and the cash paid."""
    world = World(rule(), sells=[rule("out", amount=20, start="2026-01-02")], balances={"USD": 1000})
    world.exchange.fee_in_base = True
    trade_days(world, [80_000, 70_000, 90_000])
    balances = world.exchange.balances()
    assert world.book("out").traded.filled
    return world, balances["BTC"], 1000 - balances["USD"]


def test_what_is_held_is_net_of_a_fee_in_the_coin(shown, fees_in_the_coin):
    world, coins, cash = fees_in_the_coin
    (held,) = shown(world, "status --json")["holdings"]
    assert (Decimal(held["amount"]), Decimal(held["paid"]) - Decimal(held["received"])) == (coins, cash)

    gains = shown(world, "gains --json")
    assert sum(Decimal(lot["amount"]) for lot in gains["lots"]) == coins
    gain, left = (
        sum(Decimal(each[field]) for each in gains[name])
        for name, field in (("sales", "gain"), ("lots", "basis"))
    )
    assert abs(left - gain - cash) < Decimal("1e-20")


def test_the_digest_and_the_page_are_net_of_it(fees_in_the_coin):
    world, coins, _ = fees_in_the_coin
    bought, sold = world.book(), world.book("out")
    assert bought.traded.filled - sold.traded.filled == coins
    digest = digest_text(world.ledger, world.config, START, START + 9 * DAY)
    assert f"btc: bought {money(bought.traded.filled, 'BTC')} for" in digest
    assert f"out: sold {money(sold.traded.filled, 'BTC')} for" in digest
    activities = ActivityReader(world.ledger).activities([bought, sold])
    net = activities[bought.id].trades.quantity.sum() - activities[sold.id].trades.quantity.sum()
    assert net == pytest.approx(float(coins), rel=1e-12)


@pytest.mark.parametrize(
    ("layout", "sent", "received"),
    [
        ("koinly", ("Sent Amount", "Sent Currency"), ("Received Amount", "Received Currency")),
        ("cointracker", ("Sent Quantity", "Sent Currency"), ("Received Quantity", "Received Currency")),
        ("coinledger", ("Amount Sent", "Asset Sent"), ("Amount Received", "Asset Received")),
    ],
)
def test_a_tax_export_overstates_neither_side(shown, fees_in_the_coin, layout, sent, received):
    world, coins, cash = fees_in_the_coin
    change = {"BTC": -coins, "USD": cash}
    for row in csv.DictReader(io.StringIO(shown(world, f"export --format {layout}"))):
        for sign, (amount, currency) in ((-1, sent), (1, received)):
            change[row[currency]] += sign * Decimal(row[amount])
    assert max(map(abs, change.values())) <= (Decimal("1e-8") if layout == "cointracker" else 0)


def test_the_fills_export_is_net_of_it(shown, fees_in_the_coin):
    world, coins, _ = fees_in_the_coin
    rows = csv.DictReader(io.StringIO(shown(world, "export")))
    assert sum(Decimal(row["amount"]) * (1 if row["side"] == "buy" else -1) for row in rows) == coins


def test_an_unlisted_fill_is_an_estimate_until_its_trade_comes(shown):
    world = with_hidden_trades()
    world.fill()
    world.run(600, step=60)
    for is_estimated in (True, False):
        (lot,) = shown(world, "gains --json")["lots"]
        (held,) = shown(world, "status --json")["holdings"]
        assert (lot["estimated"], lot["amount"]) == (is_estimated, held["amount"])
        assert Decimal(held["cost"]) == world.debited()
        world.api.oddities.hides_trades = False
        world.run(600, step=60)


def test_a_written_off_order_is_flagged_and_counts_as_nothing(shown):
    world = in_doubt().run(2 * HOUR, step=300)
    gains = shown(world, "gains --json")
    assert gains["lots"] == shown(world, "status --json")["holdings"] == []
    assert "written off" in gains["warnings"][0] and "50.00 USD" in gains["warnings"][0]
    assert "leave out up to 50.00 USD" in shown(world, "status")
