"""Compile and launch the `.cu` files. Importing this does not import CuPy."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, lru_cache
from importlib.resources import files
from itertools import accumulate
from typing import Any

import numpy as np

from pyca.analytics.kernels.common.arrays import Array, ceil_div, on_gpu

DEFAULT_SHARED_BYTES = 48 * 1024  # a block gets more only by asking

_of_thread = threading.local()


@cache
def c_type(dtype: Any) -> str:
    return {"f4": "float", "f8": "double", "i4": "int", "i8": "long long"}[np.dtype(dtype).str[1:]]


def kernel(file: str, name: str, **defines: object) -> Any:
    """Return the `extern "C"` kernel `name` of `file`, compiled with these macros for this GPU.

    `file`, like each `#include "..."` in it, is a path from the folder `kernels`.
    """
    return _kernel(current_gpu(), file, name, tuple(defines.items()))


def current_gpu() -> int:
    index: int = sys.modules["cupy"].cuda.runtime.getDevice()
    return index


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
    if shared > DEFAULT_SHARED_BYTES // 2:
        allow_shared(function, shared)
    grid = grid if isinstance(grid, tuple) else (grid,)
    block = block if isinstance(block, tuple) else (block,)
    function(grid, block, arguments, shared_mem=shared)


@cache
def allow_shared(function: Any, shared: int) -> None:
    if shared > function.max_dynamic_shared_size_bytes:
        function.max_dynamic_shared_size_bytes = shared


def struct(*fields: int) -> Any:
    """Pointers and `long long`s, as one argument: CuPy passes a one-element structured array by value."""
    return np.array(fields, np.int64).view(_struct_type(len(fields)))


@cache
def _struct_type(count: int) -> Any:
    return np.dtype([("fields", np.int64, count)])


def upload(small: Array) -> Array:
    """Copy a contiguous NumPy array to the current GPU. For a small one, `cupy.asarray` takes longer."""
    cupy = sys.modules["cupy"]
    array = cupy.ndarray(small.shape, small.dtype)
    array.set(small, cupy.cuda.get_current_stream())
    return array


class Flag:
    """An int in the host's memory, which a kernel sets through `pointer`. Testing it waits for the GPU.

    This spares a call a clearing and a copy, which take longer than a small kernel. A thread has only
    one, which each new Flag clears.
    """

    def __init__(self) -> None:
        if not hasattr(_of_thread, "flag"):
            memory = np.frombuffer(sys.modules["cupy"].cuda.alloc_pinned_memory(4), np.int32, 1)
            _of_thread.flag = memory, memory.ctypes.data
        self._memory, self.pointer = _of_thread.flag
        self._memory[0] = 0

    def __bool__(self) -> bool:
        sys.modules["cupy"].cuda.get_current_stream().synchronize()
        return self.is_set_already()

    def is_set_already(self) -> bool:
        return bool(self._memory[0])


def carve(sizes: tuple[int, ...], *, zeroed: bool) -> tuple[Array, list[int]]:
    """Allocate once for parts of these sizes in bytes. Return the memory, to hold on to, and their addresses."""
    cupy = sys.modules["cupy"]
    *offsets, size = _offsets(sizes)
    memory = (cupy.zeros if zeroed else cupy.empty)(size, np.uint8)
    start = memory.data.ptr
    return memory, [start + offset for offset in offsets]


@lru_cache(maxsize=128)
def _offsets(sizes: tuple[int, ...]) -> list[int]:
    return list(accumulate((256 * ceil_div(each, 256) for each in sizes), initial=0))


def repeat(launches: Callable[[], None], most: int, is_done: Flag) -> None:
    """Run `launches` up to `most` times, or until the GPU is seen to be done; they may run once more.

    From the second time on they are one CUDA graph. The host stays a turn ahead, so the GPU never waits.
    """
    cuda = sys.modules["cupy"].cuda
    stream, graph = cuda.get_current_stream(), None
    launches()
    for _ in range(most - 1):
        if is_done.is_set_already():
            return
        if graph is None:
            with cuda.Stream(non_blocking=True) as recorder:
                recorder.begin_capture()
                try:
                    launches()
                finally:
                    graph = recorder.end_capture()
        earlier = stream.record(cuda.Event(disable_timing=True))
        graph.launch(stream)
        earlier.synchronize()


def attribute(name: str) -> int:
    """Return a limit of the current GPU, such as "MaxSharedMemoryPerBlockOptin"."""
    return _attributes(current_gpu())[name]


@cache
def _attributes(device: int) -> dict[str, int]:
    import cupy

    return dict(cupy.cuda.Device(device).attributes)


def multiprocessors() -> int:
    return attribute("MultiProcessorCount")


def capability() -> int:
    """Such as 90, for compute capability 9.0."""
    return int(sys.modules["cupy"].cuda.Device().compute_capability)


def resident_blocks(function: Any, threads: int, shared: int = 0) -> int:
    """Return how many blocks of this kernel the current GPU runs at once."""
    import cupy

    allow_shared(function, shared)
    occupancy = cupy.cuda.driver.occupancyMaxActiveBlocksPerMultiprocessor
    return multiprocessors() * max(1, int(occupancy(function.kernel.ptr, threads, shared)))


def running_on(x: Array, job: str) -> AbstractContextManager[None]:
    """If a GPU holds `x`, make it current, and name `job` if its memory runs out."""
    return _RunningOn(x, job) if on_gpu(x) else nullcontext()


class _RunningOn:
    """A class, since nested generators are slow beside a small kernel."""

    def __init__(self, x: Array, job: str) -> None:
        self._device, self._shape, self._job = x.device, x.shape, job

    def __enter__(self) -> None:
        self._device.__enter__()

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._device.__exit__(kind, error, trace)
        if isinstance(error, MemoryError):
            with explaining_memory(f"{self._job} of an array of shape {self._shape}"):
                raise error


@contextmanager
def explaining_memory(job: str) -> Iterator[None]:
    import cupy

    try:
        yield
    except cupy.cuda.memory.OutOfMemoryError as error:
        raise MemoryError(
            f"too little GPU memory for {job}: {error} Use smaller batches, or NumPy arrays for the CPU."
        ) from None
