// Scans and reductions over a block of THREADS threads, at one barrier each.

constexpr unsigned WHOLE_WARP = 0xffffffffu;
constexpr int WARPS = THREADS / 32;

struct Add {
    template <typename T>
    __device__ T operator()(T a, T b) const {
        return a + b;
    }
};
struct Larger {
    template <typename T>
    __device__ T operator()(T a, T b) const {
        return a > b ? a : b;
    }
};
struct Smaller {
    template <typename T>
    __device__ T operator()(T a, T b) const {
        return a < b ? a : b;
    }
};

template <typename T>
struct Scanned {
    T before, total;
};

struct Block {
    // Calls alternate between two rows of WARPS cells, so a call's barrier also guards the call before.
    unsigned long long* cells;
    int turn;

    template <typename T>
    __device__ T* next_row() {
        turn ^= 1;
        return reinterpret_cast<T*>(cells + turn * WARPS);
    }

    template <typename T, typename Join>
    __device__ T reduce(T value, Join join) {
#pragma unroll
        for (int step = 16; step; step /= 2) value = join(value, __shfl_xor_sync(WHOLE_WARP, value, step));
        return across_warps(value, join);
    }

    // Joins a value on which each warp already agrees.
    template <typename T, typename Join>
    __device__ T across_warps(T value, Join join) {
        if (WARPS == 1) return value;
        T* row = next_row<T>();
        if (threadIdx.x % 32 == 0) row[threadIdx.x / 32] = value;
        __syncthreads();
        value = row[threadIdx.x % WARPS];
#pragma unroll
        for (int step = WARPS / 2; step; step /= 2)
            value = join(value, __shfl_xor_sync(WHOLE_WARP, value, step));
        return value;
    }

    // Zero must be the identity of `join`, which need not commute.
    template <typename T, typename Join>
    __device__ Scanned<T> scan(T value, Join join) {
        const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
        value = along_warp<32>(value, join);
        T* row = next_row<T>();
        if (lane == 31) row[warp] = value;
        __syncthreads();
        const T warps = along_warp<WARPS>(row[lane % WARPS], join);
        const T earlier_warps = __shfl_sync(WHOLE_WARP, warps, warp ? warp - 1 : 0);
        const T earlier_lanes = __shfl_up_sync(WHOLE_WARP, value, 1);
        const T total = __shfl_sync(WHOLE_WARP, warps, WARPS - 1);
        return {join(warp ? earlier_warps : T(0), lane ? earlier_lanes : T(0)), total};
    }

    template <int LANES, typename T, typename Join>
    static __device__ T along_warp(T value, Join join) {
#pragma unroll
        for (int step = 1; step < LANES; step *= 2) {
            const T earlier = __shfl_up_sync(WHOLE_WARP, value, step);
            if (threadIdx.x % 32 >= step) value = join(earlier, value);
        }
        return value;
    }
};
