"""Writes the newest format's fixture: `python -m tests.ledger.make_fixture`. Run it before a release, never after."""

import json
from pathlib import Path

from pyca.ledger.schema import MIGRATIONS
from pyca.model import DAY, HOUR
from pyca.text import plain
from tests.reports.ledgers import trades_of
from tests.world import World

FIXTURES = Path(__file__).parent / "fixtures"


def main():
    config = json.loads((FIXTURES / "format-2.json").read_text())["config"]
    world = World(*config["buy"], sells=config["sell"])
    world.set_signals(regimes_trend="falling")
    world.run(5 * DAY + 10 * HOUR, step=HOUR, fill=True).run(DAY, step=HOUR)
    record = {
        "config": config,
        "now": int(world.time.now()),
        "books": {
            book.name: {
                key: plain(getattr(part, key))
                for part, keys in (
                    (book.sums, "granted spent budget reserve forgone"),
                    (book.traded, "filled fees"),
                )
                for key in keys.split()
            }
            for book in world.ledger.books.values()
        },
        "orders": len(world.orders),
        "resting": sorted(order.client_id for order in world.resting),
        "fills": [
            [trade.trade_id, *map(plain, (trade.price, trade.quantity, trade.fee))]
            for trade in sorted(trades_of(world), key=lambda trade: trade.trade_id)
        ],
    }
    target = FIXTURES / f"format-{len(MIGRATIONS)}.db"
    target.unlink(missing_ok=True)
    world.disk.execute("VACUUM INTO ?", (str(target),))
    target.with_suffix(".json").write_text(json.dumps(record) + "\n")


if __name__ == "__main__":
    main()
