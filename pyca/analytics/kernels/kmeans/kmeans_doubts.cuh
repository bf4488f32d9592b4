// The ways to find which of a block's points may have changed cluster. `assign` measures only those.

struct Queue {
    unsigned short rows[BOUNDS || SKETCH || TENSOR ? MAX_CHUNK : 1];
    int count;

    __device__ void push(int row) { rows[atomicAdd(&count, 1)] = row; }
};

#if TENSOR

__device__ inline void queue_doubtful(const Fit& fit, const Chunk& chunk, Queue& queue) {
    const int* proposals = fit.proposals + chunk.batch * fit.padded_n + chunk.start;
#pragma unroll 1
    for (int first = threadIdx.x; first < chunk.count; first += 8 * THREADS) {
        bool differs[8];
#pragma unroll
        for (int i = 0; i < 8; ++i) {
            const int row = min(first + i * THREADS, chunk.count - 1);
            differs[i] = proposals[row] != chunk.labels[row];
        }
#pragma unroll
        for (int i = 0; i < 8; ++i)
            if (differs[i] && first + i * THREADS < chunk.count) queue.push(first + i * THREADS);
    }
}

#elif SKETCH

struct alignas(PADDED_D < 8 ? 2 * PADDED_D : 16) Sketch {
    unsigned pairs[PADDED_D / 2];
};

__device__ inline void sketch_point(const Fit& fit, const Chunk& chunk, const real* mean, real zoom, int row) {
    real point[D];
    load_packs<D, WIDTH>(point, chunk.x + row * D);
    Sketch sketch = {};
#pragma unroll
    for (int j = 0; j < D; ++j) sketch.pairs[j / 2] |= unsigned(to_half((point[j] - mean[j]) * zoom)) << j % 2 * 16;
    static_cast<Sketch*>(fit.sketch)[chunk.first + row] = sketch;
}

// A point stays if its sketch shows every other center to be farther.
__device__ inline void queue_doubtful(const Fit& fit, const Chunk& chunk, Queue& queue) {
    __shared__ __align__(16) float centers[K][PADDED_D], starts[K], errors[K];
    for (int i = threadIdx.x; i < K * PADDED_D; i += THREADS)
        centers[i / PADDED_D][i % PADDED_D] = static_cast<float*>(fit.center_sketch)[chunk.batch * PADDED_K * PADDED_D + i];
    for (int c = threadIdx.x; c < K; c += THREADS) {
        starts[c] = fit.center_starts[chunk.batch * PADDED_K + c];
        errors[c] = 2 * (fit.center_errors[chunk.batch * PADDED_K + c] + underflow_error(fit.zoom[chunk.batch]));
    }
    const Sketch* sketches = static_cast<const Sketch*>(fit.sketch) + chunk.first;
    Sketch next[SKETCH_ROWS];
    int next_labels[SKETCH_ROWS];
    auto fetch = [&](int first) {
#pragma unroll
        for (int r = 0; r < SKETCH_ROWS; ++r) {
            const unsigned row = min(first + r * THREADS, chunk.count - 1);
            next[r] = sketches[row], next_labels[r] = chunk.labels[row];
        }
    };
    fetch(threadIdx.x);
    __syncthreads();
    unsigned doubtful = 0;  // a bit for each of this thread's points
    static_assert(MAX_CHUNK <= 32 * THREADS && 32 % SKETCH_ROWS == 0);
#pragma unroll 1
    for (int turn = 0; turn * THREADS < chunk.count; turn += SKETCH_ROWS) {
        asm volatile("" ::: "memory");  // or every center would be kept in registers, and spilled
        float points[SKETCH_ROWS][D], own[SKETCH_ROWS], others[SKETCH_ROWS];
        int labels[SKETCH_ROWS];
#pragma unroll
        for (int r = 0; r < SKETCH_ROWS; ++r) {
            labels[r] = next_labels[r], own[r] = others[r] = FAR_SCORE;
#pragma unroll
            for (int j = 0; j < D; ++j) points[r][j] = from_half(next[r].pairs[j / 2] >> j % 2 * 16);
        }
        if ((turn + SKETCH_ROWS) * THREADS < chunk.count) fetch((turn + SKETCH_ROWS) * THREADS + threadIdx.x);
#pragma unroll 8
        for (int c = 0; c < K; ++c)
#pragma unroll
            for (int r = 0; r < SKETCH_ROWS; ++r) {
                float score = starts[c];
#pragma unroll
                for (int j = 0; j < D; ++j) score = fma(points[r][j], centers[c][j], score);
                if (c == labels[r]) own[r] = score;
                else others[r] = min(others[r], score);
            }
#pragma unroll
        for (int r = 0; r < SKETCH_ROWS; ++r) {
            float length = 0;
#pragma unroll
            for (int j = 0; j < D; ++j) length = fma(points[r][j], points[r][j], length);
            doubtful |= unsigned(fma(2 * NARROW_ERROR, length, own[r] + errors[labels[r]]) >= others[r]) << turn + r;
        }
    }
    for (; doubtful; doubtful &= doubtful - 1)
        if (const int row = (__ffs(doubtful) - 1) * THREADS + threadIdx.x; row < chunk.count) queue.push(row);
}

#else

// Hamerly's test: loosen each point's bounds by the centers' moves, and see whether they now overlap.
__device__ inline void queue_doubtful(const Fit& fit, const Chunk& chunk, Queue& queue) {
    Bounds* bounds = fit.bounds + chunk.first;
#pragma unroll 4
    for (int row = threadIdx.x; row < chunk.count; row += THREADS) {
        const Motion moved = fit.motion[chunk.batch * K + chunk.labels[row]];
        const Bounds old = bounds[row];
        const Bounds now = {(old.upper + moved.own) * (1 + SLACK), (old.lower - moved.others) * (1 - SLACK)};
        if (now.upper < max(now.lower, moved.clearance)) bounds[row] = now;
        else queue.push(row);
    }
}

#endif
