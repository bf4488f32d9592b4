// `scan_centers` on the tensor cores, for float32. They multiply 11-bit significands, so each value is split
// into a high and a low part, and three of the four products are kept.
// The four lanes of a quad pool their points: each takes 4 of every 16 features, and 2 of every 8 centers.

// The split loses 12 epsilons. Each instruction adds 8 features, and truncates each of them.
constexpr real SCREEN_ERROR = (D + 24) * EPSILON;
constexpr int POINTS = 4 * ROWS;

struct Split {
    unsigned high, low;
};

__device__ inline Split split(float value) {
    const unsigned high = __float_as_uint(value) & 0xffffe000u;
    return {high, __float_as_uint(value - __uint_as_float(high))};
}

// sums (16 points by 8 centers) += a (16 by 8 features) times b (8 by 8)
__device__ inline void multiply(float* sums, unsigned a0, unsigned a1, unsigned a2, unsigned a3, unsigned b0,
                                unsigned b1) {
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
}

__device__ __forceinline__ void load_slab(const float* x, const int (&rows)[POINTS], int first, const float* mean,
                                          Split (&points)[POINTS][SLAB / 4], float (&lengths)[POINTS]) {
#pragma unroll
    for (int i = 0; i < SLAB / 4; i += WIDTH) {
        const int feature = first + i / 4 * 16 + threadIdx.x % 4 * 4 + i % 4;
        const bool present = D % SLAB == 0 || feature < D;
        float middle[WIDTH] = {};
        if (present) load_packs<WIDTH, WIDTH>(middle, mean + feature);
#pragma unroll
        for (int p = 0; p < POINTS; ++p) {
            float values[WIDTH] = {};
            if (present) load_packs<WIDTH, WIDTH>(values, x + rows[p] * D + feature);
#pragma unroll
            for (int j = 0; j < WIDTH; ++j) {
                const float offset = values[j] - middle[j];
                lengths[p] = fma(offset, offset, lengths[p]);
                points[p][i + j] = split(offset);
            }
        }
    }
}

// The small products have their own sums, so that adding them truncates nothing large.
struct Scores {
    float large[TILE / 8][2 * POINTS], small[TILE / 8][2 * POINTS];

    __device__ __forceinline__ void add_slab(const Split (&points)[POINTS][SLAB / 4], const float* table) {
#pragma unroll
        for (int i = 0; i < SLAB / 4; i += 4)
#pragma unroll
            for (int c = 0; c < TILE / 8; ++c) {
                float center[4];
                load_packs<4, 4>(center, table + table_index(4 * i, 8 * c) + threadIdx.x % 32 * 4);
#pragma unroll
                for (int j = 0; j < 4; j += 2) {
                    const Split b0 = split(center[j]), b1 = split(center[j + 1]);
#pragma unroll
                    for (int p = 0; p < POINTS; p += 2) {
                        const Split a0 = points[p][i + j], a1 = points[p + 1][i + j];
                        const Split a2 = points[p][i + j + 1], a3 = points[p + 1][i + j + 1];
                        multiply(&small[c][2 * p], a0.low, a1.low, a2.low, a3.low, b0.high, b1.high);
                        multiply(&large[c][2 * p], a0.high, a1.high, a2.high, a3.high, b0.high, b1.high);
                        multiply(&small[c][2 * p], a0.high, a1.high, a2.high, a3.high, b0.low, b1.low);
                    }
                }
            }
    }
};

// Combine what the quad's lanes found for one point. Ties need no order, since `confirm` looks again.
__device__ __forceinline__ void pool(Nearest& nearest, float& length) {
#pragma unroll
    for (int gap = 1; gap < 4; gap *= 2) {
        length += __shfl_xor_sync(WHOLE_WARP, length, gap);
        nearest.second = min(nearest.second, __shfl_xor_sync(WHOLE_WARP, nearest.second, gap));
        nearest.consider(__shfl_xor_sync(WHOLE_WARP, nearest.best, gap), __shfl_xor_sync(WHOLE_WARP, nearest.label, gap));
    }
}

__device__ __forceinline__ void scan_centers(const float* x, const int (&own_rows)[ROWS], const float* table,
                                             const float* mean, Nearest (&own)[ROWS], float (&own_lengths)[ROWS]) {
    int rows[POINTS];
    Nearest nearest[POINTS];
    Split points[POINTS][SLAB / 4];
    float lengths[POINTS] = {};
#pragma unroll
    for (int p = 0; p < POINTS; ++p) {
        rows[p] = __shfl_sync(WHOLE_WARP, own_rows[p / 4], p % 4, 4);
        nearest[p] = {infinity(), infinity(), 0};
    }
    if constexpr (SLAB == PADDED_D) load_slab(x, rows, 0, mean, points, lengths);
#pragma unroll 1
    for (int first = 0; first < PADDED_K; first += TILE) {
        const int center = first + threadIdx.x % 4 * 2;
        Scores scores = {};
        if constexpr (SLAB == PADDED_D) {
            scores.add_slab(points, table + table_index(0, first));
        } else {
#pragma unroll
            for (int p = 0; p < POINTS; ++p) lengths[p] = 0;
#pragma unroll 1
            for (int j = 0; j < PADDED_D; j += SLAB) {
                load_slab(x, rows, j, mean, points, lengths);
                scores.add_slab(points, table + table_index(j, first));
            }
        }
#pragma unroll
        for (int c = 0; c < TILE / 8; ++c)
#pragma unroll
            for (int i = 0; i < 2 * POINTS; ++i) {
                const int label = center + 8 * c + i % 2;
                nearest[i / 2].consider(scores.small[c][i] + scores.large[c][i] + table[LENGTHS + label], label);
            }
    }
#pragma unroll
    for (int p = 0; p < POINTS; ++p) {
        pool(nearest[p], lengths[p]);
        if (p % 4 == 0 || threadIdx.x % 4 == p % 4) own[p / 4] = nearest[p], own_lengths[p / 4] = lengths[p];
    }
}
