"""Compile CPU kernels with numba, and spread them over threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Waking a thread costs about as much as this many simple operations.
_WORK_PER_THREAD = 400_000

# numba compiles a function once more for each literal that it is passed. This makes one a plain integer.
whole = cast(Callable[[float], int], numba.int64)


def jit(*, cache: bool = True, **options: Any) -> Callable[[Function], Function]:
    """`numba.njit`, cached on disk, without the GIL, and with NumPy's rules for division by zero."""
    settings: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True} | options

    def decorate(function: Function) -> Function:
        try:
            return cast(Function, numba.njit(cache=cache, **settings)(function))
        except RuntimeError:  # no writable cache folder: compile in each process instead
            return cast(Function, numba.njit(**settings)(function))

    return decorate


def inner(**options: Any) -> Callable[[Function], Function]:
    """`jit` for what only kernels call. It may not allocate, and so counts no references to arrays.

    Those counts are atomic, and can cost more than the call's own work.
    """
    return jit(no_cpython_wrapper=True, _nrt=False, **options)


def thread_count() -> int:
    """The cores that this process may use, or NUMBA_NUM_THREADS."""
    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def in_threads(function: Callable[..., object], tasks: int, *arguments: object, work: float) -> None:
    """Call `function(start, stop, *arguments)` on ranges that cover `tasks`, in threads if `work` repays it.

    `work` is a rough count of operations. Compared with numba's `parallel=True`, this compiles several
    times faster, survives a fork, and may be called from several threads at once. Do not nest it.
    """
    threads = min(thread_count(), tasks, int(work // _WORK_PER_THREAD))
    if threads <= 1:
        function(0, tasks, *arguments)
        return
    edges = [tasks * part // threads for part in range(threads + 1)]
    others = [_pool().submit(function, edges[p], edges[p + 1], *arguments) for p in range(1, threads)]
    try:
        function(0, edges[1], *arguments)
    finally:
        wait(others)
    for other in others:
        other.result()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count() - 1, thread_name_prefix="pyca-kernel")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child inherits the pool but not its threads
