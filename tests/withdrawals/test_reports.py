"""What the owner sees of withdrawals: a transfer is no sale, and only its fee leaves the books."""

import csv
import io
import json
import os
from decimal import Decimal

import pytest
from bs4 import BeautifulSoup

from pyca.config.loading import parse_config
from pyca.daemon.withdrawal_watch import WithdrawalWatch
from pyca.model import DAY, HOUR
from pyca.reports.pages.page import build_page
from tests.reports.ledgers import saved
from tests.scenarios.command_line import config_text
from tests.withdrawals.world import HOME, Wallets, table
from tests.world import World, rule

FEE = Decimal("0.00005")
DAYS = 365 if os.environ.get("PYCA_FULL_SIZE") else 50  # `make soak-withdrawals` plays the year


def shared_account(folder, world, plan):
    wallets = Wallets(folder, plan, world=world)
    wallets.document = world.document | wallets.document
    return wallets


def save(wallets, world, folder, **more):
    saved(world, folder).ledger.replace(wallets.paths.ledger)
    (folder / "pyca.toml").write_text(config_text(**wallets.document | more))


@pytest.fixture
def sent(tmp_path):
    """Three days' buys of 400 USD have gone home, and a fourth is on the exchange."""
    world = (
        World(rule(amount=400), balances={"USD": 10_000}).settle(fill=True).run(2 * DAY, 6 * HOUR, fill=True)
    )
    wallets = shared_account(tmp_path, world, table(above="1000 USD"))
    assert wallets.run().state == "sent"
    world.run(DAY, 6 * HOUR, fill=True)
    assert wallets.run(after=HOUR).why == "threshold"
    save(wallets, world, tmp_path)
    (wallets.transfer,), wallets.left = wallets.paid, world.exchange.balances()["BTC"]
    return wallets


def test_status_and_the_page_show_both_places(sent, run):
    report = json.loads(run("status --json"))
    (coin,), (holding,) = report["withdrawals"], report["holdings"]
    figures = [Decimal(coin[key]) for key in ("in_wallet", "on_exchange", "fees")]
    assert figures == [sent.transfer.amount, sent.left, FEE]
    assert Decimal(holding["amount"]) == sent.transfer.amount + sent.left
    page = BeautifulSoup(build_page(sent.paths, parse_config(sent.document), sent.time.now()), "html.parser")
    for shown in (run("status"), page.find(id="wallet").text):
        assert f"{sent.transfer.amount} BTC sent to your wallet" in " ".join(shown.split())
        assert f"{sent.left} BTC on the exchange" in " ".join(shown.split())
    assert HOME in page.find(id="decisions").text


def test_the_log_has_it_among_the_trades(sent, run):
    kinds = [each["kind"] for each in json.loads(run("log --json"))["events"]]
    assert [kind for kind in kinds if kind in ("filled", "withdrawn")] == ["filled"] * 3 + [
        "withdrawn",
        "filled",
    ]
    assert "bought" not in (own := run("log --rule withdraw/BTC")) and HOME in own
    assert HOME not in run("log --rule btc") + run("log --on 2026-01-02")


@pytest.mark.parametrize(("method", "lot"), [("fifo", 0), ("lifo", 2)])
def test_only_the_fee_leaves_a_lot(sent, tmp_path, run, method, lot):
    def lots():
        report = json.JSONDecoder().raw_decode(run(f"gains --json --method {method}"))[0]
        assert report["sales"] == []
        return [Decimal(each["amount"]) for each in report["lots"]]

    after = lots()
    sent.lose_journal()
    expected = lots()
    expected[lot] -= FEE
    assert after == expected


def test_a_fee_from_before_the_first_buy_was_not_paid_in_its_coins(tmp_path, run):
    world = World(rule(amount=400), balances={"USD": 10_000, "BTC": 1})
    wallets = shared_account(tmp_path, world, table())
    assert wallets.run().state == "sent"
    save(wallets, world.settle(fill=True), tmp_path)
    (holding,) = json.loads(run("status --json"))["holdings"]
    assert Decimal(holding["amount"]) == world.exchange.balances()["BTC"] > 0


@pytest.mark.parametrize(
    ("layout", "sent_column", "fee_column", "fee"),
    [
        ("koinly", "Sent Amount", "Fee Amount", FEE),
        ("cointracker", "Sent Quantity", "Fee Amount", 0),
        ("coinledger", "Amount Sent", "Fee Amount (Optional)", 0),
    ],
)
def test_a_tax_file_has_a_transfer(sent, tmp_path, run, layout, sent_column, fee_column, fee):
    assert "4 fills and 1 withdrawal" in run(f"export --format {layout} --out tax.csv")
    row = list(csv.DictReader(io.StringIO((tmp_path / "tax.csv").read_text())))[3]
    assert (Decimal(row[sent_column]) + fee, Decimal(row[fee_column] or 0)) == (
        sent.transfer.amount + FEE,
        fee,
    )
    assert not any(value for name, value in row.items() if "Received" in name or name in ("Label", "Tag"))
    assert row.get("Type", "Withdrawal") == "Withdrawal"
    assert "BTC" not in run(f"export --format {layout} --year 2025") and HOME not in run("export")


