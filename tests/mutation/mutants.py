"""The mutants that mutmut makes, and how one is put into a running process."""

import ast
import hashlib
import importlib
import inspect
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from operator import attrgetter, eq
from pathlib import Path

import libcst
from mutmut.configuration import config
from mutmut.mutation.file_mutation import Mutation, create_mutations

_PRINTER = libcst.Module([])
_WORDING = Path("pyca/engine/words")


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def source_files():
    return [path for folder in config().source_paths for path in sorted(folder.rglob("*.py"))]


@dataclass(frozen=True, eq=False)
class Function:
    path: Path
    name: str  # with its class
    node: libcst.FunctionDef
    lines: range

    @property
    def module(self):
        return importlib.import_module(".".join(self.path.with_suffix("").parts).removesuffix(".__init__"))

    def compile(self, node):
        # Inside a class, for the sake of super().
        tree = ast.parse("class Holder: pass")
        tree.body[0].body = ast.parse(_PRINTER.code_for_node(node.with_changes(leading_lines=()))).body
        ast.increment_lineno(tree, self.lines.start - 1)
        scope = {}
        exec(compile(tree, self.module.__file__, "exec"), vars(self.module), scope)
        return _bare(getattr(scope["Holder"], node.name.value))

    def become(self, other):
        """Swap the code inside the function, so that its decorators and importers all see the change."""
        for cached in filter(lambda each: hasattr(each, "cache_clear"), vars(self.module).values()):
            cached.cache_clear()
        function = _bare(attrgetter(self.name)(self.module))
        for part in ("__code__", "__defaults__", "__kwdefaults__"):
            setattr(function, part, getattr(other, part))


def _bare(function):
    for holder in ("fget", "func", "__func__"):  # a property, a cached one, a class method
        function = getattr(function, holder, function)
    return inspect.unwrap(function)


@dataclass(frozen=True, eq=False)
class Mutant:
    key: str  # stays the same while its function does
    function: Function
    mutation: Mutation
    reached_by: range  # a test that runs none of these lines cannot see it

    @property
    def line(self):
        return self.mutation.source_span.start_line

    @property
    def place(self):
        return self.function.path, self.line

    @cached_property
    def compiled(self):
        return self.function.compile(self.mutated())

    def mutated(self):
        return self.function.node.deep_replace(self.mutation.original_node, self.mutation.mutated_node)

    def change(self):
        before, after = (
            re.findall(r"\w+|\s+|.", " ".join(_PRINTER.code_for_node(node).split()))
            for node in (self.function.node, self.mutated())
        )
        start = _shared(before, after)
        same_end = _shared(before[start:][::-1], after[start:][::-1])
        stop, new_stop = len(before) - same_end, len(after) - same_end
        lead, old, new = before[max(start - 10, 0) : start], before[start:stop], after[start:new_stop]
        return "{}[{} => {}]{}".format(*map("".join, (lead, old, new, before[stop : stop + 5])))


def _shared(one, other):
    return len(list(takewhile(bool, map(eq, one, other))))


def mutants_of(path):
    # mutmut passes over decorated functions, so it is shown the file without its decorators.
    source = re.sub(r"(?m)^ *@\w.*$", "", path.read_text())
    module, mutations, _, _ = create_mutations(str(path), source)
    functions = dict(_functions(path, module.body, ast.parse(source).body))
    lines_with_code = set(_lines_with_code(compile(source, path, "exec")))
    for node, function in functions.items():
        version = digest(_PRINTER.code_for_node(node.with_changes(leading_lines=())))
        inside = [each for each in mutations if each.contained_by_top_level_function is node]
        for number, mutation in enumerate(inside):
            if path.parent == _WORDING and isinstance(mutation.original_node, libcst.SimpleString):
                continue
            span = range(mutation.source_span.start_line, mutation.source_span.end_line + 1)
            is_run = span.start >= function.lines.start + _header_lines(node) and lines_with_code & {*span}
            key = f"{path}:{function.name}:{version}:{number}"
            yield Mutant(key, function, mutation, span if is_run else function.lines)


def _functions(path, nodes, twins, prefix=""):
    twins = {twin.name: twin for twin in twins if isinstance(twin, ast.FunctionDef | ast.ClassDef)}
    for node in nodes:
        if isinstance(node, libcst.FunctionDef):
            twin = twins[node.name.value]
            yield node, Function(path, prefix + twin.name, node, range(twin.lineno, twin.end_lineno + 1))
        elif isinstance(node, libcst.ClassDef):
            yield from _functions(path, node.body.body, twins[node.name.value].body, f"{node.name.value}.")


def _header_lines(node):
    return _PRINTER.code_for_node(node.params).count("\n") + 1


def _lines_with_code(code):
    yield from (line for _, _, line in code.co_lines())
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _lines_with_code(inner)
