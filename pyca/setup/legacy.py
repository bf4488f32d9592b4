"""The 2019 pyca's `pyca.cfg` as a config. No message here quotes a value, since any could be the key."""

import configparser
import math
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import tomlkit

from pyca import text
from pyca.config.fields import MAX_DISCOUNT, parse_duration, parse_number
from pyca.config.loading import parse_config, read_text
from pyca.config.settings import DEFAULT_USD_PER_DAY
from pyca.config.state import with_home
from pyca.currencies import pair_of
from pyca.errors import ConfigError
from pyca.model import DAY, MINUTE, ONE, Side

_KEY_SECTION = "GeminiAPIKeys"
_RULE_SECTIONS = {Side.BUY: "GeminiBuyDCAPostOnly", Side.SELL: "GeminiSellDCAPostOnly"}
_STEPS = 12
_FEWEST_ORDERS = Decimal("0.001")
_TICK = 6  # seconds
_ALWAYS_DIFFERENT = (
    "A buy's `amount` now includes the fee, so each buy is smaller by that much.",
    "Missed slots are remembered across restarts, and made up for as far as `catch_up` allows.",
    "The random delay is now `jitter`: it has the same mean, but an upper limit, and a restart keeps it.",
    "Stop the old pyca first, or both will trade. Its resting orders are neither cancelled nor counted: "
    "`pyca doctor` lists them, for you to cancel on Gemini.",
)


@dataclass(frozen=True, slots=True)
class Translation:
    config: str
    key: Mapping[str, str] = field(repr=False)  # by file name; empty when the old file has none
    differences: list[str]


class _Section:
    def __init__(self, path: Path, name: str, values: Mapping[str, str]) -> None:
        self._where = f"{path}: [{name}]"
        self._values = values
        self.name = name
        self.unread = set(values)

    def error(self, key: str, problem: str) -> ConfigError:
        return ConfigError(f"{self._where}: `{key}` {problem}")

    def text(self, key: str) -> str:
        self.unread.discard(key.lower())
        value = self._values.get(key.lower(), "").strip().strip("\"'")
        if "\n" in value:
            raise self.error(key, "runs on into the next line; remove the spaces that start that line")
        return value

    def flag(self, key: str) -> bool | None:
        value = self.text(key).lower()
        if value and value not in configparser.ConfigParser.BOOLEAN_STATES:
            raise self.error(key, "must be True or False")
        return configparser.ConfigParser.BOOLEAN_STATES.get(value)

    def number(self, key: str) -> Decimal | None:
        if not (value := self.text(key)):
            return None
        try:
            # Python wrote floats such as 0.3333333333333333, which have more places than a config takes.
            number = parse_number(f"{Decimal(value):.12f}" if len(value.partition(".")[2]) > 12 else value)
        except (ValueError, ArithmeticError):
            raise self.error(
                key, "must be a plain number such as 10 or 0.05, with no sign or comma"
            ) from None
        if number < 0:
            raise self.error(key, "must not be negative")
        return number

    def required_number(self, key: str) -> Decimal:
        if (number := self.number(key)) is None:
            raise self.error(key, "is missing")
        return number


def translate(path: Path, now: float) -> Translation:
    sections = _read(path)
    notes: list[str] = []
    keys = sections.get(_KEY_SECTION) or _Section(path, _KEY_SECTION, {})
    key = {name: keys.text(name) for name in ("api_key", "api_secret")}
    gemini = {"environment": "live" if keys.flag("is_sandbox") is False else "sandbox"}
    if keys.flag("is_sandbox") is None:
        notes.append(
            '`is_sandbox` was not set, so this uses the sandbox; for real money, environment = "live".'
        )
    if all(value and value.isascii() and value.isprintable() and " " not in value for value in key.values()):
        gemini["credentials_dir"] = "credentials"
        notes.append(f"The key is now in files that only you can read. {path} still holds it: delete that.")
    else:
        key = {}
        notes.append(f"{path} holds no usable key and secret, so no key was written.")

    rules = {
        side: rule
        for side, name in _RULE_SECTIONS.items()
        if name in sections and (rule := _rule(sections[name], side, now, notes))
    }
    if not rules:
        raise ConfigError(
            f"{path}: has no rule to carry over; it needs a [{_RULE_SECTIONS[Side.BUY]}] or "
            f"[{_RULE_SECTIONS[Side.SELL]}] with orders and a quantity above 0"
        )
    limits = _limits(list(rules.values()), notes)
    document = {"gemini": gemini, "limits": limits} | {side.value: [rule] for side, rule in rules.items()}
    config = (
        f"# Carried over from the 2019 pyca. `pyca check` reads the plan back.\n\n{tomlkit.dumps(document)}"
    )
    parse_config(tomllib.loads(config, parse_float=Decimal), path)
    return Translation(config, key, [*notes, *_ALWAYS_DIFFERENT])


def _read(path: Path) -> dict[str, _Section]:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
    try:
        parser.read_file(read_text(with_home(path)).splitlines())
    except (configparser.DuplicateOptionError, configparser.DuplicateSectionError) as error:
        raise ConfigError(
            f"{path}: line {error.lineno} repeats an earlier key or section; keep one"
        ) from None
    except configparser.MissingSectionHeaderError as error:
        raise ConfigError(
            f"{path}: line {error.lineno} comes before any [section]; is it a pyca.cfg?"
        ) from None
    except configparser.ParsingError as error:
        raise ConfigError(
            f"{path}: line {error.errors[0][0]} is neither a [section] nor key = value"
        ) from None

    known = {name.lower(): name for name in (_KEY_SECTION, *_RULE_SECTIONS.values())}
    sections = {}
    for typed in parser.sections():
        name = known.pop(typed.strip().lower(), None)
        if name is None:
            raise ConfigError(
                f"{path}: [{typed}] is repeated, or is none of the 2019 pyca's sections: "
                f"{', '.join((_KEY_SECTION, *_RULE_SECTIONS.values()))}"
            )
        sections[name] = _Section(path, name, parser[typed])
        sections[name].unread -= set(parser.defaults())
    return sections


