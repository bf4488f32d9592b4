"""What the fixtures record. It runs unchanged on an older release, which is how they are made."""

import json
import shutil
from contextlib import chdir
from pathlib import Path

from pydantic import BaseModel, SecretStr
from typer.testing import CliRunner

from benchmarks.fair_markets import fair_market, write_csv
from pyca.cli import app

FIXTURES = Path(__file__).parent / "fixtures"
_CONFIG = """
state_dir = "."
gemini = { environment = "sandbox" }
buy = [{ name = "daily-btc", symbol = "btcusd", amount = 25, every = "1d", reprice_after = "12h" }]
"""
JSON_COMMANDS = {
    "check": ["check"],
    "status": ["status"],
    "doctor": ["doctor", "--config", "missing.toml"],  # it stops before any request
    "history show": ["history", "show"],
    "analyze": ["analyze", "--prices", "prices.csv", "--plugin", "regimes", "--device", "cpu"],
    "backtest": ["backtest", "--prices", "prices.csv"],
    "tune": ["tune", "--prices", "prices.csv", "--vary", "daily-btc.discount=0%,1%", "--device", "cpu"],
}


def leaves(value, path=""):
    """Each path through nested tables, with what lies at its end."""
    if isinstance(value, BaseModel):
        names = {field.alias or name: name for name, field in type(value).model_fields.items()}
        value = {key: getattr(value, name) for key, name in names.items()} | (value.model_extra or {})
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from leaves(inner, f"{path}.{key}")
    elif type(value) in (list, tuple) and value:
        for position, inner in enumerate(value):
            yield from leaves(inner, f"{path}[{position}]")
    else:
        yield path.lstrip("."), value


def settings_of(config):
    def spelled(value):
        if isinstance(value, SecretStr):
            return value.get_secret_value()
        if isinstance(value, tuple):
            return " ".join(str(part) for part in value if part is not None)
        return str(value.relative_to(FIXTURES) if isinstance(value, Path) else value)

    return {path: spelled(value) for path, value in leaves(config) if value is not None}


def furnish(folder):
    """A config, a ledger with a resting order and an incident, a candle store and a price file."""
    (folder / "pyca.toml").write_text(_CONFIG)
    shutil.copy(FIXTURES.parents[1] / "ledger/fixtures/format-2.db", folder / "sandbox.db")
    shutil.copy(FIXTURES / "candles-1.db", folder / "sandbox-candles.db")
    (folder / "sandbox-commands.json").write_text("damaged")
    write_csv(fair_market(0, 130), folder / "prices.csv")


def json_fields(command, folder):
    with chdir(folder):
        result = CliRunner().invoke(app, [*JSON_COMMANDS[command], "--json"], env={"PYCA_CONFIG": None})
    assert result.stdout, result.exception
    paths = (path for path, _ in leaves(json.loads(result.stdout)))
    return {".".join(part.partition("[")[0] for part in path.split(".")) for path in paths}
