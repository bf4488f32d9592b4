"""What a pass of `pyca withdraw` did."""

import json
import time
from collections.abc import Sequence

from pyca.text import iso, plain
from pyca.withdrawals.records import Outcome


def print_outcomes(outcomes: Sequence[Outcome], *, as_json: bool, is_repeated: bool) -> None:
    """A process that keeps running stamps its lines, and gives each pass's JSON on one."""
    if as_json:
        rows = [
            {
                "coin": each.coin,
                "state": each.state,
                "reason": each.reason,
                "amount": each.amount,
                "fee": each.fee,
            }
            for each in outcomes
        ]
        print(json.dumps({"withdrawals": rows}, indent=None if is_repeated else 2, default=plain), flush=True)
        return
    stamp = f"{iso(time.time())} " if is_repeated else ""
    for each in outcomes:
        print(f"{stamp}{each.coin:<5} {each.state:<8} {each.reason}", flush=True)
