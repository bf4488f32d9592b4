"""Answers as people give them. Each reader raises ValueError with what to type instead."""

import re
from calendar import monthrange
from datetime import date, timedelta
from decimal import Decimal
from typing import NamedTuple

from pyca import text
from pyca.config import fields
from pyca.config.cron import parse_cron
from pyca.currencies import CASH, pair_of

_LONGEST = 500  # characters
_TICKERS = {
    "bitcoin": "BTC",
    "ether": "ETH",
    "ethereum": "ETH",
    "solana": "SOL",
    "dogecoin": "DOGE",
    "litecoin": "LTC",
    "ripple": "XRP",
    "chainlink": "LINK",
    "avalanche": "AVAX",
    "polkadot": "DOT",
}
_FILLERS = {"the", "rest", "in", "into", "of", "my", "equally", "each", "percent"}
_SIGNS = {"$": "USD", "€": "EUR", "£": "GBP"}
_CURRENCIES = {"dollars": "USD", "euros": "EUR", "pounds": "GBP"}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SAME_AS = {
    **dict.fromkeys(("daily", "day"), "1d"),
    **dict.fromkeys(("hourly", "hour"), "1h"),
    **dict.fromkeys(("weekly", "week"), "monday"),
    **dict.fromkeys(("monthly", "month"), "1st"),
    **dict.fromkeys(("biweekly", "fortnightly", "other week", "two weeks"), "2w"),
    **dict.fromkeys(("twice a month", "semimonthly"), "15th and last"),
}
RHYTHMS = "daily, weekly, monthly, fridays, every other friday, the 15th and last, or once"


class Coins(NamedTuple):
    weights: dict[str, Decimal]  # by ticker
    quote: str | None  # if they were named as markets, such as btceur


class Sum(NamedTuple):
    value: Decimal
    unit: str | None


class Rhythm(NamedTuple):
    """With neither `every` nor `cron`, it is once."""

    every: int | None = None
    cron: str | None = None
    weekday: int | None = None  # of the first slot of an `every`; Monday is 0


def one_of(typed: str, *choices: str) -> str:
    word = _tidy(typed)
    if matches := [choice for choice in choices if word and choice.startswith(word)]:
        return matches[0]
    raise ValueError(f"must be {' or '.join(choices)}")


def read_coins(typed: str) -> Coins:
    """Coins with no share of their own split what is left of 100."""
    shares: dict[str, Decimal | None] = {}
    quotes = set()
    for name, share in _named_shares(_tidy(typed)):
        coin = _TICKERS.get(name, name.upper())
        if len(name) > 5 and name not in _TICKERS:
            coin, quote = pair_of(name)
            if quote not in CASH:
                raise ValueError(
                    f'has "{name}", a name that pyca does not know; give a ticker like BTC, or a market like btcusd'
                )
            quotes.add(quote)
        if coin in shares:
            raise ValueError(f"names {coin} twice")
        shares[coin] = share
    if len(quotes) > 1:
        raise ValueError(f"mixes {text.listed(sorted(quotes))}; pick markets of one currency")
    given = [share for share in shares.values() if share is not None]
    unshared, left = len(shares) - len(given), 100 - sum(given, Decimal(0))
    if not all(given):
        raise ValueError("has a share of 0; leave that coin out")
    if unshared and left <= 0:
        raise ValueError("leaves nothing for the coins that have no share; lower the others")
    if not unshared and "%" in typed and abs(left) > 1:
        raise ValueError(f"adds up to {text.plain(100 - left)}%; make it 100%, or leave one share out")
    rest = (round(left / unshared, 4) if given else Decimal(1)) if unshared else left
    return Coins({coin: share or rest for coin, share in shares.items()}, next(iter(quotes), None))


def _named_shares(typed: str) -> list[tuple[str, Decimal | None]]:
    found: list[tuple[str, Decimal | None]] = []
    for phrase in re.split(r"[,;+&]|\band\b", typed):
        words = [word for word in re.split(r"[\s=:%]+", phrase) if word and word not in _FILLERS]
        shape = "".join(
            "n" if re.fullmatch(r"\d+(\.\d+)?", word) else "c" if re.fullmatch(r"[a-z0-9]+", word) else "?"
            for word in words
        )
        if not re.fullmatch(r"(nc)*c*|(cn?)*", shape):
            found.clear()
            break
        beside = -1 if shape.startswith("n") else 1
        numbers = {at: fields.parse_number(word) for at, word in enumerate(words) if shape[at] == "n"}
        found += ((word, numbers.get(at + beside)) for at, word in enumerate(words) if at not in numbers)
    if not found:
        raise ValueError('must name coins, such as "bitcoin", or "70% bitcoin, the rest ether and solana"')
    return found


