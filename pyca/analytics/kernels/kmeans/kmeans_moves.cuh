// Moving the points that changed cluster from one sum to another.

constexpr int MAX_CHUNK = 4096;

// A block's changes to the sums. Shared memory adds only 32 bits natively, so a value is split into four
// 16-bit limbs, which MAX_CHUNK points cannot overflow.
struct Changes {
    int limbs[4][SHARED_SUMS ? K * D : 1];
    int counts[SHARED_SUMS ? K : 1];

    __device__ void clear() {
        for (int i = threadIdx.x; i < K * D; i += THREADS) limbs[0][i] = limbs[1][i] = limbs[2][i] = limbs[3][i] = 0;
        for (int i = threadIdx.x; i < K; i += THREADS) counts[i] = 0;
    }

    __device__ void add(half_sum* sums, int cluster, int feature, long long fixed, int sign) {
        if (!SHARED_SUMS) return add_fixed(sums + (long long)cluster * SUMS, feature, fixed, sign);
#pragma unroll
        for (int i = 0; i < 4; ++i)
            atomicAdd(&limbs[i][cluster * D + feature], sign * int(i < 3 ? fixed >> 16 * i & 0xffff : fixed >> 48));
    }

    __device__ void count(half_sum* sums, int cluster, int sign) {
        if (SHARED_SUMS) atomicAdd(&counts[cluster], sign);
        else atomicAdd(sums + (long long)cluster * SUMS + 2 * D, half_sum(sign));
    }

    __device__ void flush(half_sum* sums) {
        for (int i = threadIdx.x; i < K * D; i += THREADS) {
            const long long high = limbs[3][i] * 65536LL + limbs[2][i], low = limbs[1][i] * 65536LL + limbs[0][i];
            if (high) atomicAdd(sums + i / D * SUMS + i % D, half_sum(high));
            if (low) atomicAdd(sums + i / D * SUMS + D + i % D, half_sum(low));
        }
        for (int i = threadIdx.x; i < K; i += THREADS)
            if (counts[i]) atomicAdd(sums + i * SUMS + 2 * D, half_sum(counts[i]));
    }
};

// Few points move in most iterations, so each warp collects them until there is work for all its lanes.
struct Moves {
    int rows[64], from[64], to[64];  // `from` is K for a point that had no cluster

    __device__ __forceinline__ void push(int& count, bool moves, int row, int old_label, int new_label) {
        const unsigned movers = __ballot_sync(WHOLE_WARP, moves);
        const int slot = count + __popc(movers & (1u << threadIdx.x % 32) - 1);
        if (moves) rows[slot] = row, from[slot] = old_label, to[slot] = new_label;
        count += __popc(movers);
    }

    // A team of lanes takes a point, a feature each.
    __device__ __forceinline__ void apply(int& count, const real* x, const double* scale, half_sum* sums, Changes& changes) {
        constexpr int TEAM = D > 16 ? 32 : D > 8 ? 16 : D > 4 ? 8 : D > 2 ? 4 : D, TEAMS = 32 / TEAM;
        constexpr int IN_FLIGHT = TEAM > 8 ? 8 : TEAM > 2 ? 4 : 1;
        const int lane = threadIdx.x % 32;
        __syncwarp();
        for (int i = lane; i < count; i += 32) {
            changes.count(sums, to[i], 1);
            if (from[i] < K) changes.count(sums, from[i], -1);
        }
        for (int j = lane % TEAM; j < D; j += TEAM) {
            const double feature_scale = scale[j];
#pragma unroll 1
            for (int first = lane / TEAM; first < count; first += IN_FLIGHT * TEAMS) {
                real values[IN_FLIGHT];
#pragma unroll
                for (int i = 0; i < IN_FLIGHT; ++i) values[i] = x[(long long)rows[min(first + i * TEAMS, count - 1)] * D + j];
#pragma unroll
                for (int i = 0; i < IN_FLIGHT; ++i) {
                    const int move = first + i * TEAMS;
                    if (move >= count) break;
                    const long long fixed = to_fixed(values[i], feature_scale);
                    const int old_label = from[move];
                    changes.add(sums, to[move], j, fixed, 1);
                    if (old_label < K) changes.add(sums, old_label, j, fixed, -1);
                }
            }
        }
        __syncwarp();
        count = 0;
    }
};
