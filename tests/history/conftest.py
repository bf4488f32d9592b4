import pytest

from pyca.history.reader import read_prices


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as a price file."""

    def run(content, **options):
        path = tmp_path / "prices.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_prices(path, **options)

    return run
