// Direct correlation. DENSE says that the stride is 1, and that times are neighbours in memory.
//
// A stride splits each channel into phases, which act as channels of stride 1. A block stages some of
// these rows at a time, and slides a window of registers along them, four taps to a load.

#include "convolution/conv1d.cuh"

constexpr int MOST_STAGE_TAPS = 256;

// Stages `width` neighbouring values from `time` on, of a series of `length`, 16 bytes at a time where it can.
__device__ __forceinline__ void stage_dense(REAL* target, const REAL* series, long long time, long long length, int width) {
    const REAL* source = series + time;
    const int from = min(max(-time, 0LL), (long long)width), to = min(max(length - time, 0LL), (long long)width);
#if __CUDA_ARCH__ >= 800
    constexpr int PACK = 16 / sizeof(REAL);
    if (reinterpret_cast<size_t>(source) % 16 == 0 && from == 0 && to % PACK == 0) {
#pragma unroll
        for (int offset = 0; offset < TILE + MOST_STAGE_TAPS; offset += PACK * THREADS) {
            const int i = offset + PACK * threadIdx.x;
            if (offset >= TILE && i >= width) break;
            const unsigned address = __cvta_generic_to_shared(target + i);
            if (i < to) asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(source + i));
            else *reinterpret_cast<int4*>(target + i) = {};
        }
        return;
    }
#endif
#pragma unroll
    for (int offset = 0; offset < TILE + MOST_STAGE_TAPS; offset += THREADS) {
        const int i = offset + threadIdx.x;
        if (offset >= TILE && i >= width) break;
        stage(target + i, source + i, from <= i && i < to);
    }
}

__device__ __forceinline__ void finish_stage() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
    __syncthreads();
}

__device__ __forceinline__ void accumulate(REAL (&sums)[GROUP][SPANS][4], const Four* row,
                                           const Weights* weights, int taps) {
    Four older[SPANS], newer[SPANS];
#pragma unroll
    for (int s = 0; s < SPANS; s++) newer[s] = row[s * THREADS];
    auto slide = [&](int count) {
        row++;
#pragma unroll
        for (int s = 0; s < SPANS; s++) older[s] = newer[s], newer[s] = row[s * THREADS];
#pragma unroll
        for (int tap = 0; tap < 4; tap++) {
            if (tap >= count) break;
            const Weights weight = weights[tap];
#pragma unroll
            for (int f = 0; f < GROUP; f++)
#pragma unroll
                for (int s = 0; s < SPANS; s++)
#pragma unroll
                    for (int t = 0; t < 4; t++)
                        sums[f][s][t] += weight.at[f] * (t + tap < 4 ? older[s] : newer[s]).at[(t + tap) % 4];
        }
        weights += 4;
    };
#pragma unroll 2
    for (int quad = 0; quad < taps / 4; quad++) slide(4);
    if (taps % 4) slide(taps % 4);
}

extern "C" __global__ void __launch_bounds__(THREADS, 512 / THREADS)
    correlate(const REAL* __restrict__ x, const REAL* __restrict__ bank, REAL* __restrict__ out,
              long long first_batch, const Sizes sizes, int* fault) {
    const long long length = sizes.length, filters = sizes.filters, channels = sizes.channels, taps = sizes.taps;
    const long long stride = DENSE ? 1 : sizes.stride, tap_step = sizes.tap_step;
    const int phases = DENSE ? 1 : sizes.phases, phase_taps = sizes.phase_taps;
    const int stage_rows = sizes.stage_rows, stage_taps = sizes.stage_taps;
    const unsigned groups = sizes.groups, tiles = sizes.tiles;
    if (tap_step < 0) bank += taps - 1;
    extern __shared__ Four memory[];
    const int width = TILE + stage_taps, rows = channels * phases;
    REAL* staged = reinterpret_cast<REAL*>(memory);
    REAL* weights = staged + stage_rows * width;
    const long long batch = first_batch + blockIdx.x / groups / tiles;
    const long long begin = (long long)(blockIdx.x / groups % tiles) * TILE;
    const long long first_filter = blockIdx.x % groups * GROUP,
                    own_filter = first_filter + threadIdx.x % GROUP;

    REAL sums[GROUP][SPANS][4] = {};
    for (int first_row = 0; first_row < rows; first_row += stage_rows) {
        const int rows_now = min(stage_rows, rows - first_row);
        for (int first_tap = 0; first_tap < phase_taps; first_tap += stage_taps) {
            int channel = first_row / phases, phase = first_row % phases;
            for (int r = 0; r < rows_now; r++) {
                const REAL* series = x + batch * sizes.x_batch_step + channel * sizes.x_channel_step;
                if (DENSE) {
                    stage_dense(staged + r * width, series, sizes.first + begin + first_tap, length, width);
                } else {
                    unsigned long long time = sizes.first + (begin + first_tap + threadIdx.x) * stride + phase;
                    const REAL* value = series + (long long)time * sizes.x_time_step;
#pragma unroll 4
                    for (int i = threadIdx.x; i < width; i += THREADS) {
                        stage(staged + r * width + i, value, time < length);
                        time += THREADS * stride, value += THREADS * stride * sizes.x_time_step;
                    }
                }
                long long tap = (first_tap + threadIdx.x / GROUP) * stride + phase;
                const REAL* weight = bank + (own_filter * channels + channel) * taps + tap * tap_step;
#pragma unroll 1
                for (int i = threadIdx.x; i < stage_taps * GROUP; i += THREADS) {
                    stage(weights + r * stage_taps * GROUP + i, weight, tap < taps && own_filter < filters);
                    tap += THREADS / GROUP * stride, weight += THREADS / GROUP * stride * tap_step;
                }
                if (++phase == phases) phase = 0, channel++;
            }
            finish_stage();
            for (int r = 0; r < rows_now; r++)
                accumulate(sums, memory + r * width / 4 + threadIdx.x,
                           reinterpret_cast<Weights*>(weights) + r * stage_taps,
                           min(stage_taps, phase_taps - first_tap));
            __syncthreads();
        }
    }
    store_tile(sums, staged, out, batch, first_filter, begin, sizes, fault);
}
