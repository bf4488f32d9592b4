import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

# Each daemon would compile its kernels afresh in its own state folder, and idle BLAS threads spin.
os.environ.setdefault("NUMBA_CACHE_DIR", str(Path(__file__).parents[1] / ".pytest_cache" / "numba"))
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def test_data():
    """The folder of recorded replies and real prices, which is not part of the repository."""
    folder = os.environ.get("PYCA_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("PYCA_TEST_DATA does not name the folder of recorded replies and real prices")
    return Path(folder).resolve()


@pytest.fixture
def gpu():
    """The best GPU, as a Device: `gpu.put(x)` moves an array there, and `to_host(x)` brings it back."""
    from pyca.analytics.device import DeviceError, choose_device  # after the settings above

    try:
        return choose_device("cuda")
    except DeviceError as error:
        pytest.skip(f"no GPU: {error.__cause__}")


@pytest.fixture
def user_env(tmp_path):
    """The environment of a user who has no config, state or key."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("PYCA_", "XDG_"))}
    return kept | {"XDG_CONFIG_HOME": str(tmp_path / "config"), "XDG_STATE_HOME": str(tmp_path / "state")}


@pytest.fixture
def pyca(tmp_path, user_env):
    """Run the real command in an empty folder, and check its exit code."""

    def run(*arguments, code=0, env=None, timeout=300):
        result = subprocess.run(
            [sys.executable, "-m", "pyca", *map(str, arguments)],
            cwd=tmp_path,
            env=user_env | (env or {}),
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert "Traceback" not in result.stderr, result.stderr
        assert result.returncode == code, result.stdout + result.stderr
        return result

    return run
