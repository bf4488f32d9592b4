// min ½‖x - y‖² + lam·‖Dx‖₁, exactly, with one block for each series and no trip to the host.
// Macros: REAL; DIGITS, its precision in bits; ORDER; THREADS; CHUNK, the positions that a thread takes
// at a time (odd, against bank conflicts); BLOCKS, those that should share a multiprocessor;
// IN_SHARED, whether a series' arrays fit shared memory; WINDOWS, whether this only guesses a long series' knots.
#include "common/block_scan.cuh"
#include "denoising/knots.cuh"
#include "denoising/first_knots.cuh"

constexpr int NOT_FINITE = 1, STALLED = 2;
constexpr double RESIDUAL_TOLERANCE = 1e-4;

// A series, scaled by a power of two, less its best level or line.
struct Series {
    const REAL* x;
    int length;
    double scale, first, level, tilt;

    __device__ double operator[](int i) const { return (x[i] * scale - first) - (level + tilt * i); }
    __device__ double trend(int i) const { return (first + level) + tilt * i; }
};

__device__ __forceinline__ void detrend(Block& block, Series& y) {
    const double length = y.length, middle = (length - 1) / 2;
    double total = 0, moment = 0;
    y.first = y.x[0] * y.scale;
    for (int i = threadIdx.x; i < y.length; i += THREADS) {
        const double value = y.x[i] * y.scale - y.first;
        total += value, moment += value * (i - middle);
    }
    y.tilt = ORDER == 2 ? 12 * block.reduce(moment, Add()) / (length * (length * length - 1)) : 0;
    y.level = block.reduce(total, Add()) / length - y.tilt * middle;
}

// Replaces values[0..last] by their running sum, and returns its largest size.
__device__ __forceinline__ double running_sum(Block& block, double* values, int last) {
    double carried = 0, largest = 0;
    __syncthreads();
    for (int base = 0; base <= last; base += TILE) {
        const int first = base + threadIdx.x * CHUNK, stop = min(first + CHUNK, last + 1);
        double sum = 0;
        for (int i = first; i < stop; i++) sum += values[i];
        const Scanned<double> sums = block.scan(sum, Add());
        sum = carried + sums.before, carried += sums.total;
        for (int i = first; i < stop; i++) values[i] = sum += values[i], largest = fmax(largest, fabs(sum));
    }
    __syncthreads();
    return block.reduce(largest, Larger());
}

// Fills in Y and returns the least lam that leaves no knot.
__device__ __forceinline__ double integrate(Fit& fit, const Series& y, double& squares) {
    double spread = 0;
    for (int i = threadIdx.x; i < y.length; i += THREADS) {
        const double value = fit.total[i + 1] = y[i];
        spread = fmax(spread, fabs(value)), squares += value * value;
    }
    if (threadIdx.x == 0) {
        fit.total[0] = 0;
        fit.knots[0] = {1, 0.f}, fit.knots[1] = {4u * fit.span + 1, 0.f};
        if (ORDER == 2) fit.value[0] = fit.value[1] = 0;
    }
    fit.count = 1;
    fit.spread = fit.block.reduce(spread, Larger()), squares = fit.block.reduce(squares, Add());
    const double largest = running_sum(fit.block, fit.total, fit.span);
    if (ORDER == 1) return largest;
    if (COMPENSATED) {
        // Rounded to this grain the terms add up exactly, and what is left of them is summed apart.
        const double rounder = ldexp(3.0, ilogb(fmax(largest, 1e-200) * fit.span) + 1);
        for (int i = threadIdx.x; i <= fit.span; i += THREADS) {
            const double term = fit.total[i], coarse = (term + rounder) - rounder;
            fit.total[i] = coarse, fit.error[i] = term - coarse;
        }
        running_sum(fit.block, fit.error, fit.span);
    }
    return running_sum(fit.block, fit.total, fit.span);
}

__device__ __forceinline__ double residual_size(Fit& fit, const Series& y) {
    double squares = 0;
    for (int i = threadIdx.x; i < y.length; i += THREADS) {
        const int j = fit.piece_at(i);
        const Piece p = fit.piece(j);
        const double smooth =
            ORDER == 1 ? p.slope
                       : fit.value[j] + (fit.value[j + 1] - fit.value[j]) * p.inverse * (i - p.left);
        squares += (y[i] - smooth) * (y[i] - smooth);
    }
    __syncthreads();
    return sqrt(fit.block.reduce(squares, Add()) / y.length);
}

// Fits, adapting lam if asked, by the same secant steps as the CPU. Says whether the knots settled.
__device__ __forceinline__ bool search(Fit& fit, const Series& y, double goal, bool adapt, double flat_lam,
                                       const Guess& guess) {
    // These few numbers outlive every solve, so they wait in shared memory and leave it the registers.
    __shared__ double saved[4];
    fit.lam = adapt ? fmin(goal, flat_lam / 2) : goal;
    if (fit.span <= TILE) guess_knots(fit, y);
    else if (!IN_SHARED && guess.signs) guess.read(fit);
    for (int attempt = 0;; attempt++) {
        if (!fit.settle()) return false;
        if (!adapt || attempt == 99) return true;
        const double miss = log(residual_size(fit, y) / goal), place = log(fit.lam);
        double low = attempt ? saved[0] : log(goal / (2 * ORDER)), high = attempt ? saved[1] : log(flat_lam);
        const double slope = attempt ? (miss - saved[2]) / (place - saved[3]) : 0.25;
        if (miss < 0) low = place;
        else high = place;
        __syncthreads();
        if (threadIdx.x == 0) saved[0] = low, saved[1] = high, saved[2] = miss, saved[3] = place;
        if (fabs(miss) < RESIDUAL_TOLERANCE || high - low < RESIDUAL_TOLERANCE) return true;
        const double secant = place - miss / slope;
        const bool trusted = low < secant && secant < high && (attempt < 10 || attempt % 2 == 0);
        fit.lam = exp(trusted ? secant : (low + high) / 2);
    }
}

