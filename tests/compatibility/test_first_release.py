"""What version 0.1.0 stored and offered still works. The fixtures were made by it, and are never rewritten."""

import inspect
import json
import pkgutil
import shutil
from dataclasses import asdict
from importlib.metadata import entry_points
from random import Random

import pytest

from pyca.analytics import Plugin
from pyca.cli.context import read_config
from pyca.config.state import StatePaths
from pyca.daemon.alerts.delivery import targets_of
from pyca.daemon.alerts.outbox import OutboxFile
from pyca.daemon.analytics import AnalyticsProcess
from pyca.exchange.gemini.nonces import Nonces
from pyca.exchange.venues import venue_of
from pyca.history.store import SCHEMA_VERSION, CandleStore
from pyca.ledger.commands import CommandFile
from tests.compatibility.records import FIXTURES, JSON_COMMANDS, furnish, json_fields, leaves, settings_of


def recorded(name):
    return json.loads((FIXTURES / name).read_bytes())


def assert_holds(opened, stored):
    stored = {key: value for key, value in stored.items() if key != "version"}
    assert dict(leaves(stored)).items() <= dict(leaves(opened)).items()


@pytest.fixture
def config():
    return read_config(FIXTURES / "every-key.toml")


@pytest.fixture
def paths(tmp_path):
    return StatePaths(shutil.copytree(FIXTURES / "state-1", tmp_path / "state"), "sandbox")


def test_a_config_with_every_key_means_the_same(config):
    assert recorded("every-key.json").items() <= settings_of(config).items()


@pytest.mark.parametrize("version", range(1, SCHEMA_VERSION + 1))
def test_a_candle_store_of_each_format_opens_whole_and_takes_more(paths, version):
    store = CandleStore(shutil.copy(FIXTURES / f"candles-{version}.db", paths.candles))
    stored = recorded(f"candles-{version}.json")
    assert [(each.symbol, each.interval_seconds) for each in store.series()] == [
        (each["symbol"], each["interval"]) for each in stored
    ]
    for each in stored:
        candles = store.load(each["symbol"], each["interval"])
        assert list(map(list, candles.rows())) == each["rows"]
        assert (store.add(each["symbol"], candles), store.add(f"x{each['symbol']}", candles)) == (0, 4)


def test_pauses_and_resumes_open_whole(paths):
    commands = [asdict(command) for command in CommandFile(paths).read()]
    assert_holds({"commands": commands}, recorded("state-1/sandbox-commands.json"))


def test_waiting_alerts_open_whole_and_still_belong_to_their_target(paths, config):
    outbox = OutboxFile(paths).load()
    assert_holds(asdict(outbox), recorded("state-1/sandbox-alerts.json"))
    assert list(outbox.queues) == [target.fingerprint for target in targets_of(config)]


def test_the_next_nonce_follows_the_stored_one(paths):
    last = recorded("state-1/sandbox-nonce.json")["milliseconds"]
    earlier = last / 1000 - 10
    assert Nonces(time_based=False, path=paths.nonces).take(earlier, earlier, 0) == last + 1


@pytest.mark.parametrize("symbol", ["btcusd", "ethusd"])
def test_stored_signals_serve_from_the_start(paths, config, symbol):
    by_plugin = recorded("state-1/sandbox-signals.json")["readings"].values()
    readings = [each[symbol] for each in by_plugin if symbol in each]
    signals = AnalyticsProcess(config, paths).latest(symbol)
    assert signals.values == {name: value for each in readings for name, value in each["values"].items()}
    assert signals.as_of == readings[0]["as_of"]


@pytest.mark.parametrize("order", recorded("client-ids.json"), ids=lambda order: order["id"])
def test_a_client_id_still_names_its_rule_and_slot(config, order):
    ids = venue_of(config).client_ids
    parsed = ids.parse(order["id"])
    assert (parsed.tag, parsed.slot) == (ids.tag(order["rule"]), order["slot"])
    assert ids.new(order["rule"], order["slot"], Random(order["slot"])) == order["id"]


@pytest.mark.parametrize("command", JSON_COMMANDS)
def test_json_keeps_its_fields(command, tmp_path):
    furnish(tmp_path)
    assert set(recorded("json-fields.json")[command]) - json_fields(command, tmp_path) == set()


@pytest.mark.parametrize(("name", "parameters"), recorded("python-api.json").items())
def test_the_python_api_keeps_its_names_and_arguments(name, parameters):
    assert list(inspect.signature(pkgutil.resolve_name(name)).parameters)[: len(parameters)] == parameters


@pytest.mark.parametrize("name", ["regimes", "stats", "levels", "trend", "herd", "fill_odds"])
def test_each_entry_point_loads_its_plugin(name):
    assert isinstance(entry_points(group="pyca.analytics")[name].load(), Plugin)
