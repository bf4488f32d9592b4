"""The command line, in this process, in a folder of the test's own."""

from contextlib import chdir

import pytest
import tomlkit

from pyca.cli import main
from tests.world import GEMINI


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Given a config's tables it writes them first. It returns all that was printed."""
    monkeypatch.delenv("PYCA_CONFIG", raising=False)

    def command(line, code=0, **document):
        if document:
            (tmp_path / "pyca.toml").write_text(config_text(**document))
        monkeypatch.setattr("sys.argv", ["pyca", *line.split()])
        with chdir(tmp_path), pytest.raises(SystemExit) as stopped:
            main()
        printed = "".join(capsys.readouterr())
        assert stopped.value.code == code, printed
        return printed

    return command


def config_text(**document):
    return tomlkit.dumps({"state_dir": ".", "gemini": GEMINI} | document)
