"""Try mutants against the tests, each time in a fork of a pytest that has already collected them."""

import gc
import inspect
import os
import signal
import sys
from collections import Counter, defaultdict
from itertools import accumulate, zip_longest
from pathlib import Path

import pytest

from tests.mutation.mutants import digest, mutants_of, source_files
from tests.mutation.running import fork, keep, load, must_pass, run
from tests.mutation.survey import Survey
from tests.world import World, rule

_FIRST_LOOK = 0.6  # seconds of tests that a mutant meets by itself


class Trial:
    def __init__(self, only, jobs):
        self.jobs = jobs
        chosen = [path for path in source_files() if any(word in str(path) for word in only or [""])]
        self.mutants = [mutant for path in chosen for mutant in mutants_of(path)]
        self.killers = load("killers.json")  # by a mutant's key
        self.passed = defaultdict(set, {key: set(names) for key, names in load("passed.json").items()})
        self.kills = defaultdict(Counter)  # by function, and by line
        self.running = {}

    def pytest_runtestloop(self, session):
        if session.testsfailed:
            return True
        # A test that starts the real command would not see the mutant, and nothing here captures output.
        in_process = [test for test in session.items if not {"pyca", "capsys"} & {*test.fixturenames}]
        self.tests = {digest(test.nodeid + inspect.getsource(test.function)): test for test in in_process}
        self.killers = {key: name for key, name in self.killers.items() if name in self.tests}
        # What is imported or built on first use would otherwise be paid for by every mutant.
        World(rule()).settle(fill=True)
        self.survey = Survey(self.tests, {mutant.function for mutant in self.mutants})
        gc.freeze()
        try:
            self.try_each_alone()
            self.try_survivors_together()
        finally:
            self.save()
        killers = [self.tests[name] for name in sorted(set(self.killers.values()))]
        must_pass("a test that killed a mutant fails without one", lambda: list(map(run, killers)))
        return True

    def save(self):
        keep("killers.json", self.killers)
        keep("passed.json", {mutant.key: sorted(self.passed[mutant.key]) for mutant in self.survivors()})

    def survivors(self):
        return [mutant for mutant in self.mutants if mutant.key not in self.killers]

    def try_each_alone(self):
        """Most fall to the first few tests."""
        for done, mutant in enumerate(self.mutants):
            if done % 1000 == 0:
                print(f"mutant {done:,} of {len(self.mutants):,}", file=sys.stderr)
                self.save()
            if mutant.key in self.killers:
                self.credit(mutant, self.killers[mutant.key])
            elif not self.passed[mutant.key] and (names := self.likeliest_killers(mutant)):
                self.start([mutant], names)
        self.finish()

    def likeliest_killers(self, mutant):
        def promise(name):
            place = self.tests[name].nodeid.partition("::")[0]
            odds = 1 + 10 * (f"test_{mutant.function.path.stem}" in place) + 5 * ("/stories/" in place)
            odds += 5 * (name in self.kills[mutant.function]) + 20 * (name in self.kills[mutant.place])
            return odds / cost[name]

        cost = self.survey.cost
        names = sorted(self.survey.reaching(mutant), key=promise, reverse=True)
        spent = accumulate(map(cost.get, names), initial=0)
        return [name for name, before in zip(names, spent, strict=False) if before < _FIRST_LOOK]

    def try_survivors_together(self):
        """Each test meets every survivor that it reaches, many at once. A group that fails is halved.

        One mutant can hide another, which lowers the score. None is counted as killed unless it failed alone.
        """
        reached = {mutant: self.survey.reaching(mutant) for mutant in self.survivors()}
        for mutant in reached:
            mutant.compiled  # noqa: B018 (once, and not in each fork)
        for done, name in enumerate(sorted(self.tests, key=self.survey.cost.get)):
            if done % 50 == 0:
                print(f"test {done} of {len(self.tests)}; {len(self.survivors())} survive", file=sys.stderr)
                self.save()
            by_function = defaultdict(list)
            for mutant, names in reached.items():
                if name in names and mutant.key not in self.killers and name not in self.passed[mutant.key]:
                    by_function[mutant.function].append(mutant)
            for group in zip_longest(*by_function.values()):
                self.start(list(filter(None, group)), [name])
        self.finish()

    def start(self, mutants, names):
        while len(self.running) >= self.jobs:
            self.judge_one()
        if alive := [mutant for mutant in mutants if mutant.key not in self.killers]:
            pid, folder = fork(self.face, alive, names)
            self.running[pid] = alive, names, folder

    def finish(self):
        while self.running:
            self.judge_one()

    def face(self, mutants, names):
        for mutant in mutants:
            mutant.function.become(mutant.compiled)
        with open("running", "w", buffering=1) as running:
            for name in names:
                print(name, file=running)
                # Both signals end the process: one after an endless loop, the other after an endless wait.
                signal.setitimer(signal.ITIMER_PROF, 1 + 4 * self.survey.cost[name])
                signal.alarm(600)
                try:
                    run(self.tests[name])
                except BaseException:
                    os._exit(1)

    def judge_one(self):
        pid, status = os.wait()
        mutants, names, folder = self.running.pop(pid)
        with folder:
            if os.waitstatus_to_exitcode(status) not in (0, 1, -signal.SIGPROF, -signal.SIGALRM):
                pytest.exit(f"{mutants[0].key} could not be tried", 2)
            last = Path(folder.name, "running").read_text().split()[-1]
        if not status:
            for mutant in mutants:
                self.passed[mutant.key].update(names)
        elif len(mutants) == 1:
            self.killers[mutants[0].key] = last
            self.credit(mutants[0], last)
        else:
            self.start(mutants[::2], names)
            self.start(mutants[1::2], names)

    def credit(self, mutant, killer):
        for place in (mutant.function, mutant.place):
            self.kills[place][killer] += 1
