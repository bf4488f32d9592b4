"""pyproject.toml names what the package imports, no more and no less, each with a bound that can be tested."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
REQUIRED = [Requirement(line) for line in PROJECT["dependencies"]]
OPTIONAL = [
    Requirement(line)
    for extra in ("cuda12", "cuda13", "cluster")
    for line in PROJECT["optional-dependencies"][extra]
]
# These are seldom installed, so there is no metadata to ask.
GPU_MODULES = {module: ["cupy-cuda12x", "cupy-cuda13x"] for module in ("cupy", "cupyx")}
NEEDED_UNSEEN = {"tzdata"}  # zoneinfo reads it on a system with no time zones of its own


def imported_modules():
    for path in (ROOT / "pyca").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def names(requirements):
    return {canonicalize_name(requirement.name) for requirement in requirements}


def test_what_is_imported_is_declared_and_what_is_required_is_imported():
    providers = packages_distributions() | GPU_MODULES
    modules = set(imported_modules()) - sys.stdlib_module_names - {"pyca"}
    imported = {canonicalize_name(name) for module in modules for name in providers.get(module, [module])}
    assert imported - names(REQUIRED + OPTIONAL) == set()
    assert names(REQUIRED) - imported == NEEDED_UNSEEN


def test_each_dependency_has_a_lower_bound():
    unbounded = [
        each.name for each in REQUIRED + OPTIONAL if all(limit.operator != ">=" for limit in each.specifier)
    ]
    assert unbounded == []
