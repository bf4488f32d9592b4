import pytest

from tests.processes.rig import Rig


@pytest.fixture
def rig(tmp_path, user_env):
    with Rig(tmp_path, user_env) as running:
        yield running
