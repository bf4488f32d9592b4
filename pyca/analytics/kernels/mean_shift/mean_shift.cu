// Mean shift. Macros: REAL, D (features), ROWS (climbers a thread), WARPS.
// Every warp of a block holds the same 32 * ROWS climbers in registers and takes its share of the
// sources, so that even a few climbers keep many threads busy.
#include "common/packs.cuh"

constexpr int WIDTH = 16 / sizeof(real);
constexpr int SOURCE = (D + WIDTH) / WIDTH * WIDTH;  // the features, then -log2(weight), then padding
constexpr int UNROLL = D <= 64 ? SOURCE : 1;         // wider points do not fit in registers
constexpr int AHEAD = D * sizeof(real) <= 32 ? 4 : D * sizeof(real) <= 64 ? 2 : 1;

__device__ inline float half_power(float exponent) {
    float result;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(-exponent));
    return result;
}

__device__ inline double half_power(double exponent) { return exp2(-exponent); }

// Add up kernel * offset for each feature, then the kernel itself.
__device__ __forceinline__ void add_source(const real* source, const real (&at)[ROWS][D], real (&sums)[ROWS][D + 1]) {
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
        real exponent = source[D];
#pragma unroll UNROLL
        for (int j = 0; j < D; ++j) exponent = fma(source[j] - at[r][j], source[j] - at[r][j], exponent);
        const real kernel = half_power(exponent);
#pragma unroll UNROLL
        for (int j = 0; j < D; ++j) sums[r][j] = fma(kernel, source[j] - at[r][j], sums[r][j]);
        sums[r][D] += kernel;
    }
}

__device__ __forceinline__ void pull(const real* __restrict__ sources, long long n, const real (&at)[ROWS][D],
                                     real (&sums)[ROWS][D + 1]) {
    __shared__ real of_warp[WARPS][32];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const long long first = n * warp / WARPS;
    const int count = n * (warp + 1) / WARPS - first;
    sources += first * SOURCE;
#pragma unroll AHEAD
    for (int i = 0; i < count; ++i, sources += SOURCE) {
        if constexpr (UNROLL > 1) {
            real source[SOURCE];
            load_packs<SOURCE, WIDTH>(source, sources);
            add_source(source, at, sums);
        } else {
            add_source(sources, at, sums);
        }
    }
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
#pragma unroll UNROLL
        for (int j = 0; j <= D; ++j) {
            __syncthreads();
            of_warp[warp][lane] = sums[r][j];
            __syncthreads();
            sums[r][j] = 0;
            for (int w = 0; w < WARPS; ++w) sums[r][j] += of_warp[w][lane];
        }
    }
}

// Take up to `burst` steps. A climber that settles is left with a negative `last_steps`.
extern "C" __global__ __launch_bounds__(32 * WARPS) void climb(
    const real* __restrict__ sources, const long long* __restrict__ climbers, real* ends, real* density,
    real* last_steps, long long* steps, long long n, long long count, long long burst, double tol) {
    real at[ROWS][D], last_step[ROWS];
    int climber[ROWS];
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
        const long long slot = (blockIdx.x * (long long)ROWS + r) * 32 + threadIdx.x % 32;
        climber[r] = climbers[min(slot, count - 1)];
        last_step[r] = slot < count ? last_steps[climber[r]] : -1;
#pragma unroll UNROLL
        for (int j = 0; j < D; ++j) at[r][j] = slot < count ? ends[climber[r] * D + j] : 0;
    }
    for (int taken = 0; taken < burst; ++taken) {
        real sums[ROWS][D + 1] = {};
        pull(sources, n, at, sums);
        bool climbing = false;
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            if (last_step[r] < 0) continue;
            real square = 0;
#pragma unroll UNROLL
            for (int j = 0; j < D; ++j) {
                const real next = sums[r][D] > 0 ? at[r][j] + sums[r][j] / sums[r][D] : at[r][j];
                square = fma(next - at[r][j], next - at[r][j], square);
                at[r][j] = next;
                if (threadIdx.x < 32) ends[climber[r] * D + j] = next;
            }
            // Small steps that are not shrinking mean a saddle or a plateau, not a mode.
            const real step = sqrt(square);
            last_step[r] = step <= tol && square <= tol * (last_step[r] - step) ? -1 : step;
            climbing |= last_step[r] >= 0;
            if (threadIdx.x < 32) {
                density[climber[r]] = sums[r][D];
                last_steps[climber[r]] = last_step[r];
                steps[climber[r]] += 1;
            }
        }
        if (!__syncthreads_or(climbing)) break;
    }
}
