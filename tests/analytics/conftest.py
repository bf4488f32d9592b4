import pytest

from pyca.analytics.device import choose_device


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    """Run the test on each Device; `-k gpu` selects the GPU runs."""
    return choose_device("cpu") if request.param == "cpu" else request.getfixturevalue("gpu")


@pytest.fixture
def scarce_gpu_memory(gpu):
    """Call it to let the GPU hand out no more memory than it has already."""
    import cupy

    pool = cupy.cuda.MemoryPool()
    pool.set_limit(size=1)
    yield lambda: cupy.cuda.set_allocator(pool.malloc)
    cupy.cuda.set_allocator(cupy.get_default_memory_pool().malloc)


@pytest.fixture
def large_gpu(gpu):
    """A GPU with room for arrays of more than 2**31 values."""
    import cupy

    if cupy.cuda.runtime.memGetInfo()[0] < 20 * 2**30:
        pytest.skip("needs 20 GiB of free GPU memory")
    yield gpu
    cupy.get_default_memory_pool().free_all_blocks()
