// `scan_centers` in plain arithmetic: a thread holds ROWS points against TILE centers at a time.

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
