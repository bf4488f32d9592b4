"""A chunk of a search on the CPU. Importing this loads numba."""

from contextlib import AbstractContextManager, nullcontext

import numpy as np

from pyca.backtest import scoring_cpu, sweep_cpu
from pyca.backtest.encoding import Encoding, Numbers
from pyca.backtest.tape import TALLY_WIDTH, Floats, Tape

_MOST_BYTES = 32 << 20


class OnCpu:
    digest = staticmethod(scoring_cpu.digest)

    def running(self) -> AbstractContextManager[None]:
        return nullcontext()

    def room(self) -> int:
        """The bytes that a chunk may take."""
        return _MOST_BYTES

    def ring_bytes(self, ring_size: int) -> int:
        """For each setting. Here a thread's settings use one ring in turn."""
        return 0

    def new_tallies(self, rows: int, periods: int) -> Floats:
        return np.empty((rows, periods, TALLY_WIDTH))

    def sweep(
        self, tape: Tape, encoding: Encoding, numbers: Numbers, twins: Numbers, tallies: Floats
    ) -> Floats:
        """Fill in the settings' tallies and then the twins', and return their peaks."""
        ours = sweep_cpu.sweep(tape, *encoding.settings(numbers), tallies[: len(numbers)])
        return np.concatenate([ours, sweep_cpu.sweep(tape, *encoding.twins(twins), tallies[len(numbers) :])])
