// Label each point with its nearest center, and move the points that changed between the clusters' sums.
// A block takes `chunk` points; a thread holds ROWS of them against TILE centers at a time.
#include "kmeans.cuh"

constexpr int LOAD = 16 / sizeof(real);
constexpr int MAX_CHUNK = 4096;
// The lanes that share one moving point's features.
constexpr int TEAM = D > 16 ? 32 : D > 8 ? 16 : D > 4 ? 8 : D > 2 ? 4 : D;

struct Nearest {
    real best, second;  // squared distances
    int label;

    __device__ void consider(real square, int center) {
        if (BOUNDS || SCREEN) second = min(second, max(square, best));
        label = square < best ? center : label;
        best = min(best, square);
    }
};

// Add features [first, first + COUNT) to the squared distances from ROWS points to TILE centers.
template <int COUNT>
__device__ __forceinline__ void add_features(const real (&points)[ROWS][SLAB], const real* table,
                                             real (&squares)[ROWS][TILE]) {
#pragma unroll
    for (int j = 0; j < COUNT; ++j) {
        real center[TILE];
        load_packs<TILE, LOAD>(center, table + j * PADDED_K);
#pragma unroll
        for (int r = 0; r < ROWS; ++r)
#pragma unroll
            for (int c = 0; c < TILE; ++c) {
                const real offset = points[r][j] - center[c];
                squares[r][c] = SCREEN ? fma(points[r][j], center[c], squares[r][c]) : fma(offset, offset, squares[r][c]);
            }
    }
}

template <int COUNT>
__device__ __forceinline__ void load_features(const real* x, const int (&rows)[ROWS], int first, const real* mean,
                                              real (&points)[ROWS][SLAB], real (&lengths)[ROWS]) {
#pragma unroll
    for (int r = 0; r < ROWS; ++r) load_packs<COUNT, WIDTH>(points[r], x + (long long)rows[r] * D + first);
    if (!SCREEN) return;
#pragma unroll
    for (int j = 0; j < COUNT; ++j)
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            points[r][j] -= mean[first + j];
            lengths[r] = fma(points[r][j], points[r][j], lengths[r]);
        }
}

// With SCREEN, the results lack each point's squared length about the mean, which goes to `lengths`.
__device__ __forceinline__ void scan_centers(const real* x, const int (&rows)[ROWS], const real* table,
                                             const real* mean, Nearest (&nearest)[ROWS], real (&lengths)[ROWS]) {
    real points[ROWS][SLAB];
#pragma unroll
    for (int r = 0; r < ROWS; ++r) nearest[r] = {infinity(), infinity(), 0}, lengths[r] = 0;
    if constexpr (SLAB == D) load_features<D>(x, rows, 0, mean, points, lengths);
#pragma unroll 1
    for (int first = 0; first < PADDED_K; first += TILE) {
        real squares[ROWS][TILE];
#pragma unroll
        for (int r = 0; r < ROWS; ++r)
#pragma unroll
            for (int c = 0; c < TILE; ++c) squares[r][c] = SCREEN ? table[D * PADDED_K + first + c] : 0;
        if constexpr (SLAB == D) {
            add_features<D>(points, table + first, squares);
        } else {
#pragma unroll
            for (int r = 0; r < ROWS; ++r) lengths[r] = 0;
#pragma unroll 1
            for (int j = 0; j + SLAB <= D; j += SLAB) {
                load_features<SLAB>(x, rows, j, mean, points, lengths);
                add_features<SLAB>(points, table + j * PADDED_K + first, squares);
            }
            load_features<D % SLAB>(x, rows, D - D % SLAB, mean, points, lengths);
            add_features<D % SLAB>(points, table + (D - D % SLAB) * PADDED_K + first, squares);
        }
#pragma unroll
        for (int c = 0; c < TILE; ++c)
#pragma unroll
            for (int r = 0; r < ROWS; ++r) nearest[r].consider(squares[r][c], first + c);
    }
}

// A whole warp finds one point's nearest center, by the exact formula.
__device__ __noinline__ int exact_label(const real* point, const real* columns) {
    real best = infinity();
    int label = 0;
    for (int center = threadIdx.x % 32; center < K; center += 32) {
        const real square = squared_distance<D>(point, columns + center, K);
        if (square < best) best = square, label = center;
    }
    for (int gap = 16; gap; gap /= 2) {
        const real other = __shfl_xor_sync(WHOLE_WARP, best, gap);
        const int other_label = __shfl_xor_sync(WHOLE_WARP, label, gap);
        if (other < best || (other == best && other_label < label)) best = other, label = other_label;
    }
    return label;
}

