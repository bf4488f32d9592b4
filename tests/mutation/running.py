"""Running tests in forks, and keeping what was learned in `.mutants`."""

import json
import os
import tempfile
import traceback
from pathlib import Path

import pytest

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


def must_pass(problem, work):
    pid, folder = fork(work)
    with folder:
        if os.waitpid(pid, 0)[1]:
            pytest.exit(problem, 2)