def read_sum(typed: str) -> Sum:
    match = re.fullmatch(
        r"([$€£]?) ?(\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d*\.?\d+) ?([$€£]|[a-z][a-z0-9]*)?", _tidy(typed)
    )
    if not match or not (value := fields.parse_number(match[2].replace(",", ""))):
        raise ValueError(
            'must be a sum above 0, such as 300, "300 EUR" or "0.5 ETH", with a point for decimals'
        )
    unit = match[3] or match[1]
    return Sum(value, (_SIGNS | _CURRENCIES | _TICKERS).get(unit, unit.upper()) or None)


def read_rhythm(typed: str) -> Rhythm:
    phrase = re.sub(
        r"^(on |every |each |once an? |the )+| (day )?of (the|each|every) month$", "", _tidy(typed)
    )
    phrase = _SAME_AS.get(phrase, phrase)
    if phrase in ("once", "now"):
        return Rhythm()
    if "*" in phrase or phrase.startswith("@"):
        return Rhythm(cron=parse_cron(typed.strip().strip("\"'")))
    words = [word for word in re.split(r"[\s,&]+", phrase) if word not in ("and", "the")]
    weekdays = [_weekday(word) for word in words]
    if words[:1] == ["other"] and len(words) == 2 and weekdays[1] is not None:
        return Rhythm(every=fields.parse_duration("2w"), weekday=weekdays[1])
    if words and None not in weekdays:
        return Rhythm(cron=f"0 9 * * {','.join(word[:3] for word in words)}")
    if words and all(re.fullmatch(r"([1-9]|[12]\d|3[01])(st|nd|rd|th)|last", word) for word in words):
        days = ["L" if word in ("last", "31st") else word[:-2] for word in words]
        if {"29", "30"} & set(days):
            raise ValueError('names a day that February lacks; say "last" for the last day of each month')
        return Rhythm(cron=f"0 9 {','.join(days)} * *")
    try:
        return Rhythm(every=fields.parse_duration(typed if typed.strip().endswith("M") else phrase))
    except ValueError:
        raise ValueError(f"must say which days, such as: {RHYTHMS}") from None


def _weekday(word: str) -> int | None:
    stem = word.removesuffix("s")
    return next((at for at, day in enumerate(_WEEKDAYS) if len(stem) > 2 and day.startswith(stem)), None)


def read_start(typed: str, today: date) -> date:
    if _tidy(typed) == "next year":
        return date(today.year + 1, 1, 1)
    if _tidy(typed) == "next month":
        return read_date("1 month", today).replace(day=1)
    return read_date(typed, today)


def read_date(typed: str, after: date) -> date:
    """A date, or a time from `after`."""
    phrase = _tidy(typed)
    if phrase in ("today", "now"):
        return after
    if phrase in ("next year", "next month"):
        raise ValueError(
            f'could mean its first day or its last; for all of it, start "{phrase}" and end in "1 {phrase[5:]}"'
        )
    if match := re.fullmatch(r"(?:in )?(\d{1,3}|an?) ?(d|days?|w|weeks?|months?|y|years?)", phrase):
        count, unit = int(match[1]) if match[1].isdigit() else 1, match[2][0]
        if unit in "dw":
            return after + timedelta(days=count * (7 if unit == "w" else 1))
        year, month = divmod(after.year * 12 + after.month - 1 + count * (12 if unit == "y" else 1), 12)
        return date(year, month + 1, min(after.day, monthrange(year, month + 1)[1]))
    try:
        return fields.parse_moment(phrase).date()
    except ValueError:
        raise ValueError(
            'must be a date such as 2027-01-31, or a time such as "6 months" or "1 year"'
        ) from None


def _tidy(typed: str) -> str:
    if len(typed) > _LONGEST:
        raise ValueError(f"must be at most {_LONGEST} characters")
    return " ".join(typed.lower().split()).strip("\"'").removesuffix(".")
