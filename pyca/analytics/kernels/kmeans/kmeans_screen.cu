// Score every center for every point on the tensor cores, ahead of `assign`. kmeans_sketch.cuh has the method.
// A warp takes STRIPS strips of 16 points. A quad of lanes scores two points of each.
#include "kmeans/kmeans.cuh"

constexpr int WARP_POINTS = 16 * STRIPS, BLOCK_POINTS = SCREEN_THREADS / 32 * WARP_POINTS;
constexpr int STEPS = SLAB / 16, SLABS = PADDED_D / SLAB, STAGES = PADDED_K / TILE * SLABS;
constexpr int STAGE_PACKS = TILE * SLAB / 8;

// A warp a strip. Of each 16 features, a lane takes 4 of two points, in the order of the instruction's registers.
extern "C" __global__ __launch_bounds__(256) void sketch_points(const Fit fit) {
    const long long strips = fit.padded_n / 16, strip = blockIdx.x * 8LL + threadIdx.x / 32, batch = strip / strips;
    if (batch >= fit.batches) return;
    const int lane = threadIdx.x % 32;
    const real zoom = fit.zoom[batch];
    const real* points[2];
    Rounder rounders[2];
    for (int p = 0; p < 2; ++p)
        points[p] = fit.x + (batch * fit.n + min(strip % strips * 16 + lane / 4 + 8 * p, fit.n - 1)) * D;
    constexpr int LOAD = WIDTH < 4 ? WIDTH : 4;
#pragma unroll 2
    for (int step = 0; step < PADDED_D / 16; ++step) {
        unsigned halves[2][4] = {};
#pragma unroll
        for (int i = 0; i < 4; i += LOAD) {
            const int feature = step * 16 + lane % 4 * 4 + i;
            if (feature >= D) break;
#pragma unroll
            for (int p = 0; p < 2; ++p) {
                real values[LOAD];
                load_packs<LOAD, LOAD>(values, points[p] + feature);
#pragma unroll
                for (int j = 0; j < LOAD; ++j)
                    halves[p][i + j] = rounders[p].round((values[j] - real(fit.mean[batch * D + feature + j])) * zoom);
            }
        }
        static_cast<uint4*>(fit.sketch)[(strip * (PADDED_D / 16) + step) * 32 + lane] = {
            halves[0][0] | halves[0][1] << 16, halves[1][0] | halves[1][1] << 16,
            halves[0][2] | halves[0][3] << 16, halves[1][2] | halves[1][3] << 16};
    }
    for (int p = 0; p < 2; ++p) {
        float error = rounders[p].point_error();
        for (int gap = 1; gap < 4; gap *= 2) error += __shfl_xor_sync(WHOLE_WARP, error, gap);
        if (lane % 4 == 0) fit.point_errors[strip * 16 + lane / 4 + 8 * p] = error + underflow_error(zoom);
    }
}

// sums (16 points by 8 centers) += points (16 by 16 features) times centers (16 by 8)
__device__ __forceinline__ void multiply(float (&sums)[4], const uint4& points, unsigned low, unsigned high) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(points.x), "r"(points.y), "r"(points.z), "r"(points.w), "r"(low), "r"(high));
}

__device__ __forceinline__ void copy_async(void* to, const void* from) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(unsigned(__cvta_generic_to_shared(to))), "l"(from)
                 : "memory");
}

__device__ __forceinline__ float least_in_quad(float value) {
    for (int gap = 1; gap < 4; gap *= 2) value = min(value, __shfl_xor_sync(WHOLE_WARP, value, gap));
    return value;
}

// The quad agrees on a point's one possible center, or else writes its shortlist.
__device__ __forceinline__ void propose(int* proposal, unsigned* own_list, bool has_one, bool has_two, int center,
                                        unsigned list) {
    const int lane = threadIdx.x % 32;
    const unsigned quad = 15u << lane / 4 * 4;
    const unsigned ones = __ballot_sync(WHOLE_WARP, has_one) & quad, twos = __ballot_sync(WHOLE_WARP, has_two) & quad;
    const bool is_decided = !((ones & ones - 1) | twos);
    if (!is_decided) *own_list = list;
    if (is_decided ? has_one : lane % 4 == 0) *proposal = is_decided ? center : UNDECIDED;
}

#if ONE_TILE

