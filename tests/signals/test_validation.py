import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from pyca.config.loading import parse_config
from pyca.errors import ConfigError
from pyca.signals.registry import BUILT_IN, ENTRY_POINT_GROUP
from pyca.signals.validation import validate_signals
from tests.signals.markets import RULE, config_with, reading

PLUGIN = """
from pyca.analytics import Signal, signal_plugin
print("noise on stdout")

@signal_plugin(gap=Signal("A gap."))
def signals(candles, width: int = 3):
    return {"gap": candles.close}
"""


def refusal(config):
    with pytest.raises(ConfigError) as caught:
        validate_signals(config)
    return str(caught.value)


@pytest.mark.parametrize(
    ("rule", "key", "advice"),
    [
        ({"when": [{"signal": "regime.trend", "is": "falling"}]}, "when.0.signal", "did you mean `regimes`"),
        ({"when": reading("stats.drawdwn")}, "when.0.signal", "did you mean `stats.drawdown`"),
        ({"when": [{"signal": "regimes.trend", "is": "Falling"}]}, "when.0.is", "did you mean `falling`"),
        ({"when": [{"signal": "stats.zscore", "is": "low"}]}, "when.0.is", "use `above` or `below`"),
        ({"when": [{"all": reading("stats.zscore", "regimes.trend")}]}, "when.0.all.1.above", "use `is`"),
        ({"discount": "regimes.trend"}, "discount", "needs a number"),
        (
            {"when": [reading("herd.index")[0] | {"discount": "levels.belo"}]},
            "when.0.discount",
            "levels.below",
        ),
    ],
)
def test_a_wrong_signal_names_the_file_rule_key_and_fix(rule, key, advice):
    message = refusal(config_with(Path("plan.toml"), **rule))
    assert message.startswith(f'plan.toml: buy rule "daily-btc": `{key}`')
    assert advice in message


def test_a_sell_is_told_of_its_premium():
    assert "`premium` needs a number" in refusal(
        parse_config({"sell": [RULE | {"premium": "regimes.trend"}]})
    )


@pytest.mark.parametrize(
    ("analytics", "expected"),
    [
        ({"regime": {"k": 4}}, "did you mean `regimes`"),
        (
            {"regimes": {"metod": "kmeans"}},
            "`analytics.regimes.metod` is not a known key; did you mean `method`",
        ),
        ({"regimes": {"method": "k-means"}}, "did you mean `kmeans`"),
        ({"regimes": {"k": 0}}, "`analytics.regimes.k` must be greater than or equal to 2"),
        ({"regimes": {"k": True}}, "must be a number"),
        ({"regimes": {"lookback": 30}}, "must be a duration"),
        ({"regimes": {"lookback": "1d"}}, "21 days"),
        ({"stats": {"window": {"days": 3}}}, "`analytics.stats.window` must be a duration"),
        ({"mine": {"plugin": 3}}, "must name a file and a function"),
    ],
)
def test_wrong_options_are_refused_even_when_no_rule_uses_the_plugin(analytics, expected):
    assert expected in refusal(config_with(analytics=analytics))


@pytest.mark.parametrize(
    ("table", "signal", "expected"),
    [
        ({"plugin": "mien.py:signals"}, "mine.gap", "did you mean `mine.py`"),
        ({"plugin": "mine.py:signal"}, "mine.gap", "did you mean `signals`"),
        ({"plugin": "absent:signals"}, "mine.gap", "a file's name ends in .py"),
        ({"plugin": "mine.py:signals", "widht": 2}, "mine.gap", "did you mean `width`"),
        ({"plugin": "mine.py:signals"}, "mine.gaps", "did you mean `mine.gap`"),
    ],
)
def test_a_users_plugin_is_checked_like_a_built_in_one(tmp_path, table, signal, expected):
    (tmp_path / "mine.py").write_text(PLUGIN)
    assert expected in refusal(config_with(tmp_path / "pyca.toml", {"mine": table}, when=reading(signal)))


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("import not_installed", "ModuleNotFoundError"),
        ("import os; os._exit(3)", "exited with status 3"),
        ("import time; time.sleep(600)", "took longer than 5 s"),
    ],
)
def test_a_plugin_that_cannot_be_imported_does_not_stop_trading(tmp_path, caplog, code, expected):
    (tmp_path / "mine.py").write_text(code)
    analytics = {"mine": {"plugin": "mine.py:signals"}}
    validate_signals(config_with(tmp_path / "pyca.toml", analytics, when=reading("mine.gap")))
    assert expected in caplog.text


def test_the_trading_process_loads_no_numpy_and_none_of_a_users_code(tmp_path):
    (tmp_path / "mine.py").write_text("import numpy\n" + PLUGIN)
    when = reading(
        "mine.gap", "stats.zscore", "levels.below", "trend.slope", "herd.index", "fill_odds.discount"
    )
    document = {
        "buy": [RULE | {"when": when}],
        "analytics": {"mine": {"plugin": "mine.py:signals"}, "regimes": {}},
    }
    script = f"""
import sys, pyca.daemon.analytics
from pyca.config.loading import parse_config
from pyca.signals.validation import validate_signals
validate_signals(parse_config({document!r}))
print(sorted({{"numpy", "numba", "cupy"}} & set(sys.modules)))
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("[]\n", "")


def test_the_package_declares_the_built_in_plugins_as_entry_points():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert project["entry-points"][ENTRY_POINT_GROUP] == BUILT_IN
