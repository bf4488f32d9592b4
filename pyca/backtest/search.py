"""Running a grid's settings beside their plain twins: by the kernel where it can, else by the engine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyca.backtest import tape as tapes
from pyca.backtest.comparison import granted_over_time
from pyca.backtest.grid import Grid, Index
from pyca.backtest.replay import Progress, no_progress, replay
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

Numbers = NDArray[np.int64]  # settings, by their place in the flattened grid

_SCHEDULE_KEYS = (("every",), ("jitter",))


class Swept(NamedTuple):
    """Tallies are by setting, tuned rule, period and field."""

    tallies: Floats
    twins: Floats
    competes: NDArray[np.bool_]  # it may have met another rule at a limit, which the kernel does not see


class Compared(NamedTuple):
    differences: Floats  # by setting, tuned rule, period and field
    twin_sums: Floats  # by setting, tuned rule and field
    competes: NDArray[np.bool_]


def run_kernel(tape: Tape, terms: Records, tilts: Floats, device: str) -> tuple[Floats, Floats]:
    if device == "cpu":
        from pyca.backtest import sweep_cpu  # it loads numba

        return sweep_cpu.sweep(tape, terms, tilts)
    from pyca.backtest import sweep_gpu

    gpu = pick_device(device, len(terms) * len(tape.candles)).gpu
    return sweep_gpu.sweep(tape, terms, tilts, gpu.index) if gpu else run_kernel(tape, terms, tilts, "cpu")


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
    device: str = "cpu"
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
        shape = (len(numbers), len(self.grid.rule_names), len(self.period_ends), TALLY_WIDTH)
        tallies, twins = np.empty(shape), np.empty(shape)
        peaks: dict[tuple[str, str], list[Floats]] = {}
        for rule in self._rivals():
            if rule.name in self.grid.rule_names:
                place = self.grid.rule_names.index(rule.name)
                taken = self._sweep_rule(rule.name, numbers, tallies[:, place], twins[:, place])
            else:
                if ("peaks", rule.name) not in self._known:
                    unused = np.empty((1, *shape[2:]))
                    self._known["peaks", rule.name] = self._sweep_rule(rule.name, numbers[:1], unused, unused)
                taken = self._known["peaks", rule.name]
            peaks.setdefault(self._pool(rule), []).append(taken)

        competes = np.zeros(len(numbers), bool)
        for (_, quote), taken_by_rule in peaks.items():
            if len(taken_by_rule) > 1 and (limit := self.study.config.limits.get(quote)):
                room = np.array([float(each or np.inf) for each in (limit.per_day, limit.per_month)])
                competes |= (sum(taken_by_rule, np.zeros(2)) > room).any(axis=(1, 2))
        return Swept(tallies, twins, competes)

    def sweep_differences(self, numbers: Numbers) -> Compared:
        tallies, twins, competes = self.sweep(numbers)
        return Compared(against_twins(tallies, twins), twins.sum(axis=2), competes)

    def _sweep_rule(self, name: str, numbers: Numbers, tallies: Floats, twins: Floats) -> Floats:
        """Fills in `tallies` and `twins`. Returns the peaks of both, by setting, then rule or twin."""
        peaks = np.empty((len(numbers), 2, 2))
        positions = np.stack(np.unravel_index(numbers, self.grid.shape), axis=1)
        in_schedule = [axis.rule == name and axis.path in _SCHEDULE_KEYS for axis in self.grid.axes]
        schedules = np.ravel_multi_index(tuple((positions * in_schedule).T), self.grid.shape)
        for schedule in np.unique(schedules):
            chosen = slice(None) if not any(in_schedule) else schedules == schedule
            tape, terms, tilts = self.inputs(name, self.index(schedule), positions[chosen])
            tallies[chosen], peaks[chosen, 0] = run_kernel(tape, terms, tilts, self.device)

            plain = tapes.plain_twins(terms, int(tape.segments["slots"].sum()))
            # Most keys leave the twin as it is, so a few twins serve the whole grid.
            _, firsts, twin_of = np.unique(plain.view(f"V{plain.itemsize}"), True, True)
            no_tilts = np.tile(tapes.PLAIN_TILT, (len(firsts), 1))
            twin_tallies, twin_peaks = run_kernel(tape, plain[firsts], no_tilts, self.device)
            twins[chosen], peaks[chosen, 1] = twin_tallies[twin_of], twin_peaks[twin_of]
        return peaks

    def inputs(self, name: str, schedule: Index, positions: Numbers) -> tuple[Tape, Records, Floats]:
        """The kernel's arrays for settings that share a schedule. Each axis is encoded value by value."""
        base = self.rule(name, schedule)
        signal_names, candles, signals = self._market(base)
        latest = self._known.get(("schedule", name))  # read once: a worker's threads share it
        if latest is None or latest[0] != schedule:
            latest = schedule, tapes.segment_records(self.study, base, self.period_ends)
            self._known["schedule", name] = latest
        segments = latest[1]

        base_row = tapes.encode(self.study, base, signal_names)
        rows = np.tile(base_row, (len(positions), 1))
        for number, axis in enumerate(self.grid.axes):
            if axis.rule == name and axis.path not in _SCHEDULE_KEYS:
                used, which = np.unique(positions[:, number], return_inverse=True)
                indices = ((*schedule[:number], int(at), *schedule[number + 1 :]) for at in used)
                variants = np.stack(
                    [tapes.encode(self.study, self.rule(name, at), signal_names) for at in indices]
                )
                columns = np.flatnonzero((variants != base_row).any(axis=0))
                rows[:, columns] = variants[:, columns][which]
        tape = Tape(candles, signals, segments, len(self.period_ends), tapes.ring_size(self.study, base))
        return tape, *tapes.split(rows)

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

    def replay_differences(self, number: int) -> tuple[Floats, Floats]:
        """One setting with the whole config around it: its differences, and its twin's tallies.

        Both are by tuned rule, period and field.
        """
        study, twins = self.study_at(self.index(number)), self.replay_twin(number)
        is_plain = study.twin().config.rules == study.config.rules
        return against_twins(twins if is_plain else self._replayed(study), twins), twins

    def replay_twin(self, number: int) -> Floats:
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