// All of a strip's scores fit in registers, so one look finds the limit, and a second those within it. That
// takes fewer comparisons than ranking them. A warp takes its strips in turn.
extern "C" __global__ __launch_bounds__(SCREEN_THREADS, SCREEN_BLOCKS) void screen_one_tile(const Fit fit, long long pass) {
    __shared__ uint4 staged[STAGE_PACKS];
    __shared__ float4 starts[TILE / 2];  // of two centers, twice over, as `multiply` wants its sums
    const unsigned block = block_of(pass);
    const long long batch = block / unsigned(fit.padded_n / BLOCK_POINTS);
    if (pass != LAST_PASS && fit.settled[batch]) return;
    const int lane = threadIdx.x % 32;
    const long long first_row = (long long)block * BLOCK_POINTS + threadIdx.x / 32 * WARP_POINTS;
    const uint4* sketch = static_cast<const uint4*>(fit.sketch) + first_row / 16 * STEPS * 32 + lane;
    const float* point_errors = fit.point_errors + first_row + lane / 4;
    int* proposals = fit.proposals + first_row + lane / 4;
    unsigned* lists = fit.shortlists + 4 * first_row + lane;
    uint4 points[STEPS];
    float next_errors[2];
    auto fetch = [&](int strip) {
#pragma unroll
        for (int step = 0; step < STEPS; ++step) points[step] = __ldg(sketch + (strip * STEPS + step) * 32);
        for (int p = 0; p < 2; ++p) next_errors[p] = __ldg(point_errors + 16 * strip + 8 * p);
    };
    fetch(0);
    for (int line = lane; line < 4 * STEPS * STRIPS; line += 32)
        asm volatile("prefetch.global.L2 [%0];" ::"l"(sketch - lane + 8 * line));
    asm volatile("prefetch.global.L2 [%0];" ::"l"(fit.point_errors + first_row + lane * WARP_POINTS / 32));
    for (int i = threadIdx.x; i < STAGE_PACKS; i += SCREEN_THREADS)
        copy_async(&staged[i], static_cast<const uint4*>(fit.center_sketch) + batch * STAGE_PACKS + i);
    if (threadIdx.x < TILE / 2) {
        const float2 two = reinterpret_cast<const float2*>(fit.center_starts + batch * TILE)[threadIdx.x];
        starts[threadIdx.x] = {two.x, two.y, two.x, two.y};
    }
    float center_errors[TILE / 4];
#pragma unroll
    for (int i = 0; i < TILE / 4; ++i) center_errors[i] = __ldg(fit.center_errors + batch * TILE + center_in_quarter(lane % 4, i));
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();

#pragma unroll 1
    for (int strip = 0; strip < STRIPS; ++strip) {
        __syncwarp();  // or every center would be kept in registers, and spilled
        const float errors[2] = {next_errors[0], next_errors[1]};
        float sums[TILE / 8][4];
#pragma unroll
        for (int c = 0; c < TILE / 8; ++c) {
            const float4 start = starts[4 * c + lane % 4];
            sums[c][0] = start.x, sums[c][1] = start.y, sums[c][2] = start.z, sums[c][3] = start.w;
        }
#pragma unroll
        for (int step = 0; step < STEPS; ++step)
#pragma unroll
            for (int c = 0; c < TILE / 8; c += 2) {
                const uint4 two = staged[(c / 2 * STEPS + step) * 32 + lane];
                multiply(sums[c], points[step], two.x, two.y);
                multiply(sums[c + 1], points[step], two.z, two.w);
            }
        if (strip + 1 < STRIPS) fetch(strip + 1);
        unsigned near[2];  // a bit for each of this lane's centers
#pragma unroll
        for (int p = 0; p < 2; ++p) {
            auto score = [&](int i) { return sums[i / 2][2 * p + i % 2]; };
            float rival = fma(2.f, center_errors[0], score(0));
#pragma unroll
            for (int i = 1; i < TILE / 4; ++i) rival = min(rival, fma(2.f, center_errors[i], score(i)));
            const float limit = least_in_quad(rival) + 2 * errors[p];
            unsigned signs = ~0u;
#pragma unroll
            for (int i = TILE / 4 - 1; i >= 0; --i) signs = __funnelshift_l(__float_as_uint(limit - score(i)), signs, 1);
            near[p] = ~signs;
        }
#pragma unroll
        for (int p = 0; p < 2; ++p)
            propose(proposals + 16 * strip + 8 * p, lists + 64 * strip + 32 * p, near[p], near[p] & near[p] - 1,
                    center_in_quarter(lane % 4, 31 - __clz(near[p]) & 15), near[p]);
    }
}

#else

// The three lowest scores in a quarter of the centers. The third only tells whether two are enough.
struct Lowest {
    static constexpr unsigned INDEX = (1u << INDEX_BITS) - 1;
    float first = 2 * FAR_SCORE, second = 2 * FAR_SCORE, third = 2 * FAR_SCORE;

    static __device__ unsigned index_of(float score) { return __float_as_uint(score) & INDEX; }

    static __device__ float named(float score, unsigned index) {
        unsigned bits;  // (score & ~INDEX) | index, which the compiler would take two instructions for
        asm("lop3.b32 %0, %1, %2, %3, 0xea;" : "=r"(bits) : "r"(__float_as_uint(score)), "n"(~INDEX), "r"(index));
        return __uint_as_float(bits);
    }

