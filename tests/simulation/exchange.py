"""A practice exchange whose lookups lag, and which lets the referee see each order arrive."""

from dataclasses import replace

from pyca.exchange.paper.exchange import PaperExchange


class LaggingExchange(PaperExchange):
    """Writes answer truly. Reads come from a replica, which shows an order or a trade only after its lag."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.draw_lag = lambda: 0
        self.on_order = self.on_cancel = lambda report: None
        self.on_fill = lambda trade: None
        self.touched_at = {}  # when each order was last placed, filled or cancelled
        self._hidden_until = {}
        self._listed_until = {}

    def truth(self, order_id):
        return super().order_status(order_id)

    def truly_open(self):
        return super().open_orders()

    def true_trades(self, since):
        return super().trades(since)

    def submit(self, *arguments, **options):
        report = super().submit(*arguments, **options)
        if lag := self.draw_lag():
            self._hidden_until[report.order_id] = self.clock.now() + lag
        self.touched_at[report.order_id] = self.clock.now()
        self.on_order(report)
        return report

    def cancel(self, order_id):
        if report := self.truth(order_id):
            self.touched_at[order_id] = self.clock.now()
            self.on_cancel(report)
        return super().cancel(order_id)

    def cancel_by_exchange(self, order_id):
        self.touched_at[order_id] = self.clock.now()
        super().cancel(order_id)

    def fill(self, order_id, quantity=None):
        trade = super().fill(order_id, quantity)
        self.touched_at[order_id] = self.clock.now()
        self.on_fill(trade)
        if lag := self.draw_lag():
            until = self._hidden_until[trade.trade_id] = self.clock.now() + lag
            self._listed_until[order_id] = max(until, self._listed_until.get(order_id, 0))
        return trade

    def _shows(self, identifier):
        return self._hidden_until.get(identifier, 0) <= self.clock.now()

    def _as_seen(self, report):
        return replace(report, trades=tuple(trade for trade in report.trades if self._shows(trade.trade_id)))

    def order_status(self, order_id):
        report = self.truth(order_id)
        return self._as_seen(report) if report and self._shows(order_id) else None

    def find_orders(self, client_id):
        return [
            self._as_seen(report) for report in super().find_orders(client_id) if self._shows(report.order_id)
        ]

    def open_orders(self):
        now = self.clock.now()
        self._listed_until = {
            order_id: until for order_id, until in self._listed_until.items() if until > now
        }
        reports = {report.order_id: report for report in self.truly_open()}
        for order_id in self._listed_until:
            seen = self._as_seen(self.truth(order_id))
            executed = sum(trade.quantity for trade in seen.trades) or seen.executed * 0
            reports[order_id] = replace(seen, is_live=True, is_cancelled=False, executed=executed, trades=())
        return [report for report in reports.values() if self._shows(report.order_id)]

    def trades(self, since, symbols=()):
        return (trade for trade in super().trades(since) if self._shows(trade.trade_id))
