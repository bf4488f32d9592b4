// Finding a point's nearest center by measuring only some centers. Each lane brings a point, and the warp
// helps with any that has many to measure. Lanes from `points` on only help.

#if ONE_TILE

// Only those that the screen could not rule out. `best` is not set.
__device__ __forceinline__ Nearest measure_some(const Fit& fit, const Chunk& chunk, int row, int points) {
    const long long at = chunk.batch * fit.padded_n + chunk.start + row;
    Nearest nearest = {infinity(), 0, fit.proposals[at]};
    if (nearest.label != UNDECIDED) return nearest;
    const uint4 list = reinterpret_cast<const uint4*>(fit.shortlists)[at];
    for (auto left = (unsigned long long)(list.w << 16 | list.z) << 32 | list.y << 16 | list.x; left; left &= left - 1) {
        const int bit = __ffsll(left) - 1, center = center_in_quarter(bit / 16, bit % 16);
        nearest.prefer(packed_distance(chunk.x + (long long)row * D, fit.centers + (chunk.batch * K + center) * D), center);
    }
    return nearest;
}

// Each lane gets the squared_distance of its row from its center. A team of lanes reads each pair of rows, so
// that the loads coalesce, and passes the sum along in feature order.
__device__ __forceinline__ real distance_by_teams(const real* x, int row, const real* centers, int center) {
    constexpr int TEAM = 8;
    const int member = threadIdx.x % TEAM;
    const real *from[TEAM], *to[TEAM];
    real sums[TEAM] = {};
#pragma unroll
    for (int pair = 0; pair < TEAM; ++pair) {
        from[pair] = x + (long long)__shfl_sync(WHOLE_WARP, row, pair, TEAM) * D + member * WIDTH;
        to[pair] = centers + __shfl_sync(WHOLE_WARP, center, pair, TEAM) * D + member * WIDTH;
    }
#pragma unroll 1
    for (int j = 0; j < D; j += TEAM * WIDTH)
#pragma unroll
        for (int pair = 0; pair < TEAM; ++pair) {
            real a[WIDTH] = {}, b[WIDTH] = {};
            if (j + member * WIDTH < D) load_packs<WIDTH, WIDTH>(a, from[pair] + j), load_packs<WIDTH, WIDTH>(b, to[pair] + j);
#pragma unroll
            for (int turn = 0; turn < TEAM; ++turn) {
#pragma unroll
                for (int i = 0; i < WIDTH; ++i) sums[pair] = fma(a[i] - b[i], a[i] - b[i], sums[pair]);
                sums[pair] = __shfl_sync(WHOLE_WARP, sums[pair], turn, TEAM);
            }
        }
#pragma unroll
    for (int pair = 1; pair < TEAM; ++pair) sums[0] = member == pair ? sums[pair] : sums[0];
    return sums[0];
}

#else

// The same, from a shortlist that names two centers of each quarter, or all of it.
__device__ __forceinline__ Nearest measure_some(const Fit& fit, const Chunk& chunk, int row, int points) {
    const long long at = chunk.batch * fit.padded_n + chunk.start + row;
    Nearest nearest = {infinity(), 0, threadIdx.x % 32 < points ? fit.proposals[at] : 0};
    unsigned whole_quarters = 0;
    if (nearest.label == UNDECIDED) {
        const ulonglong2 list = reinterpret_cast<const ulonglong2*>(fit.shortlists)[at];
        auto entry = [&](int slot) { return unsigned((slot < 4 ? list.x : list.y) >> slot % 4 * 16) & 0xffff; };
        unsigned slots = 0;
#pragma unroll
        for (int slot = 0; slot < 8; ++slot) {
            slots |= (entry(slot) < WHOLE_QUARTER) << slot;
            whole_quarters |= (entry(slot) == WHOLE_QUARTER) << slot / 2;
        }
        for (; slots; slots &= slots - 1) {
            const int slot = __ffs(slots) - 1, center = center_in_quarter(slot / 2, entry(slot));
            nearest.prefer(packed_distance(chunk.x + (long long)row * D, fit.centers + (chunk.batch * K + center) * D), center);
        }
    }
    const int lane = threadIdx.x % 32;
    for (unsigned asking = __ballot_sync(WHOLE_WARP, whole_quarters); asking; asking &= asking - 1) {
        const int asker = __ffs(asking) - 1;
        const real* point = chunk.x + (long long)__shfl_sync(WHOLE_WARP, row, asker) * D;
        Nearest found = {infinity(), 0, K};
        for (unsigned left = __shfl_sync(WHOLE_WARP, whole_quarters, asker); left; left &= left - 1)
            for (int center = center_in_quarter(__ffs(left) - 1, lane); center < K; center += 128)
                found.prefer(packed_distance(point, fit.centers + (chunk.batch * K + center) * D), center);
        found.pool();
        if (lane == asker) nearest.prefer(found.best, found.label);
    }
    return nearest;
}

#endif