// A point of the broken line, which climbs in whole steps of REAL as `_draw` explains.
__device__ __forceinline__ double draw(const Fit& fit, const Series& y, int j, int position, bool flat) {
    const int left = fit.knots[j].position(), right = fit.knots[j + 1].position();
    const double width = right - left, offset = position - left;
    double first = fit.value[j] + y.trend(left), last = fit.value[j + 1] + y.trend(right);
    const double size = fmax(fmax(fabs(first), fabs(last)) * 1.01, 1e-280);
    const int exponent = (__double2hiint(size) >> 20) + 1 - DIGITS;  // with its bias
    const double grain = __hiloint2double(exponent << 20, 0),
                 per_grain = __hiloint2double((2046 - exponent) << 20, 0);
    if (flat) {
        const double rise = rint((last - first) / width * per_grain) * grain;
        return rint((first + (last - first - rise * width) / 2) * per_grain) * grain + rise * offset;
    }
    if (width * grain * width >= 30 * fit.lam) return first + (last - first) / width * offset;
    first = rint(first * per_grain), last = rint(last * per_grain);
    const double rise = floor((last - first) / width), longer = width - (last - first - rise * width);
    return (first + rise * offset + fmax(0.0, offset - longer)) * grain;
}

__device__ __forceinline__ int solve_row(Fit& fit, const REAL* x, int length, double goal, bool adapt,
                                         const Guess& guess, REAL* out) {
    double largest = 0;
    bool finite = isfinite(goal);
    for (int i = threadIdx.x; i < length; i += THREADS)
        largest = fmax(largest, fabs(double(x[i]))), finite &= isfinite(x[i]);
    if (__syncthreads_or(!finite)) return NOT_FINITE;
    largest = fit.block.reduce(largest, Larger());
    if (length <= ORDER || largest == 0 || goal <= 1e-17 * largest) {
        for (int i = threadIdx.x; !WINDOWS && i < length; i += THREADS) out[i] = x[i];
        return 0;
    }
    const double unit = ldexp(1.0, max(ilogb(largest), -1000));
    Series y{x, length, 1 / unit};
    detrend(fit.block, y);
    double squares = 0;
    const double flat_lam = integrate(fit, y, squares);
    goal *= y.scale;
    const bool flat = goal >= (adapt ? sqrt(squares / length) : flat_lam);
    if (!flat && !search(fit, y, goal, adapt, flat_lam, guess)) return STALLED;
    if (WINDOWS) return guess.write(fit), 0;
    const double farthest = 32 * fit.lam * unit;  // as in `_draw`
    for (int i = threadIdx.x; i < length; i += THREADS) {
        const int j = fit.piece_at(i);
        const double smooth =
            ORDER == 2 ? draw(fit, y, j, i, flat) : y.trend(0) + (flat ? 0 : fit.piece(j).slope);
        const REAL rounded = out[i] =
            flat ? smooth * unit : fmin(fmax(smooth * unit, x[i] - farthest), x[i] + farthest);
        finite &= isfinite(rounded);
    }
    return finite ? 0 : NOT_FINITE;
}

// A block's arrays are, in cells of 8 bytes: two lists of `list_cells`, then `length + 1` each for Y, for
// the values of order 2, and for the low part of Y if it has one. `goals` may be null, for `goal` everywhere.
// So may `signs`. With WINDOWS, `length` is a window's, and neighbours overlap by twice `margin`.
extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
    denoise(const REAL* __restrict__ x, long long rows, long long length, const double* goals, double goal,
            long long adapt, double* scratch, long long list_cells, long long block_cells,
            signed char* signs, long long series_length, long long margin, REAL* __restrict__ out, int* status) {
    extern __shared__ double memory[];
    __shared__ unsigned long long cells[2 * WARPS];
    double* const own = IN_SHARED ? memory : scratch + blockIdx.x * block_cells;
    Fit fit{{cells, 0}};
    fit.knots = reinterpret_cast<Knot*>(own), fit.spare = fit.knots + list_cells;
    fit.total = own + 2 * list_cells, fit.value = fit.total + length + 1, fit.error = fit.value + length + 1;
    fit.long_exchange = memory, fit.span = length + 1 - ORDER;
    const int core = length - 2 * margin, windows = WINDOWS ? (series_length - 2 * margin + core - 1) / core : 1;
    for (long long task = blockIdx.x; task < rows * windows; task += gridDim.x) {
        const long long row = task / windows;
        const int window = task % windows, start = WINDOWS ? min((long long)window * core, series_length - length) : 0;
        const int from = window ? window * core + margin - start : 0, to = window + 1 < windows ? length - margin : length;
        const long long at = row * series_length + start;
        const Guess guess = {signs ? signs + at : nullptr, from, to};
        const int fault = solve_row(fit, x + at, length, goals ? goals[row] : goal, adapt, guess, out + at);
        if (fault && !WINDOWS) atomicMax(status, fault);
    }
}
