"""A whole search: sweep, judge, confirm the winner with the engine, and say what it means."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pyca import text
from pyca.backtest.grid import Grid, spelled
from pyca.backtest.replay import Progress, no_progress, part_of
from pyca.backtest.results import AxisValues, Fold, Neighbour, TuneResult, Verdict
from pyca.backtest.search import Numbers, Search, against_twins
from pyca.backtest.study import Study
from pyca.backtest.tape import TALLY_WIDTH, Floats
from pyca.backtest.verdict import (
    LEAST_EDGE_BPS,
    LEAST_PERIODS,
    LEAST_SLOTS_PER_PERIOD,
    SHORTEST_PERIOD,
    Judge,
    Judgement,
    period_edges,
)
from pyca.backtest.workers import ThisProcess, Workers
from pyca.config.rules import Rule
from pyca.errors import PycaError, UsageError
from pyca.model import DAY
from pyca.signals.running import pick_device

MAX_ENGINE_SETTINGS = 2_000
# Candle-steps. Under the first, starting CUDA takes longer than the CPU does; the second is about a second's work.
_WORTH_A_GPU = 1_000_000_000
_CPU_TASK = 200_000_000
_TASKS_PER_WORKER = 4
_CHECKED_SPAN = 365 * DAY


def tune(
    study: Study,
    grid: Grid,
    *,
    device: str = "cpu",
    workers: Workers | None = None,
    progress: Progress = no_progress,
    confirm: bool = True,
) -> TuneResult:
    """Without `confirm`, the engine does not replay the best setting."""
    edges = period_edges(study, [study.fitted(each) for each in _first_setting(grid)])
    search = Search(study, grid, edges[1:])
    _refuse_mixed_currencies(search)
    judge = Judge(study, search.tuned, edges)
    runner = _Runner(search, workers or ThisProcess(), device)

    runner.run_all(part_of(progress, 0, 0.6))
    judgement = judge.judge(runner.differences, part_of(progress, 0.6, 0.8))
    if confirm and not runner.by_engine[judgement.choice.number]:
        gap = runner.confirm(judge, judgement, part_of(progress, 0.8, 1))
        if gap > LEAST_EDGE_BPS:
            reason = f"it and the kernel differ by {gap:.1f} bps on the best setting"
            runner.notes.clear()
            runner.replay(np.flatnonzero(~runner.by_engine), reason, progress)
            judgement = judge.judge(runner.differences)

    index = search.index(judgement.choice.number)
    edges_bps = judge.edges_bps(runner.differences).reshape(grid.shape)
    return TuneResult(
        study=search.study_at(index),
        axes=[AxisValues(axis.key, tuple(map(spelled, axis.values))) for axis in grid.axes],
        edges_bps=edges_bps,
        best_index=index,
        best=grid.setting(index),
        best_edge_bps=judgement.choice.edge_bps,
        neighbours=list(_neighbours(grid, index, edges_bps)),
        folds=[
            Fold(
                edges[first],
                edges[stop],
                grid.setting(search.index(choice.number)),
                choice.edge_bps,
                edge_bps,
            )
            for first, stop, choice, edge_bps in judgement.steps
        ],
        edge_bps=judgement.edge_bps,
        p_value=judgement.choice.p_value,
        periods=judge.periods,
        verdict=judgement.verdict,
        summary=_summary(judgement, grid.size),
        notes=[*runner.notes, *_idle_keys(grid, edges_bps)],
    )


def _first_setting(grid: Grid) -> list[Rule]:
    return [grid.rule(name, (0,) * len(grid.axes)) for name in grid.rule_names]


def _refuse_mixed_currencies(search: Search) -> None:
    quotes = sorted({search.study.markets[rule.symbol].quote for rule in search.tuned})
    if len(quotes) > 1:
        raise UsageError(
            f"these rules trade for {' and '.join(quotes)}, which do not add up; tune them apart"
        )


class _Runner:
    """Fills in each setting's differences from its twin, and notes how it got them."""

    def __init__(self, search: Search, workers: Workers, device: str) -> None:
        self.search = search
        self.differences: Floats = np.empty(
            (search.grid.size, len(search.tuned), len(search.period_ends), TALLY_WIDTH)
        )
        self.by_engine = np.zeros(search.grid.size, bool)
        self.notes: list[str] = []
        self._workers = workers
        self._device = device

    def run_all(self, progress: Progress) -> None:
        everything = np.arange(self.search.grid.size)
        if reason := self.search.why_unmodelled():
            self.replay(everything, reason, progress)
            return
        done = 0
        search, tasks, place = self._sweep_tasks(everything)
        for numbers, (differences, competes) in self._workers.map(Search.sweep_differences, search, tasks):
            self.differences[numbers], self.by_engine[numbers] = differences, competes
            done += len(numbers)
            progress(done / len(everything))
        if swept := int((~self.by_engine).sum()):
            self.notes.append(f"{text.counted(swept, 'setting')} ran in the sweep kernel, on {place}.")
        if self.by_engine.any():
            self.replay(np.flatnonzero(self.by_engine), "rules may compete for room under [limits]", progress)

    def _sweep_tasks(self, numbers: Numbers) -> tuple[Search, list[Numbers], str]:
        candles = sum(len(self.search.study.candles[rule.symbol]) for rule in self.search.tuned)
        steps = len(numbers) * candles
        device = "cpu" if self._device == "auto" and steps < _WORTH_A_GPU else self._device
        count = math.ceil(steps / _CPU_TASK)
        if isinstance(self._workers, ThisProcess):
            chosen = pick_device(device, steps)
            device, place = chosen.name, chosen.gpu.model if chosen.gpu else "the CPU"
            count = 1 if chosen.gpu else count
        else:
            count, place = max(count, _TASKS_PER_WORKER * self._workers.count), "the cluster"
        return replace(self.search, device=device), np.array_split(numbers, min(count, len(numbers))), place

    def replay(self, numbers: Numbers, reason: str, progress: Progress) -> None:
        counted = text.counted(len(numbers), "setting")
        if len(numbers) > MAX_ENGINE_SETTINGS:
            raise PycaError(
                f"{counted} must go through the engine, as {reason}. That takes seconds for each, "
                f"and the limit is {MAX_ENGINE_SETTINGS:,}; search a smaller grid"
            )
        results = self._workers.map(Search.replay_differences, self.search, numbers.tolist())
        for done, (number, differences) in enumerate(results, 1):
            self.differences[number], self.by_engine[number] = differences, True
            progress(done / len(numbers))
        self.notes.append(f"{counted} went through the engine, as {reason}.")

    def confirm(self, judge: Judge, judgement: Judgement, progress: Progress) -> float:
        """How far the engine's edge for the best setting is from the kernel's, in bps.

        A winner is replayed to the end. Any other is not to be used, and its first year checks the kernel.
        """
        search, number = self.search, judgement.choice.number
        stop = bisect_left(search.period_ends, search.period_ends[0] + _CHECKED_SPAN) or 1
        is_whole = judgement.verdict is Verdict.BEATS_PLAIN or stop >= judge.periods - 1
        until = math.inf if is_whole else search.period_ends[stop - 1]
        swept = search.sweep(np.array([number]))
        both = np.concatenate([swept.tallies, search.replay_apart(number, progress, until)[None]])
        kernel, engine = judge.edges_bps(against_twins(both, swept.twins), 0, None if is_whole else stop)
        span = "" if is_whole else " over its first year"
        self.notes.append(
            f"The engine confirmed the best setting's edge{span}, within {LEAST_EDGE_BPS:g} bp."
        )
        return float(abs(kernel - engine))


