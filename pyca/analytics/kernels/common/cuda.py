"""Compile and launch the `.cu` files. CuPy is imported only once a function here is called."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from pyca.analytics.kernels.common.arrays import Array

DEFAULT_SHARED_BYTES = 48 * 1024  # a block gets more only by asking


def c_type(dtype: Any) -> str:
    return {"f4": "float", "f8": "double", "i4": "int", "i8": "long long"}[np.dtype(dtype).str[1:]]


def kernel(file: str, name: str, **defines: object) -> Any:
    """Return the `extern "C"` kernel `name` of `file`, compiled with these macros for this GPU.

    `file`, like each `#include "..."` in it, is a path from the folder `kernels`.
    """
    import cupy

    return _kernel(cupy.cuda.runtime.getDevice(), file, name, tuple(defines.items()))


@cache
def _kernel(device: int, file: str, name: str, defines: tuple[tuple[str, object], ...]) -> Any:
    return _module(device, file, defines).get_function(name)


@cache
def _module(device: int, file: str, defines: tuple[tuple[str, object], ...]) -> Any:
    import cupy

    return cupy.RawModule(code=source(file, **dict(defines)), options=("--std=c++17",))


def source(file: str, **defines: object) -> str:
    """Return the text to compile. Local headers are pasted in, so that CuPy's disk cache sees their edits."""
    lines = [f"#define {name} {int(v) if isinstance(v, bool) else v}" for name, v in defines.items()]
    for line in (files("pyca.analytics.kernels") / file).read_text(encoding="utf-8").splitlines():
        lines.append(source(line.split('"')[1]) if line.startswith('#include "') else line)
    return "\n".join(lines)


def launch(
    function: Any, grid: int | tuple[int, ...], block: int | tuple[int, ...], *arguments: Any, shared: int = 0
) -> None:
    """Launch on the current stream. A Python int arrives as `long long`, a Python float as `double`."""
    if shared > DEFAULT_SHARED_BYTES // 2 and shared > function.max_dynamic_shared_size_bytes:
        function.max_dynamic_shared_size_bytes = shared
    grid = grid if isinstance(grid, tuple) else (grid,)
    block = block if isinstance(block, tuple) else (block,)
    function(grid, block, arguments, shared_mem=shared)


def attribute(name: str) -> int:
    """Return a limit of the current GPU, such as "MaxSharedMemoryPerBlockOptin"."""
    import cupy

    return _attributes(cupy.cuda.runtime.getDevice())[name]


@cache
def _attributes(device: int) -> dict[str, int]:
    import cupy

    return dict(cupy.cuda.Device(device).attributes)


def multiprocessors() -> int:
    return attribute("MultiProcessorCount")


def resident_blocks(function: Any, threads: int, shared: int = 0) -> int:
    """Return how many blocks of this kernel the current GPU runs at once."""
    import cupy

    if shared > function.max_dynamic_shared_size_bytes:
        function.max_dynamic_shared_size_bytes = shared
    occupancy = cupy.cuda.driver.occupancyMaxActiveBlocksPerMultiprocessor
    return multiprocessors() * max(1, int(occupancy(function.kernel.ptr, threads, shared)))


@contextmanager
def running_on(x: Array, job: str) -> Iterator[None]:
    """Make the GPU that holds `x` current, and name `job` if its memory runs out."""
    with x.device, explaining_memory(f"{job} of an array of shape {x.shape}"):
        yield


@contextmanager
def explaining_memory(job: str) -> Iterator[None]:
    import cupy

    try:
        yield
    except cupy.cuda.memory.OutOfMemoryError as error:
        raise MemoryError(
            f"too little GPU memory for {job}: {error} Use smaller batches, or NumPy arrays for the CPU."
        ) from None