def _rule(section: _Section, side: Side, now: float, notes: list[str]) -> dict[str, Any] | None:
    orders, cash = map(section.required_number, ("OrdersPerDay", "OrderQuantityPerDayInFiat"))
    if not (orders and cash):
        notes.append(f"[{section.name}] traded 0 a day, and is left out.")
        return None
    if not (symbol := section.text("TradeSymbol").lower()):
        raise section.error("TradeSymbol", "is missing")
    if not _FEWEST_ORDERS <= orders <= DAY:
        raise section.error("OrdersPerDay", f"must be from {_FEWEST_ORDERS} to {DAY}, which is one a second")
    every = round(DAY / orders)
    rule: dict[str, Any] = {
        "name": f"{side}-{symbol}",
        "symbol": symbol,
        "amount": _number(Decimal(f"{cash / orders:.8f}")),
        "every": text.duration(every, exact=True),
    }
    own_notes = []
    if abs(every - DAY / orders) > Decimal("0.001"):
        own_notes.append(f"the gap between orders is rounded to {every} seconds.")
    if section.flag("Enabled") is False:
        rule["enabled"] = False
        own_notes.append("it was off, and has enabled = false.")
    _add_timing(rule, section, every, now, own_notes)
    _add_pricing(rule, section, side, own_notes)
    own_notes += [
        f"`{key}` is no setting of the 2019 pyca, and is left out." for key in sorted(section.unread)
    ]
    notes += [f"{rule['name']}: {note}" for note in own_notes]
    return rule


def _add_timing(rule: dict[str, Any], section: _Section, every: int, now: float, notes: list[str]) -> None:
    progress = section.number("StartingProgressForFirstOrder")
    if progress is not None and progress < 1:
        wait = round((1 - progress) * every)
        rule["start"] = datetime.fromtimestamp(int(now) + wait, UTC)
        notes.append(
            f"the first order waits for `start`, {text.duration(wait)} from now, and restarts no longer "
            "move the schedule. Remove `start` to begin at once."
        )
    chance = section.number("ChanceToProceedOnOrderPerTick")
    if chance:
        # An even spread has half its limit as its mean.
        rule["jitter"] = text.duration(min(round(2 * _TICK / min(chance, ONE)), every), exact=True)
    elif chance == 0:
        rule["enabled"] = False
        notes.append("with a chance of 0 it never placed an order, so it has enabled = false.")
    if (largest := section.number("MaxDaysCatchup")) is not None:
        rule["catch_up"] = _number(max(largest - 1, Decimal(0)))
        notes.append(
            f"MaxDaysCatchup counted slots, not days. The largest order is {text.plain(max(largest, ONE))} "
            "times `amount`: the current slot, and `catch_up` missed ones."
        )


def _add_pricing(rule: dict[str, Any], section: _Section, side: Side, notes: list[str]) -> None:
    old_bound, bound_key, old_discount, discount_key = {
        Side.BUY: ("HardMaximumCoinPrice", "max_price", "DesiredDiscount", "discount"),
        Side.SELL: ("HardMinimumCoinPrice", "min_price", "DesiredPremium", "premium"),
    }[side]
    if bound := section.number(old_bound):
        rule[bound_key] = _number(bound)
        notes.append(f"check that {bound_key} = {text.plain(bound)} still suits today's prices.")
    elif bound == 0 and side is Side.BUY:
        rule["enabled"] = False
        notes.append("with a maximum price of 0 it never bought, so it has enabled = false.")
    if discount := section.number(old_discount):
        rule[discount_key] = f"{text.plain(min(discount, MAX_DISCOUNT) * 100)}%"
        if discount > MAX_DISCOUNT:
            notes.append(f"the {discount_key} of {text.percent(discount)} is cut to the limit of 10%.")
    rule["steps"] = _STEPS
    if (minutes := section.number("NumberOfMinutesToConsiderOrderStale")) is not None:
        rule["reprice_after"] = text.duration(max(round(minutes * MINUTE), 1), exact=True)


def _limits(rules: list[dict[str, Any]], notes: list[str]) -> dict[str, dict[str, int]]:
    """Room for a day's slots on top of a full catch-up, so that no order of the old plan is cut."""
    limits: dict[str, int] = {}
    for rule in rules:
        quote = pair_of(rule["symbol"]).quote
        slots = math.ceil(DAY / parse_duration(rule["every"])) + 1 + Decimal(str(rule.get("catch_up", 3)))
        floor = int(DEFAULT_USD_PER_DAY) if quote == "USD" else 0
        limits[quote] = max(math.ceil(slots * Decimal(str(rule["amount"]))), floor, limits.get(quote, 0))
    ceilings = " and ".join(f"{most} {quote}" for quote, most in limits.items())
    notes.append(f"There is now a ceiling on buys, and on sells: {ceilings} in any 24 hours.")
    return {quote: {"per_day": most} for quote, most in limits.items()}


def _number(number: Decimal) -> object:
    """Every digit, where a float would round."""
    return tomlkit.value(text.plain(number))