    // A score of zero is subnormal once it is named, and the usual `min` and `max` would flush its name away.
    static __device__ float min(float a, float b) {
        asm("min.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
        return a;
    }
    static __device__ float max(float a, float b) {
        asm("max.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
        return a;
    }

    __device__ void consider(float a, float b, unsigned index) {
        a = named(a, index), b = named(b, index + 1);
        const float low = min(a, b), loser = max(first, low), runner_up = min(second, max(a, b));
        first = min(first, low), second = min(loser, runner_up), third = min(third, max(loser, runner_up));
    }
};

// A warp holds its strips in registers, SLAB features at a time. The block stages the centers, TILE at a time.
extern "C" __global__ __launch_bounds__(SCREEN_THREADS, SCREEN_BLOCKS) void screen(const Fit fit, long long pass) {
    __shared__ uint4 staged[STAGES > 1 ? 2 : 1][STAGE_PACKS];
    __shared__ __align__(16) float starts[2][TILE];
    const unsigned block = block_of(pass), blocks = fit.padded_n / BLOCK_POINTS;
    const long long batch = block / blocks;
    if (pass != LAST_PASS && fit.settled[batch]) return;
    const int lane = threadIdx.x % 32;
    const long long first_row = (long long)block * BLOCK_POINTS + threadIdx.x / 32 * WARP_POINTS;
    const uint4* sketch = static_cast<const uint4*>(fit.sketch) + first_row / 16 * (PADDED_D / 16) * 32 + lane;
    const uint4* centers = static_cast<const uint4*>(fit.center_sketch) + batch * STAGES * STAGE_PACKS;

    auto fetch = [&](int stage) {
#pragma unroll
        for (int i = 0; i < STAGE_PACKS; i += SCREEN_THREADS)
            if (STAGE_PACKS % SCREEN_THREADS == 0 || i + threadIdx.x < STAGE_PACKS)
                copy_async(&staged[stage % 2][i + threadIdx.x], centers + stage * STAGE_PACKS + i + threadIdx.x);
        if (threadIdx.x < TILE / 4)
            copy_async(&starts[stage % 2][4 * threadIdx.x],
                       fit.center_starts + batch * PADDED_K + stage / SLABS * TILE + 4 * threadIdx.x);
    };
    uint4 points[STRIPS][STEPS];
    auto load_points = [&](int slab) {
#pragma unroll
        for (int s = 0; s < STRIPS; ++s)
#pragma unroll
            for (int step = 0; step < STEPS; ++step)
                points[s][step] = __ldg(sketch + ((s * SLABS + slab) * STEPS + step) * 32);
    };

    fetch(0);
    if (SLABS == 1) load_points(0);
    float errors[2 * STRIPS];
#pragma unroll
    for (int r = 0; r < 2 * STRIPS; ++r) errors[r] = __ldg(fit.point_errors + first_row + 8 * r + lane / 4);
    Lowest lowest[2 * STRIPS];
    float sums[TILE / 8][STRIPS][4];
#pragma unroll 1
    for (int stage = 0; stage < STAGES; ++stage) {
        const int slab = stage % SLABS;
        if (SLABS > 1) load_points(slab);
        asm volatile("cp.async.wait_all;" ::: "memory");
        __syncthreads();
        if (stage + 1 < STAGES) fetch(stage + 1);
#pragma unroll
        for (int c = 0; c < TILE / 8; c += 2) {
#pragma unroll
            for (int e = c; e < c + 2; ++e) {
                if (slab > 0) break;
                const float2 start = reinterpret_cast<const float2*>(starts[stage % 2])[4 * e + lane % 4];
#pragma unroll
                for (int s = 0; s < STRIPS; ++s)
                    sums[e][s][0] = sums[e][s][2] = start.x, sums[e][s][1] = sums[e][s][3] = start.y;
            }
#pragma unroll
            for (int step = 0; step < STEPS; ++step) {
                const uint4 two = staged[stage % 2][(c / 2 * STEPS + step) * 32 + lane];
#pragma unroll
                for (int s = 0; s < STRIPS; ++s) {
                    multiply(sums[c][s], points[s][step], two.x, two.y);
                    multiply(sums[c + 1][s], points[s][step], two.z, two.w);
                }
            }
        }
        if (slab < SLABS - 1) continue;
#pragma unroll
        for (int c = 0; c < TILE / 8; ++c)
#pragma unroll
            for (int r = 0; r < 2 * STRIPS; ++r)
                lowest[r].consider(sums[c][r / 2][r % 2 * 2], sums[c][r / 2][r % 2 * 2 + 1], stage / SLABS * (TILE / 4) + 2 * c);
    }
#pragma unroll
    for (int r = 0; r < 2 * STRIPS; ++r) {
        const Lowest& low = lowest[r];
        const int center = center_in_quarter(lane % 4, Lowest::index_of(low.first));
        const float limit = least_in_quad(low.first + 2 * (__ldg(fit.center_errors + batch * PADDED_K + center) + errors[r]));
        const bool has_one = low.first <= limit, has_two = low.second <= limit;
        const unsigned two = (has_one ? Lowest::index_of(low.first) : NO_CENTER) |
                             (has_two ? Lowest::index_of(low.second) : NO_CENTER) << 16;
        const long long row = first_row + 8 * r + lane / 4;
        propose(fit.proposals + row, fit.shortlists + 4 * row + lane % 4, has_one, has_two, center,
                low.third <= limit ? NO_CENTER << 16 | WHOLE_QUARTER : two);
    }
}

#endif
