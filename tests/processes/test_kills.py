"""SIGKILL at random moments. `make soak` raises the count with PYCA_KILLS."""

import os
import time
from collections import Counter
from random import Random

from pyca.exchange.gemini.client_ids import GeminiClientIds
from tests.processes.rig import cost_of, quick_rule

KILLS = int(os.environ.get("PYCA_KILLS", "6"))


def test_sigkill_leaves_the_ledger_equal_to_the_record_and_no_slot_overspent(rig):
    random = Random(0)
    rig.start_practice()
    buys = [
        quick_rule("strict", catch_up=0),
        quick_rule("patient", catch_up="all", discount="0.02%", steps=2),
    ]
    rig.configure(buys, [quick_rule("out", "ethusd", catch_up=0)])
    for _ in range(KILLS):
        daemon = rig.start_daemon()
        # Most kills should land among orders, not in the settling wait that comes first.
        rig.wait_for("slot" if random.random() < 0.15 else ": the budget is")
        time.sleep(random.uniform(0, 1.2))
        daemon.kill()
        daemon.wait()
        assert "Traceback" not in rig.log
        assert "halted" not in rig.log

    daemon = rig.start_daemon()
    rig.wait_for("strict: bought")
    rig.wind_down(daemon)
    trades = rig.assert_ledger_equals_record()
    spent = Counter()
    for trade in trades:
        spent[GeminiClientIds().parse(trade.client_id)] += cost_of(trade)
    first_slot = min(slot for _, slot in spent)
    caught_up = 0
    for (tag, slot), cost in sorted(spent.items()):
        if tag == GeminiClientIds().tag("patient"):
            caught_up += cost
            assert caught_up <= 10 * (slot - rig.first_slot("patient") + 1)
        else:
            assert cost <= 10
    print(f"{KILLS} kills, {len(trades)} trades over {max(slot for _, slot in spent) - first_slot} s")
