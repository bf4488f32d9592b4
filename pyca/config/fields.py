"""Config values as people type them: amounts, percentages, durations and times."""

import re
import unicodedata
from datetime import date, datetime, time
from decimal import Decimal
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator

from pyca.config.cron import parse_cron
from pyca.config.zones import parse_zone
from pyca.text import percent

MAX_DISCOUNT = Decimal("0.1")
SIGNAL_NAME = re.compile(r"[A-Za-z_][\w-]*\.[A-Za-z_]\w*")
_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)"  # digits match in one way only, or a near miss could take hours
_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
    **dict.fromkeys(("w", "week", "weeks"), 604800),
}
_LONGEST_DURATION = 3650 * 86400
_LONGEST_NAME = 64


class SlotAmount(NamedTuple):
    value: Decimal
    coin: str | None = None  # set when a sell is sized in coins
    slots: int | None = None  # set when it is worked out from a `total` by `end`: how many share that


class CatchUp(NamedTuple):
    """How much missed budget a rule keeps. With neither field set, it keeps all."""

    slots: Decimal | None = None
    seconds: int | None = None


def parse_number(value: object) -> Decimal:
    if isinstance(value, bool) or not re.fullmatch(
        rf"[-+]?{_NUMBER}([eE][-+]?\d{{1,3}})?", str(value).strip()
    ):
        raise ValueError("must be a plain number such as 25 or 0.5, with no currency sign or comma")
    number = Decimal(str(value).strip())
    if abs(number) >= 10**15 or number != round(number, 12):
        raise ValueError("must be under 1e15, with at most 12 decimal places")
    return number


def _positive(value: object) -> Decimal:
    number = parse_number(value)
    if number <= 0:
        raise ValueError("must be above 0")
    return number


def _non_negative(value: object) -> Decimal:
    number = parse_number(value)
    if number < 0:
        raise ValueError("must not be negative")
    return number


def parse_delay(value: object) -> int:
    text = str(value).strip()
    if text == "0":
        return 0
    # A capital M is refused rather than read as minutes: its writer may well mean months.
    well_formed = re.fullmatch(rf"({_NUMBER}\s*[A-Za-z]+\s*)+", text) and not re.search(r"M\b", text)
    parts = re.findall(rf"({_NUMBER})\s*([a-z]+)", text.lower()) if well_formed else []
    if not parts or any(unit not in _SECONDS for _, unit in parts):
        raise ValueError('must be a duration such as "90s", "30m", "12h", "1d" or "2w"; for months use cron')
    seconds = sum(Decimal(count) * _SECONDS[unit] for count, unit in parts)
    if seconds > _LONGEST_DURATION or seconds % 1:
        raise ValueError("must be a whole number of seconds, and at most ten years")
    return int(seconds)


def parse_duration(value: object) -> int:
    seconds = parse_delay(value)
    if seconds < 1:
        raise ValueError('must be at least "1s"')
    return seconds


def _fraction(value: object, most: Decimal) -> Decimal:
    text = str(value).strip()
    match = re.fullmatch(rf"([-+]?{_NUMBER})\s*%|0+(\.0*)?", text)
    if not match and text.endswith("%"):
        raise ValueError('must be a plain number before the %, with a point and no comma, such as "0.5%"')
    if not match:
        raise ValueError(
            'must be a percentage in quotes, such as "0.5%"; a bare number could mean two things'
        )
    fraction = parse_number(match[1] or 0) / 100
    if fraction.is_signed():
        raise ValueError("must not be negative; remove the minus sign")
    if fraction > most:
        raise ValueError(f"must be at most {percent(most)}")
    return fraction


def _discount(value: object) -> Decimal | str:
    if isinstance(value, str) and SIGNAL_NAME.fullmatch(value.strip()):
        return value.strip()
    if isinstance(value, str) and value.strip()[:1].isalpha():
        raise ValueError(
            'must be a percentage such as "0.5%", or a signal\'s whole name, such as "levels.below"'
        )
    return _fraction(value, MAX_DISCOUNT)


def _fee_rate(value: object) -> Decimal:
    if str(value).strip().startswith("-"):
        raise ValueError('must not be negative: pyca models no rebate, so write "0%"')
    return _fraction(value, Decimal("0.1"))


def _max_move(value: object) -> Decimal:
    fraction = _fraction(value, Decimal(1))
    if not fraction:
        raise ValueError("must be above 0%; leave it out to turn the guard off")
    return fraction


