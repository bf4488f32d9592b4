// What the k-means kernels share. api.py describes the method; gpu_tiling.py, the macros.
#include "common/packs.cuh"

using label_t = LABEL;
using half_sum = unsigned long long;  // two's complement; CUDA adds only the unsigned type atomically

constexpr int PADDED_K = (K + TILE - 1) / TILE * TILE;
// The table holds the centers in the order that `assign` reads them. With SCREEN it holds -2 (center - mean),
// then the squared lengths of (center - mean). Padding is infinitely far from every point.
constexpr int LENGTHS = D * PADDED_K;
constexpr int TABLE = TENSOR ? 0 : LENGTHS + SCREEN * PADDED_K;
// For each cluster, the high halves of its features' fixed-point sums, the low halves, then its count.
constexpr int SUMS = 2 * D + 1;

constexpr real EPSILON = sizeof(real) == 4 ? 1.1920928955078125e-7 : 2.220446049250313e-16;
constexpr real SLACK = (D + 8) * EPSILON;  // exceeds the relative rounding error of a distance
constexpr real UNDERFLOW_ERROR = D * (sizeof(real) == 4 ? 1.2e-38 : 2.3e-308);

// A point is at most `upper` from its center, and at least `lower` from any other.
struct alignas(2 * sizeof(real)) Bounds {
    real upper, lower;
};

// How far a center moved, how far any other did, and half the way to its nearest neighbour.
struct alignas(4 * sizeof(real)) Motion {
    real own, others, clearance;
};

// A point, and its squared distance from its center. The farthest comes first, then the lowest row.
struct Far {
    real square;
    int row;

    __device__ bool before(const Far& other) const {
        return square > other.square || (square == other.square && row < other.row);
    }
};

// Where each array of a fit starts; the host passes one by value. Every array has a leading batch axis.
struct Fit {
    const real* x;
    const double* scale;
    const double* mean;
    const double* threshold;
    const double* zoom;
    real* centers;
    int* final_labels;
    double* inertia;
    int* n_iter;
    int* is_done;  // on the host: every batch has settled
    // These start at zero.
    half_sum* sums;
    Motion* motion;
    void* center_sketch;
    int* settled;
    unsigned* arrivals;  // of a batch's blocks at the end of a kernel
    unsigned* settled_batches;
    // These start unset.
    real* columns;  // the centers, transposed
    real* table;
    label_t* labels;
    Bounds* bounds;
    Far* far;      // the farthest point of each segment
    double* parts;  // a sum from each block of a kernel
    void* sketch;
    float* point_errors;
    float* center_starts;
    float* center_errors;
    int* proposals;
    unsigned* shortlists;
    long long batches, n, padded_n, segments, max_iter;
};

// A pass is one of these. Going back and forth, each starts on the points that the last one left in the cache.
enum { FORWARDS, BACKWARDS, LAST_PASS };

__device__ inline unsigned block_of(long long pass) { return pass == BACKWARDS ? gridDim.x - 1 - blockIdx.x : blockIdx.x; }

#include "kmeans/kmeans_sketch.cuh"

__device__ inline long long to_fixed(real value, double scale) { return (long long)(value * scale); }

__device__ inline void add_fixed(half_sum* cluster, int feature, long long fixed, int sign) {
    atomicAdd(cluster + feature, half_sum(sign * (fixed >> 32)));
    atomicAdd(cluster + D + feature, half_sum(sign * (fixed & 0xffffffffLL)));
}

// squared_distance for two rows, with wide loads.
__device__ inline real packed_distance(const real* a, const real* b) {
    real sum = 0;
#pragma unroll 8
    for (int j = 0; j < D; j += WIDTH) {
        real from[WIDTH], to[WIDTH];
        load_packs<WIDTH, WIDTH>(from, a + j);
        load_packs<WIDTH, WIDTH>(to, b + j);
#pragma unroll
        for (int i = 0; i < WIDTH; ++i) sum = fma(from[i] - to[i], from[i] - to[i], sum);
    }
    return sum;
}
