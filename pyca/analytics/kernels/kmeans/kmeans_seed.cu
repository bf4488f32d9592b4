// Greedy k-means++, in one pass over the points for each center.
// Macros: REAL, D (features), WIDTH (values a load), CANDIDATES, CHUNK (points a block).
// probes[batch] holds the rows of the last chosen center, then of the candidates for the next.
#include "common/packs.cuh"

constexpr int THREADS = 256;
constexpr int PROBES = 1 + CANDIDATES;
constexpr int ROWS = CHUNK / THREADS;

// Fold the last center into `closest`, and sum what each candidate would leave of it in this chunk.
extern "C" __global__ __launch_bounds__(THREADS) void score(
    const real* __restrict__ x, const int* __restrict__ probes, real* closest, double* weights, long long n,
    long long step) {
    const long long chunks = (n + CHUNK - 1) / CHUNK, batch = blockIdx.x / chunks, chunk = blockIdx.x % chunks;
    const long long first = chunk * CHUNK + threadIdx.x;
    x += batch * n * D;
    closest += batch * n;
    real squares[ROWS][PROBES] = {};
#pragma unroll 2
    for (int j = 0; j < D; j += WIDTH) {
        real point[ROWS][WIDTH], probe[WIDTH];
#pragma unroll
        for (int r = 0; r < ROWS; ++r) load_packs<WIDTH, WIDTH>(point[r], x + min(first + r * THREADS, n - 1) * D + j);
#pragma unroll
        for (int p = 0; p < PROBES; ++p) {
            load_packs<WIDTH, WIDTH>(probe, x + (long long)probes[batch * PROBES + p] * D + j);
#pragma unroll
            for (int r = 0; r < ROWS; ++r)
#pragma unroll
                for (int i = 0; i < WIDTH; ++i)
                    squares[r][p] = fma(point[r][i] - probe[i], point[r][i] - probe[i], squares[r][p]);
        }
    }
    real nearest[ROWS];
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
        const long long row = first + r * THREADS;
        nearest[r] = 0;
        if (row < n) closest[row] = nearest[r] = min(squares[r][0], step ? closest[row] : infinity());
    }
#pragma unroll
    for (int c = 0; c < CANDIDATES; ++c) {
        double weight = 0;
#pragma unroll
        for (int r = 0; r < ROWS; ++r) weight += min(nearest[r], squares[r][1 + c]);
        weight = block_sum(weight);
        if (threadIdx.x == 0) weights[(batch * CANDIDATES + c) * chunks + chunk] = weight;
    }
}

// A warp finds the index in [begin, end) where the running sum of weights passes `target`, and leaves in
// `target` what remains of it there. It splits the range 32 ways at a time. Returns -1 if all weights are 0.
template <class Weight>
__device__ long long search(Weight weight, long long begin, long long end, double& target) {
    const int lane = threadIdx.x % 32;
    do {
        const long long piece = (end - begin + 31) / 32;
        double own = 0;
        for (long long i = begin + lane * piece; i < min(end, begin + (lane + 1) * piece); ++i) own += weight(i);
        double running = own;
        for (int gap = 1; gap < 32; gap *= 2) {
            const double before = __shfl_up_sync(WHOLE_WARP, running, gap);
            if (lane >= gap) running += before;
        }
        const unsigned weighty = __ballot_sync(WHOLE_WARP, own > 0);
        const unsigned past = weighty & __ballot_sync(WHOLE_WARP, running > target);
        if (!weighty) return -1;
        const int winner = past ? __ffs(past) - 1 : 31 - __clz(weighty);
        target -= __shfl_sync(WHOLE_WARP, running - own, winner);
        begin += winner * piece;
        end = min(end, begin + piece);
    } while (end - begin > 1);
    return begin;
}

// A block a batch, a warp a candidate: keep the best as center `step`, and draw the next candidates.
extern "C" __global__ __launch_bounds__(32 * CANDIDATES) void choose(
    const real* __restrict__ x, int* probes, const real* __restrict__ closest, const double* __restrict__ weights,
    const double* __restrict__ draws, real* centers, long long n, long long k, long long step) {
    __shared__ double totals[CANDIDATES];
    __shared__ int rows[CANDIDATES];
    const long long chunks = (n + CHUNK - 1) / CHUNK, batch = blockIdx.x;
    const int lane = threadIdx.x % 32, candidate = threadIdx.x / 32;
    x += batch * n * D;
    closest += batch * n;
    probes += batch * PROBES;
    weights += batch * CANDIDATES * chunks;
    double total = 0;
#pragma unroll 8
    for (long long i = lane; i < chunks; i += 32) total += weights[candidate * chunks + i];
    total = warp_sum(total);
    if (lane == 0) totals[candidate] = total, rows[candidate] = probes[1 + candidate];
    __syncthreads();

    // Two points that are nearest to each other tie exactly; rounding must not choose between them.
    for (int c = 0; c < CANDIDATES; ++c) total = min(total, totals[c]);
    int best = 0;
    while (totals[best] > total * (1 + 1e-10)) ++best;
    const real* center = x + (long long)rows[best] * D;
    for (int j = threadIdx.x; j < D; j += blockDim.x) centers[(batch * k + step) * D + j] = center[j];
    if (threadIdx.x == 0) probes[0] = rows[best];

    double target = draws[step * CANDIDATES + candidate] * totals[best];
    const long long chunk = search([&](long long i) { return weights[best * chunks + i]; }, 0, chunks, target);
    auto weight = [&](long long row) { return min(closest[row], squared_distance<D>(x + row * D, center)); };
    const long long row = chunk < 0 ? 0 : search(weight, chunk * CHUNK, min(n, (chunk + 1) * CHUNK), target);
    if (lane == 0) probes[1 + candidate] = max(row, 0LL);
}
