from contextlib import ExitStack

import pytest

from tests.daemon.rig import Rig


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def rig(tmp_path, user_env, stack):
    return Rig(tmp_path, user_env, stack)
