// Between passes of `assign`: restart empty clusters, move the centers, and decide whether a batch has settled.
#include "kmeans/kmeans.cuh"

__device__ Far block_farthest(Far far) {
    __shared__ Far of_warp[32];
    for (int gap = 16; gap; gap /= 2) {
        const Far other = {__shfl_xor_sync(WHOLE_WARP, far.square, gap), __shfl_xor_sync(WHOLE_WARP, far.row, gap)};
        if (other.before(far)) far = other;
    }
    __syncthreads();
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = far;
    __syncthreads();
    for (int warp = 0; warp < blockDim.x / 32; ++warp)
        if (of_warp[warp].before(far)) far = of_warp[warp];
    return far;
}

// The block finds a segment's point that is farthest from its center, of those that come after `last`.
__device__ Far farthest(const Fit& fit, long long batch, long long segment, Far last) {
    const long long length = (fit.n + fit.segments - 1) / fit.segments, end = min(fit.n, (segment + 1) * length);
    Far found = {0, -1};
    for (long long row = segment * length + threadIdx.x; row < end; row += blockDim.x) {
        const real* center = fit.centers + (batch * K + fit.labels[batch * fit.n + row]) * D;
        const Far far = {packed_distance(fit.x + (batch * fit.n + row) * D, center), int(row)};
        if (last.before(far) && far.before(found)) found = far;
    }
    return block_farthest(found);
}

__device__ inline bool any_empty(const half_sum* sums) {
    bool empty = false;
    for (long long cluster = threadIdx.x; cluster < K; cluster += blockDim.x) empty |= !sums[cluster * SUMS + 2 * D];
    return __syncthreads_or(empty);
}

// A block a segment, ahead of `update`. It is launched only for batches too large for one block to search.
extern "C" __global__ void search_segments(const Fit fit) {
    const long long batch = blockIdx.x / fit.segments;
    if (fit.settled[batch] || !any_empty(fit.sums + batch * K * SUMS)) return;
    const Far far = farthest(fit, batch, blockIdx.x % fit.segments, {infinity(), -1});
    if (threadIdx.x == 0) fit.far[blockIdx.x] = far;
}

// Give each empty cluster the point farthest from its center, unless that would empty another.
// Each thread keeps the farthest point of one segment, and only a winner's segment is read again.
__device__ void restart_empty_clusters(const Fit& fit, long long batch) {
    half_sum* sums = fit.sums + batch * K * SUMS;
    label_t* labels = fit.labels + batch * fit.n;
    Far own = fit.segments == 1 ? farthest(fit, batch, 0, {infinity(), -1}) : Far{0, -1};
    if (fit.segments > 1 && threadIdx.x < fit.segments) own = fit.far[batch * fit.segments + threadIdx.x];
    for (long long cluster = 0; cluster < K;) {
        if (sums[cluster * SUMS + 2 * D]) {
            ++cluster;
            continue;
        }
        const Far winner = block_farthest(own);
        if (winner.row < 0) return;
        const long long donor = labels[winner.row];
        const bool can_give = sums[donor * SUMS + 2 * D] > 1;
        const long long segment = winner.row / ((fit.n + fit.segments - 1) / fit.segments);
        const Far next = farthest(fit, batch, segment, winner);
        if (own.row == winner.row) own = next;
        if (!can_give) continue;
        for (int j = threadIdx.x; j < D; j += blockDim.x) {
            const real value = fit.x[(batch * fit.n + winner.row) * D + j];
            const long long fixed = to_fixed(value, fit.scale[batch * D + j]);
            add_fixed(sums + donor * SUMS, j, fixed, -1);
            add_fixed(sums + cluster * SUMS, j, fixed, 1);
        }
        if (threadIdx.x == 0) {
            sums[donor * SUMS + 2 * D] -= 1;
            sums[cluster * SUMS + 2 * D] = 1;
            labels[winner.row] = cluster;
            if (BOUNDS) fit.bounds[batch * fit.n + winner.row] = {infinity(), 0};
        }
        __syncthreads();
    }
}

__device__ inline long long floor_divide(long long a, long long b) { return a / b - (a % b < 0); }

// Long division keeps the mean of equal points equal to them.
__device__ inline real mean_of(const half_sum* cluster, int feature, double scale) {
    const long long count = cluster[2 * D], low = cluster[D + feature], high = (long long)cluster[feature] + (low >> 32);
    const long long quotient = floor_divide(high, count);
    const long long rest = (high - quotient * count << 32) + (low & 0xffffffffLL);
    return double(quotient * (1LL << 32) + rest / count) / scale;
}

// A block a batch, a warp a cluster. With `iteration` 0, it only lays out the starting centers.
extern "C" __global__ __launch_bounds__(1024) void update(const Fit fit, long long iteration) {
    const long long batch = blockIdx.x;
    if (fit.settled[batch]) return;
    const half_sum* sums = fit.sums + batch * K * SUMS;
    real* table = fit.table + batch * TABLE;
    if (iteration && any_empty(sums)) restart_empty_clusters(fit, batch);
    __syncthreads();

    double moves = 0;
    for (long long cluster = threadIdx.x / 32; cluster < PADDED_K; cluster += blockDim.x / 32) {
        double move = 0, length = 0;
        for (int j = threadIdx.x % 32; j < D; j += 32) {
            if (cluster >= K) {
                table[table_index(j, cluster)] = SCREEN ? 0 : infinity();
                continue;
            }
            real& center = fit.centers[(batch * K + cluster) * D + j];
            const real old = center;
            const real now = sums[cluster * SUMS + 2 * D] ? mean_of(sums + cluster * SUMS, j, fit.scale[batch * D + j]) : old;
            const real offset = now - real(fit.mean[batch * D + j]);
            center = now;
            table[table_index(j, cluster)] = SCREEN ? -2 * offset : now;
            if (SCREEN) fit.columns[(batch * D + j) * K + cluster] = now;
            move += (double(now) - old) * (double(now) - old);
            length += double(offset) * offset;
        }
        moves += move;
        if (SCREEN) length = warp_sum(length);
        if (BOUNDS) move = warp_sum(move);
        if (threadIdx.x % 32) continue;
        if (SCREEN) table[LENGTHS + cluster] = cluster < K ? real(length) : infinity();
        if (BOUNDS && cluster < K) fit.motion[batch * K + cluster].own = sqrt(move) * (1 + SLACK);
    }
    moves = block_sum(moves);
    if (threadIdx.x == 0 && iteration) {
        fit.n_iter[batch] = iteration;
        fit.settled[batch] = moves <= fit.threshold[batch];
    }
}

// A warp a center: complete its Motion, rounded to the safe side.
extern "C" __global__ void measure_gaps(const Fit fit) {
    const long long batch = blockIdx.x / K, center = blockIdx.x % K;
    if (fit.settled[batch]) return;
    const real* centers = fit.centers + batch * K * D;
    Motion* motion = fit.motion + batch * K;
    real others = 0, nearest = infinity();
    for (long long other = threadIdx.x; other < K; other += 32) {
        if (other == center) continue;
        others = max(others, motion[other].own);
        nearest = min(nearest, packed_distance(centers + center * D, centers + other * D));
    }
    for (int gap = 16; gap; gap /= 2) {
        others = max(others, __shfl_xor_sync(WHOLE_WARP, others, gap));
        nearest = min(nearest, __shfl_xor_sync(WHOLE_WARP, nearest, gap));
    }
    if (threadIdx.x == 0) motion[center].others = others, motion[center].clearance = sqrt(nearest) * (1 - SLACK) / 2;
}