// |x|^2 - 2 x.c + |c|^2 takes half the arithmetic but cancels. Since |c| <= |x| + |x - c|, its error is under
// SLACK (8 |x|^2 + 2 |x - c|^2). Widen the two distances by that, and where they then overlap, look again.
__device__ __forceinline__ void confirm(Nearest& nearest, real length, const real* x, int row, const real* columns) {
    const real error = 8 * SLACK * length + 4 * UNDERFLOW_ERROR;
    nearest.best = max(nearest.best + length, real(0)) * (1 + 2 * SLACK) + error;
    nearest.second = max((nearest.second + length) * (1 - 2 * SLACK) - error, real(0));
    for (unsigned unsure = __ballot_sync(WHOLE_WARP, nearest.second <= nearest.best); unsure; unsure &= unsure - 1) {
        const int lane = __ffs(unsure) - 1;
        const int label = exact_label(x + (long long)__shfl_sync(WHOLE_WARP, row, lane) * D, columns);
        if (threadIdx.x % 32 == lane) nearest.label = label, nearest.second = 0;
    }
}

// A block's changes to the sums. Shared memory adds only 32 bits natively, so a value is split into four
// 16-bit limbs, which MAX_CHUNK points cannot overflow.
struct Changes {
    int limbs[4][SHARED_SUMS ? K * D : 1];
    int counts[SHARED_SUMS ? K : 1];

    __device__ void clear() {
        for (int i = threadIdx.x; i < K * D; i += THREADS) limbs[0][i] = limbs[1][i] = limbs[2][i] = limbs[3][i] = 0;
        for (int i = threadIdx.x; i < K; i += THREADS) counts[i] = 0;
    }

    __device__ void add(half_sum* sums, int cluster, int feature, long long fixed, int sign) {
        if (!SHARED_SUMS) return add_fixed(sums + (long long)cluster * SUMS, feature, fixed, sign);
#pragma unroll
        for (int i = 0; i < 4; ++i)
            atomicAdd(&limbs[i][cluster * D + feature], sign * int(i < 3 ? fixed >> 16 * i & 0xffff : fixed >> 48));
    }

    __device__ void count(half_sum* sums, int cluster, int sign) {
        if (SHARED_SUMS) atomicAdd(&counts[cluster], sign);
        else atomicAdd(sums + (long long)cluster * SUMS + 2 * D, half_sum(sign));
    }

    __device__ void flush(half_sum* sums) {
        for (int i = threadIdx.x; i < K * D; i += THREADS) {
            const long long high = limbs[3][i] * 65536LL + limbs[2][i], low = limbs[1][i] * 65536LL + limbs[0][i];
            if (high) atomicAdd(sums + i / D * SUMS + i % D, half_sum(high));
            if (low) atomicAdd(sums + i / D * SUMS + D + i % D, half_sum(low));
        }
        for (int i = threadIdx.x; i < K; i += THREADS)
            if (counts[i]) atomicAdd(sums + i * SUMS + 2 * D, half_sum(counts[i]));
    }
};

// Each team of lanes works through its members' moves, a feature a lane. `from` is K for a new point.
__device__ __forceinline__ void move_points(bool moves, int row, int from, int to, const real* x, const double* scale,
                                            half_sum* sums, Changes& changes) {
    const int member = threadIdx.x % TEAM, leader = threadIdx.x % 32 - member;
    const unsigned movers = __ballot_sync(WHOLE_WARP, moves);
    if (!movers) return;
    if (moves) changes.count(sums, to, 1);
    if (moves && from < K) changes.count(sums, from, -1);
    unsigned waiting = movers >> leader & WHOLE_WARP >> (32 - TEAM);
    do {
        const int lane = leader + __ffs(waiting) - 1;
        const real* point = x + (long long)__shfl_sync(WHOLE_WARP, row, lane) * D;
        const int its_from = __shfl_sync(WHOLE_WARP, from, lane), its_to = __shfl_sync(WHOLE_WARP, to, lane);
        for (int j = waiting ? member : D; j < D; j += TEAM) {
            const long long fixed = to_fixed(point[j], scale[j]);
            changes.add(sums, its_to, j, fixed, 1);
            if (its_from < K) changes.add(sums, its_from, j, fixed, -1);
        }
        waiting &= waiting - 1;
    } while (__any_sync(WHOLE_WARP, waiting));
}

