"""Try mutmut's mutants against the tests, each in a fork of a pytest that has already collected them."""

import argparse
import gc
import inspect
import json
import os
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter, defaultdict
from itertools import accumulate
from pathlib import Path

import coverage
import pytest
from mutmut.configuration import config

from tests.mutation.mutants import digest, mutants_of, source_files
from tests.world import World, rule

PASS_MARK = 0.95
KEPT = Path(".mutants").absolute()


def load(name):
    return json.loads((KEPT / name).read_text()) if (KEPT / name).exists() else {}


def keep(name, content):
    KEPT.mkdir(exist_ok=True)
    (KEPT / "draft").write_text(json.dumps(content))
    (KEPT / "draft").replace(KEPT / name)


def fork(work, *arguments):
    """The child works in a folder of its own, since a mutant may write to any name."""
    folder = tempfile.TemporaryDirectory()
    if pid := os.fork():
        return pid, folder
    try:
        os.chdir(folder.name)
        os.environ["PYTEST_DEBUG_TEMPROOT"] = folder.name
        work(*arguments)
    except BaseException:
        traceback.print_exc()
        os._exit(2)
    os._exit(0)


def run(test):
    """Raises if it fails. pytest's own protocol would spend most of a mutant's time on the report."""
    try:
        test.ihook.pytest_runtest_setup(item=test)
        test.runtest()
    except pytest.skip.Exception:
        pass
    if "tmp_path" in test.fixturenames:  # its teardown asks how the test went
        test.ihook.pytest_runtest_makereport(item=test, call=pytest.CallInfo.from_call(tuple, "call"))
    test.ihook.pytest_runtest_teardown(item=test, nextitem=None)


def is_story(name):
    """These look at everything, so they see most changes that they reach."""
    return name.startswith("tests/stories/")


