"""A chosen setting as lines of TOML, and written into the config with its comments kept."""

import tomllib
from decimal import Decimal
from itertools import groupby
from pathlib import Path
from typing import Any

import tomlkit

from pyca.backtest.grid import Grid, Index, Value, set_value, spelled
from pyca.config.loading import parse_config, read_content, tidied
from pyca.errors import PycaError
from pyca.files import decode, replacing


def _toml(value: Value) -> str:
    return f'"{value}"' if isinstance(value, str) else spelled(value)


def config_lines(grid: Grid, index: Index) -> list[str]:
    """The keys to set, under comments that say which table each belongs to."""
    chosen = sorted(zip(grid.axes, index, strict=True), key=lambda each: (each[0].rule, each[0].path[:-1]))
    lines = []
    for (name, place), group in groupby(chosen, lambda each: (each[0].rule, each[0].path[:-1])):
        side = grid.members(name, index)[0].side
        numbers = [part + 1 for part in place if isinstance(part, int)]
        tables = [f'[[{side}]] "{name}"', f"[[{side}.when]] number {{}}", "condition {} of `all`"]
        lines.append(f"# in {', '.join([tables[0], *map(str.format, tables[1:], numbers)])}")
        keys = [f"{axis.path[-1]} = {_toml(axis.values[at])}" for axis, at in group]
        is_by_symbol = place and not numbers
        lines += [f"{place[0]} = {{ {', '.join(keys)} }}"] if is_by_symbol else keys
    return lines


def write_setting(path: Path, grid: Grid, index: Index, searched: dict[str, Any]) -> None:
    """All or nothing, since a daemon may be reading the file. `searched` is the file as the search read it."""
    path = path.resolve()
    content = read_content(path)
    saved, encoding = decode(content)
    before = tidied(saved)
    try:
        is_unchanged = tomllib.loads(before, parse_float=Decimal) == searched
    except ValueError:
        is_unchanged = False
    if not is_unchanged:
        raise PycaError(f"{path} was edited during the search, so nothing is written to it")

    document: Any = tomlkit.parse(before)
    for axis, at in zip(grid.axes, index, strict=True):
        tables = document[grid.members(axis.rule, index)[0].side.value]
        table = next(each for each in tables if each["name"].strip() == axis.rule)
        set_value(table, axis.path, tomlkit.value(_toml(axis.values[at])), tomlkit.inline_table)
    after = tomlkit.dumps(document)
    written = {
        rule.name: rule for rule in parse_config(tomllib.loads(after, parse_float=Decimal), path).rules
    }
    if any(written[name] != grid.rule(name, index) for name in grid.rule_names):
        raise PycaError(f"{path} has a layout that cannot be edited safely; paste the lines instead")

    # The file stays as its editor saves it: the same byte-order mark, encoding and line ends.
    mark = content.removesuffix(saved.encode(encoding))
    line_end = next((each for each in ("\r\n", "\r") if each in saved), "\n")
    # Under sudo, the daemon's user must still be able to read it.
    with replacing(path, keep_owner=True) as file:
        file.write(mark + after.replace("\n", line_end).encode(encoding))
