// A first guess at the knots, by FISTA on the dual in float32 registers. Where knots are dense, a hundred
// of these cheap steps replace most rounds of the active-set method. A wrong guess costs only time.

constexpr int STEPS_PER_LOOK = 32, MOST_STEPS = 384, SPARSEST = 100, STEADY = 16;

// The dual, Y - X, is mapped from ±lam to [0, 1], where clipping is a free modifier of the last FMA.
struct Dual {
    float now[CHUNK], ahead[CHUNK], pull[CHUNK];
    unsigned pinned;  // positions at or past the ends

    // `edges` is this thread's place in an array through which neighbours trade their outer positions.
    __device__ __forceinline__ void step(float* edges, float momentum, bool active) {
        if (active) {
#pragma unroll
            for (int k = 0; k < CHUNK; k++)
                if (k < ORDER || k >= CHUNK - ORDER) edges[k] = ahead[k];
        }
        __syncthreads();
        if (!active) return;
        float wide[CHUNK + 2 * ORDER];
#pragma unroll
        for (int k = -ORDER; k < CHUNK + ORDER; k++)
            wide[k + ORDER] = k < 0 || k >= CHUNK ? edges[k] : ahead[k];
#pragma unroll
        for (int k = 0; k < CHUNK; k++) {
            const float* z = wide + k + ORDER;
            float sum = fmaf(z[-1] + z[1], 0.25f, pull[k]);
            if (ORDER == 2) sum = fmaf(z[-ORDER] + z[ORDER], -0.0625f, sum);
            const float next = __saturatef(fmaf(z[0], ORDER == 2 ? 0.625f : 0.5f, sum));
            ahead[k] = fmaf(momentum, next - now[k], next), now[k] = next;
        }
        if (pinned) {
#pragma unroll
            for (int k = 0; k < CHUNK; k++)
                if (pinned >> k & 1) ahead[k] = 0.5f;
        }
    }

    __device__ __forceinline__ unsigned clipped() const {
        unsigned bits = 0;
#pragma unroll
        for (int k = 0; k < CHUNK; k++) bits |= unsigned(now[k] == 0 || now[k] == 1) << k;
        return bits & ~pinned;
    }
};

// For a series that fits one tile. Its spare list must have CHUNK + 4 cells more than its positions.
template <typename Series>
__device__ __forceinline__ void guess_knots(Fit& fit, const Series& y) {
    const int first = threadIdx.x * CHUNK, pitch = fit.span + CHUNK + 4;
    float* const edges = reinterpret_cast<float*>(fit.spare);
    for (int i = threadIdx.x; i < 2 * pitch; i += THREADS) edges[i] = 0.5f;
    const double gain = y.scale / (2 * fit.lam * (ORDER == 2 ? 16 : 4));
    Dual dual;
    dual.pinned = 0;
#pragma unroll
    for (int k = 0; k < CHUNK; k++) {
        const int p = first + k;
        dual.now[k] = dual.ahead[k] = 0.5f, dual.pull[k] = 0;
        if (p == 0 || p >= fit.span) {
            dual.pinned |= 1u << k;
            continue;
        }
        const double here = y.x[p], fall = y.x[p - 1] - here;
        dual.pull[k] = (ORDER == 2 ? fall + (y.x[p + 1] - here) : fall) * gain;
    }
    __syncthreads();

    unsigned clipped = 0;
    for (int done = 0; done < MOST_STEPS; done += STEPS_PER_LOOK) {
        for (int step = done; step < done + STEPS_PER_LOOK; step += 2) {
            const float momentum = __fdividef(step, step + 3);
            dual.step(edges + 2 + first, momentum, first < fit.span);
            dual.step(edges + 2 + first + pitch, momentum, first < fit.span);
        }
        const unsigned before = clipped;
        clipped = dual.clipped();
        const unsigned tally =
            fit.block.reduce(unsigned(__popc(clipped) << 16 | __popc(clipped ^ before)), Add());
        const int found = tally >> 16, changed = tally & 0xffff;
        // Steps needed grow as the gap between knots to the power ORDER, so give up on sparse ones at once.
        if (found * SPARSEST < fit.span || changed * STEADY <= found) break;
    }

    const Scanned<int> places = fit.block.scan(int(__popc(clipped)), Add());
    int place = 1 + places.before;
#pragma unroll
    for (int k = 0; k < CHUNK; k++)
        if (clipped >> k & 1) fit.knots[place++] = {4u * (first + k) + (dual.now[k] == 1 ? 2 : 0), 0.f};
    fit.count = 1 + places.total;
    if (threadIdx.x == 0) fit.knots[fit.count] = {4u * fit.span + 1, 0.f};
    __syncthreads();
}

// A long series has only one block, but its knots are mostly a local matter. So other blocks first solve
// overlapping windows of it, and each leaves the signs of the knots in its middle, `from` up to `to`.
struct Guess {
    signed char* signs;  // of each position
    int from, to;

    __device__ __forceinline__ void write(const Fit& fit) const {
        for (int j = 1 + threadIdx.x; j < fit.count; j += THREADS)
            if (const Knot knot = fit.knots[j]; from <= knot.position() && knot.position() < to)
                signs[knot.position()] = knot.sign();
    }

    __device__ __forceinline__ void read(Fit& fit) const {
        for (int base = 0; base < fit.span; base += TILE) {
            const int first = base + threadIdx.x * CHUNK;
            int found[CHUNK], count = 0;
#pragma unroll
            for (int k = 0; k < CHUNK; k++) found[k] = first + k < fit.span ? signs[first + k] : 0, count += found[k] != 0;
            const Scanned<int> places = fit.block.scan(count, Add());
            int place = fit.count + places.before;
#pragma unroll
            for (int k = 0; k < CHUNK; k++)
                if (found[k]) fit.knots[place++] = {4u * (first + k) + 1 + found[k], 0.f};
            fit.count += places.total;
        }
        if (threadIdx.x == 0) fit.knots[fit.count] = {4u * fit.span + 1, 0.f};
        __syncthreads();
    }
};
