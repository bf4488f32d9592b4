"""SIGKILL on Kraken, whose rate limits make each round some thirty seconds. `make soak-kraken` sets PYCA_KILLS."""

import os
import time
from collections import Counter
from random import Random

import pytest

from pyca.exchange.kraken.client_ids import KrakenClientIds
from tests.processes.rig import KrakenRig, cost_of, quick_rule

KILLS = int(os.environ.get("PYCA_KILLS", "0"))
ACCOUNTS = 10  # each takes its share of the kills, so that they can run side by side
EVERY = 10


@pytest.mark.skipif(not KILLS, reason="`make soak-kraken` runs it")
@pytest.mark.parametrize("seed", range(ACCOUNTS))
def test_sigkill_leaves_the_ledger_equal_to_the_record_and_no_slot_overspent(tmp_path, user_env, seed):
    random, ids, kills = Random(seed), KrakenClientIds(), -(-KILLS // ACCOUNTS)
    terms = {"every": f"{EVERY}s", "reprice_after": "3s"}
    with KrakenRig(tmp_path, user_env) as rig:
        rig.start_practice("--seed", str(seed))
        buys = [quick_rule("strict", catch_up=0, **terms), quick_rule("patient", catch_up="all", **terms)]
        rig.configure(buys, [quick_rule("out", "ethusd", catch_up=0, **terms)])
        for _ in range(kills):
            daemon = rig.start_daemon()
            # Most kills should land among orders, not in the settling wait that comes first.
            rig.wait_for("slot" if random.random() < 0.15 else "placed a")
            time.sleep(random.uniform(0, 6))
            daemon.kill()
            daemon.wait()
            assert "Traceback" not in rig.log
            assert "halted" not in rig.log

        daemon = rig.start_daemon()
        rig.wait_for("strict: bought")
        rig.wind_down(daemon)
        trades = rig.assert_ledger_equals_record()
        first_slot = rig.first_slot("patient")
    spent, caught_up = Counter(), 0
    for trade in trades:
        spent[ids.parse(trade.client_id)] += cost_of(trade)
    for (tag, slot), cost in sorted(spent.items()):
        if tag == ids.tag("patient"):
            caught_up += cost
            assert caught_up <= 10 * ((slot - first_slot) // EVERY + 1)
        else:
            assert cost <= 10
    print(f"{kills} kills, {len(trades)} trades")
