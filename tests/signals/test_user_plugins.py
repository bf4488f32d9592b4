import json
import re
from pathlib import Path

import numpy as np
import pytest

from pyca.cli.context import read_config
from pyca.history.generated import generate
from pyca.signals.series import compute_signals
from tests.signals.markets import config_with, from_closes, last, reading, write_csv

MANUAL = (Path(__file__).parents[2] / "docs/reference/plugins.md").read_text()
EXAMPLE, CONFIG, ENTRY_POINT = re.findall(r"```\w+\n(.*?)```", MANUAL, re.DOTALL)
FALLEN = from_closes([100.0] * 239 + [80.0])
EXPECTED = {"mine.gap": pytest.approx(80 / FALLEN.close.mean() - 1), "mine.mood": "cheap"}


def analyzed(pyca, tmp_path, config, env=None):
    prices = write_csv(tmp_path / "prices.csv", FALLEN)
    result = pyca("analyze", "--config", config, "--prices", prices, "--plugin", "mine", "--json", env=env)
    return json.loads(result.stdout)


def test_the_manuals_example_runs_from_a_path_beside_the_config(pyca, tmp_path):
    folder = tmp_path / "my plans"
    folder.mkdir()
    (folder / "mine.py").write_text(EXAMPLE)
    (folder / "pyca.toml").write_text(CONFIG)
    assert analyzed(pyca, tmp_path, folder / "pyca.toml")["signals"] == EXPECTED

    history = compute_signals(read_config(folder / "pyca.toml"), {"btcusd": FALLEN})
    assert (last(history).values, history.warnings) == ({"mine.mood": "cheap"}, [])
    assert not history.at("btcusd", FALLEN.time[-1]).values


def test_the_manuals_example_runs_from_an_entry_point(pyca, tmp_path):
    metadata = tmp_path / "site/mine-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(
        ENTRY_POINT.replace("project.entry-points.", "").replace('"', "")
    )
    (tmp_path / "site/mine.py").write_text(EXAMPLE)
    (tmp_path / "plan.toml").write_text(re.sub(r"plugin = .*\n", "", CONFIG))
    assert (
        analyzed(pyca, tmp_path, "plan.toml", {"PYTHONPATH": str(tmp_path / "site")})["signals"] == EXPECTED
    )


def history_of(tmp_path, body, signal='Signal("A gap.")'):
    (tmp_path / "mine.py").write_text(
        "import sys, numpy as np\nfrom pyca.analytics import Signal, signal_plugin\n"
        f"@signal_plugin(gap={signal})\ndef signals(candles):\n    {body}\n"
    )
    analytics = {"mine": {"plugin": "mine.py:signals"}}
    config = config_with(tmp_path / "pyca.toml", analytics, when=reading("mine.gap", "stats.drawdown"))
    return compute_signals(config, {"btcusd": generate(0, 20)})


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("raise KeyError('oops')", "plugin mine raised KeyError: 'oops'"),
        ("sys.exit(1)", "plugin mine raised SystemExit"),
        ("return candles.close", "must return a dict with exactly the keys gap"),
        ("return {'gap': candles.close[1:]}", "`gap` with shape (479,), for 480 candles"),
        ("candles.close[:] = 0", "read-only"),
    ],
)
def test_a_faulty_plugin_is_named_and_leaves_the_others_their_values(tmp_path, body, expected):
    history = history_of(tmp_path, body)
    assert list(last(history).values) == ["stats.drawdown"]
    assert expected in last(history).problem
    assert expected in history.warnings[0]


def test_an_undeclared_label_is_refused(tmp_path):
    history = history_of(
        tmp_path, "return {'gap': ['up'] * len(candles)}", 'Signal("", values=("low", "high"))'
    )
    assert "returned 'up' for `gap`, whose values are low, high" in last(history).problem


def test_infinity_is_missing_and_prints_stay_out_of_the_results(tmp_path, capsys):
    history = history_of(tmp_path, "print('hello'); return {'gap': np.full(len(candles), np.inf)}")
    assert np.isnan(history.markets["btcusd"].series["mine.gap"].values).all()
    assert capsys.readouterr().out == ""


def test_a_plugin_that_sees_the_future_is_pointed_out(tmp_path):
    history = history_of(tmp_path, "return {'gap': candles.close / candles.close.mean()}")
    assert "mine.gap changes when later candles are removed" in history.warnings[0]
