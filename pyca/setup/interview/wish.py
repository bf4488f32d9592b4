"""What a saver asked for, and the commented config that says it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from pyca import text
from pyca.config.cron import gap_range
from pyca.config.loading import parse_text
from pyca.config.settings import DEFAULT_USD_PER_DAY, Config
from pyca.exchange.paper.moving import dollars, has_rough_price
from pyca.model import DAY, ONE, ZERO, Side
from pyca.reports.outlook import Outlook
from pyca.reports.peaks import Flow, peak, rounded_up
from pyca.setup.files import template
from pyca.setup.interview.answers import Rhythm

_ONE_OFF_ROOM = DEFAULT_USD_PER_DAY
_PRICE_ROOM = 3  # a plan that sells coins should still fit after the price has trebled
_PARTS_LISTED = 500


@dataclass(frozen=True, slots=True)
class Wish:
    side: Side
    weights: Mapping[str, Decimal]  # by coin
    quote: str
    amount: Decimal
    in_coins: bool
    is_total: bool
    rhythm: Rhythm
    zone: str
    start: date | None = None
    end: date | None = None
    spread: int | None = None
    rebalance: bool = False
    price: Decimal | None = None  # of a coin, roughly, when the amount is in coins

    @property
    def is_once(self) -> bool:
        return self.rhythm == Rhythm()

    @property
    def command(self) -> str:
        """For a trade that is made once."""
        return f"pyca {self.side} {self._symbol(next(iter(self.weights)))} {self._spelled_amount}"

    def config(self) -> Config:
        """With a limit that means nothing."""
        return parse_text(self._text(f"[limits.{self.quote}]\nper_day = 1\n"))

    def config_text(self, now: float) -> str:
        return self._text("\n".join(self._limits(now)) + "\n")

    def _text(self, limits: str) -> str:
        starter = template("starter.toml")
        head, tail = starter[: starter.index("[limits.")], starter[starter.index("[alerts]") :]
        head = re.sub(
            r'timezone = "UTC" +#.*', _line(f'timezone = "{self.zone}"', "for cron and reports"), head
        )
        rule = "" if self.is_once else "\n".join(self._rule()) + "\n\n"
        return f"{head}{limits}\n{rule}{tail}"

    def _symbol(self, coin: str) -> str:
        return f"{coin}{self.quote}".lower()

    @property
    def _spelled_amount(self) -> str:
        number = text.plain(self.amount)
        return f'"{number} {next(iter(self.weights))}"' if self.in_coins else number

    def _rule(self) -> Iterator[str]:
        coin, is_buy, is_basket = next(iter(self.weights)), self.side is Side.BUY, len(self.weights) > 1
        name = ("core" if is_buy else "exit") if is_basket else f"{self.side}-{coin.lower()}"
        yield f"[[{self.side}]]"
        yield _line(f'name = "{name}"', "the books are kept under this name")
        if is_basket:
            weights = (
                f"{self._symbol(each)} = {text.plain(weight)}" for each, weight in self.weights.items()
            )
            yield _line(f"weights = {{ {', '.join(weights)} }}", "each coin's share")
        else:
            yield f'symbol = "{self._symbol(coin)}"'
        unit = ("" if self.in_coins else f"{self.quote} ") + ("in all" if self.is_total else "each time")
        key = "total" if self.is_total else "amount"
        yield _line(f"{key} = {self._spelled_amount}", unit + ", fee included" * is_buy)
        if self.rhythm.every:
            yield _line(
                f'every = "{text.duration(self.rhythm.every, exact=True)}"', "the time from one to the next"
            )
        else:
            yield _line(
                f'cron = "{self.rhythm.cron}"',
                "minute, hour, day of the month (L is the last), month, weekday",
            )
        if self.start:
            yield f"start = {self.start.isoformat()}"
        if self.end:
            yield _line(f"end = {self.end.isoformat()}", "it stops as this day begins")
        yield from self._choices(coin, is_buy=is_buy, is_basket=is_basket)
        if not is_buy:
            yield from self._holding(coin)

    def _holding(self, coin: str) -> Iterator[str]:
        yield "\n# If pyca did not buy these coins, fill this in, so that it can tell what you gained."
        yield f'# [[holding]]\n# coin = "{coin}"'
        yield f"# amount = {text.plain(self.amount) if self.in_coins and self.is_total else 1}"
        yield _line("# cost = 1000", "of all of them, with fees")
        if self.quote != "USD":
            yield f'# currency = "{self.quote}"'
        yield "# acquired = 2021-05-01"

    def _choices(self, coin: str, *, is_buy: bool, is_basket: bool) -> Iterator[str]:
        """Those that were not asked for are commented out."""
        if self.spread:
            yield _line(
                f'spread = "{text.duration(self.spread, exact=True)}"', "each sum is paid out in parts"
            )
        elif (self.rhythm.every or gap_range(str(self.rhythm.cron))[0]) > DAY:
            yield _line('# spread = "1d"', "pay each sum out in equal parts, one a day")
        if self.rebalance or (is_basket and is_buy):
            why = "send new money to the coins that are under their share"
            yield _line(f"{'' if self.rebalance else '# '}rebalance = true", why)
        if has_rough_price(coin):
            price = rounded_up(Decimal(dollars(coin) / dollars(self.quote) * (2 if is_buy else 0.5)))
            bound = f"{{ {self._symbol(coin)} = {price} }}" if is_basket else price
            key, past = ("max_price", "above") if is_buy else ("min_price", "below")
            yield _line(f"# {key} = {bound}", f"wait while the price is {past} this")

    def _limits(self, now: float) -> Iterator[str]:
        price = self.price * _PRICE_ROOM if self.price else ONE
        config = self.config()
        flows = [
            Flow.of(Outlook.of(rules, config, now, {}), now, price, _PARTS_LISTED)
            for rules in config.groups.values()
        ]
        room = max(_ONE_OFF_ROOM, self.amount * price if self.is_once else ZERO)
        yield "# Ceilings over all rules, so that a typing mistake cannot cost much. Each leaves room for"
        yield f"# {text.money(room, self.quote)} of one-off trades, with `pyca buy` or `pyca sell`."
        if self.price:
            highest = text.price(price, self.quote)
            yield f"# They allow for a price of up to {highest}; past that, sales take longer."
        yield f"[limits.{self.quote}]"
        for key, window, span in (("per_day", DAY, "24 hours"), ("per_month", 30 * DAY, "30 days")):
            most = round(peak(flows, window).cash, 2)
            needs = f"; the plan can come to {text.money(most, self.quote)}" if flows else ""
            yield _line(f"{key} = {rounded_up(most + room, 3)}", f"in any {span}{needs}")


def _line(setting: str, comment: str) -> str:
    return f"{setting:<24}  # {comment}"
