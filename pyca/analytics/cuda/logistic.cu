// The sigmoid or its gradient. Macros: REAL; LANES, the values in one load.

struct alignas(LANES * sizeof(REAL)) Pack {
    REAL lane[LANES];
};

__device__ REAL evaluate(REAL x, bool gradient, int* fault) {
    if (!isfinite(x)) *fault = 1;
    const REAL small = exp(-fabs(x));  // never overflows
    const REAL below = 1 + small;
    return (gradient || x < 0 ? small : REAL(1)) / (gradient ? below * below : below);
}

extern "C" __global__ void __launch_bounds__(256)
logistic(const REAL* __restrict__ x, long long size, long long gradient, REAL* __restrict__ out, int* fault) {
    const long long thread = blockIdx.x * 256LL + threadIdx.x, packs = size / LANES;
    for (long long i = thread; i < packs; i += gridDim.x * 256LL) {
        Pack pack = reinterpret_cast<const Pack*>(x)[i];
#pragma unroll
        for (int k = 0; k < LANES; k++) pack.lane[k] = evaluate(pack.lane[k], gradient, fault);
        reinterpret_cast<Pack*>(out)[i] = pack;
    }
    const long long rest = packs * LANES + thread;
    if (rest < size) out[rest] = evaluate(x[rest], gradient, fault);
}