def test_a_backup_takes_the_journal_and_replaces_no_other_file(sent, tmp_path, run):
    for _ in range(2):
        assert "Wrote copy-withdrawals.db" in run("backup copy.db")
    assert "not an earlier backup" in run("backup sandbox-withdrawals.db", 1)
    recorded = sent.recorded()
    sent.lose_journal()
    (tmp_path / "copy-withdrawals.db").rename(sent.paths.journal)
    assert sent.recorded() == recorded
    (tmp_path / "copy-withdrawals.db").write_text("mine")
    assert "not an earlier backup" in run("backup copy.db", 1)


def test_a_damaged_journal_is_named_and_makes_no_tax_file(sent, run):
    sent.paths.journal.write_text("not a database" * 100)
    assert "journal" in [each["kind"] for each in json.loads(run("status --json"))["needs"]]
    assert "leaves out withdrawals" in run("log")
    assert "is damaged" in run("gains", 1) and "is damaged" in run("export --format koinly", 1)


def test_withdrawals_alone_need_no_ledger_and_a_block_needs_the_owner(wallets, tmp_path, run):
    assert "has not run yet" in run("status", **wallets.document)
    wallets.run()
    wallets.transfers.remove("bitcoin", HOME)
    wallets.run(after=HOUR)
    needs = {each["kind"]: each for each in json.loads(run("status --json"))["needs"]}
    assert "is not on Gemini's list" in needs["withdrawal"]["message"] and "no_withdrawal_pass" in needs
    assert HOME in run("log") and HOME in run("export --format koinly")
    run("backup copy.db")
    assert (tmp_path / "copy.db").exists() and not wallets.paths.ledger.exists()


def test_the_daemon_tells_of_passes_that_have_stopped_once_a_month(wallets):
    start = wallets.time.now()
    watch = WithdrawalWatch(wallets.paths, start)

    def days_told(first, last):
        hours = range(first * 24, last * 24)
        return [hour // 24 for hour in hours if watch.alert(wallets.config, start + hour * HOUR)]

    assert days_told(0, 40) == [7, 37]
    wallets.run()
    os.utime(wallets.paths.journal, (0, start + 40 * DAY))
    assert days_told(40, 50) == [47]


def test_beside_a_sell_rule_the_books_equal_the_exchanges(tmp_path, run):
    exit_rule = rule("exit", amount="0.002 BTC", every="5d")
    world = World(rule(amount=400, every="2d"), sells=[exit_rule], balances={"USD": 10**5, "BTC": "0.05"})
    wallets = shared_account(tmp_path, world, table(above="100 USD", max_fee="5%", keep="0.006"))
    beside_an_order = 0
    for day in range(DAYS):
        world.set_price("btcusd", 80_000 + 100 * (day % 90))
        world.settle()
        held = [order.order_id for order in world.resting if order.side == "sell"]
        outcome = wallets.run()
        assert not outcome.state.is_trouble
        beside_an_order += bool(held) and outcome.state == "sent"
        assert set(held) <= {order.order_id for order in world.resting}
        world.run(0, fill=True).time.advance_to(world.time.now() // DAY * DAY + DAY)
    wallets.run()
    holding = {"coin": "BTC", "amount": "0.05", "cost": 2000, "acquired": "2025-01-01"}
    save(wallets, world, tmp_path, holding=[holding])

    status, gains = json.loads(run("status --json")), json.JSONDecoder().raw_decode(run("gains --json"))[0]
    balances, home = world.exchange.balances(), sum(each.amount for each in wallets.paid)
    (position,), (coin,) = status["holdings"], status["withdrawals"]
    print(
        f"{len(wallets.paid)} withdrawals, {beside_an_order} beside a resting sale; {len(world.orders)} orders"
    )
    assert len(wallets.paid) > DAYS / 10 and beside_an_order > 1 and not world.resting
    assert (Decimal(coin["in_wallet"]), Decimal(coin["on_exchange"])) == (home, balances["BTC"])
    assert (
        Decimal(position["amount"])
        == home + balances["BTC"]
        == sum(Decimal(lot["amount"]) for lot in gains["lots"])
    )
    assert abs(Decimal(position["cost"]) - sum(Decimal(lot["basis"]) for lot in gains["lots"])) < Decimal(
        "1e-18"
    )
    assert Decimal(position["received"]) - Decimal(position["paid"]) + 2000 == balances["USD"] - 10**5
    unstarved = DAYS // 5 * Decimal("0.002")
    assert sum(Decimal(sale["amount"]) for sale in gains["sales"]) == unstarved
