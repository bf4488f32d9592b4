"""What each test costs, and which lines it runs."""

import time
from collections import defaultdict

import coverage

from tests.mutation.mutants import digest, source_files
from tests.mutation.running import keep, load, must_pass, run


class Survey:
    def __init__(self, tests, functions):
        files = {str(path.absolute()): str(path) for path in source_files()}
        version = digest("".join(path.read_text() for path in source_files()))
        must_pass("the tests fail without any mutant", lambda: _measure(tests, functions, files, version))
        self.cost, self._by_line = {}, defaultdict(set)
        for name, (seconds, lines_by_file) in load("tests.json")[version].items():
            self.cost[name] = seconds
            for file, lines in lines_by_file.items():
                for line in lines:
                    self._by_line[file, line].add(name)

    def reaching(self, mutant):
        return {name for line in mutant.reached_by for name in self._by_line[str(mutant.function.path), line]}


def _measure(tests, functions, files, version):
    # Each function is swapped for itself, so a swap that does harm fails here, and is not taken for a kill.
    for function in functions:
        function.become(function.compile(function.node))
    known = load("tests.json").get(version, {})
    for name in tests.keys() - known.keys():
        tracer, began = coverage.Coverage(data_file=None, include=list(files)), time.process_time()
        with tracer.collect():
            run(tests[name])
        seconds, data = time.process_time() - began, tracer.get_data()
        known[name] = seconds, {files[file]: data.lines(file) for file in data.measured_files()}
    keep("tests.json", {version: {name: known[name] for name in tests}})
