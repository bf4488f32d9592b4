// What the direct correlations share. Macros: REAL; THREADS; GROUP, the filters of a block; SPANS, the runs
// of four outputs that a thread sums for each of them.

constexpr int TILE = 4 * SPANS * THREADS;
constexpr int PITCH = TILE + 4;  // spreads the filters of one time over the banks

// The `_step` fields are strides in values. A stage holds `stage_rows` rows of `stage_taps` taps.
struct Sizes {
    long long length, x_batch_step, x_channel_step, x_time_step;
    long long filters, channels, taps, tap_step, first, stride;
    long long phases, phase_taps, stage_rows, stage_taps;
    long long times, out_filter_step, out_time_step, groups, tiles;
};

struct alignas(16) Four {
    REAL at[4];
};
struct alignas(GROUP * sizeof(REAL) < 16 ? GROUP * sizeof(REAL) : 16) Weights {
    REAL at[GROUP];
};

// Copies a value, or a zero, to shared memory. Newer GPUs keep all of a stage's copies in flight at once.
__device__ __forceinline__ void stage(REAL* target, const REAL* source, bool present) {
#if __CUDA_ARCH__ >= 800
    const unsigned address = __cvta_generic_to_shared(target);
    asm volatile("{ .reg .pred absent; setp.eq.s32 absent, %3, 0; cp.async.ca.shared.global [%0], [%1], %2, absent; }" ::"r"(address),
                 "l"(source), "n"(sizeof(REAL)), "r"(int(present)));
#else
    *target = present ? *source : 0;
#endif
}

// Stores rows of whole Fours straight from the registers. Returns whether the sums were finite.
__device__ __forceinline__ bool store_aligned(const REAL (&sums)[GROUP][SPANS][4], REAL* out, int filters, int times,
                                              long long filter_step) {
    REAL fault = 0;
#pragma unroll
    for (int f = 0; f < GROUP; f++)
#pragma unroll
        for (int s = 0; s < SPANS; s++) {
            const int at = s * THREADS + threadIdx.x;
            if (f >= filters || 4 * at >= times) continue;
            const REAL* sum = sums[f][s];
            reinterpret_cast<Four*>(out + f * filter_step)[at] = {sum[0], sum[1], sum[2], sum[3]};
#pragma unroll
            for (int t = 0; t < 4; t++) fault += sum[t] * 0;
        }
    return fault == 0;
}

// Passes the sums through shared memory, so that stores coalesce in either layout and at any alignment.
// Returns whether they were finite.
__device__ __forceinline__ bool store(const REAL (&sums)[GROUP][SPANS][4], REAL* buffer, REAL* out,
                                      int filters, int times, long long filter_step, long long time_step) {
#pragma unroll
    for (int f = 0; f < GROUP; f++)
#pragma unroll
        for (int s = 0; s < SPANS; s++)
            reinterpret_cast<Four*>(buffer + f * PITCH)[s * THREADS + threadIdx.x] = {
                sums[f][s][0], sums[f][s][1], sums[f][s][2], sums[f][s][3]};
    __syncthreads();
    REAL fault = 0;
    if (time_step == 1) {
        for (int f = 0; f < filters; f++) {
            REAL* row = out + f * filter_step + threadIdx.x;
#pragma unroll
            for (int t = 0; t < TILE; t += THREADS)
                if (t + threadIdx.x < times) {
                    const REAL sum = row[t] = buffer[f * PITCH + t + threadIdx.x];
                    fault += sum * 0;
                }
        }
    } else if (const int f = threadIdx.x % GROUP; f < filters) {
#pragma unroll 8
        for (int t = threadIdx.x / GROUP; t < times; t += THREADS / GROUP) {
            const REAL sum = out[t * time_step + f * filter_step] = buffer[f * PITCH + t];
            fault += sum * 0;
        }
    }
    return fault == 0;
}

// Stores a block's sums. No thread may still be using `buffer`.
__device__ __forceinline__ void store_tile(const REAL (&sums)[GROUP][SPANS][4], REAL* buffer, REAL* out, long long batch,
                                           long long first_filter, long long begin, const Sizes& sizes, int* fault) {
    const long long filters = sizes.filters, times = sizes.times;
    const long long filter_step = sizes.out_filter_step, time_step = sizes.out_time_step;
    REAL* corner = out + batch * filters * times + first_filter * filter_step + begin * time_step;
    const int filters_now = min((long long)GROUP, filters - first_filter);
    const int times_now = min((long long)TILE, times - begin);
    const bool finite = time_step == 1 && times % 4 == 0
                            ? store_aligned(sums, corner, filters_now, times_now, filter_step)
                            : store(sums, buffer, corner, filters_now, times_now, filter_step, time_step);
    if (!finite) *fault = 1;
}
