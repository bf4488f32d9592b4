"""The settings that a search tries: `--vary` as typed, and the rules that each setting makes."""

import copy
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import combinations, product
from typing import Any

from pyca import text
from pyca.config import fields
from pyca.config.loading import parse_config
from pyca.config.rules import Rule
from pyca.config.settings import Config, did_you_mean
from pyca.errors import ConfigError, UsageError
from pyca.model import HOUR, Side

MAX_SETTINGS = 100_000
MAX_AXES = 16

Value = bool | int | Decimal | str  # as it stands in the TOML file
Index = tuple[int, ...]  # a setting: the position of its value on each axis

_RULE_KEYS = (
    *("amount", "every", "spread", "jitter", "catch_up", "max_move", "steps", "reprice_after"),
    *("reserve", "reserve_per_slot", "max_reserve", "total", "max_order", "order_gap"),
)
# The only keys whose values are checked against each other.
_PAIRED_KEYS = ({"above", "below"}, {"every", "jitter"}, {"every", "spread"}, {"spread", "jitter"})
_NOT_WITH_A_TOTAL_BY_END = {"amount", "reserve", "reserve_per_slot", "max_reserve"}


@dataclass(frozen=True, slots=True)
class Axis:
    rule: str  # or basket
    path: tuple[str | int, ...]  # inside the rule's table
    values: tuple[Value, ...]

    @property
    def key(self) -> str:
        return ".".join(map(str, (self.rule, *self.path)))


def spelled(value: Value) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return text.plain(value) if isinstance(value, Decimal) else str(value)


class Grid:
    """Every combination of the axes' values. Building it refuses any that is not a valid rule."""

    def __init__(self, document: Mapping[str, Any], axes: Sequence[Axis]) -> None:
        self.axes = tuple(axes)
        self.shape = tuple(len(axis.values) for axis in axes)
        self.size = math.prod(self.shape)
        self._around = {key: document[key] for key in ("limits", "timezone") if key in document}
        self._tables = {
            table["name"].strip(): (side.value, table)
            for side in Side
            for table in document.get(side.value, ())
        }
        self.variants = [
            rule for name, index in self._telling_settings() for rule in self.members(name, index)
        ]
        self._table_names = {rule.name: rule.table_name for rule in self.variants}
        self.rule_names = tuple(self._table_names)  # a basket's members are tuned together

    def setting(self, index: Index) -> dict[str, str]:
        return {axis.key: spelled(axis.values[at]) for axis, at in zip(self.axes, index, strict=True)}

    def rule(self, name: str, index: Index) -> Rule:
        return next(rule for rule in self.members(self._table_names[name], index) if rule.name == name)

    def table(self, name: str, index: Index) -> dict[str, Any]:
        """A rule or basket as it would stand in the config."""
        table: dict[str, Any] = copy.deepcopy(self._tables[name][1])
        for axis, at in zip(self.axes, index, strict=True):
            if axis.rule == name:
                set_value(table, axis.path, axis.values[at], dict)
        return table

    def members(self, name: str, index: Index) -> tuple[Rule, ...]:
        """The rules of one table."""
        side, table = self._tables[name][0], self.table(name, index)
        try:
            return parse_config({**self._around, side: [table]}).rules
        except ConfigError as error:
            given = " ".join(f"{key}={value}" for key, value in self.setting(index).items())
            raise UsageError(f"--vary {given}: {str(error).removeprefix('config: ')}") from None

    def _telling_settings(self) -> Iterator[tuple[str, Index]]:
        """If these are valid, all are; and between them they read every signal that any setting reads."""
        groups: list[tuple[int, ...]] = [(number,) for number in range(len(self.axes))]
        for (first, one), (second, other) in combinations(enumerate(self.axes), 2):
            is_paired = {one.path[-1], other.path[-1]} in _PAIRED_KEYS
            if is_paired and (one.rule, one.path[:-1]) == (other.rule, other.path[:-1]):
                groups.append((first, second))
        for group in groups:
            for positions in product(*(range(self.shape[number]) for number in group)):
                chosen = dict(zip(group, positions, strict=True))
                yield (
                    self.axes[group[0]].rule,
                    tuple(chosen.get(number, 0) for number in range(len(self.axes))),
                )


