"""`doctor --test-order`: one real order that cannot be expected to fill, found in every way, and cancelled."""

import signal
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from random import SystemRandom

from pyca import text
from pyca.clock import Clock
from pyca.exchange import MAX_CLOCK_SKEW, Exchange, ExchangeError, OutcomeUnknown, Refused, RetryLater
from pyca.exchange.venue import Venue
from pyca.model import ZERO, Market, OrderReport, OrderRequest, Side, UnreadableRow
from pyca.rules import ladder
from pyca.setup.doctor.findings import REPORT_IT, Finding

NAME = "test order"
Consent = Callable[[str], bool]  # is told what would be done

_SHARE_OF_PRICE = Decimal("0.5")
_LONGEST_PAUSE = 8  # seconds
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


def try_an_order(
    client: Exchange, venue: Venue, clock: Clock, market: Market, symbols: Collection[str], consent: Consent
) -> list[Finding]:
    """A list, not a generator: nothing that the caller does may come between the order and its cancel."""
    quote = client.quote(market.symbol)
    bid = quote.best(Side.BUY) or ZERO
    # The lower of the two, in case one is absurd.
    price = ladder.round_down(min(bid, quote.last or bid) * _SHARE_OF_PRICE, market.price_step)
    if price <= 0:
        cause = f"{market.symbol} has no price to stay well under, so nothing was placed"
        return [Finding(NAME, "fail", cause, "try again later")]
    client_id = venue.client_ids.new_test(SystemRandom())
    request = OrderRequest(client_id, market.symbol, Side.BUY, price, ladder.smallest_quantity(market, price))
    terms = f"a buy of {text.money(request.quantity, market.base)} at {text.price(price, market.quote)}"
    if not consent(
        f"The test order is {terms}, half the market's price, on {venue.url}. It should not fill, and is "
        f"cancelled at once. If it did fill, it would cost {text.money(price * request.quantity, market.quote)} "
        f"and a fee. If {venue.name} is slow to answer, pyca keeps asking for {text.duration(venue.settle_time)} "
        "at each step; Ctrl-C goes straight to the cancel."
    ):
        return [Finding(NAME, "skip", "you said no, so nothing was placed")]
    return _Trial(client, venue, clock, request, terms, symbols).run()


