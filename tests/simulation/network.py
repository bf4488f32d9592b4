"""The way from the engine to the exchange, and the faults that are drawn on it."""

from functools import partial
from urllib.parse import urlsplit

from pyca.clock import VirtualClock
from pyca.exchange.http import Reply

_LATENCY = 0.05


class Network:
    """A Transport."""

    def __init__(self, sim):
        self.sim = sim
        # Of the request that the exchange is handling: when it was sent, and on what terms.
        self.landing = None
        self.meddlers = {}  # by the start of a path
        self._drawn = []  # the next request's fault, if `is_clear` has drawn it already

    def _draw(self, path):
        sim = self.sim
        sim.pass_time(_LATENCY)
        if sim.down and path.startswith(sim.down):
            sim.referee.causes.witness("fault")
            return _maintenance
        rate = sim.luck.write_rate if path in sim.dialect.writes else sim.luck.request_rate
        if sim.is_calm or not sim.luck.request_faults or sim.random.random() >= rate:
            return None
        fault = sim.random.choice(sim.luck.request_faults)
        sim.note(fault.__name__, path)
        return fault

    def is_clear(self, path):
        """Whether this request meets no fault. If it does, it must now be sent."""
        self._drawn = [fault] if (fault := self._draw(path)) else []
        return not fault

    def __call__(self, method, url, *rest, **options):
        sim = self.sim
        path = urlsplit(url).path
        fault = self._drawn.pop() if self._drawn else self._draw(path)
        if sim.is_odd():
            sim.referee.causes.witness("fault")
        sent_at, edition = sim.time.now(), sim.referee.intent.edition

        def send(is_overdue=False):
            self.landing = (sent_at, edition, is_overdue)
            answer = partial(sim.api, method, url, *rest, **options)
            for start, meddler in self.meddlers.items():
                if f"{path}/".startswith(f"{start}/"):
                    answer = partial(meddler, sim, answer)
            return answer()

        return fault(sim, send) if fault else send()

    def land_later(self, send, seconds, is_overdue=False):
        api, time = self.sim.api, self.sim.time
        sent_at = time.now()

        def land():
            # It was held up after its nonce had been accepted.
            nonces, api.last_nonces = api.last_nonces, {}
            api.clock = VirtualClock(sent_at)
            send(is_overdue)
            api.last_nonces, api.clock = nonces, time

        self.sim.later(seconds, land)


def _maintenance(sim, send):
    return Reply(503, {}, b"<html>Down for maintenance</html>")
