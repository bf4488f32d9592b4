"""The metrics, and the example alert rules that read them."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from pyca.daemon.publisher import Publisher
from pyca.ledger.commands import CommandFile
from pyca.ledger.files import locked
from pyca.model import DAY
from pyca.reports.metrics import exposition
from pyca.reports.pulse import Moment
from tests.reports.ledgers import HOSTILE, busy_world, saved, trades_of
from tests.world import START

ROOT = Path(__file__).parents[2]
RULES = ROOT / "monitoring/alerts.yml"
needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")


def scrape(paths):
    return exposition(paths, None, "")[1].decode()


def samples(paths):
    return [each for family in text_string_to_metric_families(scrape(paths)) for each in family.samples]


def value(paths, name, **labels):
    (found,) = [
        each for each in samples(paths) if each.name == name and labels.items() <= each.labels.items()
    ]
    return found.value


@pytest.fixture
def daemon(busy, paths):
    with locked(paths):
        publisher = Publisher(busy.config, paths)
        publisher.ticked(None, [])
        yield publisher
        publisher.close()


def test_a_rules_figures_are_the_exchanges_under_any_name(tmp_path, monkeypatch):
    world = busy_world(HOSTILE)
    paths = saved(world, tmp_path)
    monkeypatch.setattr("time.time", lambda: START + 5 * DAY)
    trades = [trade for trade in trades_of(world) if trade.symbol == "btcusd"]
    spent = sum(trade.price * trade.quantity + trade.fee for trade in trades)
    assert value(paths, "pyca_rule_spent", rule=HOSTILE, unit="USD") == float(spent)
    budget = value(paths, "pyca_rule_budget", rule=HOSTILE)
    assert budget == float(4 * world.config.rules[0].amount.value - spent)
    age = value(paths, "pyca_rule_last_fill_age_seconds", rule=HOSTILE)
    assert age == pytest.approx(START + 5 * DAY - trades[-1].time, abs=1)
    assert value(paths, "pyca_rule_spent", rule="eth", side="sell", unit="ETH") == 0.03
    assert value(paths, "pyca_running") == value(paths, "pyca_healthy") == 0


def test_they_follow_the_daemon(daemon, paths):
    assert value(paths, "pyca_healthy") == value(paths, "pyca_rule_state", rule="btc", state="active") == 1
    assert value(paths, "pyca_exchange_errors_total", kind="server_error") == 0
    assert 0 <= value(paths, "pyca_last_tick_age_seconds") < 60
    CommandFile(paths).append("pause", "btc", START)
    daemon.answered(503)
    daemon.ticked("it answered 503", [])
    daemon.reload_failed("a typo", Moment.now())
    assert value(paths, "pyca_healthy") == value(paths, "pyca_rule_state", rule="btc", state="active") == 0
    assert value(paths, "pyca_rule_state", rule="btc", state="paused") == 1
    assert value(paths, "pyca_exchange_errors_total", kind="server_error") == 1
    assert value(paths, "pyca_reload_failed") == value(paths, "pyca_running") == 1


def test_a_damaged_ledger_does_not_hide_the_daemon(daemon, paths):
    assert value(paths, "pyca_ledger_readable") == 1
    paths.ledger.write_bytes(b"not a ledger" * 100)
    assert (value(paths, "pyca_ledger_readable"), value(paths, "pyca_running")) == (0, 1)


def test_the_manual_lists_every_metric_and_the_alert_rules_use_no_other(daemon, paths):
    served = set(re.findall(r"^# TYPE (\w+)", scrape(paths), re.MULTILINE))
    assert set(re.findall(r"`(pyca_\w+)`", (ROOT / "docs/reference/monitoring.md").read_text())) == served
    assert set(re.findall(r"pyca_\w+", RULES.read_text())) <= served


def promtool(*arguments, **options):
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@needs_promtool
def test_promtool_accepts_the_metrics_and_the_rules(daemon, paths):
    promtool("check", "metrics", input=scrape(paths))
    promtool("check", "rules", RULES)


# What the dashboard serves for two hours, a minute apart, and the alerts that then fire.
STORIES = [
    ({}, []),
    ({"up": "0x120"}, ["PycaNotWatched"]),
    ({"pyca_running": "1x60 0x59", "pyca_healthy": "1x60 0x59"}, ["PycaStopped"]),
    ({"pyca_running": "1x118 0 0", "pyca_healthy": "1x118 0 0"}, []),
    ({"pyca_healthy": "0x120"}, ["PycaUnhealthy"]),
    ({"pyca_running": "1 0 0 " * 41, "pyca_healthy": "0x120"}, ["PycaUnhealthy"]),
    ({"pyca_ledger_readable": "0x120"}, ["PycaLedgerUnreadable"]),
    ({'pyca_needs{rule="btc",kind="funds"}': "1x120"}, ["PycaNeedsYou"]),
    ({'pyca_needs{kind="edited"}': "1x120"}, ["PycaNeedsYou"]),
    ({'pyca_needs{kind="stopped"}': "1x120", "pyca_running": "0x120"}, ["PycaStopped"]),
    ({"pyca_reload_failed": "1x120"}, ["PycaReloadFailed"]),
    ({'pyca_exchange_errors_total{kind="no_answer"}': "0+1x120"}, ["PycaExchangeErrors"]),
    ({'pyca_exchange_errors_total{kind="refused"}': "0+1x120"}, []),
    ({'pyca_rule_last_fill_age_seconds{rule="btc"}': "700000x120"}, ["PycaNoRecentFill"]),
    ({'pyca_rule_last_fill_age_seconds{rule="paused"}': "700000x120"}, []),
]


@needs_promtool
def test_each_example_alert_fires_for_its_trouble_and_no_other(tmp_path):
    well = dict.fromkeys(("up", "pyca_running", "pyca_healthy", "pyca_ledger_readable"), "1x120") | {
        'pyca_rule_state{rule="btc",state="active"}': "1x120",
        'pyca_rule_state{rule="paused",state="active"}': "0x120",
    }

    def case(changes, alerts):
        series = {
            name if "{" in name else name + '{job="pyca"}': each for name, each in (well | changes).items()
        }
        return {
            "interval": "1m",
            "input_series": [{"series": name, "values": each.strip()} for name, each in series.items()],
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": "2h",
                    "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in alerts],
                }
            ],
        }

    tests = {"rule_files": [str(RULES)], "tests": [case(*story) for story in STORIES]}
    (tmp_path / "stories.yml").write_text(yaml.safe_dump(tests))
    promtool("test", "rules", tmp_path / "stories.yml")
    (group,) = yaml.safe_load(RULES.read_text())["groups"]
    assert {each["alert"] for each in group["rules"]} == {name for _, alerts in STORIES for name in alerts}
