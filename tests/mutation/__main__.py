"""Try mutmut's mutants against the tests, and list those that survive."""

import argparse
import os
import sys

import pytest
from mutmut.configuration import config

from tests.mutation.trial import Trial

PASS_MARK = 0.95


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.mutation", description=__doc__)
    parser.add_argument("only", nargs="*", help="mutate only the files whose path holds one of these words")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    trial = Trial(**vars(parser.parse_args()))
    quick = ["-qq", "-s", "--assert=plain", "-p", "no:cacheprovider", "-p", "no:logging", "-p", "no:xdist"]
    if failure := pytest.main([*quick, *config().pytest_add_cli_args_test_selection], plugins=[trial]):
        sys.exit(failure)
    for mutant in trial.survivors():
        print(f"{mutant.function.path}:{mutant.line}: {mutant.change()}")
    count = len(trial.mutants)
    killed = count - len(trial.survivors())
    print(f"{killed:,} of {count:,} mutants killed: {killed / count:.2%}")
    sys.exit(int(killed < PASS_MARK * count))


if __name__ == "__main__":
    main()
