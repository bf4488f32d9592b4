// Shared by the clustering kernels. Define REAL first.

using real = REAL;

constexpr unsigned WHOLE_WARP = 0xffffffffu;

__device__ inline real infinity() { return __int_as_float(0x7f800000); }

template <int N>
struct alignas(N * sizeof(real)) Pack {
    real at[N];
};

// Copy COUNT values into registers, PACK at a time. `from` must be aligned to PACK values.
template <int COUNT, int PACK>
__device__ __forceinline__ void load_packs(real* to, const real* from) {
#pragma unroll
    for (int i = 0; i < COUNT; i += PACK) {
        const Pack<PACK> pack = *reinterpret_cast<const Pack<PACK>*>(from + i);
#pragma unroll
        for (int j = 0; j < PACK; ++j) to[i + j] = pack.at[j];
    }
}

// Every lane gets the same bits.
__device__ inline double warp_sum(double value) {
    for (int gap = 16; gap; gap /= 2) value += __shfl_xor_sync(WHOLE_WARP, value, gap);
    return value;
}

// Sums in a fixed order. Every thread of the block must call it.
__device__ inline double block_sum(double value) {
    __shared__ double of_warp[32];
    value = warp_sum(value);
    __syncthreads();
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    return warp_sum(threadIdx.x % 32 < blockDim.x / 32 ? of_warp[threadIdx.x % 32] : 0.0);
}

// Rounded exactly as on the CPU: subtract, then square and add in feature order.
template <int FEATURES>
__device__ inline real squared_distance(const real* a, const real* b, int b_step = 1) {
    real sum = 0;
#pragma unroll 16
    for (int j = 0; j < FEATURES; ++j) {
        const real offset = a[j] - b[j * b_step];
        sum = fma(offset, offset, sum);
    }
    return sum;
}
