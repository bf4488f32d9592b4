"""`pyca run --once`, as a crontab starts it."""

import pytest

from tests.daemon.conftest import stack
from tests.daemon.rig import Rig
from tests.world import rule

__all__ = ["stack"]


@pytest.fixture
def rig(tmp_path, user_env, stack):
    return Rig(tmp_path, user_env, stack)


def one_pass(rig, config="pyca.toml"):
    (rig.folder / "daemon.log").unlink(missing_ok=True)
    daemon = rig.start("--once", "--config", config)
    return daemon.process.wait(120), daemon.log


def test_a_second_config_is_refused_and_one_that_was_moved_carries_on(rig):
    rig.write_config(rule("eth", symbol="ethusd"))
    rig.config.rename(rig.folder / "other.toml")
    rig.write_config(rule())
    assert one_pass(rig)[0] == 0

    code, log = one_pass(rig, "other.toml")
    assert code == 78
    assert all(words in log for words in ("other.toml", "pyca.toml", "`state_dir`"))
    assert [order.symbol for order in rig.orders] == ["btcusd"]

    rig.write_config(rule(), rule("eth", symbol="ethusd"))
    rig.config.rename(rig.folder / "moved.toml")
    assert one_pass(rig, "moved.toml")[0] == 0
    assert [order.symbol for order in rig.orders] == ["btcusd", "ethusd"]


def test_a_pass_at_the_rules_own_time_trades_and_ends_by_saying_what_each_rule_did(rig):
    rig.write_config(rule(cron="* * * * *", jitter="1m"), rule("eth", symbol="ethusd", max_price=1))
    code, log = one_pass(rig)
    *_, btc, eth = [line for line in log.splitlines() if " stopped" not in line]
    assert (code, len(rig.orders)) == (0, 1)
    assert "btc: a buy of" in btc
    assert "eth: waiting: the price" in eth