class Trial:
    def __init__(self, options):
        self.options = options
        self.files = source_files()
        chosen = [path for path in self.files if any(word in str(path) for word in options.only or [""])]
        self.mutants = [mutant for path in chosen for mutant in mutants_of(path)]
        self.verdicts = load("verdicts.json")  # by a mutant's key: its killer, or the tests that it passed
        self.kills = defaultdict(Counter)  # by function, and by line
        for key, verdict in self.verdicts.items():
            if isinstance(verdict, str):
                self.kills[key.rsplit(":", 2)[0]][verdict] += 1

    def pytest_runtestloop(self, session):
        if session.testsfailed:
            return True
        # A test that starts the real command would not see the mutant, and nothing here captures output.
        in_process = [test for test in session.items if not {"pyca", "capsys"} & {*test.fixturenames}]
        self.tests = {
            f"{test.nodeid} {digest(inspect.getsource(test.function))}": test for test in in_process
        }
        # What is imported or built on first use would otherwise be paid for by every mutant.
        World(rule()).settle(fill=True)
        self.survey()
        gc.freeze()
        try:
            self.try_mutants()
        finally:
            keep("verdicts.json", self.verdicts)
        self.try_no_mutant()
        return True

    def survey(self):
        """Learn what each test costs, and which lines it runs."""
        version = digest("".join(path.read_text() for path in self.files))
        known = load("tests.json").get(version, {})
        pid, folder = fork(self.measure, version, known)
        with folder:
            if os.waitpid(pid, 0)[1]:
                pytest.exit("the tests fail without any mutant", 2)
        self.cost, self.reaching = {}, defaultdict(set)
        for name, (seconds, lines_by_file) in load("tests.json")[version].items():
            self.cost[name] = seconds
            for file, lines in lines_by_file.items():
                for line in lines:
                    self.reaching[file, line].add(name)
        self.covers = {path: self.cover(str(path)) for path in self.files}
        self.cover_of_all = self.cover("")

    def cover(self, prefix):
        """A few cheap tests that run every line of these files. A change often shows far from where it is."""
        chosen = set()
        for names in sorted(
            (names for (file, _), names in self.reaching.items() if file.startswith(prefix)), key=len
        ):
            if not names & chosen:
                chosen.add(min(names, key=lambda name: (not is_story(name), self.cost[name], name)))
        return chosen

    def measure(self, version, known):
        # Each function is swapped for itself, so a swap that does harm fails here, and is not taken for a kill.
        for function in {mutant.function for mutant in self.mutants}:
            function.become(function.node)
        files = {str(KEPT.parent / path): str(path) for path in self.files}
        for name in self.tests.keys() - known.keys():
            tracer, began = coverage.Coverage(data_file=None, include=list(files)), time.process_time()
            with tracer.collect():
                run(self.tests[name])
            seconds, data = time.process_time() - began, tracer.get_data()
            known[name] = seconds, {files[file]: data.lines(file) for file in data.measured_files()}
        keep("tests.json", {version: {name: known[name] for name in self.tests}})

    def likeliest_killers(self, mutant):
        """The tests that reach it, by their promise for each second, for as long as it is given."""
        path, kills = mutant.function.path, self.kills[mutant.key.rsplit(":", 2)[0]]
        nearby = self.kills[path, mutant.line]

        def promise(name):
            is_namesake = f"test_{path.stem}" in name.partition("::")[0]
            odds = 1 + 10 * is_namesake + 5 * is_story(name) + 5 * (name in kills) + 20 * (name in nearby)
            odds += 30 * (name in self.covers[path]) + 10 * (name in self.cover_of_all)
            return odds / self.cost[name]

        names = {name for line in mutant.reached_by for name in self.reaching[str(path), line]}
        names = sorted(names, key=promise, reverse=True)
        spent = accumulate(map(self.cost.get, names), initial=0)
        return [name for name, before in zip(names, spent, strict=False) if before < self.options.seconds]

    def try_no_mutant(self):
        """A test that fails here, in a process like a mutant's, would be taken for a killer."""
        killers = sorted({*self.tests} & {each for each in self.verdicts.values() if isinstance(each, str)})
        pid, folder = fork(lambda: [run(self.tests[name]) for name in killers])
        with folder:
            if os.waitpid(pid, 0)[1]:
                pytest.exit("a killer fails without any mutant", 2)

    def try_mutants(self):
        running = {}
        for done, mutant in enumerate(self.mutants):
            if done % 500 == 0:
                print(f"{done:,} of {len(self.mutants):,}", file=sys.stderr)
                keep("verdicts.json", self.verdicts)
            verdict = self.verdicts.get(mutant.key, [])
            if isinstance(verdict, str) and verdict in self.tests:
                continue
            passed = self.verdicts[mutant.key] = [] if isinstance(verdict, str) else verdict
            if names := [name for name in self.likeliest_killers(mutant) if name not in passed]:
                pid, folder = fork(self.face, mutant, names)
                running[pid] = mutant, names, folder
            if len(running) >= self.options.jobs:
                self.judge(running)
        while running:
            self.judge(running)

    def face(self, mutant, names):
        mutant.function.become(mutant.mutated())
        with open("running", "w", buffering=1) as running:
            for name in names:
                print(name, file=running)
                # Both signals end the process: one after an endless loop, the other after an endless wait.
                signal.setitimer(signal.ITIMER_PROF, 1 + 4 * self.cost[name])
                signal.alarm(600)
                try:
                    run(self.tests[name])
                except BaseException:
                    os._exit(1)

    def judge(self, running):
        pid, status = os.wait()
        mutant, names, folder = running.pop(pid)
        with folder:
            if os.waitstatus_to_exitcode(status) not in (0, 1, -signal.SIGPROF, -signal.SIGALRM):
                pytest.exit(f"{mutant.key} could not be tried", 2)
            if not status:
                self.verdicts[mutant.key] += names
                return
            killer = self.verdicts[mutant.key] = Path(folder.name, "running").read_text().splitlines()[-1]
        for place in (mutant.key.rsplit(":", 2)[0], (mutant.function.path, mutant.line)):
            self.kills[place][killer] += 1

    def report(self):
        survivors = [mutant for mutant in self.mutants if isinstance(self.verdicts[mutant.key], list)]
        for mutant in survivors:
            print(f"{mutant.function.path}:{mutant.line}: {mutant.change()}")
        killed = len(self.mutants) - len(survivors)
        print(f"{killed:,} of {len(self.mutants):,} mutants killed: {killed / len(self.mutants):.2%}")
        return killed / len(self.mutants)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.mutation", description=__doc__)
    parser.add_argument("only", nargs="*", help="mutate only the files whose path holds one of these words")
    parser.add_argument("--seconds", type=float, default=5, help="of tests that a mutant must survive")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    trial = Trial(parser.parse_args())
    quick = ["-qq", "-s", "--assert=plain", "-p", "no:cacheprovider", "-p", "no:logging", "-p", "no:xdist"]
    failure = pytest.main([*quick, *config().pytest_add_cli_args_test_selection], plugins=[trial])
    sys.exit(failure or int(trial.report() < PASS_MARK))


if __name__ == "__main__":
    main()
