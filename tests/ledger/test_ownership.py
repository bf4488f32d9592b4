"""A ledger serves one config, and one exchange."""

import os
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from pyca.config.loading import parse_config
from pyca.config.state import OfAnotherExchange, StatePaths
from pyca.errors import ConfigError
from pyca.ledger.files import check_folder, exchange_of, open_ledger
from pyca.ledger.ownership import books_of, claim
from pyca.ledger.reader import LedgerReader
from tests.world import World, rule

BTC, ETH = rule(), rule("eth", symbol="ethusd")


def config_at(path, *buys):
    path.touch()
    return parse_config({"buy": list(buys)}, path)


@pytest.fixture(params=["daemon", "report"])
def ledger(request, tmp_path):
    """It has the rule btc, from first.toml, and once had another and a request."""
    world = World(BTC, rule("gone", symbol="shibusd")).settle()
    world.edit(BTC)
    world.ask("buy", "ethusd", 10)
    claim(world.run(0).ledger, config_at(tmp_path / "first.toml", BTC))
    return world.ledger if request.param == "daemon" else LedgerReader(world.disk)


def test_a_second_config_is_refused_while_the_first_exists(ledger, tmp_path):
    first, second = tmp_path / "first.toml", config_at(tmp_path / "second.toml", ETH)
    with pytest.raises(ConfigError) as refusal:
        books_of(second, ledger)
    assert str(refusal.value) == (
        f"{second.path} cannot use this state folder, which belongs to {first}; put all the rules in one file, "
        f"or give second.toml a `state_dir` of its own. If it replaces {first}, delete or rename that file"
    )
    first.unlink()
    assert books_of(second, ledger) == {"eth": None}


def test_an_edit_a_link_and_a_copy_with_the_same_rules_are_no_second_config(ledger, tmp_path):
    (tmp_path / "link.toml").symlink_to("first.toml")
    for name, buys in (("first", [BTC, ETH]), ("link", [BTC, ETH]), ("copy", [BTC])):
        assert books_of(config_at(tmp_path / f"{name}.toml", *buys), ledger)["btc"].id == 1


def test_a_rule_cannot_take_the_name_of_requests(ledger, tmp_path):
    buys = [BTC, ETH | {"was": "once/buy/ethusd"}]
    for config in (config_at(tmp_path / "first.toml", *buys), parse_config({"buy": buys})):
        with pytest.raises(ConfigError) as refusal:
            books_of(config, ledger)
        assert str(refusal.value) == (
            f'{config.path or "config"}: "once/buy/ethusd" is the name of trades made with `pyca buy`; '
            "give the rule another name"
        )


def test_a_claim_follows_its_config_whatever_bytes_name_it(tmp_path):
    ledger = World(BTC).ledger
    for name, stored in (("a.toml", "a.toml"), (os.fsdecode(b"\xff.toml"), "\ufffd.toml")):
        claim(ledger, config_at(tmp_path / name, BTC))
        claim(ledger, parse_config({"buy": [BTC]}))
        assert ledger.fact("config_path") == str(tmp_path / stored)


def test_another_exchanges_ledger_is_refused(tmp_path):
    paths = StatePaths(tmp_path, "live", exchange="kraken")
    paths.ledger.touch()
    assert exchange_of(paths.ledger) is None
    with open_ledger(paths) as ledger:
        assert (ledger.fact("exchange"), ledger.fact("mode")) == ("kraken", "live")
    check_folder(paths, "kraken")
    words = f"{paths.ledger} is a ledger of Kraken, and this config is for Gemini"
    with pytest.raises(OfAnotherExchange, match=words):
        check_folder(paths, "gemini")
    with pytest.raises(OfAnotherExchange, match=words), open_ledger(replace(paths, exchange=None)):
        pass


def test_files_from_before_they_were_marked_are_geminis(tmp_path):
    paths = StatePaths(tmp_path, "live")
    with open_ledger(paths), closing(sqlite3.connect(paths.ledger)) as connection, connection:
        connection.execute("DELETE FROM facts WHERE name = 'exchange'")
    assert exchange_of(paths.ledger) == "gemini"

    paths.ledger.write_text("damaged, which is for its readers to say " * 20)
    with closing(sqlite3.connect(paths.candles)) as connection:
        connection.execute("CREATE TABLE candles (time)")
    check_folder(paths, "gemini")
    with pytest.raises(OfAnotherExchange, match="a candle store of Gemini, and this config is for Kraken"):
        check_folder(paths, "kraken")
