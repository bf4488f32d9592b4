import json
import re
from dataclasses import replace

import pytest

from pyca.config.state import StatePaths
from pyca.currencies import Pair
from pyca.errors import PycaError
from pyca.ledger.commands import (
    Command,
    CommandFile,
    UnreadableCommands,
    is_paused,
    names_of,
    unapplied,
    withdraws,
)
from pyca.model import Side
from pyca.rules.book import Asked, Book, Control

BOOK = Book(1, "btc", Side.BUY, "btcusd", Pair("BTC", "USD"))


@pytest.fixture
def paths(tmp_path):
    return StatePaths(tmp_path, "live")


def test_a_rule_takes_in_each_command_for_it_once():
    commands = [
        Command(str(number), 0, "pause", name)
        for number, name in enumerate([None, "btc", "eth", "old", None])
    ]
    pending = unapplied(commands, BOOK.having(Control(last_command="1")), ["btc", "old"])
    assert pending == commands[3:]


def test_the_latest_command_decides_before_the_book_has_taken_it_in():
    pause, resume = Command("1", 0, "pause", None), Command("2", 0, "resume", None)
    paused = BOOK.having(Control(paused=True))
    assert [is_paused(paused, pending) for pending in ([], [pause, pause, resume])] == [True, False]
    assert [is_paused(BOOK, pending) for pending in ([], [resume, resume, pause])] == [False, True]


def test_the_daemon_sees_each_command_that_another_process_adds(paths):
    daemons = CommandFile(paths)
    assert daemons.read() == ()
    CommandFile(paths).append("pause", "btc", 1.0)
    (first,) = daemons.read()
    CommandFile(paths).append("resume", None, 2.0)
    assert daemons.read() == (
        Command(first.id, 1.0, "pause", "btc"),
        Command(daemons.read()[1].id, 2.0, "resume", None),
    )
    assert re.fullmatch("[0-9a-f]{16}", first.id) and first.id != daemons.read()[1].id
    assert json.loads((paths.folder / "live-commands.json").read_text())["version"] == 1


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.touch(), "it is damaged, or from a newer pyca"),
        (
            lambda path: path.write_text('{"version": 2, "commands": []}'),
            "it is damaged, or from a newer pyca",
        ),
        (lambda path: path.mkdir(), "Is a directory"),
    ],
)
def test_a_file_that_may_hide_a_pause_is_never_read_as_empty(paths, spoil, cause):
    spoil(paths.file("commands.json"))
    with pytest.raises(
        UnreadableCommands, match=rf"live-commands\.json .*\({cause}\); fix its owner, or delete it$"
    ):
        CommandFile(paths).read()


def test_a_pause_that_cannot_be_written_names_the_file(paths):
    paths.file("commands.lock").mkdir()
    with pytest.raises(PycaError) as refusal:
        CommandFile(paths).append("pause", None, 1.0)
    assert str(refusal.value) == (
        f"{paths.folder}/live-commands.json cannot be written (Is a directory); "
        "see that its disk has room and that you may write there, and try again"
    )


def test_a_coin_answers_to_its_own_names_and_to_those_that_its_basket_has_had():
    baskets = {1: "", 2: "my/main", 3: "my/main", 4: "my/side"}
    books = {at: replace(BOOK, id=at, basket=basket) for at, basket in baskets.items()}
    # The basket was renamed, and then took in a coin from another, which goes on.
    names = {
        "btc": 1,
        "old": 1,
        "my/core/btcusd": 2,
        "my/main/btcusd": 2,
        "my/side/ethusd": 3,
        "my/side/x": 4,
    }
    assert names_of(books[1], books, names) == {"btc", "old"}
    assert names_of(books[2], books, names) == {"my/core/btcusd", "my/main/btcusd", "my/core", "my/main"}
    assert names_of(books[3], books, names) == {"my/side/ethusd", "my/side", "my/core", "my/main"}


def typed(*lines):
    """Each is a time, an action and perhaps a rule."""
    return [
        Command(line, int(time), action, *name or [None])
        for line in lines
        for time, action, *name in [line.split()]
    ]


@pytest.mark.parametrize(
    ("lines", "ignored"),
    [
        (["11 pause"], 0),
        (["1 pause", "10 resume", "11 pause"], 2),
        (["1 pause", "2 resume", "3 pause"], 2),
        (["1 pause", "2 resume btc", "3 resume"], 0),
    ],
)
def test_a_new_rule_ignores_the_commands_that_it_found_unless_they_are_for_it(lines, ignored):
    commands, book = typed(*lines), BOOK.having(Control(joined_at=10))
    assert unapplied(commands, book, ["btc"]) == commands[ignored:]
    assert unapplied(commands, BOOK.having(Control(joined_at=10, last_command="gone")), ["btc"]) == commands


@pytest.mark.parametrize(
    ("lines", "is_withdrawn"),
    [
        (["10 pause"], True),
        (["9 pause", "10 resume"], False),
        (["10 pause once/buy/btcusd"], False),
        (["11 pause once/buy/btcusd", "12 resume"], True),
        (["11 pause eth", "12 resume"], False),
    ],
)
def test_which_pauses_withdraw_a_request(lines, is_withdrawn):
    assert withdraws(typed(*lines), BOOK.having(Asked(asked_at=10))) is is_withdrawn
