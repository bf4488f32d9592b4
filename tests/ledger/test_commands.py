import json
import re

import pytest

from pyca.config.state import StatePaths
from pyca.currencies import Pair
from pyca.ledger.commands import Command, CommandFile, UnreadableCommands, is_paused, unapplied
from pyca.model import Side
from pyca.rules.book import Book, Control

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
    with pytest.raises(UnreadableCommands, match=rf"live-commands\.json .*\({cause}\)"):
        CommandFile(paths).read()
