// The sigmoid or its gradient. Macros: REAL; LANES, the values in one load; LOADS, those of one thread.

struct alignas(LANES * sizeof(REAL)) Pack {
    REAL lane[LANES];
};

__device__ REAL evaluate(REAL x, bool gradient, bool& finite) {
    finite &= isfinite(x);
    const REAL small = exp(-fabs(x));  // never overflows
    const REAL below = 1 + small;
    return (gradient || x < 0 ? small : REAL(1)) / (gradient ? below * below : below);
}

extern "C" __global__ void __launch_bounds__(256)
    logistic(const REAL* __restrict__ x, long long size, long long gradient, REAL* __restrict__ out,
             int* fault) {
    const long long first = blockIdx.x * 256LL * LOADS + threadIdx.x, packs = size / LANES;
    bool finite = true;
    Pack held[LOADS];
#pragma unroll
    for (int i = 0; i < LOADS; i++)
        if (first + 256 * i < packs) held[i] = reinterpret_cast<const Pack*>(x)[first + 256 * i];
#pragma unroll
    for (int i = 0; i < LOADS; i++) {
        if (first + 256 * i >= packs) break;
#pragma unroll
        for (int k = 0; k < LANES; k++) held[i].lane[k] = evaluate(held[i].lane[k], gradient, finite);
        reinterpret_cast<Pack*>(out)[first + 256 * i] = held[i];
    }
    const long long rest = packs * LANES + first;
    if (rest < size) out[rest] = evaluate(x[rest], gradient, finite);
    if (!finite) *fault = 1;
}
