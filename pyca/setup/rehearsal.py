"""The owner's plan with its calendar sped up, so that paydays come in seconds on the practice exchange."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import tomlkit

from pyca import text
from pyca.config.settings import Config
from pyca.model import MINUTE

_TOTAL_MINUTES = 10
_LIMIT_FACTOR = 100_000  # a month has 86,400 such slots
_NOTE = f"""\
# Your plan, sped up: a slot comes every 30 seconds, and a total by an end is traded in the {_TOTAL_MINUTES} minutes
# after the exchange started. So that they keep up, the limits are {_LIMIT_FACTOR:,} times yours.
"""
_KEPT = ("holding", "analytics", "paper")
_OF_THE_CALENDAR = {"cron", "every", "jitter", "start", "end"}
_SHORTENED = {"spread": "10s", "order_gap": "5s"}


def rehearsal(config: Config, now: float) -> str:
    """As TOML tables. Alerts are left out, so that practice wakes nobody."""
    document = {key: config.document[key] for key in _KEPT if key in config.document}
    # A week of such slots would empty any account.
    document["alerts"] = {"low_funds": "0s"}
    traded_in = {config.pair(rule.symbol).quote for rule in config.rules}
    document["limits"] = {
        currency: {key: most * _LIMIT_FACTOR for key, most in limit if most}
        for currency, limit in config.limits.items()
        if currency in config.document.get("limits", {}) or currency in traded_in
    }
    for side, tables in (("buy", config.buy), ("sell", config.sell)):
        if tables:
            written = zip(config.document[side], tables, strict=True)
            document[side] = [_sped_up(keys, now, by_end=table.by_end) for keys, table in written]
    return _NOTE + tomlkit.dumps(_as_toml(document))


def _sped_up(keys: dict[str, Any], now: float, *, by_end: bool) -> dict[str, Any]:
    kept = {key: _SHORTENED.get(key, value) for key, value in keys.items() if key not in _OF_THE_CALENDAR}
    kept |= {"jitter": "0s", "reprice_after": "5s"}
    if not by_end:
        return kept | {"every": "30s"}
    start = (int(now) // MINUTE + 1) * MINUTE
    times = (datetime.fromtimestamp(each, UTC) for each in (start, start + _TOTAL_MINUTES * MINUTE))
    return kept | {"cron": "* * * * *", **dict(zip(("start", "end"), times, strict=True))}


def _as_toml(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_toml(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_as_toml, value))
    return tomlkit.value(text.plain(value)) if isinstance(value, Decimal) else value