// Loosen each point's bounds by the centers' moves, and queue those that may have changed cluster.
__device__ inline void queue_doubtful(int count, const label_t* labels, Bounds* bounds, const Motion* motion,
                                      unsigned short* queue, int* queued) {
#pragma unroll 4
    for (int row = threadIdx.x; row < count; row += THREADS) {
        const Motion moved = motion[labels[row]];
        const Bounds old = bounds[row];
        const Bounds now = {(old.upper + moved.own) * (1 + SLACK), (old.lower - moved.others) * (1 - SLACK)};
        if (now.upper < max(now.lower, moved.clearance)) bounds[row] = now;
        else queue[atomicAdd(queued, 1)] = row;
    }
}

// `iteration` counts from 1. With 0, this is the last pass: it leaves the sums alone and adds up the inertia.
extern "C" __global__ __launch_bounds__(THREADS, BLOCKS) void assign(const Fit fit, long long chunk, long long iteration) {
    __shared__ Changes changes;
    __shared__ __align__(16) real shared_table[SHARED_TABLE ? TABLE : 1];
    __shared__ __align__(16) real shared_mean[SCREEN ? D : 1];
    __shared__ unsigned short queue[BOUNDS ? MAX_CHUNK : 1];
    __shared__ int queued;

    // Going back and forth, each pass starts on the points that the last one left in the cache.
    const unsigned block = iteration % 2 ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
    const unsigned chunks = unsigned(fit.n + chunk - 1) / unsigned(chunk);
    const long long batch = block / chunks, start = block % chunks * chunk;
    if (iteration && fit.settled[batch]) return;
    const real* x = fit.x + (batch * fit.n + start) * D;
    const real* table = fit.table + batch * TABLE;
    label_t* labels = fit.labels + batch * fit.n + start;
    Bounds* bounds = fit.bounds + batch * fit.n + start;
    half_sum* sums = fit.sums + batch * K * SUMS;
    int count = min(chunk, fit.n - start);

    if (SHARED_TABLE) {
        for (int i = threadIdx.x; i < TABLE; i += THREADS) shared_table[i] = table[i];
        table = shared_table;
    }
    for (int j = threadIdx.x; SCREEN && j < D; j += THREADS) shared_mean[j] = fit.mean[batch * D + j];
    if (SHARED_SUMS) changes.clear();
    if (threadIdx.x == 0) queued = 0;
    __syncthreads();
    const bool skipping = BOUNDS && iteration > 1;
    if (skipping) {
        queue_doubtful(count, labels, bounds, fit.motion + batch * K, queue, &queued);
        __syncthreads();
        count = queued;
    }

    double inertia = 0;
    for (int first = threadIdx.x / 32 * 32 * ROWS; first < count; first += THREADS * ROWS) {
        int rows[ROWS], from[ROWS];
        Nearest nearest[ROWS];
        real lengths[ROWS];
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            const int slot = min(first + r * 32 + int(threadIdx.x % 32), count - 1);
            rows[r] = skipping ? queue[slot] : slot;
            from[r] = iteration > 1 ? labels[rows[r]] : K;
        }
        scan_centers(x, rows, table, shared_mean, nearest, lengths);
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            if (SCREEN) confirm(nearest[r], lengths[r], x, rows[r], fit.columns + batch * K * D);
            const bool present = first + r * 32 + threadIdx.x % 32 < count;
            const int to = nearest[r].label;
            if (present && to != from[r]) labels[rows[r]] = to;
            if (iteration) {
                if (BOUNDS && present)
                    bounds[rows[r]] = {sqrt(nearest[r].best + UNDERFLOW_ERROR) * (1 + SLACK), sqrt(nearest[r].second) * (1 - SLACK)};
                move_points(present && to != from[r], rows[r], from[r], to, x, fit.scale + batch * D, sums, changes);
            } else if (present) {
                const real* center = fit.centers + (batch * K + to) * D;
                inertia += SCREEN ? packed_distance(x + (long long)rows[r] * D, center) : nearest[r].best;
            }
        }
    }
    if (!iteration) {
        inertia = block_sum(inertia);
        if (threadIdx.x == 0) fit.inertia[block] = inertia;
    } else if (SHARED_SUMS) {
        __syncthreads();
        changes.flush(sums);
    }
}