def set_value(table: Any, path: Sequence[str | int], value: object, new_table: Callable[[], object]) -> None:
    for part in path[:-1]:
        if isinstance(part, str) and part not in table:
            table[part] = new_table()
        table = table[part]
    table[path[-1]] = value


def numeric_keys(rule: Rule) -> list[str]:
    keys = [key for key in _RULE_KEYS if not (rule.by_end and key in _NOT_WITH_A_TOTAL_BY_END)]
    if rule.basket:
        keys += [*(f"{rule.bound_key}.{symbol}" for symbol in rule.weights), rule.discount_key]
        keys += ["rebalance"] if rule.side is Side.BUY else []
    else:
        keys += [rule.bound_key, rule.discount_key, *(["keep"] if rule.side is Side.SELL else [])]
    for number, clause in enumerate(rule.when):
        keys += [f"when.{number}.pace", f"when.{number}.{rule.discount_key}"]
        for position, condition in enumerate(clause.conditions):
            place = f"when.{number}.all.{position}" if clause.all else f"when.{number}"
            keys += [f"{place}.above", f"{place}.below"] if condition.equals is None else []
    return keys


def find_rule(config: Config, name: str | None) -> Rule:
    """By default, the first that is enabled. A basket's first member stands for it."""
    rules = {name: rule for name, (rule, *_) in config.groups.items() if rule.enabled}
    if basket := next((rule.basket for rule in config.rules if rule.name == name), None):
        raise UsageError(f'"{name}" is tuned with the rest of its basket; name "{basket}"')
    if not rules:
        raise UsageError("the config has no enabled rule to tune")
    if name is not None and name not in rules:
        hint = did_you_mean(name, list(rules)) or f"; they are {', '.join(rules)}"
        raise UsageError(f'no enabled rule is named "{name}"{hint}')
    return rules[name or next(iter(rules))]


def parse_axes(arguments: Sequence[str], config: Config, rule_name: str | None = None) -> list[Axis]:
    """Each argument is KEY=VALUES. The size is checked before any range is written out."""
    if len(arguments) > MAX_AXES:
        raise UsageError(f"--vary is given {len(arguments)} times; the limit is {MAX_AXES}")
    keyed: dict[tuple[str, str], list[_Run]] = {}
    for argument in arguments:
        key, equals, typed = (part.strip() for part in argument.rpartition("="))
        if not (equals and key and typed):
            raise UsageError(
                f"--vary {argument}: write KEY=VALUES, such as discount=0%,0.5%,1% or when.0.pace=1:3:0.25"
            )
        rule, inner = _split_key(key, config, rule_name)
        if (rule.table_name, inner) in keyed:
            raise UsageError(f"--vary names {rule.table_name}.{inner} twice; give its values in one list")
        coin = rule.amount.coin if inner == ("total" if rule.by_end else "amount") else None
        try:
            keyed[rule.table_name, inner] = [_parse_run(part.strip(), coin) for part in typed.split(",")]
        except ValueError as error:
            raise UsageError(f"--vary {argument}: {error}") from None

    counts = [sum(run.count for run in runs) for runs in keyed.values()]
    if math.prod(counts) > MAX_SETTINGS:
        factors = f" ({' x '.join(f'{count:,}' for count in counts)})" if len(counts) > 1 else ""
        raise UsageError(
            f"the grid has {math.prod(counts):,} settings{factors}; the limit is {MAX_SETTINGS:,}. "
            "Take larger steps, or vary fewer keys"
        )
    return [
        Axis(
            name,
            tuple(int(part) if part.isdigit() else part for part in inner.split(".")),
            tuple(dict.fromkeys(run.value(position) for run in runs for position in range(run.count))),
        )
        for (name, inner), runs in keyed.items()
    ]


