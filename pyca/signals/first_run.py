"""Compiling the plugins' kernels side by side, the first time. In one process, numba compiles one at a time."""

import sys
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

from numba.core import event

from pyca.analytics.kernels.common.jit import thread_count
from pyca.analytics.kernels.samples import SAMPLES, call_samples
from pyca.signals.isolation import IsolatedCall

_TIME_LIMIT = 60


def deal(plugins: Collection[str], cores: int) -> list[list[str]]:
    """These plugins' samples, in at most a hand for each core, of about equal effort."""
    hands: list[list[str]] = [[] for _ in range(cores)]
    for name in sorted(SAMPLES, key=lambda name: -SAMPLES[name].effort):
        if any(plugin in plugins for plugin in SAMPLES[name].plugins):
            min(hands, key=lambda hand: sum(SAMPLES[each].effort for each in hand)).append(name)
    return [hand for hand in hands if hand]


class _OnFirstMiss(event.Listener):
    """The first kernel that is not in the cache starts the others' processes, and ends by waiting for them."""

    def __init__(self, calls: list[IsolatedCall], pool: ThreadPoolExecutor) -> None:
        self._calls, self._pool = calls, pool
        self._first: Any = None

    def on_start(self, started: Any) -> None:
        if self._first is None and started.data["dispatcher"].stats.cache_path:
            self._first = started.data["dispatcher"]
            self._running = [self._pool.submit(call.result, _TIME_LIMIT) for call in self._calls]

    def on_end(self, ended: Any) -> None:
        if ended.data["dispatcher"] is self._first and sys.exception() is None:
            wait(self._running)  # whatever one of them failed to compile, this process does


@contextmanager
def compiling_side_by_side(plugins: Collection[str]) -> Iterator[None]:
    hands = deal(plugins, thread_count())
    calls = [IsolatedCall(call_samples, hand) for hand in hands if len(hands) > 1]
    with ThreadPoolExecutor(len(hands) + 1) as pool:
        try:
            with event.install_listener("numba:compile", _OnFirstMiss(calls, pool)):
                yield
        finally:
            for call in calls:
                call.cancel()
