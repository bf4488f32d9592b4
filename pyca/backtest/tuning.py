"""A whole search: sweep, judge, and confirm the winner with the engine."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

import numpy as np

from pyca import text
from pyca.backtest.editing import config_lines
from pyca.backtest.grid import Grid, spelled
from pyca.backtest.replay import Progress, no_progress, part_of
from pyca.backtest.results import AxisValues, Fold, Neighbour, TuneResult, Verdict
from pyca.backtest.search import Numbers, Search, against_twins
from pyca.backtest.study import Study
from pyca.backtest.tape import TALLY_WIDTH, Floats
from pyca.backtest.verdict import (
    LEAST_EDGE_BPS,
    Judge,
    Judgement,
    period_edges,
)
from pyca.backtest.wealth import Wealth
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
            reason = f"it and the kernel differ by {gap / 100:.2f}% on the best setting"
            runner.notes.clear()
            runner.replay(np.flatnonzero(~runner.by_engine), reason, progress)
            judgement = judge.judge(runner.differences)

    return _result(runner, judge, judgement, edges)


def _result(runner: "_Runner", judge: Judge, judgement: Judgement, edges: Sequence[int]) -> TuneResult:
    search, choice = runner.search, judgement.choice
    grid, index = search.grid, search.index(choice.number)
    edges_bps = judge.edges_bps(runner.differences).reshape(grid.shape)
    wealth, twin_wealth = judge.wealth(runner.differences.sum(axis=2) + runner.twin_sums, runner.twin_sums)
    leads = _leads_percent(wealth, twin_wealth).reshape(grid.shape)
    folds, forward = [], np.zeros((2, 1))
    for first, stop, chosen, edge_bps in judgement.steps:
        twins = runner.twin_tallies(chosen.number)[None]
        ours = runner.differences[chosen.number] + twins
        before, then = (
            judge.wealth(ours[:, :, start:end].sum(axis=2), twins[:, :, start:end].sum(axis=2), end)
            for start, end in ((0, first), (first, stop))
        )
        forward += then
        setting = grid.setting(search.index(chosen.number))
        fold_leads = (_leads_percent(*each).item() for each in (before, then))
        folds.append(Fold(edges[first], edges[stop], setting, chosen.edge_bps, edge_bps, *fold_leads))
    final, twin = (Decimal(f"{each[choice.number]:.8f}") for each in (wealth, twin_wealth))
    quote = search.study.markets[search.tuned[0].symbol].quote
    return TuneResult(
        study=search.study_at(index),
        axes=[AxisValues(axis.key, tuple(map(spelled, axis.values))) for axis in grid.axes],
        edges_bps=edges_bps,
        leads_percent=leads,
        best_index=index,
        best=grid.setting(index),
        best_edge_bps=choice.edge_bps,
        best_wealth=Wealth(final, twin, quote),
        config_lines=config_lines(grid, index),
        neighbours=list(_neighbours(grid, index, edges_bps, leads)),
        folds=folds,
        edge_bps=judgement.edge_bps,
        lead_percent=_leads_percent(*forward).item(),
        # A score is a share of the money put in at the time, which then grows as the twin's does.
        detectable_lead_percent=choice.detectable_bps and choice.detectable_bps / 100,
        p_value=choice.p_value,
        periods=judge.periods,
        verdict=judgement.verdict,
        notes=[*runner.notes, *_idle_keys(grid, edges_bps)],
        markets=(),
    )


def _leads_percent(wealth: Floats, twin_wealth: Floats) -> Floats:
    leads: Floats = np.divide(wealth - twin_wealth, twin_wealth, np.zeros_like(wealth), where=twin_wealth > 0)
    return leads * 100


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
        self.twin_sums: Floats = np.empty((search.grid.size, len(search.tuned), TALLY_WIDTH))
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
        for numbers, compared in self._workers.map(Search.sweep_differences, search, tasks):
            self.differences[numbers], self.twin_sums[numbers], self.by_engine[numbers] = compared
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
        for done, (number, (differences, twins)) in enumerate(results, 1):
            self.differences[number], self.by_engine[number] = differences, True
            self.twin_sums[number] = twins.sum(axis=1)
            progress(done / len(numbers))
        self.notes.append(f"{counted} went through the engine, as {reason}.")

    def twin_tallies(self, number: int) -> Floats:
        """By tuned rule, period and field."""
        if self.by_engine[number]:
            return self.search.replay_twin(number)
        tallies: Floats = self.search.sweep(np.array([number])).twins[0]
        return tallies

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
            f"The engine confirmed the best setting's result{span}, within {LEAST_EDGE_BPS / 100:g}% of what was put in."
        )
        return float(abs(kernel - engine))


def _neighbours(grid: Grid, index: tuple[int, ...], edges_bps: Floats, leads: Floats) -> Iterator[Neighbour]:
    for number, axis in enumerate(grid.axes):
        for at in (index[number] - 1, index[number] + 1):
            if 0 <= at < len(axis.values):
                moved = (*index[:number], at, *index[number + 1 :])
                yield Neighbour(axis.key, spelled(axis.values[at]), edges_bps.item(moved), leads.item(moved))


def _idle_keys(grid: Grid, edges_bps: Floats) -> Iterator[str]:
    for number, axis in enumerate(grid.axes):
        if len(axis.values) > 1 and np.ptp(edges_bps, axis=number).max() < 1e-6:
            hint = " A pace above 1 needs a reserve to draw on." if axis.path[-1] == "pace" else ""
            yield f"{axis.key} made no difference to the result.{hint}"