def _split_key(key: str, config: Config, rule_name: str | None) -> tuple[Rule, str]:
    """A rule's name may hold dots, and may be left out when there is no doubt which is meant."""
    names = [name for name in config.groups if key.startswith(f"{name}.")]
    if names:
        rule = find_rule(config, max(names, key=len))
        inner = key.removeprefix(f"{rule.table_name}.")
    else:
        rule, inner = find_rule(config, rule_name), key
        if "." in key and not key.startswith(("when.", f"{rule.bound_key}.")):
            find_rule(config, key.partition(".")[0])
        if rule_name is None and sum(each.enabled for each in config.tables) > 1:
            raise UsageError(f"--vary {key}: which rule? Write it as {rule.table_name}.{key}, or give --rule")
    if inner not in (keys := numeric_keys(rule)):
        hint = did_you_mean(inner, keys) or "."
        raise UsageError(
            f'--vary {key}: rule "{rule.table_name}" has no such number{hint} It has {", ".join(keys)}'
        )
    return rule, inner


@dataclass(frozen=True, slots=True)
class _Run:
    """One value, or a range of them."""

    count: int
    value: Callable[[int], Value]


def _parse_run(typed: str, coin: str | None) -> _Run:
    parts = [part.strip().strip("\"'") for part in typed.split(":")]
    if not all(parts) or len(parts) not in (1, 3):
        raise ValueError("give values with commas between them, or a range as FIRST:LAST:STEP")
    if len(parts) == 1:
        is_number = re.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?", parts[0])
        word: Value = {"true": True, "false": False}.get(parts[0], parts[0])
        single = _number(_measure(parts[0], "number"), coin) if is_number else word
        return _Run(1, lambda position: single)

    kind = "percent" if "%" in typed else "duration" if re.search(r"[a-df-zA-DF-Z]", typed) else "number"
    first, last, step = (_measure(part, kind) for part in parts)
    if step <= 0 or last < first:
        raise ValueError("a range is FIRST:LAST:STEP, with LAST at least FIRST and a STEP above 0")

    def value(position: int) -> Value:
        number = first + position * step
        if kind == "percent":
            return f"{text.plain(number)}%"
        return text.duration(int(number), exact=True) if kind == "duration" else _number(number, coin)

    return _Run(int((last - first) / step) + 1, value)


def _measure(typed: str, kind: str) -> Decimal:
    try:
        if kind == "duration":
            return Decimal(0 if re.fullmatch(r"0+[a-z]?", typed) else fields.parse_duration(typed))
        number = fields.parse_number(typed.removesuffix("%"))
    except ValueError as error:
        raise ValueError(f"{typed} {error}") from None
    if kind == "percent" and number and not typed.endswith("%"):
        raise ValueError(f"{typed} needs a % sign, like the rest of its range")
    return number


def _number(number: Decimal, coin: str | None) -> Value:
    if coin:
        return f"{text.plain(number)} {coin}"
    return int(number) if number % 1 == 0 else Decimal(text.plain(number))


def default_axes(rule: Rule, interval: int) -> list[Axis]:
    """How deep the ladder starts, how long each step rests, and the pace of the first clause that has one."""
    discounts: list[Value] = ["0%", "0.1%", "0.25%", "0.5%", "1%", "2%"]
    own = rule.discount if isinstance(rule.discount, str) else f"{text.plain(rule.discount * 100)}%"
    if own not in discounts:
        discounts.append(own)
        if not isinstance(rule.discount, str):
            discounts.sort(key=lambda each: Decimal(str(each)[:-1]))
    waits = tuple(text.duration(count * max(interval, HOUR), exact=True) for count in (1, 2, 6, 12))
    axes = [
        Axis(rule.table_name, (rule.discount_key,), tuple(discounts)),
        Axis(rule.table_name, ("reprice_after",), waits),
    ]
    for number, clause in enumerate(rule.when):
        if clause.pace != 1:
            usual = ("1", "1.5", "2", "3") if clause.pace > 1 else ("0", "0.5", "0.75", "1")
            paces = sorted({clause.pace, *map(Decimal, usual)})
            return [
                *axes,
                Axis(rule.table_name, ("when", number, "pace"), tuple(_number(each, None) for each in paces)),
            ]
    return axes
