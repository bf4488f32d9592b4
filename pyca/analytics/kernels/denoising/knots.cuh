// The active-set method of cpu_solvers.py, for both orders, with a block of threads on one series.
// Y is the ORDER-fold running sum of the series and X that of the fit: a broken line or a cubic spline
// that keeps within lam of Y, and touches that bound at its knots.

constexpr double SLACK = 1e-7, ROUNDING = 2e-15;
constexpr bool COMPENSATED = ORDER == 2 && !IN_SHARED;  // only a long double sum outgrows float64
constexpr int TILE = THREADS * CHUNK;

// `code` is 4·position + sign + 1. A knot just added holds minus its excess in place of a bend, so that
// as an integer the larger of two knots is the better one to add.
struct alignas(8) Knot {
    unsigned code;
    float bend;

    __device__ int position() const { return code >> 2; }
    __device__ int sign() const { return int(code & 3) - 1; }
};

struct alignas(8) Move {
    float bend, step;
};

__device__ __forceinline__ double reciprocal(double x) {
    double guess;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(x));
    const double miss = fma(-x, guess, 1.0);
    return fma(guess, fma(miss, miss, miss), guess);
}

// What a stretch of positions adds to the list: entries << 4 | first mark << 2 | last mark. A run of
// marks on one side makes one entry, so two stretches that share a run have one fewer together.
enum Mark : unsigned { NO_MARK, BREAK, UNDER, OVER };

struct JoinRuns {
    __device__ unsigned operator()(unsigned a, unsigned b) const {
        const unsigned shared = (a & 3) >= UNDER && (a & 3) == (b >> 2 & 3);
        return ((a >> 4) + (b >> 4) - shared) << 4 | (a & 12 ? a & 12 : b & 12) | (b & 3 ? b & 3 : a & 3);
    }
};

struct Piece {
    int left, width;
    double inverse, slope;  // 1/width, and the slope of the chord of X
};

struct Fit {
    Block block;
    double *total, *error, *value;  // Y; its low part; for order 2, the fit at each knot
    Knot *knots, *spare;
    double* long_exchange;
    int span, count;  // the last position; the number of pieces
    double lam, spread;

    __device__ double rise_of_total(int left, int right) const {
        return COMPENSATED ? (total[right] - total[left]) + (error[right] - error[left])
                           : total[right] - total[left];
    }

    __device__ Piece piece(int j) const {
        const Knot a = knots[j], b = knots[j + 1];
        const int width = b.position() - a.position();
        const double inverse = reciprocal(width);
        const double change = rise_of_total(a.position(), b.position()) - lam * (b.sign() - a.sign());
        return {a.position(), width, inverse, change * inverse};
    }

    __device__ int piece_at(int position) const {
        int low = 0;
        for (int size = count; size > 1; size -= size / 2)
            if (knots[low + size / 2].position() <= position) low += size / 2;
        return low;
    }

    // Parallel cyclic reduction. The system is so diagonally dominant that five steps leave couplings of
    // 1e-18, so tiles of knots that overlap by 31 are independent.
    __device__ __forceinline__ void solve() {
        constexpr int HALO = 31;
        double* exchange = IN_SHARED ? reinterpret_cast<double*>(spare) : long_exchange;
        const int own = threadIdx.x;
        int turn = 0;
        for (int base = 0;; base += THREADS - 2 * HALO) {
            const int j = base + own, size = min(THREADS, count + 1 - base);
            double low = 0, high = 0, known = 0;
            if (own < size) {
                const Piece outside{0, 1, 1.0, 0.0};
                const Piece a = j ? piece(j - 1) : outside, b = j < count ? piece(j) : outside;
                const double pivot = reciprocal(2.0 * (a.width + b.width) + a.inverse + b.inverse);
                low = (a.width - a.inverse) * pivot, high = (b.width - b.inverse) * pivot;
                known = 6 * (b.slope - a.slope) * pivot;
            }
#pragma unroll
            for (int step = 1; step <= 16; step *= 2) {
                if (step >= size) break;
                turn = 3 * THREADS - turn;
                double *knowns = exchange + turn + own, *lows = knowns + THREADS, *highs = lows + THREADS;
                if (own < size) {
                    *knowns = known;
                    if (step < 16) *lows = low, *highs = high;
                }
                __syncthreads();
                if (own >= size) continue;
                double diagonal = 1;
                if (own >= step) {
                    known -= low * knowns[-step];
                    if (step < 16) diagonal -= low * highs[-step], low *= -lows[-step];
                }
                if (own + step < size) {
                    known -= high * knowns[step];
                    if (step < 16) diagonal -= high * lows[step], high *= -highs[step];
                }
                const double pivot = step < 16 ? reciprocal(diagonal) : 1;
                known *= pivot, low *= pivot, high *= pivot;
            }
            const bool last = base + THREADS > count;
            if (own < size && (own >= HALO || !base) && (own < THREADS - HALO || last)) value[j] = known;
            if (last) break;
        }
        __syncthreads();
    }

