"""Prices that wander, the fills that they bring, and signals."""

import math
from collections import defaultdict, deque
from decimal import Decimal

from pyca.exchange.paper.feed import quote_at
from pyca.model import DAY, Signals
from tests.simulation.configs import PRICES


class Market:
    def __init__(self, sim):
        self.sim = sim
        self.listings = dict(sim.exchange.markets)  # as they are when nothing is wrong
        self.prices, self.highest, self.lowest = dict(PRICES), dict(PRICES), dict(PRICES)
        self.frozen_signals = None
        self._quotes = defaultdict(lambda: deque(maxlen=400))
        self._priced_at = sim.time.now()

    def move(self):
        sim, random = self.sim, self.sim.random
        spread = 0.03 * math.sqrt((sim.time.now() - self._priced_at) / DAY)
        self._priced_at = sim.time.now()
        for symbol in sim.owner.symbols:
            self.prices[symbol] *= math.exp(random.gauss(0, spread))
            self.show_price(symbol, self.prices[symbol])
        for order in sim.referee.record.live():
            if sim.is_calm:
                sim.exchange.fill(order.order_id)
            elif random.random() < sim.luck.fill_rate:
                self.fill_some(order)
        values = {
            "regimes.trend": random.choice(["falling", "sideways", "rising"]),
            "stats.zscore": random.gauss(0, 1),
            "levels.below": random.uniform(0, 0.15),
        }
        sim.signals = self.frozen_signals or Signals(values, sim.time.now())

    def show_price(self, symbol, price):
        self.highest[symbol] = max(self.highest[symbol], price)
        self.lowest[symbol] = min(self.lowest[symbol], price)
        market = self.sim.exchange.markets.get(symbol, self.listings[symbol])
        self.show(symbol, quote_at(price, market.price_step))

    def show(self, symbol, quote):
        self.sim.exchange.set_quote(symbol, quote)
        self._quotes[symbol].append((self.sim.time.now(), quote))

    def bests_since(self, symbol, side, moment):
        """None for a quote that is dead."""
        for time, quote in reversed(self._quotes[symbol]):
            yield quote.best(side)
            if time <= moment:
                return

    def dearest_minimum(self, symbol, in_coins):
        """The most that the smallest order has cost, with room for a fee and a premium."""
        quantity, cost = self.listings[symbol].quantity_min, self.listings[symbol].cost_min * Decimal("1.2")
        if in_coins:
            return max(quantity, cost / Decimal(f"{self.lowest[symbol]:.6g}"))
        return max(quantity * Decimal(f"{self.highest[symbol] * 1.2:.6g}"), cost)

    def fill_some(self, order):
        sim, step = self.sim, self.listings[order.symbol].quantity_step
        part = (order.quantity - order.executed) * Decimal(sim.random.randrange(1, 100)) / 100 // step * step
        is_partial = part > 0 and sim.random.random() < 0.3
        sim.exchange.fill(order.order_id, part if is_partial else None)
        if is_partial:
            sim.count("partial_fill", order.client_id)
