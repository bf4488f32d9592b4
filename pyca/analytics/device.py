"""Choose between the CPU and a GPU, and move arrays there and back."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from pyca.analytics.kernels.common.arrays import Array, as_array, to_host
from pyca.analytics.kernels.common.cuda import explaining_memory

__all__ = ["CROSSOVER", "Device", "DeviceError", "Gpu", "choose_device", "find_gpus", "to_host"]

# Values below which k-means is faster on the CPU, copies included: see `python -m benchmarks.crossover`.
CROSSOVER = 35_000
# A process needs about this long to import CuPy and start CUDA, which k-means wins back from so many values.
CUDA_START_SECONDS = 1.0
COLD_CROSSOVER = 100_000_000


class DeviceError(ValueError):
    """The device that was asked for is misspelt or absent."""


@dataclass(frozen=True, slots=True)
class Gpu:
    index: int
    model: str
    multiprocessors: int


@dataclass(frozen=True, slots=True)
class Device:
    gpu: Gpu | None
    reason: str

    @property
    def name(self) -> str:
        """Either "cpu" or "cuda:N"."""
        return "cpu" if self.gpu is None else f"cuda:{self.gpu.index}"

    def __str__(self) -> str:
        return f"{self.name} ({self.reason})"

    def put(self, x: Array) -> Array:
        """Return `x` as an array on this device; `to_host` brings it back."""
        if self.gpu is None:
            return to_host(x)
        import cupy

        x = as_array(x)
        with cupy.cuda.Device(self.gpu.index), explaining_memory(f"an array of shape {x.shape}"):
            return cupy.asarray(x)


def find_gpus() -> list[Gpu]:
    """Return the GPUs that CuPy can use, or raise DeviceError with the reason that there are none."""
    try:
        from cupy.cuda import runtime
    except ImportError as error:
        raise DeviceError("CuPy is not installed; it comes with pyca-dca[cuda12] or [cuda13]") from error
    try:
        cards = [runtime.getDeviceProperties(index) for index in range(runtime.getDeviceCount())]
    except RuntimeError as error:
        raise DeviceError(f"CUDA finds no GPU: {error}") from error
    return [Gpu(i, card["name"].decode(), card["multiProcessorCount"]) for i, card in enumerate(cards)]


def choose_device(spec: str = "auto", size: int | None = None, gpus: Sequence[Gpu] | None = None) -> Device:
    """Resolve "auto", "cpu", "cuda" or "cuda:N", choosing among `gpus` (by default, this machine's).

    `size` is the number of values in the job's largest kernel input. Below the crossover, "auto" takes
    the CPU without starting CUDA. The crossover is far higher while CUDA has yet to be started.
    """
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", spec):
        raise DeviceError(f'device must be "auto", "cpu", "cuda" or "cuda:N", not "{spec}"')
    if spec == "cpu":
        return Device(None, "as asked")
    crossover = COLD_CROSSOVER if gpus is None and "cupy" not in sys.modules else CROSSOVER
    if spec == "auto" and size is not None and size < crossover:
        return Device(None, f"{size:,} values; a GPU is faster from about {crossover:,}")
    try:
        gpus = find_gpus() if gpus is None else gpus
        if not gpus:
            raise DeviceError("CUDA finds no GPU")
    except DeviceError as error:
        if spec == "auto":
            return Device(None, str(error))
        raise DeviceError(f'device "{spec}" needs a GPU, but {error}. Use "auto" or "cpu".') from error
    if ":" not in spec:
        best = max(gpus, key=lambda gpu: gpu.multiprocessors)
        among = "the only GPU" if len(gpus) == 1 else f"the most multiprocessors of {len(gpus)} GPUs"
        return Device(best, f"{best.model}, {among}")
    for gpu in gpus:
        if gpu.index == int(spec.removeprefix("cuda:")):
            return Device(gpu, f"{gpu.model}, as asked")
    present = ", ".join(f"cuda:{gpu.index} ({gpu.model})" for gpu in gpus)
    raise DeviceError(f'there is no device "{spec}"; this machine has {present}')
