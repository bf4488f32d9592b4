"""What `pyca init` asks, and in which order."""

from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from zoneinfo import ZoneInfo

import tzlocal

from pyca import text
from pyca.config import fields
from pyca.config.zones import parse_zone
from pyca.currencies import CASH
from pyca.errors import ConfigError
from pyca.exchange.paper.moving import dollars, has_rough_price
from pyca.model import DAY, Side
from pyca.setup.interview import answers
from pyca.setup.interview.answers import Coins, Rhythm, Sum
from pyca.setup.interview.askers import Asker
from pyca.setup.interview.wish import Wish


def interview(asker: Asker, now: float) -> Wish:
    side = Side(asker.ask("side", "Buy or sell?", "buy", lambda typed: answers.one_of(typed, "buy", "sell")))
    question = 'Which coins? Name one, or several, as in "70% bitcoin, the rest ether and solana".'
    coins = asker.ask("coins", question, "bitcoin", answers.read_coins)
    rhythm = asker.ask("every", f"How often? Such as: {answers.RHYTHMS}.", None, partial(_rhythm, coins))
    is_total = (
        rhythm != Rhythm()
        and asker.ask(
            "sum",
            f"Will you name a sum for each time, or a total to {side} by a date? Type each or total; the sum comes next.",
            "each",
            lambda typed: answers.one_of(typed, "each", "total"),
        )
        == "total"
    )
    if is_total and rhythm.every == DAY:
        # Counted from whenever pyca first starts, the last slot could fall minutes before the end.
        rhythm = Rhythm(cron="0 9 * * *")
    money = asker.ask(
        "total" if is_total else "amount",
        _how_much(side, coins, rhythm, is_total),
        None,
        partial(_sum, side, coins),
    )
    quote = coins.quote or (money.unit if money.unit in CASH and money.unit not in coins.weights else "USD")
    zone = asker.ask("timezone", "Which time zone?", _local_zone(), lambda typed: parse_zone(typed.strip()))
    wish = Wish(
        side, coins.weights, str(quote), money.value, money.unit in coins.weights, is_total, rhythm, zone
    )
    wish = _with_dates(asker, wish, datetime.fromtimestamp(now, ZoneInfo(zone)).date())
    if asker.has("spread"):
        wish = asker.ask(
            "spread", "", None, lambda typed: _valid(replace(wish, spread=fields.parse_duration(typed)))
        )
    if asker.has("rebalance"):
        wish = asker.ask("rebalance", "", None, lambda _: _valid(replace(wish, rebalance=True)))
    return replace(wish, price=_price(asker, wish)) if wish.in_coins else wish


def _rhythm(coins: Coins, typed: str) -> Rhythm:
    rhythm = answers.read_rhythm(typed)
    if rhythm == Rhythm() and len(coins.weights) > 1:
        raise ValueError("can be once for one coin only; for several, run `pyca buy` or `pyca sell` for each")
    return rhythm


def _how_much(side: Side, coins: Coins, rhythm: Rhythm, is_total: bool) -> str:
    when = " in all" if is_total else "" if rhythm == Rhythm() else " each time"
    cash = f"300 means 300 {coins.quote}" if coins.quote else '300 means dollars; or say "300 EUR"'
    if side is Side.SELL and len(coins.weights) == 1:
        return f'How much{when}? Say "2 {next(iter(coins.weights))}" for coins. {cash}.'
    return f"How much{when}{', fee included' if side is Side.BUY else ''}? {cash}."


def _sum(side: Side, coins: Coins, typed: str) -> Sum:
    money = answers.read_sum(typed)
    if money.unit in coins.weights:
        if side is Side.BUY or len(coins.weights) > 1:
            raise ValueError(f"must be in cash for a {'buy' if side is Side.BUY else 'basket'}, such as 300")
    elif money.unit and money.unit not in CASH:
        raise ValueError(f"is in {money.unit}, which is neither cash nor a coin that you named")
    elif money.unit and coins.quote not in (None, money.unit):
        raise ValueError(f"must be in {coins.quote}, which those markets are priced in")
    return money


def _local_zone() -> str:
    with suppress(LookupError, ValueError, OSError):  # its settings can be absent, or disagree
        return parse_zone((tzlocal.get_localzone_name() or "UTC").removeprefix("Etc/UTC") or "UTC")
    return "UTC"


def _with_dates(asker: Asker, wish: Wish, today: date) -> Wish:
    def start(typed: str) -> Wish:
        if (day := answers.read_start(typed, today)) < today:
            raise ValueError(f"must be today, {today}, or later")
        if wish.rhythm.weekday is None:
            return replace(wish, start=day)
        day += timedelta(days=(wish.rhythm.weekday - day.weekday()) % 7)
        return replace(wish, start=datetime.combine(day, time(9)))

    def end(typed: str) -> Wish:
        first = date(*(wish.start or today).timetuple()[:3])
        if (day := answers.read_date(typed, first)) <= first:
            raise ValueError(f"must be after {first}")
        return _valid(replace(wish, end=day))

    if wish.is_total or wish.rhythm.weekday is not None or asker.has("start"):
        wish = asker.ask(
            "start", "From when? A date such as 2027-01-31, next year, or today.", "today", start
        )
    if wish.is_total or asker.has("end"):
        wish = asker.ask("end", 'By when? A date, or how long it takes, such as "6 months".', "1 year", end)
    return wish


def _valid(wish: Wish) -> Wish:
    if wish.is_once:
        raise ValueError("does not go with one trade; remove it")
    try:
        wish.config()
    except ConfigError as error:
        raise ValueError(f"does not work: {str(error).removeprefix('config: ')}") from None
    return wish


def _price(asker: Asker, wish: Wish) -> Decimal:
    (coin,) = wish.weights
    rough = (
        text.plain(Decimal(f"{dollars(coin) / dollars(wish.quote):.2g}")) if has_rough_price(coin) else None
    )
    question = (
        f"Roughly what is one {coin} worth, in {wish.quote}? It only sets the size of your safety limits."
    )
    return asker.ask("price", question, rough, lambda typed: answers.read_sum(typed).value)
