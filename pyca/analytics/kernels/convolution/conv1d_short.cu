// Direct correlation of many channels with filters of a few TAPS, where times are neighbours in memory.
//
// A channel is so little work that staging it matters. So a block stages all its weights once, and each warp
// passes its stretch of the channels through a ring of its own, DEPTH - 1 channels ahead of the sums.
#include "convolution/conv1d.cuh"

constexpr int FOURS = (TAPS + 6) / 4;  // that four outputs read
constexpr int ROW = 40;                // Fours in a warp's stretch: five values for each lane
static_assert(SPANS == 1);

// Ends a channel's copies, and waits for all but the latest PENDING channels.
template <int PENDING>
__device__ __forceinline__ void finish_channel() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group; cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
}

extern "C" __global__ void __launch_bounds__(THREADS, 512 / THREADS)
    correlate_short(const REAL* __restrict__ x, const REAL* __restrict__ bank, REAL* __restrict__ out,
                    long long first_batch, const Sizes sizes, int* fault) {
    extern __shared__ Four memory[];
    const int channels = sizes.channels, lane = threadIdx.x % 32;
    const unsigned groups = sizes.groups, tiles = sizes.tiles;
    const long long batch = first_batch + blockIdx.x / groups / tiles;
    const long long begin = (long long)(blockIdx.x / groups % tiles) * TILE, first_filter = blockIdx.x % groups * GROUP;
    Four* ring = memory + threadIdx.x / 32 * DEPTH * ROW;
    Weights* weights = reinterpret_cast<Weights*>(memory + THREADS / 32 * DEPTH * ROW);

    const long long time = sizes.first + begin + threadIdx.x / 32 * 128 + lane;
    const REAL* source = x + batch * sizes.x_batch_step + time;
    bool present[5];
#pragma unroll
    for (int i = 0; i < 5; i++) present[i] = (unsigned long long)(time + 32 * i) < sizes.length && (i < 4 || lane < TAPS - 1);
    auto fetch = [&](unsigned channel) {
        if (channel >= channels) return;
        REAL* row = reinterpret_cast<REAL*>(ring + channel % DEPTH * ROW) + lane;
#pragma unroll
        for (int i = 0; i < 5; i++) stage(row + 32 * i, source + 32 * i, present[i]);
        source += sizes.x_channel_step;
    };

    const int filters_now = min((long long)GROUP, sizes.filters - first_filter), step = int(sizes.tap_step) * GROUP;
    bank += first_filter * channels * TAPS;
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < channels * GROUP; i += THREADS) {
        const unsigned f = i % GROUP, channel = i / GROUP;
        const REAL* taps = bank + (f * channels + channel) * TAPS;
        REAL* target = weights[channel * TAPS + (step < 0 ? TAPS - 1 : 0)].at + f;
#pragma unroll
        for (int tap = 0; tap < TAPS; tap++) stage(target + tap * step, taps + tap, f < filters_now);
    }
#pragma unroll
    for (int channel = 0; channel < DEPTH - 1; channel++) fetch(channel), finish_channel<DEPTH - 2>();
    __syncthreads();

    REAL sums[GROUP][SPANS][4] = {};
#pragma unroll 1
    for (unsigned channel = 0; channel < channels; channel++, weights += TAPS) {
        fetch(channel + DEPTH - 1);
        Four window[FOURS];
#pragma unroll
        for (int i = 0; i < FOURS; i++) window[i] = ring[channel % DEPTH * ROW + lane + i];
#pragma unroll
        for (int tap = 0; tap < TAPS; tap++) {
            const Weights weight = weights[tap];
#pragma unroll
            for (int f = 0; f < GROUP; f++)
#pragma unroll
                for (int t = 0; t < 4; t++) sums[f][0][t] += weight.at[f] * window[(t + tap) / 4].at[(t + tap) % 4];
        }
        finish_channel<DEPTH - 2>();
        __syncwarp();
    }
    __syncthreads();
    store_tile(sums, reinterpret_cast<REAL*>(memory), out, batch, first_filter, begin, sizes, fault);
}
