// summary_stats: reduce the middle axis of (outer, length, inner). api.py describes the records.
// Macro: REAL. A block is (columns, lanes, groups): a group reduces one part of one matrix, and its
// lanes take that part's rows in turn, so that neighbouring threads read neighbouring values.

constexpr int THREADS = 256;
constexpr int IN_FLIGHT = sizeof(REAL) == 4 ? 16 : 4;  // values a thread, as measured

struct Record {
    double n, pivot, s1, s2, s3, s4, low, high;
};

__device__ inline double not_a_number() { return __longlong_as_double(0x7ff8000000000000LL); }

__device__ inline Record nothing() { return {0, 0, 0, 0, 0, 0, not_a_number(), not_a_number()}; }

// Take the sums about a pivot that is `by` lower, by the binomial theorem.
__device__ inline void move_pivot(Record& r, double by) {
    r.s4 += by * (4 * r.s3 + by * (6 * r.s2 + by * (4 * r.s1 + by * r.n)));
    r.s3 += by * (3 * r.s2 + by * (3 * r.s1 + by * r.n));
    r.s2 += by * (2 * r.s1 + by * r.n);
    r.s1 += by * r.n;
}

__device__ inline Record merged(Record a, Record b) {
    if (b.n == 0) return a;
    if (a.n == 0) return b;
    const double n = a.n + b.n;
    const double pivot = a.pivot + (a.s1 + b.s1 + b.n * (b.pivot - a.pivot)) / n;
    move_pivot(a, a.pivot - pivot);
    move_pivot(b, b.pivot - pivot);
    return {n, pivot, a.s1 + b.s1, a.s2 + b.s2, a.s3 + b.s3, a.s4 + b.s4, min(a.low, b.low), max(a.high, b.high)};
}

// Summing about the first value costs at most a factor of `count` in accuracy; the host keeps it small.
__device__ inline Record sum_values(const REAL* __restrict__ x, long long step, int count) {
    REAL low = *x, high = low;
    Record r = {double(count), double(low), 0, 0, 0, 0, 0, 0};
    auto add = [&](REAL value) {
        const double offset = value - r.pivot, square = offset * offset;
        r.s1 += offset;
        r.s2 += square;
        r.s3 = fma(square, offset, r.s3);
        r.s4 = fma(square, square, r.s4);
        low = value < low ? value : low;
        high = value > high ? value : high;
    };
    for (; count >= IN_FLIGHT; count -= IN_FLIGHT) {
        REAL values[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; ++i, x += step) values[i] = *x;
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; ++i) add(values[i]);
    }
    for (; count > 0; --count, x += step) add(*x);
    r.low = low;
    r.high = high;
    return r;
}

// The `_step` fields are strides in values. A part is `span` rows, and a strip is a block's columns.
struct Sizes {
    long long outer_step, step, inner_step, outer, length, inner, span, parts, strips, ddof;
};

struct Place {
    long long matrix, part, column, row;
    int count;  // of this thread's rows
    bool inside;
};

__device__ inline Place find_place(const Sizes& sizes) {
    const unsigned strips = sizes.strips;
    const long long group = (long long)(blockIdx.x / strips) * blockDim.z + threadIdx.z;
    Place place;
    place.matrix = group / sizes.parts;
    place.part = group - place.matrix * sizes.parts;
    place.column = (long long)(blockIdx.x % strips) * blockDim.x + threadIdx.x;
    place.row = place.part * sizes.span + threadIdx.y;
    place.inside = place.matrix < sizes.outer && place.column < sizes.inner;
    const int rows = min(sizes.length, (place.part + 1) * sizes.span) - place.row;
    place.count = place.inside && rows > 0 ? (rows + blockDim.y - 1) / blockDim.y : 0;
    return place;
}

// Merge the group's lanes, and write the record. If it is the only part, finish it too.
__device__ inline void write_group(Record r, const Place& place, const Sizes& sizes, double* out, int* not_finite) {
    __shared__ Record of_thread[THREADS];
    const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    for (int lanes = blockDim.y; lanes > 1;) {
        const int half = (lanes + 1) / 2;
        if (threadIdx.y >= half && threadIdx.y < lanes) of_thread[thread] = r;
        __syncthreads();
        if (threadIdx.y + half < lanes) r = merged(r, of_thread[thread + half * blockDim.x]);
        lanes = half;
    }
    if (threadIdx.y > 0 || !place.inside) return;
    const long long parts = sizes.parts, inner = sizes.inner, ddof = sizes.ddof, gap = sizes.outer * parts * inner;
    out += (place.matrix * parts + place.part) * inner + place.column;
    const double fields[] = {r.n, r.pivot, r.s1, r.s2, r.s3, r.s4, r.low, r.high};
#pragma unroll
    for (int i = 0; i < 8; ++i) out[i * gap] = fields[i];
    if (parts > 1) return;
    if (!isfinite(r.s4)) *not_finite = 1;
    const double to_mean = r.s1 / r.n;
    move_pivot(r, -to_mean);
    const double variance = r.n > ddof ? r.s2 / (r.n - ddof) : not_a_number();
    const double spread = r.s2 / r.n > 1e-150 ? r.s2 / r.n : not_a_number();  // below, fourth powers underflow
    out[8 * gap] = r.pivot + to_mean;
    out[9 * gap] = variance;
    out[10 * gap] = sqrt(variance);
    out[11 * gap] = r.s3 / r.n / spread / sqrt(spread);
    out[12 * gap] = r.s4 / r.n / spread / spread;
}

extern "C" __global__ __launch_bounds__(THREADS, 4) void reduce_values(const REAL* __restrict__ x, const Sizes sizes,
                                                                       double* out, int* not_finite) {
    const Place place = find_place(sizes);
    x += place.matrix * sizes.outer_step + place.row * sizes.step + place.column * sizes.inner_step;
    const Record r = place.count ? sum_values(x, blockDim.y * sizes.step, place.count) : nothing();
    write_group(r, place, sizes, out, not_finite);
}

extern "C" __global__ __launch_bounds__(THREADS) void reduce_records(const double* __restrict__ in, const Sizes sizes,
                                                                     double* out, int* not_finite) {
    const Place place = find_place(sizes);
    const long long gap = sizes.outer * sizes.length * sizes.inner;
    in += (place.matrix * sizes.length + place.row) * sizes.inner + place.column;
    auto next = [&](int i) -> Record {
        if (i >= place.count) return nothing();
        const double* at = in + i * blockDim.y * sizes.inner;
        return {at[0], at[gap], at[2 * gap], at[3 * gap], at[4 * gap], at[5 * gap], at[6 * gap], at[7 * gap]};
    };
    // Each record is asked for a merge ahead.
    Record r = nothing(), ahead = next(0);
#pragma unroll 1
    for (int i = 0; i < place.count; ++i) {
        const Record now = ahead;
        ahead = next(i + 1);
        r = merged(r, now);
    }
    write_group(r, place, sizes, out, not_finite);
}
