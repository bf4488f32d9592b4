import pytest

from tests.scenarios.command_line import run as run
from tests.withdrawals.world import Wallets


@pytest.fixture
def wallets(tmp_path):
    """1 BTC at 80,000, a fee of 0.00005, and a plan to send it home above 2,000 USD."""
    return Wallets(tmp_path)
