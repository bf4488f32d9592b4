"""Which of the GPU's ways to assign points suits a shape, and the macros that fit it to the hardware.

| Way | For | It measures exactly |
|---|---|---|
| TENSOR | wide rows, or many centers | the centers that a half-precision product cannot rule out |
| ONE_TILE | the same, for up to 64 centers and 32 features | the same |
| SKETCH | narrow rows, too many for the cache | the points that their half-precision copy leaves in doubt |
| SCREEN | wide rows without tensor cores | the close calls of a full-precision product |
| BOUNDS | "hamerly" and "elkan" | what Hamerly's two bounds leave in doubt |
| none of these | small inputs | everything |
"""

from typing import Any

from pyca.analytics.kernels.common.arrays import ceil_div
from pyca.analytics.kernels.common.cuda import DEFAULT_SHARED_BYTES
from pyca.analytics.kernels.kmeans.plan import Algorithm

_MAX_CHUNK = 4096
_MOST_TENSOR_CENTERS = 2**16  # a shortlist names a center in 16 bits
_MOST_TENSOR_FEATURES = 2**13  # beyond, the bound on a sum's rounding rules out too little
_LEAST_SKETCHED_BYTES = 2**25


def best_algorithm(n: int, d: int, k: int) -> Algorithm:
    """Reading bounds costs a GPU more than the distances that they save, but for very narrow rows."""
    return "hamerly" if d <= 2 and k >= 64 and n >= 10**6 else "lloyd"


def tiling(
    batches: int, n: int, d: int, k: int, itemsize: int, bounded: bool, capability: int
) -> dict[str, Any]:
    """Fit `assign` to the registers and shared memory that a shape needs."""
    row_bytes = d * itemsize
    has_tensor_cores = capability >= 80 and k <= _MOST_TENSOR_CENTERS and d <= _MOST_TENSOR_FEATURES
    # On wide rows the tensor cores rule out more than bounds do, and for less.
    bounded = bounded and not (has_tensor_cores and d > 16 and k >= 16)
    tensor = has_tensor_cores and not bounded and (d > 16 or (d > 2 and k * d > 256))
    # Screening with dot products saves arithmetic, which matters once that outweighs reading the points.
    screen = not tensor and 12 <= d <= 1024 and k >= 16 and k * d > 256
    is_large = batches * n * row_bytes >= _LEAST_SKETCHED_BYTES
    sketch = not (tensor or bounded) and 2 < d <= 16 and k * d <= 256 and is_large
    padded_d = 1 << (d - 1).bit_length() if sketch else d
    if tensor:
        slab, rows, tile, blocks = (
            16 * ceil_div(d, 16) if d <= 128 else 64,
            1,
            min(64, 16 * ceil_div(k, 16)),
            6,
        )
        padded_d = slab * ceil_div(d, slab)
    elif sketch:
        slab, rows, tile, blocks = d, 1, 4, 8 if d <= 8 else 5
    elif row_bytes <= 64:
        slab, rows, tile, blocks = d, 2 if row_bytes > 16 else 4, 4, 8 if row_bytes <= 32 else 6
    elif row_bytes <= 128:
        slab, rows, tile, blocks = d, 3 if screen else 2, 32 // itemsize, 3 if screen else 4
    else:  # a row does not fit in registers, so it is read again for each tile of centers
        slab, rows, tile, blocks = 32 // itemsize, 3, min(128 // itemsize, 4 * ceil_div(k, 4)), 2
    one_tile = tensor and k <= tile and d <= 32
    queue_bytes = (bounded or sketch or tensor) * 2 * _MAX_CHUNK
    room = DEFAULT_SHARED_BYTES - 4096 - queue_bytes - screen * row_bytes - sketch * 4096
    table_bytes, sums_bytes = (1 + d) * ceil_div(k, tile) * tile * itemsize, k * (16 * d + 4)
    shared_table = not tensor and table_bytes <= room
    return {
        "K": k,
        "PADDED_D": padded_d,
        "LABEL": "unsigned char" if k <= 256 else "int",
        "TENSOR": tensor,
        "ONE_TILE": one_tile,
        "SKETCH": sketch,
        "SCREEN": screen,
        "BOUNDS": bounded,
        "SLAB": slab,  # features in registers at once
        "ROWS": rows,  # points a thread
        "TILE": tile,  # centers at once
        "THREADS": 128,
        "BLOCKS": blocks,  # to keep on a multiprocessor, which caps the registers
        "SHARED_TABLE": shared_table,
        "SHARED_SUMS": sums_bytes + shared_table * table_bytes <= room,
        "SKETCH_ROWS": 2,  # sketches a thread
        "STRIPS": 8 if one_tile and n >= 2**16 else 2,  # of 16 points, for each warp of `screen`
        "SCREEN_THREADS": 128,
        "SCREEN_BLOCKS": 3 if padded_d > 64 else 4 if padded_d > 32 else 5,
    }


def chunk_size(points: int, n: int, macros: dict[str, Any], multiprocessors: int) -> int:
    """Points a block: enough to repay its set-up, and few enough that the last wave of blocks is short."""
    stride = int(macros["THREADS"] * macros["ROWS"])
    waves = 1 if macros["TENSOR"] else 4 if macros["SKETCH"] else 8
    wanted = ceil_div(points, waves * macros["BLOCKS"] * multiprocessors)
    chunks = ceil_div(n, min(_MAX_CHUNK // stride * stride, max(stride, wanted)))
    return stride * ceil_div(n, chunks * stride)
