"""Running a grid's settings beside their plain twins: by the kernel where it can, else by the engine."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyca.analytics.kernels.common.arrays import Array, to_host
from pyca.backtest import tape as tapes
from pyca.backtest.comparison import granted_over_time
from pyca.backtest.encoding import Encoding, Numbers
from pyca.backtest.grid import Grid, Index
from pyca.backtest.on_gpu import OnGpu
from pyca.backtest.replay import Progress, no_progress, replay
from pyca.backtest.scoring import Digest, Spans
from pyca.backtest.study import Study
from pyca.backtest.tape import (
    AT_CLOSE,
    COINS,
    GRANTED,
    GROSS,
    GROSS_SECONDS,
    TALLY_WIDTH,
    Floats,
    Records,
    Tape,
)
from pyca.config.rules import Rule
from pyca.signals.running import pick_device

if TYPE_CHECKING:
    from pyca.backtest.on_cpu import OnCpu

_SCHEDULE_KEYS = (("every",), ("jitter",))
_KEPT_TAPES = 32
_OTHER_BYTES = 2048  # a setting takes about this much besides its tallies and rings


class Swept(NamedTuple):
    """Tallies are by setting, tuned rule, period and field."""

    tallies: Floats
    twins: Floats
    competes: NDArray[np.bool_]  # it may have met another rule at a limit, which the kernel does not see


class _Tallied(NamedTuple):
    tallies: Array  # on the device, by row, period and field
    rows: Numbers  # by setting, tuned rule, and setting or twin
    competes: NDArray[np.bool_]


class _Run(NamedTuple):
    """The settings that give a rule one schedule, and so can be swept together."""

    rule: str
    schedule: Index
    places: Numbers  # in the chunk
    encoding: Encoding
    twins: Numbers
    twin_of: Numbers


def against_twins(tallies: Floats, twins: Floats) -> Floats:
    """What was traded beyond the twin, beside what was granted."""
    differences: Floats = tallies - twins
    differences[..., GRANTED] = tallies[..., GRANTED]
    return differences


@dataclass(eq=False)
class Search:
    """It is sent whole to a cluster's workers, which build its arrays for themselves."""

    study: Study
    grid: Grid
    period_ends: Sequence[int]
    device: str = "cpu"  # "auto" is any GPU that is there
    spans: Spans | None = None
    _known: dict[tuple[object, ...], Any] = field(default_factory=dict, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_known": {}}

    def index(self, number: int) -> Index:
        return tuple(map(int, np.unravel_index(number, self.grid.shape)))

    def rule(self, name: str, index: Index) -> Rule:
        if name in self.grid.rule_names:
            return self.study.fitted(self.grid.rule(name, index))
        return next(rule for rule in self.study.config.rules if rule.name == name)

    def study_at(self, index: Index) -> Study:
        return self.study.with_rules(self.rule(rule.name, index) for rule in self.study.config.rules)

    @property
    def tuned(self) -> list[Rule]:
        rules = {rule.name: rule for rule in self.study.config.rules}
        return [rules[name] for name in self.grid.rule_names]

    def _pool(self, rule: Rule) -> tuple[str, str]:
        return rule.side, self.study.markets[rule.symbol].quote

    def _rivals(self) -> list[Rule]:
        """The tuned rules, and those that count against the same limits."""
        pools = set(map(self._pool, self.tuned))
        return [rule for rule in self.study.config.rules if self._pool(rule) in pools]

    def why_unmodelled(self) -> str | None:
        rules = (*map(self.study.fitted, self.grid.variants), *self._rivals())
        return next(filter(None, (tapes.why_unmodelled(self.study, rule) for rule in rules)), None)

    # The kernel.

    def sweep(self, numbers: Numbers) -> Swept:
        """The tallies themselves, for a few settings."""
        kernels = self._kernels()
        with kernels.running():
            tallies, rows, competes = self._tally(kernels, numbers)
            on_host = to_host(tallies)
        return Swept(on_host[rows[..., 0]], on_host[rows[..., 1]], competes)

    def digest(self, numbers: Numbers) -> Digest:
        """Sweep and score these settings, in chunks that fit the device. Those that compete do not count."""
        assert self.spans is not None
        kernels, whole = self._kernels(), Digest.blank(self.spans, len(numbers))
        ring = kernels.ring_bytes(max(tapes.ring_size(self.study, rule) for rule in self.tuned))
        each = 2 * (ring + len(self.tuned) * len(self.period_ends) * TALLY_WIDTH * 8) + _OTHER_BYTES
        with kernels.running():
            size = max(kernels.room() // each, 1)
            for first in range(0, len(numbers), size):
                part = slice(first, first + size)
                tallies, rows, competes = self._tally(kernels, numbers[part])
                whole.take_in(part, kernels.digest(self.spans, tallies, rows, ~competes))
                del tallies  # before the next chunk's are made
        return whole

    def digest_of(self, tallies: Floats, twins: Floats) -> Digest:
        """Score what the engine ran. Both are by setting, tuned rule, period and field."""
        from pyca.backtest.scoring_cpu import digest

        assert self.spans is not None
        both = np.stack([tallies, twins], axis=2)
        rows = np.arange(math.prod(both.shape[:3])).reshape(both.shape[:3])
        return digest(self.spans, both.reshape(-1, *both.shape[3:]), rows, np.ones(len(rows), bool))

    def _kernels(self) -> "OnGpu | OnCpu":
        if gpu := pick_device(self.device).gpu:
            return OnGpu(gpu.index)
        from pyca.backtest.on_cpu import OnCpu

        return OnCpu()

    def _tally(self, kernels: "OnGpu | OnCpu", numbers: Numbers) -> _Tallied:
        names = self.grid.rule_names
        runs = [run for name in names for run in self._runs(name, numbers)]
        tallies = kernels.new_tallies(
            sum(len(run.places) + len(run.twins) for run in runs), len(self.period_ends)
        )
        rows, peaks = np.empty((len(numbers), len(names), 2), np.int64), np.empty((len(tallies), 2))
        first = 0
        for run in runs:
            first_twin = first + len(run.places)
            part, tape = slice(first, first_twin + len(run.twins)), self.tape(run.rule, run.schedule)
            peaks[part] = kernels.sweep(tape, run.encoding, numbers[run.places], run.twins, tallies[part])
            rows[run.places, names.index(run.rule), 0] = np.arange(first, first_twin)
            rows[run.places, names.index(run.rule), 1] = first_twin + run.twin_of
            first = part.stop

        pools: dict[tuple[str, str], list[Rule]] = {}
        for rule in self._rivals():
            pools.setdefault(self._pool(rule), []).append(rule)
        competes = np.zeros(len(numbers), bool)
        for (_, quote), rules in pools.items():
            if len(rules) > 1 and (limit := self.study.config.limits.get(quote)):
                taken = (
                    peaks[rows[:, names.index(rule.name)]]
                    if rule.name in names
                    else self._peaks(kernels, rule.name)
                    for rule in rules
                )
                room = np.array([float(each or np.inf) for each in (limit.per_day, limit.per_month)])
                competes |= (sum(taken, np.zeros(2)) > room).any(axis=(1, 2))
        return _Tallied(tallies, rows, competes)

    def _peaks(self, kernels: "OnGpu | OnCpu", name: str) -> Floats:
        """The most that a rule which is not tuned takes of each limit, and the most that its twin does."""
        if ("peaks", name) not in self._known:
            (run,) = self._runs(name, np.zeros(1, np.int64))
            unused, tape = kernels.new_tallies(2, len(self.period_ends)), self.tape(name, run.schedule)
            self._known["peaks", name] = kernels.sweep(tape, run.encoding, run.twins, run.twins, unused)
        peaks: Floats = self._known["peaks", name]
        return peaks

    def _runs(self, name: str, numbers: Numbers) -> Iterator[_Run]:
        schedules = np.zeros_like(numbers)
        for axis, stride in zip(self.grid.axes, self._strides(), strict=True):
            if axis.rule == name and axis.path in _SCHEDULE_KEYS:
                schedules += numbers // stride % len(axis.values) * stride
        for number in np.unique(schedules):
            places, schedule = np.flatnonzero(schedules == number), self.index(number)
            encoding = self.encoding(name, schedule, numbers[places])
            _, firsts, twin_of = np.unique(encoding.twin_numbers(numbers[places]), True, True)
            yield _Run(name, schedule, places, encoding, numbers[places[firsts]], twin_of)

    def _strides(self) -> list[int]:
        return [math.prod(self.grid.shape[number + 1 :]) for number in range(len(self.grid.axes))]

    def encoding(self, name: str, schedule: Index, numbers: Numbers) -> Encoding:
        """For these settings, which share a schedule. Each axis is encoded value by value."""
        base = self._encoded(name, schedule)
        table = np.tile(base, (max(self.grid.shape), 1))
        strides, lengths = np.ones((2, len(base)), np.int64)
        for number, (axis, stride) in enumerate(zip(self.grid.axes, self._strides(), strict=True)):
            if axis.rule == name and axis.path not in _SCHEDULE_KEYS:
                used = np.flatnonzero(np.bincount(numbers // stride % len(axis.values)))
                indices = ((*schedule[:number], int(at), *schedule[number + 1 :]) for at in used)
                variants = np.stack([self._encoded(name, index) for index in indices])
                columns = np.flatnonzero((variants != base).any(axis=0))
                table[used[:, None], columns] = variants[:, columns]
                strides[columns], lengths[columns] = stride, len(axis.values)
        return Encoding(
            table, strides, lengths, max(int(self.tape(name, schedule).segments["slots"].sum()), 1)
        )

    def _encoded(self, name: str, index: Index) -> Floats:
        if ("row", name, index) not in self._known:
            rule = self.rule(name, index)
            self._known["row", name, index] = tapes.encode(self.study, rule, self._market(rule)[0])
        row: Floats = self._known["row", name, index]
        return row

    def tape(self, name: str, schedule: Index) -> Tape:
        # Those of the last few schedules are kept. Each is read once, as a worker's threads share them.
        kept: dict[Index, Tape] = self._known.get(("tapes", name), {})
        if (tape := kept.get(schedule)) is None:
            rule = self.rule(name, schedule)
            _, candles, signals = self._market(rule)
            segments = tapes.segment_records(self.study, rule, self.period_ends)
            tape = Tape(candles, signals, segments, len(self.period_ends), tapes.ring_size(self.study, rule))
            self._known["tapes", name] = dict([*kept.items(), (schedule, tape)][-_KEPT_TAPES:])
        return tape

    def _market(self, rule: Rule) -> tuple[list[str], Records, Floats]:
        if ("market", rule.name) not in self._known:
            rules = [rule, *(each for each in self.grid.variants if each.name == rule.name)]
            names = sorted({name for each in rules for name in each.signals})
            with_moves = any(each.max_move is not None for each in rules)
            candles = tapes.candle_records(self.study, rule, with_moves=with_moves)
            self._known["market", rule.name] = (
                names,
                candles,
                tapes.signal_values(self.study, rule.symbol, names),
            )
        market: tuple[list[str], Records, Floats] = self._known["market", rule.name]
        return market

    # The engine.

    def replay_both(self, number: int) -> tuple[Floats, Floats]:
        """One setting with the whole config around it: its tallies and its twin's, by tuned rule, period and field."""
        study, twins = self.study_at(self.index(number)), self._replay_twin(number)
        return twins if study.twin().config.rules == study.config.rules else self._replayed(study), twins

    def _replay_twin(self, number: int) -> Floats:
        twin = self.study_at(self.index(number)).twin()
        key = ("twin", twin.config.rules)
        if key not in self._known:
            self._known[key] = self._replayed(twin)
        tallies: Floats = self._known[key]
        return tallies

    def replay_apart(self, number: int, progress: Progress = no_progress, until: float = math.inf) -> Floats:
        """The tallies of a setting that competes for no limit, beside only the rules that it could cross."""
        tuned = {(rule.symbol, rule.side) for rule in self.tuned}
        names = [
            rule.name
            for rule in self.study.config.rules
            if rule.name in self.grid.rule_names
            or any(symbol in rule.weights and rule.side is not side for symbol, side in tuned)
        ]
        index = self.index(number)
        return self._replayed(
            self.study.with_rules(self.rule(name, index) for name in names), progress, until
        )

    def _replayed(self, study: Study, progress: Progress = no_progress, until: float = math.inf) -> Floats:
        run = replay(study, progress, until=until)
        rules = {rule.name: rule for rule in study.config.rules}
        tallies = np.zeros((len(self.grid.rule_names), len(self.period_ends), TALLY_WIDTH))
        for tally, name in zip(tallies, self.grid.rule_names, strict=True):
            times, amounts = np.array(granted_over_time(rules[name], run, study.start), float).T
            np.add.at(tally[:, GRANTED], tapes.period_of(times, self.period_ends), amounts)
            fills = [(fill.time, fill.price, fill.quantity) for fill in run.fills_of(name)]
            times, prices, coins = np.array(fills, float).reshape(-1, 3).T
            closes = np.rint(times)
            periods = tapes.period_of(closes - study.interval, self.period_ends)
            seconds_left = np.asarray(self.period_ends)[periods] - closes
            candles = study.candles[rules[name].symbol]
            at_close = candles.close[np.searchsorted(candles.time, times) - 1]
            per_coin = {COINS: 1, GROSS: prices, GROSS_SECONDS: prices * seconds_left, AT_CLOSE: at_close}
            for column, values in per_coin.items():
                np.add.at(tally[:, column], periods, coins * values)
        return tallies
