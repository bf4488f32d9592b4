from dataclasses import replace
from decimal import Decimal

import pytest

from pyca.config.state import StatePaths
from pyca.currencies import Pair
from pyca.errors import PycaError
from pyca.ledger.files import back_up, open_ledger, read_ledger
from pyca.ledger.requests import DamagedRequest, Request, RequestFiles
from pyca.ledger.writer import StorageError
from pyca.model import DAY, Side
from pyca.rules.book import Outcome
from pyca.rules.requests import book_for
from tests.world import START

REQUEST = Request(START, Side.BUY, "btcusd", Decimal("100.10"), START, START + DAY, bound=Decimal(7))


def test_each_request_gets_a_second_that_no_other_has_had(tmp_path):
    paths = StatePaths(tmp_path, "live")
    files = RequestFiles(paths)
    first, second = files.add(REQUEST), files.add(REQUEST)
    assert files.read() == [first, second] == [REQUEST, replace(REQUEST, slot=START + 1)]
    with open_ledger(paths) as ledger:
        ledger.save_book(book_for(second, 1, Pair("BTC", "USD")))
        ledger.add_name("once/sell/btcusd", ledger.books[1])
    files.remove(first.slot), files.remove(second.slot)
    assert files.add(REQUEST).slot == START + 2
    with pytest.raises(PycaError, match=r"a rule has, or had, the name .*; make this trade on .* a `total`$"):
        files.add(replace(REQUEST, side=Side.SELL))

    back_up(paths.ledger, tmp_path / "copy.db")
    for path, outcome in ((paths.ledger, Outcome.OPEN), (tmp_path / "copy.db", Outcome.RESTORED)):
        with read_ledger(path) as ledger:
            assert ledger.read_books()[1].asked.outcome is outcome


def test_a_file_that_cannot_be_read_is_named_and_hides_no_other(tmp_path):
    files = RequestFiles(StatePaths(tmp_path, "live"))
    gone, damaged, folder, sound = (tmp_path / f"live-request-{START + at}.json" for at in range(4))
    files.add(REQUEST)
    gone.rename(sound)  # its name is its slot
    gone.symlink_to("nowhere")
    damaged.write_text("{")
    folder.mkdir()
    assert files.read() == [
        DamagedRequest(START + 1, f"{damaged} cannot be read (it is damaged, or from a newer pyca)"),
        DamagedRequest(START + 2, f"{folder} cannot be read (Is a directory)"),
        replace(REQUEST, slot=START + 3),
    ]
    files.remove(START + 9)
    with pytest.raises(StorageError, match=rf"^{folder} cannot be removed \(Is a directory\)$"):
        files.remove(START + 2)


def test_a_request_that_cannot_be_written_says_that_nothing_was_asked_for(tmp_path):
    (tmp_path / "live-request.lock").mkdir()
    with pytest.raises(PycaError) as refusal:
        RequestFiles(StatePaths(tmp_path, "live")).add(REQUEST)
    assert str(refusal.value) == (
        f"nothing was asked for, as {tmp_path} cannot be written (Is a directory); "
        "see that its disk has room and that you may write there, and try again"
    )