    // Finds each knot's bend, and says whether all have their knot's sign.
    __device__ __forceinline__ bool consistent() {
        if (ORDER == 2) solve();
        Move* moves = reinterpret_cast<Move*>(spare);
        bool wrong = false;
        for (int j = 1 + threadIdx.x; j < count; j += THREADS) {
            const Piece a = piece(j - 1), b = piece(j);
            const double turn =
                ORDER == 1 ? a.slope - b.slope
                           : (value[j + 1] - value[j]) * b.inverse - (value[j] - value[j - 1]) * a.inverse;
            const float bend = float(turn) * knots[j].sign(), kept = fmaxf(knots[j].bend, 0.f);
            moves[j] = {bend, bend < 0 ? fminf(kept / (kept - bend), 1.f) : 2.f};
            wrong |= bend < 0;
        }
        if (__syncthreads_or(wrong)) return false;
        for (int j = 1 + threadIdx.x; j < count; j += THREADS) knots[j].bend = moves[j].bend;
        __syncthreads();
        return true;
    }

    __device__ __forceinline__ void drop_knots(int reach) {
        const Move* moves = reinterpret_cast<Move*>(spare);
        int size = 1;
        for (int base = 1; base <= count; base += THREADS) {
            const int j = base + threadIdx.x;
            Knot knot = j <= count ? knots[j] : Knot{};
            bool stays = j == count;
            if (j < count) {
                float shortest = 1;
                for (int near = max(1, j - reach); near <= min(count - 1, j + reach); near++)
                    shortest = fminf(shortest, moves[near].step);
                const float kept = fmaxf(knot.bend, 0.f);
                knot.bend = kept + shortest * (moves[j].bend - kept);
                stays = moves[j].step > shortest;
            }
            const Scanned<int> places = block.scan(int(stays), Add());
            if (stays) knots[size + places.before] = knot;
            size += places.total;
        }
        count = size - 1;
        __syncthreads();
    }

    // Sets the signed excess of |Y - X| over lam at CHUNK positions, and returns a bit for each knot there.
    __device__ __forceinline__ unsigned measure(int first, int j, double leniency,
                                                float (&excess)[CHUNK]) const {
        const double limit = lam * (1 + SLACK * fmin(leniency, 1000.0));
        const double rounding = ROUNDING * leniency;
        unsigned at_knots = (knots[j].position() == first) * 1u;
        // Y - X on the current piece is Y, less its value at the left knot, less a polynomial in `offset`.
        int right = 0;
        double base = 0, start = 0, linear = 0, square = 0, cubic = 0, bound = 0, offset = 0;
#pragma unroll
        for (int k = 0; k < CHUNK; k++) {
            const int position = first + k;
            if (position >= span) break;
            if (k == 0 || position == right) {
                const Piece p = piece(j);
                const double width = p.width;
                right = p.left + p.width, offset = k ? 0 : first - p.left;
                base = total[p.left], start = lam * knots[j].sign(), linear = p.slope;
                if (COMPENSATED) start -= error[p.left];
                if (ORDER == 2) {
                    square = value[j] / 2, cubic = (value[j + 1] - value[j]) * p.inverse * (1.0 / 6);
                    linear -= width * (square + width * cubic);
                }
                bound = limit + rounding * width * (ORDER == 2 ? fabs(p.slope) + width * spread : spread);
                if (k) at_knots |= 1u << k;
                j++;
            }
            const double curve = ORDER == 2 ? linear + offset * (square + offset * cubic) : linear;
            double gap = (total[position] - base) - offset * curve;
            gap += COMPENSATED ? start + error[position] : start;
            if (fabs(gap) > bound && !(at_knots >> k & 1)) excess[k] = gap - copysign(lam, gap);
            offset += 1;
        }
        return at_knots;
    }

