// Label each point with its nearest center, and move the points that changed between the clusters' sums.
#include "kmeans/kmeans.cuh"
#include "kmeans/kmeans_moves.cuh"

struct Nearest {
    real best, second;  // squared distances
    int label;

    __device__ void consider(real square, int center) {
        if (BOUNDS || SCREEN) second = min(second, max(square, best));
        label = square < best ? center : label;
        best = min(best, square);
    }
};

// scan_centers finds the two nearest centers of each of a thread's ROWS points. With SCREEN, the results lack
// the point's squared length about the mean, which goes to `lengths`.
#if TENSOR
#include "kmeans/kmeans_tensor.cuh"
#else
#include "kmeans/kmeans_scan.cuh"
#endif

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

// |x|^2 - 2 x.c + |c|^2 is quick but cancels: it errs by up to SCREEN_ERROR (|x| + |c|)^2, which is at most
// 5 SCREEN_ERROR (|x|^2 + |x - c|^2). Widen the two distances by that, and where they then overlap, look again.
__device__ __forceinline__ void confirm(Nearest& nearest, real length, const real* x, int row, const real* columns) {
    constexpr real MARGIN = 5 * SCREEN_ERROR + SLACK;
    const real error = MARGIN * length + 4 * UNDERFLOW_ERROR;
    nearest.best = max(nearest.best + length, real(0)) * (1 + MARGIN) + error;
    nearest.second = max((nearest.second + length) * (1 - MARGIN) - error, real(0));
    for (unsigned unsure = __ballot_sync(WHOLE_WARP, nearest.second <= nearest.best); unsure; unsure &= unsure - 1) {
        const int lane = __ffs(unsure) - 1;
        const int label = exact_label(x + (long long)__shfl_sync(WHOLE_WARP, row, lane) * D, columns);
        if (threadIdx.x % 32 == lane) nearest.label = label, nearest.second = 0;
    }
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

// A block takes `chunk` points. `iteration` counts from 1.
// With 0, this is the last pass: it leaves the sums alone and adds up the inertia.
extern "C" __global__ __launch_bounds__(THREADS, BLOCKS) void assign(const Fit fit, long long chunk, long long iteration) {
    __shared__ Changes changes;
    __shared__ Moves moves_of_warp[THREADS / 32];
    __shared__ __align__(16) real shared_table[SHARED_TABLE ? TABLE : 1];
    // Padded, since the compiler joins neighbouring loads into one of 16 bytes.
    __shared__ __align__(16) real shared_mean[SCREEN ? (PADDED_D + 3) / 4 * 4 : 1];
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

    Moves& moves = moves_of_warp[threadIdx.x / 32];
    int waiting = 0;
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
            if (SCREEN && !skipping && slot + THREADS * ROWS < count)
                asm volatile("prefetch.global.L2 [%0];" ::"l"(x + (long long)(slot + THREADS * ROWS) * D));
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
                    bounds[rows[r]] = {sqrt(nearest[r].best + UNDERFLOW_ERROR) * (1 + SLACK),
                                       sqrt(nearest[r].second) * (1 - SLACK)};
                moves.push(waiting, present && to != from[r], rows[r], from[r], to);
                if (waiting >= 32) moves.apply(waiting, x, fit.scale + batch * D, sums, changes);
            } else if (present) {
                const real* center = fit.centers + (batch * K + to) * D;
                inertia += SCREEN ? packed_distance(x + (long long)rows[r] * D, center) : nearest[r].best;
            }
        }
    }
    if (waiting) moves.apply(waiting, x, fit.scale + batch * D, sums, changes);
    if (!iteration) {
        inertia = block_sum(inertia);
        if (threadIdx.x == 0) fit.inertia[block] = inertia;
    } else if (SHARED_SUMS) {
        __syncthreads();
        changes.flush(sums);
    }
}
