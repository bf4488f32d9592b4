"""`pyca practice --plan` speeds up the owner's own plan."""

from pathlib import Path

import pytest

from pyca.config.loading import load_config, parse_text
from pyca.setup.rehearsal import rehearsal
from tests.world import START

EXAMPLES = sorted((Path(__file__).parents[2] / "config").glob("*.toml"))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_only_the_calendar_and_the_limits_change(path):
    mine = load_config(path)
    practice = parse_text(rehearsal(mine, START))
    for rule, fast in zip(mine.rules, practice.rules, strict=True):
        for key in ("name", "weights", "rebalance", "total", "bound", "when", "by_end"):
            assert getattr(fast, key) == getattr(rule, key)
        assert fast.amount.slots == 10 if rule.by_end else (fast.amount, fast.every) == (rule.amount, 30)
    assert practice.limits["USD"].per_day == 100_000 * mine.limits["USD"].per_day
    assert (practice.holding, practice.alerts.low_funds) == (mine.holding, 0)