def _fee_share(value: object) -> Decimal:
    return _fraction(value, Decimal(1))


def parse_amount(value: object) -> SlotAmount:
    if match := re.fullmatch(rf"(-?{_NUMBER})\s+(\d*[A-Za-z]\w*)", str(value).strip()):
        return SlotAmount(_positive(match[1]), match[2].upper())
    return SlotAmount(_positive(value))


def _total(value: object) -> Decimal:
    return parse_amount(value).value


def _weight(value: object) -> Decimal:
    if str(value).strip().endswith("%"):
        raise ValueError("must be a plain number, with no % and no quotes, such as 70")
    if (number := parse_number(value)) <= 0:
        raise ValueError("must be above 0; to stop trading this coin, take it out of `weights`")
    return number


def _catch_up(value: object) -> CatchUp:
    text = str(value).strip().lower()
    if text == "all":
        return CatchUp()
    try:
        if text[-1:].isalpha():
            return CatchUp(seconds=parse_delay(value))
        return CatchUp(slots=_non_negative(value))
    except ValueError:
        raise ValueError('must be a number of slots such as 3, a time such as "7d", or "all"') from None


def parse_moment(value: object) -> datetime:
    if isinstance(value, str):
        try:
            value = datetime.fromisoformat(value.strip())
        except ValueError:
            value = None
    if not isinstance(value, date) or not 1971 <= value.year <= 2200:
        raise ValueError("must be a date or a time such as 2027-01-31 or 2027-01-31T09:00:00")
    return value if isinstance(value, datetime) else datetime.combine(value, time())


def parse_symbol(value: str) -> str:
    symbol = value.strip().lower()
    if not re.fullmatch(r"[a-z0-9]{4,20}", symbol):
        joined = re.sub(r"[^a-z0-9]", "", symbol)
        hint = f'did you mean "{joined}"?' if 4 <= len(joined) <= 20 else 'write it like "btcusd"'
        raise ValueError(f"is not a symbol; {hint}")
    if symbol.endswith("perp"):
        raise ValueError("is a perpetual; pyca trades spot markets only")
    return symbol


def _rule_name(value: str, longest: int = _LONGEST_NAME) -> str:
    if not value.strip() or len(value) > longest or any(unicodedata.category(each) == "Cc" for each in value):
        raise ValueError(f"must be 1 to {longest} printable characters")
    # A name is an identity, so "é" must be the same name however an editor composes it.
    return unicodedata.normalize("NFC", value.strip())


def _former_name(value: str) -> str:
    """It can be that of a basket's member, which has a slash and a symbol added."""
    return _rule_name(value, _LONGEST_NAME + 21)


def _one_or_many(names: object) -> object:
    return [names] if isinstance(names, str) else names


Number = Annotated[Decimal, PlainValidator(parse_number)]
Positive = Annotated[Decimal, PlainValidator(_positive)]
NonNegative = Annotated[Decimal, PlainValidator(_non_negative)]
Duration = Annotated[int, PlainValidator(parse_duration)]
Delay = Annotated[int, PlainValidator(parse_delay)]
FeeRate = Annotated[Decimal, PlainValidator(_fee_rate)]
FeeShare = Annotated[Decimal, PlainValidator(_fee_share)]
Discount = Annotated[Decimal | str, PlainValidator(_discount)]
MaxMove = Annotated[Decimal, PlainValidator(_max_move)]
Amount = Annotated[SlotAmount, PlainValidator(parse_amount)]
Total = Annotated[Decimal, PlainValidator(_total)]
Weight = Annotated[Decimal, PlainValidator(_weight)]
CatchUpField = Annotated[CatchUp, PlainValidator(_catch_up)]
Moment = Annotated[datetime, PlainValidator(parse_moment)]
Cron = Annotated[str, AfterValidator(parse_cron)]
Zone = Annotated[str, AfterValidator(parse_zone)]
Symbol = Annotated[str, AfterValidator(parse_symbol)]
RuleName = Annotated[str, AfterValidator(_rule_name)]
FormerNames = Annotated[
    tuple[Annotated[str, AfterValidator(_former_name)], ...],
    Field(max_length=20),
    BeforeValidator(_one_or_many),
]
Currency = Annotated[str, Field(pattern=r"^[A-Za-z0-9]{2,12}$"), AfterValidator(str.upper)]