class _Trial:
    def __init__(
        self,
        client: Exchange,
        venue: Venue,
        clock: Clock,
        request: OrderRequest,
        terms: str,
        symbols: Collection[str],
    ) -> None:
        self._client = client
        self._venue = venue
        self._clock = clock
        self._request = request
        self._terms = terms
        self._symbols = symbols
        self._began = clock.now()
        self._order: OrderReport | None = None  # None if the placement gave no receipt
        self._is_stopped = self._was_refused = False
        self._findings: list[Finding] = []

    def run(self) -> list[Finding]:
        with self._stops_deferred():
            try:
                self._place()
                self._look_up()
            finally:
                if not self._was_refused:
                    self._cancel()
        return self._findings

    @contextmanager
    def _stops_deferred(self) -> Iterator[None]:
        """An exception in mid-request would lose the order's id, or its cancel."""

        def note(number: int, frame: object) -> None:
            self._is_stopped = True

        before = {number: signal.signal(number, note) for number in _STOP_SIGNALS}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _passed(self, detail: str) -> None:
        self._findings.append(Finding(NAME, "ok", detail))

    def _failed(self, detail: str, fix: str = REPORT_IT) -> None:
        self._findings.append(Finding(NAME, "fail", detail, fix))

    def _tries(self) -> Iterator[None]:
        """At least two, and the last begins after `settle_time`, the longest that lookups may lag."""
        deadline, pause = self._clock.monotonic() + self._venue.settle_time, 0.5
        yield
        while True:
            self._clock.sleep(max(min(pause, deadline - self._clock.monotonic()), 0))
            is_last, pause = self._clock.monotonic() >= deadline, min(pause * 2, _LONGEST_PAUSE)
            yield
            if is_last:
                return

    def _place(self) -> None:
        try:
            self._order = self._client.place(self._request)
        except OutcomeUnknown as error:
            self._failed(f"placing {self._terms} got no clear answer: {error}")
        except (Refused, RetryLater) as error:
            self._was_refused = True
            self._failed(f"nothing was placed: {error.cause}", error.fix or "mend that, and try again")
        else:
            if self._order.is_live:
                self._passed(f"placed {self._terms}, as order {self._order.order_id}")
            else:
                self._failed(
                    f"{self._venue.name} ended it at once ({self._order.reason or 'no reason given'})"
                )

    def _look_up(self) -> None:
        if not (self._order and self._order.is_live):
            return
        client, order_id = self._client, self._order.order_id
        lookups: dict[str, Callable[[], Collection[OrderReport | UnreadableRow | None]]] = {
            "by its order id": lambda: [client.order_status(order_id)],
            "by its client id": lambda: client.find_orders(self._request.client_id),
            "among the open orders": client.open_orders,
        }
        problems: dict[str, str | None] = dict.fromkeys(lookups, "you stopped the test")
        for _ in self._tries():
            for way, lookup in lookups.items():
                if problems[way] and not self._is_stopped:
                    problems[way] = self._problem_with(lookup, order_id)
            if self._is_stopped or not any(problems.values()):
                break
        if found := [way for way, problem in problems.items() if not problem]:
            self._passed(f"found it {', and '.join(found)}")
        if self._is_stopped:
            self._failed("you stopped the test", "run it again")
            return
        for way, problem in problems.items():
            if problem:
                self._failed(f"it was not found {way}: {problem}")

    def _problem_with(
        self, lookup: Callable[[], Collection[OrderReport | UnreadableRow | None]], order_id: str
    ) -> str | None:
        try:
            row = next((row for row in lookup() if row and row.order_id == order_id), None)
        except ExchangeError as error:
            return str(error)
        if isinstance(row, UnreadableRow):
            return row.cause
        if row is None:
            return f"{self._venue.name} did not show it within {text.duration(self._venue.settle_time)}"
        return None if row.client_id == self._request.client_id else "it came back without its client id"

    def _cancel(self) -> None:
        name, order = self._venue.name, self._order
        try:
            order = order or self._found_after_doubt()
            if order is None:
                self._passed(f"{name} shows no such order, so there is nothing to cancel")
                return
            order = self._ended(order)
        except ExchangeError as error:
            which = f"order {order.order_id}" if order else f"client id {self._request.client_id}"
            self._failed(
                f"the cancel is NOT confirmed, so {self._terms} may still be open ({which}): {error}",
                f"look at your open orders on {name}'s site, and cancel it there",
            )
            return
        if order.executed:
            self._failed(
                f"order {order.order_id} bought {text.plain(order.executed)} before it ended",
                "nothing is left open; the coins are yours, and no rule counts them",
            )
            return
        self._passed(f"order {order.order_id} is cancelled, and nothing was bought")
        self._confirm(order)

    def _found_after_doubt(self) -> OrderReport | None:
        """None only if both lookups still answer that it is not there, once it has had time to show."""
        failure = None
        for _ in self._tries():
            failure = None
            for lookup in (
                self._client.open_orders,
                lambda: self._client.find_orders(self._request.client_id),
            ):
                try:
                    rows = [row for row in lookup() if row.client_id == self._request.client_id]
                except ExchangeError as error:
                    failure = error
                    continue
                for row in rows:
                    if isinstance(row, UnreadableRow):
                        failure = RetryLater(row.cause)
                    elif row.is_live or row.executed:  # a refused order can leave a dead record
                        return row
        if failure:
            raise failure
        return None

    def _ended(self, order: OrderReport) -> OrderReport:
        failure: ExchangeError = RetryLater(f"{self._venue.name} still shows it as open")
        for _ in self._tries():
            try:
                order = self._client.cancel(order.order_id) if order.is_live else order
            except ExchangeError as error:
                failure = error
                with suppress(ExchangeError):
                    order = self._client.order_status(order.order_id) or order
            if not order.is_live:
                return order
        raise failure

    def _confirm(self, order: OrderReport) -> None:
        """A run believes the lookups, so they have to agree with the cancel's answer."""
        problem = None
        for _ in self._tries():
            try:
                problem = self._disagreement(order.order_id)
            except ExchangeError as error:
                problem = f"a lookup then failed: {error}"
            if not problem or self._is_stopped:
                break
        if problem:
            fix = f"check on {self._venue.name}'s site that it is gone, then {REPORT_IT}"
            self._failed(f"{self._venue.name} said that it was cancelled, but {problem}", fix)

    def _disagreement(self, order_id: str) -> str | None:
        status = self._client.order_status(order_id)
        if (status and status.is_live) or any(row.order_id == order_id for row in self._client.open_orders()):
            return "still shows it as open"
        if any(
            row.order_id == order_id
            for row in self._client.trades(self._began - MAX_CLOCK_SKEW, self._symbols)
        ):
            return "lists a trade of it"
        return None
