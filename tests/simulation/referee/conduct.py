"""P3, P5 and the owner's commands: each order is judged as it reaches the exchange."""

from pyca.model import DAY, Side
from tests.simulation.referee.record import SKEW, require


class Conduct:
    def __init__(self, world, intent, record):
        self.world = world
        self.exchange = world.exchange
        self.intent = intent
        self.record = record

    def check_cancel(self, report):
        require(report.order_id in self.record.placements, "P5", f"pyca cancelled the owner's {report}")

    def check_order(self, report, placement, edition):
        require(self.exchange.option_of(report.order_id) == "maker-or-cancel", "P3", "an order could take")
        is_crossed = report.reason == "SelfCrossPrevented"
        require(not is_crossed or self._could_not_know(report), "P3", "pyca crossed itself")
        self._check_time(placement)
        self._check_terms(report, placement)
        if report.is_live and not placement.is_overdue:
            mine = [each for each in self._timely(self.record.live()) if each.symbol == report.symbol]
            working = sum(self.record.of(each).rule == placement.rule for each in mine)
            require(working == 1, "P1", f"{placement.rule} has {working} orders working at once")
            self._check_limits(report, edition)
            self._check_keep(report, placement, edition)

    def check_resting(self, undisturbed_since):
        """An order does not outlast a pause or a correction, once pyca has had the chance to cancel it."""
        for order in self._timely(self.record.live()):
            placement = self.record.of(order)
            rule, now = placement.rule, self.world.time.now()
            if placement.sent_at > undisturbed_since or placement.outlived_its_ledger:
                continue
            is_paused = self.intent.was_paused_throughout(rule, placement.symbol, undisturbed_since, now)
            require(not is_paused, "edits", f"{rule} is paused, and {order} still rests")
            # A slot that was missed across an edit gets the lesser amount, so earlier terms count too.
            granted_since = placement.slot - placement.terms.timetable.period - 3 * DAY
            granted_at = min(
                each.amount for each in self.intent.between(rule, granted_since, placement.sent_at)
            )
            is_corrected = all(
                each.amount < granted_at for each in self.intent.between(rule, undisturbed_since)
            )
            require(not is_corrected, "edits", f"{rule} was corrected, and {order} still rests")

    def _check_time(self, placement):
        rule, sent_at = placement.rule, placement.sent_at
        require(
            placement.slot <= sent_at + SKEW, "P1", f"{rule} traded {placement.slot - sent_at:.0f}s early"
        )
        require(placement.terms.start <= sent_at + SKEW, "P1", f"{rule} traded before its start")
        require(sent_at < placement.terms.end + 60, "P1", f"{rule} traded after its end")
        require(placement.terms.enabled, "edits", f"{rule} traded while disabled")
        is_paused = self.intent.was_paused_throughout(rule, placement.symbol, sent_at - 60, sent_at)
        require(not is_paused, "edits", f"{rule} traded while paused")

    def _check_terms(self, report, placement):
        terms, sign = placement.terms, report.side.sign
        require(report.symbol in terms.weights, "edits", f"{placement.rule} traded {report.symbol}")
        bound = terms.bounds.get(report.symbol)
        require(not bound or sign * (report.price - bound) <= 0, "P3", f"{report} passes its bound")
        require(self.record.size(report) <= terms.max_order, "P3", f"{report} is over max_order")
        if terms.discount is not None and not self._has_opposite(report):
            distances = [*(terms.discount / step for step in range(1, terms.steps)), 0]
            step = 10 * self.world.market.listings[report.symbol].price_step
            bests = self.world.market.bests_since(report.symbol, report.side, placement.sent_at - 60)
            ladder = (best * (1 - sign * distance) for best in filter(None, bests) for distance in distances)
            on_ladder = any(0 <= sign * (price - report.price) < step for price in ladder)
            require(on_ladder, "P3", f"{report} is on no step of its ladder")

    def _has_opposite(self, report):
        return any(
            report.symbol in terms.weights and terms.side is not report.side
            for versions in self.intent.versions.values()
            for terms in versions
        )

    def _could_not_know(self, report):
        opposite = [
            each
            for each in self.exchange.truly_open()
            if each.symbol == report.symbol and each.side != report.side
        ]
        return self.record.any_overdue or any(
            each.order_id not in self.record.placements or self.record.of(each).is_forgotten
            for each in opposite
        )

    def _timely(self, records):
        return [each for each in records if not self.record.of(each).is_overdue]

    def _check_limits(self, report, edition):
        record, listings = self.record, self.world.market.listings
        currency = listings[report.symbol].quote

        def counted(records):
            return [
                each
                for each in self._timely(records)
                if each.side is report.side
                and listings[each.symbol].quote == currency
                and not record.of(each).is_forgotten
            ]

        for key, window in (("per_day", DAY), ("per_month", 30 * DAY)):
            if (most := edition.limits[currency].get(key, 100_000)) < 100_000:
                trades = counted(record.trades(self.world.time.now() - window + 2))
                used = sum(record.cash_of(trade) for trade in trades if not trade.is_reversed) + sum(
                    record.cash_for(order, order.quantity - order.executed)
                    for order in counted(record.live())
                )
                require(used <= most, "P3", f"{used} is over the {key} limit of {most}")

    def _check_keep(self, report, placement, edition):
        is_prompt = placement.sent_at == self.world.time.now() and not self.record.any_overdue
        if report.symbol == "ethusd" and report.side is Side.SELL and is_prompt:
            listed = (terms for rule, terms in edition.terms.items() if rule not in self.world.owner.removed)
            keep = max(terms.keep for terms in listed)
            require(self.exchange.balances()["ETH"] >= keep, "P3", "a sell broke `keep`")
