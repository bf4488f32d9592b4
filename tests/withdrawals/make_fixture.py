"""Write the current format's fixture: `python -m tests.withdrawals.make_fixture`. A released one is never rewritten."""

import shutil
import tempfile
from pathlib import Path

from pyca.model import DAY, HOUR
from pyca.withdrawals.journal import MIGRATIONS
from tests.withdrawals.gemini import SEND
from tests.withdrawals.world import Wallets
from tests.world import lose_request

FIXTURES = Path(__file__).parent / "fixtures"


def history(folder):
    """1 BTC is sent, and a day later the request for 0.5 more is lost."""
    wallets = Wallets(folder)
    wallets.run()
    wallets.buy("0.5")
    wallets.run_with({SEND: lose_request}, after=DAY + HOUR)
    return wallets


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        FIXTURES.mkdir(exist_ok=True)
        shutil.copyfile(history(Path(scratch)).paths.journal, FIXTURES / f"format-{len(MIGRATIONS)}.db")
