// Finding a point's two nearest centers by measuring all: a thread holds ROWS points against TILE centers at a
// time. With SCREEN, the results lack the point's squared length about the mean, which goes to `lengths`.

constexpr int LOAD = 16 / sizeof(real);
constexpr real SCREEN_ERROR = SLACK / 2;

// Add COUNT features to the squared distances from ROWS points to TILE centers.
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
            for (int c = 0; c < TILE; ++c) squares[r][c] = SCREEN ? table[LENGTHS + first + c] : 0;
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
    Nearest nearest = {infinity(), infinity(), K};
    for (int center = threadIdx.x % 32; center < K; center += 32)
        nearest.prefer(squared_distance<D>(point, columns + center, K), center);
    nearest.pool();
    return nearest.label;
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
