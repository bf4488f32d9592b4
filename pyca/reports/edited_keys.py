"""The keys in which two configs differ, as they are written."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from pyca import text
from pyca.config.rules import Rule
from pyca.config.settings import Config


def edited_keys(before: Config | None, old_name: str, after: Config, rule: Rule) -> Iterator[tuple[str, str]]:
    """Of one table: each key, with its change in words."""
    old, new = _table(before, rule, old_name), _table(after, rule, rule.table_name)
    if old and new:
        yield from _differences(old, new)


def edited_limits(before: Config | None, after: Config) -> Iterator[str]:
    if before:
        yield from (words for _, words in _differences(_shared(before), _shared(after)))


def _table(config: Config | None, rule: Rule, name: str) -> Mapping[str, Any] | None:
    tables = config.document.get(rule.side, ()) if config else ()
    return next((table for table in tables if table.get("name") == name), None)


def _shared(config: Config) -> dict[str, Any]:
    limits = {
        f"limits.{currency}.{key}": most
        for currency, limit in config.limits.items()
        for key, most in (("per_day", limit.per_day), ("per_month", limit.per_month))
        if most is not None
    }
    return {"timezone": config.timezone, **limits}


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for key in {**old, **new}:
        if old.get(key) == new.get(key):
            continue
        if key == "when":
            yield key, "its `when` clauses change, and set its pace from the next slot"
        elif key not in new:
            yield key, f"`{key}` was {_written(old[key])}, and is removed"
        elif key not in old:
            yield key, f"`{key}` is set to {_written(new[key])}"
        else:
            yield key, f"`{key}` changes from {_written(old[key])} to {_written(new[key])}"


def _written(value: object) -> str:
    match value:
        case Mapping():
            return "{ " + ", ".join(f"{key} = {_written(each)}" for key, each in value.items()) + " }"
        case bool():
            return str(value).lower()
        case str():
            return f'"{value}"'
        case Decimal():
            return text.plain(value)
    return str(value)
