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

    // For centers in any order. This keeps no runner-up.
    __device__ void prefer(real square, int center) {
        if (square < best || (square == best && center < label)) best = square, label = center;
    }

    // Every lane gets what the warp found, each lane among centers of its own.
    __device__ void pool() {
        for (int gap = 16; gap; gap /= 2)
            prefer(__shfl_xor_sync(WHOLE_WARP, best, gap), __shfl_xor_sync(WHOLE_WARP, label, gap));
    }
};

// A block's points.
struct Chunk {
    long long batch, start, first;  // the first's row in its batch, and among all
    int count;
    const real* x;
    label_t* labels;
};

#include "kmeans/kmeans_doubts.cuh"
#if TENSOR
#include "kmeans/kmeans_some.cuh"
#else
#include "kmeans/kmeans_scan.cuh"
#endif

// A block takes `chunk_size` points. The last pass leaves the sums alone, and adds up the inertia.
extern "C" __global__ __launch_bounds__(THREADS, BLOCKS) void assign(const Fit fit, long long chunk_size, long long pass) {
    __shared__ Changes changes;
    __shared__ Moves moves_of_warp[THREADS / 32];
    __shared__ __align__(16) real shared_table[SHARED_TABLE ? TABLE : 1];
    // Padded, since the compiler joins neighbouring loads into one of 16 bytes.
    __shared__ __align__(16) real shared_mean[SCREEN || SKETCH ? (D + 3) / 4 * 4 : 1];
    __shared__ Queue queue;

    const unsigned block = block_of(pass), chunks = unsigned(fit.n + chunk_size - 1) / unsigned(chunk_size);
    const long long batch = block / chunks, start = block % chunks * chunk_size, first_point = batch * fit.n + start;
    const bool is_last = pass == LAST_PASS, is_first = fit.n_iter[batch] == 0;
    if (!is_last && fit.settled[batch]) return;
    const Chunk chunk = {batch, start, first_point, int(min(chunk_size, fit.n - start)), fit.x + first_point * D,
                         fit.labels + first_point};
    const real* x = chunk.x;
    const real* table = fit.table + batch * TABLE;
    half_sum* sums = fit.sums + batch * K * SUMS;

    if (SHARED_TABLE) {
        for (int i = threadIdx.x; i < TABLE; i += THREADS) shared_table[i] = table[i];
        table = shared_table;
    }
    for (int j = threadIdx.x; (SCREEN || SKETCH) && j < D; j += THREADS) shared_mean[j] = fit.mean[batch * D + j];
    if (SHARED_SUMS) changes.clear();
    if (threadIdx.x == 0) queue.count = 0;
    __syncthreads();
    int count = chunk.count;
    const bool skipping = (BOUNDS || SKETCH || TENSOR) && !is_first && !is_last;
    if (skipping) {
        queue_doubtful(fit, chunk, queue);
        __syncthreads();
        count = queue.count;
    }

    Moves& moves = moves_of_warp[threadIdx.x / 32];
    int waiting = 0;
    double inertia = 0;
    for (int first = threadIdx.x / 32 * 32 * ROWS; first < count; first += THREADS * ROWS) {
        int rows[ROWS], from[ROWS];
        Nearest nearest[ROWS];
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            const int slot = min(first + r * 32 + int(threadIdx.x % 32), count - 1);
            rows[r] = skipping ? queue.rows[slot] : slot;
            from[r] = is_first ? K : chunk.labels[rows[r]];
            if ((SCREEN || SKETCH) && !skipping && slot + THREADS * ROWS < count)
                asm volatile("prefetch.global.L2 [%0];" ::"l"(x + (long long)(slot + THREADS * ROWS) * D));
        }
#if TENSOR
        nearest[0] = measure_some(fit, chunk, rows[0], count - first);
#else
        real lengths[ROWS];
        scan_centers(x, rows, table, shared_mean, nearest, lengths);
#pragma unroll
        for (int r = 0; SCREEN && r < ROWS; ++r) confirm(nearest[r], lengths[r], x, rows[r], fit.columns + batch * K * D);
#endif
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            const bool present = first + r * 32 + threadIdx.x % 32 < count;
            const int to = nearest[r].label;
            if (is_last) {
                const real* centers = fit.centers + batch * K * D;
#if ONE_TILE
                nearest[r].best = distance_by_teams(x, rows[r], centers, to);
#elif SCREEN || TENSOR
                if (present) nearest[r].best = packed_distance(x + (long long)rows[r] * D, centers + to * D);
#endif
                if (!present) continue;
                inertia += nearest[r].best;
                fit.final_labels[first_point + rows[r]] = to;
                continue;
            }
#if SKETCH
            if (is_first && present) sketch_point(fit, chunk, shared_mean, fit.zoom[batch], rows[r]);
#endif
            if (present && to != from[r]) chunk.labels[rows[r]] = to;
            if (BOUNDS && present)
                fit.bounds[first_point + rows[r]] = {sqrt(nearest[r].best + UNDERFLOW_ERROR) * (1 + SLACK),
                                                     sqrt(nearest[r].second) * (1 - SLACK)};
            moves.push(waiting, present && to != from[r], rows[r], from[r], to);
            if (waiting >= 32) moves.apply(waiting, x, fit.scale + batch * D, sums, changes);
        }
    }
    if (waiting) moves.apply(waiting, x, fit.scale + batch * D, sums, changes);
    if (is_last) {
        inertia = block_sum(inertia);
        if (threadIdx.x == 0) fit.parts[block] = inertia;
    } else if (SHARED_SUMS) {
        __syncthreads();
        changes.flush(sums);
    }
}
