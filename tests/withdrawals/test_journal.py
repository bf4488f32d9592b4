"""The journal's file."""

import shutil
import sqlite3
import stat
from contextlib import closing
from decimal import Decimal

import pytest

from pyca.errors import ConfigError
from pyca.ledger.schema import migrate
from pyca.model import HOUR
from pyca.withdrawals.files import open_journal, read_journal
from pyca.withdrawals.journal import MIGRATIONS
from tests.withdrawals.make_fixture import FIXTURES, history


@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 1))
def test_every_format_is_carried_on_from(tmp_path, version):
    wallets = history(tmp_path)
    shutil.copyfile(FIXTURES / f"format-{version}.db", wallets.paths.journal)
    with read_journal(wallets.paths.journal) as journal:
        sent, unknown = journal.attempts()
        assert (sent.amount, sent.fee, unknown.fate) == (Decimal("0.99995"), Decimal("0.00005"), "unknown")
        assert journal.standings()["BTC"].on_exchange == Decimal("0.5")
    wallets.alerts.clear()
    assert wallets.run(after=2 * HOUR).state == "sent"
    assert wallets.requests[-1]["clientTransferId"] == unknown.transfer_id
    assert len(wallets.alerts) == 1


def execute(statement):
    def spoil(path):
        with closing(sqlite3.connect(path, isolation_level=None)) as connection:
            connection.execute(statement)

    return spoil


def make_a_ledger(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as connection:
        migrate(connection)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: path.write_bytes(b"not a database" * 100), "is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "is damaged"),
        (execute("UPDATE attempts SET amount = 'much'"), "is damaged"),
        (execute("DROP TABLE standings"), "is damaged"),
        (make_a_ledger, "not a journal"),
        (execute("PRAGMA user_version = 99"), "newer pyca"),
        (execute("UPDATE facts SET value = 'live' WHERE name = 'mode'"), "is a live journal"),
    ],
)
def test_a_journal_that_cannot_be_trusted_blocks_and_is_told(tmp_path, spoil, words):
    wallets = history(tmp_path)
    spoil(wallets.paths.journal)
    outcome = wallets.run(after=2 * HOUR)
    assert (outcome.state, len(wallets.requests)) == ("blocked", 2)
    assert words in outcome.reason and words in wallets.alerts[-1]


def test_another_exchanges_journal_is_refused_untouched(tmp_path):
    wallets = history(tmp_path)
    execute("UPDATE facts SET value = 'kraken' WHERE name = 'exchange'")(wallets.paths.journal)
    before = wallets.paths.journal.read_bytes()
    for attempt in (wallets.run, wallets.withdrawer().preview):
        with pytest.raises(ConfigError, match="Kraken"):
            attempt()
    assert wallets.paths.journal.read_bytes() == before


def test_a_full_disk_sends_nothing_or_says_what_it_sent(wallets):
    def fail_if(condition):
        def around_commit(commit):
            if condition():
                raise sqlite3.OperationalError("disk I/O error")
            commit()

        wallets.around_commit = around_commit

    fail_if(lambda: True)
    assert (wallets.run().state, wallets.requests) == ("blocked", [])
    fail_if(lambda: wallets.paid)
    assert "pyca sent 0.99995 BTC" in wallets.run(after=HOUR).reason
    fail_if(lambda: False)
    assert wallets.run(after=HOUR).why == "day"
    assert len(wallets.recorded()) == 1


def test_a_second_pass_waits_and_a_reader_does_not(wallets):
    with open_journal(wallets.paths, "gemini"):
        assert (wallets.run().why, wallets.recorded()) == ("another_pass", [])
    assert wallets.run().state == "sent"
    assert not stat.S_IMODE(wallets.paths.journal.stat().st_mode) & 0o027