    // For order 1 a run goes on until the other side breaks its bound: its peak is then sure to stay.
    static __device__ unsigned mark(bool at_knot, float excess) {
        return excess > 0 ? OVER : excess < 0 ? UNDER : at_knot || ORDER == 2 ? BREAK : NO_MARK;
    }

    // Offers each thread's best knot for a run that an earlier thread began, with one atomic for each warp.
    __device__ __forceinline__ void offer(int place, unsigned long long best) {
#pragma unroll
        for (int step = 1; step < 32; step *= 2) {
            const unsigned long long later = __shfl_down_sync(WHOLE_WARP, best, step);
            if (__shfl_down_sync(WHOLE_WARP, place, step) == place) best = Larger()(best, later);
        }
        const bool leads = __shfl_up_sync(WHOLE_WARP, place, 1) != place || threadIdx.x % 32 == 0;
        __syncthreads();
        if (leads && best) atomicMax(reinterpret_cast<unsigned long long*>(spare + place), best);
    }

    // Adds a knot at the peak of each run where |Y - X| exceeds lam, and says whether there was one.
    __device__ __forceinline__ bool add_knots(double leniency) {
        int size = 0;
        unsigned open_run = BREAK;
        for (int base = 0; base < span; base += TILE) {
            const int first = base + threadIdx.x * CHUNK;
            int j = piece_at(first);
            float excess[CHUNK] = {};
            const unsigned at_knots = measure(first, j, leniency, excess);
            unsigned entries = 0, first_mark = NO_MARK, run = NO_MARK;
#pragma unroll
            for (int k = 0; k < CHUNK; k++) {
                const unsigned now = mark(at_knots >> k & 1, excess[k]);
                entries += now >= UNDER ? now != run : at_knots >> k & 1;
                if (!first_mark) first_mark = now;
                if (now) run = now;
            }
            const Scanned<unsigned> runs = block.scan(entries << 4 | first_mark << 2 | run, JoinRuns());
            const unsigned before = JoinRuns()(open_run, runs.before), all = JoinRuns()(open_run, runs.total);
            const int inherited = size + int(before >> 4) - 1;
            int place = inherited;
            Knot heir{0, 0.f};
            float peak = 0;
            run = before & 3;
            j += !(at_knots & 1);
#pragma unroll
            for (int k = 0; k < CHUNK; k++) {
                const unsigned now = mark(at_knots >> k & 1, excess[k]);
                if (at_knots >> k & 1) spare[++place] = knots[j++];
                if (now >= UNDER && now != run) place++, peak = 0;
                if (now) run = now;
                if (fabsf(excess[k]) > peak) {
                    peak = fabsf(excess[k]);
                    const Knot knot{4u * (first + k) + (now == OVER ? 2 : 0), -peak};
                    if (place == inherited) heir = knot;
                    else spare[place] = knot;
                }
            }
            offer(inherited, (unsigned long long)__float_as_uint(heir.bend) << 32 | heir.code);
            size += all >> 4, open_run = all & 3;
        }
        if (threadIdx.x == 0) spare[size] = knots[count];
        __syncthreads();
        if (size == count) return false;
        Knot* const old = knots;
        knots = spare, spare = old, count = size;
        return true;
    }

    // Starts from the knots at hand, and says whether they settled.
    __device__ __forceinline__ bool settle() {
        for (int attempt = 0; attempt < 1000 + span; attempt++) {
            while (!consistent()) drop_knots(2 * (ORDER - 1) + attempt / 16);
            if (!add_knots(1.0 + attempt)) return true;
        }
        return false;
    }
};