def _neighbours(grid: Grid, index: tuple[int, ...], edges_bps: Floats) -> Iterator[Neighbour]:
    for number, axis in enumerate(grid.axes):
        for at in (index[number] - 1, index[number] + 1):
            if 0 <= at < len(axis.values):
                edge_bps = edges_bps[(*index[:number], at, *index[number + 1 :])]
                yield Neighbour(axis.key, spelled(axis.values[at]), float(edge_bps))


def _idle_keys(grid: Grid, edges_bps: Floats) -> Iterator[str]:
    for number, axis in enumerate(grid.axes):
        if len(axis.values) > 1 and np.ptp(edges_bps, axis=number).max() < 1e-6:
            hint = " A pace above 1 needs a reserve to draw on." if axis.path[-1] == "pace" else ""
            yield f"{axis.key} made no difference to the edge.{hint}"


def _summary(judgement: Judgement, settings: int) -> str:
    choice = judgement.choice
    tried = text.counted(settings, "setting")
    forward = f"Settings chosen on the past made {judgement.edge_bps:+.1f} bps on what came after"
    return {
        Verdict.BEATS_PLAIN: (
            f"The best setting beat plain DCA on these prices (p = {choice.p_value:.3g}, allowing for {tried}). "
            f"{forward}. That is no promise for the future."
        ),
        Verdict.NO_EDGE: (
            f"No setting beat plain DCA: with {tried} tried, luck explains the best (p = {choice.p_value:.2g}). "
            f"{forward}."
        ),
        Verdict.NOT_REPEATED: (
            f"No setting beat plain DCA reliably. The best looks significant over the whole span "
            f"(p = {choice.p_value:.3g}), but choosing it in advance did not pay. {forward}."
        ),
        Verdict.NOT_TIMING: (
            f"No setting beat plain DCA by timing (p = {choice.p_value:.2g}). Some came out ahead, but that may "
            "rest on fills inside a candle, which a backtest can only assume, or on the market's drift, or on "
            f"the fees that idle cash does not pay. {forward}."
        ),
        Verdict.TOO_LITTLE_HISTORY: (
            f"Too little history to tell. A verdict needs a rule that runs for at least "
            f"{LEAST_PERIODS * SHORTEST_PERIOD // DAY} days and {LEAST_PERIODS * LEAST_SLOTS_PER_PERIOD} slots, "
            "and years are better."
        ),
    }[judgement.verdict]
