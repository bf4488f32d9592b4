"""A whole search: sweep, judge, and confirm the winner with the engine."""

import math
import os
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

import numpy as np

from pyca import text
from pyca.analytics.device import CUDA_START_SECONDS
from pyca.backtest.editing import config_lines
from pyca.backtest.encoding import Numbers
from pyca.backtest.grid import Grid, spelled
from pyca.backtest.replay import Progress, no_progress, part_of
from pyca.backtest.results import AxisValues, Fold, Neighbour, TuneResult, Verdict
from pyca.backtest.scoring import Digest
from pyca.backtest.search import Search, against_twins
from pyca.backtest.study import Study
from pyca.backtest.tape import Floats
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
# What one core takes, from `python -m benchmarks.sweep`: for a setting's verdict, and for a candle in which it trades.
_SECONDS_PER_SETTING, _SECONDS_PER_STEP = 4e-5, 6e-9
_STEPS_PER_SLOT = 12
_TASK_SECONDS = 1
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
    search.spans = judge.spans()
    runner = _Runner(search, workers or ThisProcess(), device)

    runner.run_all(part_of(progress, 0, 0.8))
    judgement = judge.judge(runner.digest, runner.differences)
    if confirm and judgement.choice.number not in runner.by_engine:
        gap = runner.confirm(judge, judgement, part_of(progress, 0.8, 1))
        if gap > LEAST_EDGE_BPS:
            reason = f"it and the kernel differ by {gap / 100:.2f}% on the best setting"
            runner.notes.clear()
            swept = np.setdiff1d(np.arange(grid.size), list(runner.by_engine))
            runner.replay(swept, reason, progress, forget_kernel=True)
            judgement = judge.judge(runner.digest, runner.differences)

    return _result(runner, judge, judgement, edges)


def _result(runner: "_Runner", judge: Judge, judgement: Judgement, edges: Sequence[int]) -> TuneResult:
    search, choice = runner.search, judgement.choice
    grid, index = search.grid, search.index(choice.number)
    edges_bps = runner.digest.edges_bps[:, -1].copy().reshape(grid.shape)
    wealth, twin_wealth = judge.wealth(runner.digest.sums[:, :, 0], runner.digest.sums[:, :, 1])
    leads = _leads_percent(wealth, twin_wealth).reshape(grid.shape)
    folds, forward = [], np.zeros((2, 1))
    for first, stop, chosen, edge_bps in judgement.steps:
        ours, twins = runner.tallies([chosen.number])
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
    """Fills in the digest of every setting, and notes how it got them."""

    def __init__(self, search: Search, workers: Workers, device: str) -> None:
        assert search.spans is not None
        self.search, self._spans = search, search.spans
        self.digest = Digest.blank(search.spans, search.grid.size)
        # Tallies, and the twin's: of every setting that the engine ran, and of the few others asked for.
        self.by_engine: dict[int, tuple[Floats, Floats]] = {}
        self._by_kernel: dict[int, tuple[Floats, Floats]] = {}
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
        for numbers, digest in self._workers.map(Search.digest, search, tasks):
            self.digest.take_in(numbers, digest)
            done += len(numbers)
            progress(done / len(everything))
        if swept := int(self.digest.counts.sum()):
            self.notes.append(f"{text.counted(swept, 'setting')} ran in the sweep kernel, on {place}.")
        if swept < len(everything):
            self.replay(
                everything[~self.digest.counts], "rules may compete for room under [limits]", progress
            )

    def _sweep_tasks(self, numbers: Numbers) -> tuple[Search, list[Numbers], str]:
        study, cores = self.search.study, os.cpu_count() or 1
        steps = sum(
            min(len(study.candles[rule.symbol]), _STEPS_PER_SLOT * study.slot_count(rule))
            for rule in self.search.tuned
        )
        seconds = len(numbers) * (_SECONDS_PER_SETTING + _SECONDS_PER_STEP * steps) / math.sqrt(cores)
        device = "cpu" if self._device == "auto" and seconds < CUDA_START_SECONDS else self._device
        count = math.ceil(seconds / _TASK_SECONDS)
        if isinstance(self._workers, ThisProcess):
            chosen = pick_device(device)
            self.search.device = chosen.name
            search, place = self.search, chosen.gpu.model if chosen.gpu else "the CPU"
            count = 1 if chosen.gpu else count
        else:
            search, place = replace(self.search, device=device), "the cluster"
            count = max(count, _TASKS_PER_WORKER * self._workers.count)
        return search, np.array_split(numbers, min(count, len(numbers))), place

    def replay(
        self, numbers: Numbers, reason: str, progress: Progress, *, forget_kernel: bool = False
    ) -> None:
        counted = text.counted(len(numbers), "setting")
        if len(numbers) > MAX_ENGINE_SETTINGS:
            raise PycaError(
                f"{counted} must go through the engine, as {reason}. That takes seconds for each, "
                f"and the limit is {MAX_ENGINE_SETTINGS:,}; search a smaller grid"
            )
        results = self._workers.map(Search.replay_both, self.search, numbers.tolist())
        for done, (number, both) in enumerate(results, 1):
            self.by_engine[number] = both
            progress(done / len(numbers))
        if forget_kernel:
            self.digest = Digest.blank(self._spans, self.search.grid.size)
        replayed = list(self.by_engine)
        self.digest.take_in(replayed, self.search.digest_of(*self.tallies(replayed)))
        self.notes.append(f"{counted} went through the engine, as {reason}.")

    def tallies(self, numbers: Sequence[int]) -> tuple[Floats, Floats]:
        """These settings' and their twins', by setting, tuned rule, period and field."""
        if missing := sorted(set(numbers) - self.by_engine.keys() - self._by_kernel.keys()):
            swept = self.search.sweep(np.array(missing))
            self._by_kernel.update(zip(missing, zip(swept.tallies, swept.twins, strict=True), strict=True))
        known = self._by_kernel | self.by_engine
        return np.stack([known[each][0] for each in numbers]), np.stack([known[each][1] for each in numbers])

    def differences(self, numbers: Sequence[int]) -> Floats:
        return against_twins(*self.tallies(numbers))

    def confirm(self, judge: Judge, judgement: Judgement, progress: Progress) -> float:
        """How far the engine's edge for the best setting is from the kernel's, in bps.

        A winner is replayed to the end. Any other is not to be used, and its first year checks the kernel.
        """
        search, number = self.search, judgement.choice.number
        stop = bisect_left(search.period_ends, search.period_ends[0] + _CHECKED_SPAN) or 1
        is_whole = judgement.verdict is Verdict.BEATS_PLAIN or stop >= judge.periods - 1
        until = math.inf if is_whole else search.period_ends[stop - 1]
        ours, twins = self.tallies([number])
        both = np.concatenate([ours, search.replay_apart(number, progress, until)[None]])
        kernel, engine = judge.edges_bps(against_twins(both, twins), 0, None if is_whole else stop)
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
