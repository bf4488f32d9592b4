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

// Whether this is the last of a batch's `blocks` to get here. That one sees what the others' first threads wrote.
__device__ inline bool arrives_last(const Fit& fit, long long batch, unsigned blocks) {
    bool is_last = blocks == 1;
    if (blocks > 1 && threadIdx.x == 0) {
        __threadfence();
        is_last = atomicInc(fit.arrivals + batch, blocks - 1) == blocks - 1;
        __threadfence();
    }
    return __syncthreads_or(is_last);
}

// Give each empty cluster the point farthest from its center, unless that would empty another.
// A block finds the farthest point of a segment. The last to do so goes on, and reads only a winner's segment again.
extern "C" __global__ __launch_bounds__(512) void restart_empty_clusters(const Fit fit) {
    const long long batch = blockIdx.x / unsigned(fit.segments);
    half_sum* sums = fit.sums + batch * K * SUMS;
    if (fit.settled[batch] || !any_empty(sums)) return;
    const Far own = farthest(fit, batch, blockIdx.x % fit.segments, {infinity(), -1});
    if (threadIdx.x == 0) fit.far[blockIdx.x] = own;
    if (!arrives_last(fit, batch, fit.segments)) return;

    label_t* labels = fit.labels + batch * fit.n;
    Far* far = fit.far + batch * fit.segments;
    for (long long cluster = 0; cluster < K;) {
        if (sums[cluster * SUMS + 2 * D]) {
            ++cluster;
            continue;
        }
        Far winner = {0, -1};
        for (int segment = threadIdx.x; segment < fit.segments; segment += blockDim.x)
            if (far[segment].before(winner)) winner = far[segment];
        winner = block_farthest(winner);
        if (winner.row < 0) return;
        const long long donor = labels[winner.row];
        const bool can_give = sums[donor * SUMS + 2 * D] > 1;
        const long long segment = winner.row / ((fit.n + fit.segments - 1) / fit.segments);
        const Far next = farthest(fit, batch, segment, winner);
        if (threadIdx.x == 0) far[segment] = next;
        __syncthreads();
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

// A warp moves a center, lays it out for the next pass, and returns the square of its move.
__device__ inline double move_center(const Fit& fit, long long batch, int cluster) {
    const half_sum* sums = fit.sums + (batch * K + cluster) * SUMS;
    real* table = fit.table + batch * TABLE;
    const long long padded = batch * PADDED_K + cluster;
    const double zoom = fit.zoom[batch];
    double move = 0, length = 0;
    Rounder rounder;
    for (int j = threadIdx.x % 32; j < D; j += 32) {
        if (cluster >= K) {
            if (TABLE) table[j * PADDED_K + cluster] = SCREEN ? 0 : infinity();
            continue;
        }
        real& center = fit.centers[(batch * K + cluster) * D + j];
        const real old = center, now = sums[2 * D] ? mean_of(sums, j, fit.scale[batch * D + j]) : old;
        const real offset = now - real(fit.mean[batch * D + j]);
        center = now;
        if (TABLE) table[j * PADDED_K + cluster] = SCREEN ? -2 * offset : now;
        if (SCREEN) fit.columns[(batch * D + j) * K + cluster] = now;
        if (SKETCH) static_cast<float*>(fit.center_sketch)[padded * PADDED_D + j] = -offset * zoom;
#if TENSOR
        static_cast<unsigned short*>(fit.center_sketch)[batch * PADDED_K * PADDED_D + center_sketch_index(cluster, j)] =
            rounder.round(-offset * zoom);
#endif
        move += (double(now) - old) * (double(now) - old);
        length += double(offset) * offset;
    }
    move = warp_sum(move), length = warp_sum(length);
    const double error = TENSOR ? warp_sum(rounder.center_error()) : NARROW_ERROR * (length * zoom * zoom);
    if (threadIdx.x % 32) return 0;
    if (SCREEN) table[LENGTHS + cluster] = cluster < K ? real(length) : infinity();
    if (SKETCH || TENSOR) {
        fit.center_starts[padded] = cluster < K ? length * zoom * zoom / 2 - error : FAR_SCORE;
        fit.center_errors[padded] = error;
    }
    if (BOUNDS && cluster < K) fit.motion[batch * K + cluster].own = sqrt(move) * (1 + SLACK);
    return move;
}

// Every thread gets the sum of a batch's `count` parts, taken in a fixed order.
__device__ inline double sum_of_parts(const Fit& fit, long long batch, long long count) {
    double sum = 0;
    for (long long part = threadIdx.x; part < count; part += blockDim.x) sum += fit.parts[batch * count + part];
    return block_sum(sum);
}

// `blocks` blocks a batch, a warp a cluster. Before the first pass, it only lays out the starting centers.
extern "C" __global__ __launch_bounds__(256) void update(const Fit fit, long long blocks, long long is_start) {
    const long long batch = blockIdx.x / unsigned(blocks);
    if (fit.settled[batch]) return;
    double moves = 0;
    for (int cluster = blockIdx.x % unsigned(blocks) * 8 + threadIdx.x / 32; cluster < PADDED_K; cluster += 8 * blocks)
        moves += move_center(fit, batch, cluster);
    if (is_start) {
        if (threadIdx.x == 0) fit.n_iter[batch] = 0;
        return;
    }
    moves = block_sum(moves);
    if (blocks > 1) {
        if (threadIdx.x == 0) fit.parts[blockIdx.x] = moves;
        if (!arrives_last(fit, batch, blocks)) return;
        moves = sum_of_parts(fit, batch, blocks);
    }
    if (threadIdx.x == 0 && (++fit.n_iter[batch] == fit.max_iter || moves <= fit.threshold[batch])) {
        fit.settled[batch] = 1;
        if (atomicAdd(fit.settled_batches, 1) == fit.batches - 1) *fit.is_done = 1;
    }
}

// A block a batch, after the last pass, which had `chunks` blocks for each.
extern "C" __global__ __launch_bounds__(256) void add_inertia(const Fit fit, long long chunks) {
    const double inertia = sum_of_parts(fit, blockIdx.x, chunks);
    if (threadIdx.x == 0) fit.inertia[blockIdx.x] = inertia;
}

#if BOUNDS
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
#endif
