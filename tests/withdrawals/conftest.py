from decimal import Decimal

import pytest

from tests.daemon.conftest import rig as rig
from tests.daemon.conftest import stack as stack
from tests.daemon.rig import SECRET
from tests.scenarios.command_line import run as run
from tests.withdrawals.world import HOME, WALLET_KEY, Wallets, table


@pytest.fixture
def wallets(tmp_path):
    """1 BTC at 80,000, a fee of 0.00005, and a plan to send it home above 2,000 USD."""
    return Wallets(tmp_path)


@pytest.fixture
def account(rig, monkeypatch):
    """An exchange on loopback with 1 BTC and an approved address, and both of its keys in the environment."""
    rig.exchange.deposit("BTC", Decimal(1))
    rig.transfers = rig.api.transfers.account
    rig.transfers.approve("bitcoin", HOME)
    rig.api.key_roles[WALLET_KEY] = ("FundManager",)
    rig.write_config(withdraw=[table(above="0.01 BTC")], alerts={"urls": []})
    for name in ("PYCA_API_KEY", "PYCA_API_SECRET", "CREDENTIALS_DIRECTORY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PYCA_WITHDRAW_KEY", WALLET_KEY)
    monkeypatch.setenv("PYCA_WITHDRAW_SECRET", SECRET)
    return rig
