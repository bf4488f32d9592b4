"""Mutation testing: `make mutants`, or `python -m tests.mutation --help`."""
