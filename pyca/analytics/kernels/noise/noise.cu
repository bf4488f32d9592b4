// The median absolute deviation of db3 details. Macros: REAL; KEY, an unsigned type as wide; THREADS;
// ITEMS, the details that a thread holds; TAPS; SIGMAS_PER_DEVIATION; DIGIT_BITS.
#include "common/block_scan.cuh"

typedef KEY Key;
constexpr int KEY_BITS = 8 * sizeof(Key), BINS = 1 << DIGIT_BITS;
constexpr Key TOP_BIT = Key(1) << (KEY_BITS - 1), LAST_KEY = ~Key(0);

// Keys are unsigned integers in the order of the floats that they stand for.
__device__ Key to_key(REAL value) {
    Key bits;
    memcpy(&bits, &value, sizeof bits);
    return bits & TOP_BIT ? ~bits : bits | TOP_BIT;
}

__device__ REAL from_key(Key key) {
    const Key bits = key & TOP_BIT ? key ^ TOP_BIT : ~key;
    REAL value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

__device__ REAL midpoint(Key lower, Key upper) { return from_key(lower) / 2 + from_key(upper) / 2; }

__device__ __noinline__ int mirror(int index, int length) {
    while (index < 0 || index >= length) index = index < 0 ? -1 - index : 2 * length - 1 - index;
    return index;
}

__device__ __forceinline__ REAL detail(const REAL* __restrict__ x, int length, int k) {
    const int first = 2 * k - 4;
    REAL window[6];
    if (first >= 0 && first + 6 <= length) {
#pragma unroll
        for (int i = 0; i < 6; i++) window[i] = x[first + i];
    } else {
#pragma unroll
        for (int i = 0; i < 6; i++) window[i] = x[mirror(first + i, length)];
    }
#pragma unroll
    for (int size = 5; size >= 3; size--)
#pragma unroll
        for (int i = 0; i < size; i++) window[i] = window[i + 1] - window[i];
    const double taps[] = {TAPS};
    return REAL(taps[0]) * window[0] + REAL(taps[1]) * window[1] + REAL(taps[2]) * window[2];
}

__device__ int count_across(Block& block, int count) {
#if __CUDA_ARCH__ >= 800
    return block.across_warps(__reduce_add_sync(WHOLE_WARP, count), Add());
#else
    return block.reduce(count, Add());
#endif
}

// Builds, bit by bit, a threshold with half of the keys below it. Counting in registers needs no
// atomics, and stops as soon as the threshold falls between the middle two.
__device__ __forceinline__ REAL median(Block& block, const Key (&keys)[ITEMS], int count) {
    Key threshold = 0;
    int below = 0;
    for (Key bit = TOP_BIT; bit && below != count / 2; bit >>= 1) {
        int under = 0;
#pragma unroll
        for (int i = 0; i < ITEMS; i++) under += keys[i] < (threshold | bit);
        under = count_across(block, under);
        if (under <= count / 2) threshold |= bit, below = under;
    }
    Key lower = 0, upper = LAST_KEY;
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        if (keys[i] < threshold) lower = Larger()(lower, keys[i]);
        else upper = Smaller()(upper, keys[i]);
    }
    lower = block.reduce(lower, Larger());
    upper = block.reduce(upper, Smaller());
    return midpoint(count % 2 == 0 && below == count / 2 ? lower : upper, upper);
}

// One block for each row whose details fit its registers. A row that is not finite gets NaN.
extern "C" __global__ void __launch_bounds__(THREADS)
    short_rows(const REAL* __restrict__ x, long long rows, long long length, REAL* __restrict__ noise) {
    __shared__ unsigned long long cells[2 * WARPS];
    __shared__ REAL details[ITEMS * THREADS];
    Block block{cells, 0};
    const int count = (length + 5) / 2;
    for (long long row = blockIdx.x; row < rows; row += gridDim.x) {
        REAL fault = 0;
#pragma unroll 4
        for (int k = threadIdx.x; k < count; k += THREADS) {
            details[k] = detail(x + row * length, length, k);
            fault += details[k] * 0;
        }
        REAL centre = 0;
#pragma unroll 1
        for (int deviations = 0; deviations < 2; deviations++) {
            Key keys[ITEMS];
#pragma unroll
            for (int i = 0; i < ITEMS; i++) {
                const int k = i * THREADS + threadIdx.x;
                keys[i] = k < count ? to_key(deviations ? fabs(details[k] - centre) : details[k]) : LAST_KEY;
            }
            centre = median(block, keys, count);
        }
        fault = block.reduce(fault, Add());
        if (threadIdx.x == 0) noise[row] = centre * REAL(SIGMAS_PER_DEVIATION) + fault;
    }
}

// Longer rows take a radix selection by many blocks. Each row has a search for each of its two middle ranks.
struct Search {
    unsigned long long prefix, below;
};

extern "C" __global__ void __launch_bounds__(THREADS)
    write_details(const REAL* __restrict__ x, long long length, long long parts, REAL* __restrict__ details,
                  REAL* noise) {
    const long long row = blockIdx.x / parts, count = (length + 5) / 2;
    for (int k = blockIdx.x % parts * THREADS + threadIdx.x; k < count; k += parts * THREADS) {
        const REAL value = details[row * count + k] = detail(x + row * length, length, k);
        if (!isfinite(value)) noise[row] = value * 0;
    }
}

// Tallies the digit at `shift` of the keys that match a search so far. `centres` is the finished search
// for the median, once the deviations from it are the keys.
extern "C" __global__ void __launch_bounds__(THREADS)
    tally_digits(const REAL* __restrict__ details, long long count, long long parts, const Search* centres,
                 const Search* searches, long long shift, unsigned* tallies) {
    __shared__ unsigned bins[2 * BINS];
    const long long row = blockIdx.x / parts;
    const bool deviations = centres != searches;
    const REAL centre = deviations ? midpoint(centres[2 * row].prefix, centres[2 * row + 1].prefix) : 0;
    const Key known = shift + DIGIT_BITS < KEY_BITS ? LAST_KEY << (shift + DIGIT_BITS) : 0;
    const Key lower = searches[2 * row].prefix, upper = searches[2 * row + 1].prefix;
    for (int bin = threadIdx.x; bin < 2 * BINS; bin += THREADS) bins[bin] = 0;
    __syncthreads();
    const int step = parts * THREADS;
#pragma unroll 4
    for (int k = blockIdx.x % parts * THREADS + threadIdx.x; k < int(count); k += step) {
        const REAL value = details[row * count + k];
        const Key key = to_key(deviations ? fabs(value - centre) : value);
        const int digit = (key >> shift) % BINS;
        if ((key & known) == lower) atomicAdd(&bins[digit], 1u);
        else if ((key & known) == upper) atomicAdd(&bins[BINS + digit], 1u);
    }
    __syncthreads();
    for (int bin = threadIdx.x; bin < 2 * BINS; bin += THREADS) {
        const unsigned tally = bins[lower == upper ? bin % BINS : bin];
        if (tally) atomicAdd(&tallies[row * 2 * BINS + bin], tally);
    }
}

// One block for each search: takes the digit that holds its rank, and clears the tallies.
extern "C" __global__ void __launch_bounds__(THREADS)
    choose_digits(long long count, Search* searches, long long shift, unsigned* tallies) {
    __shared__ unsigned long long cells[2 * WARPS];
    Block block{cells, 0};
    constexpr int OWN = BINS / THREADS;
    unsigned* own = tallies + (long long)blockIdx.x * BINS + threadIdx.x * OWN;
    const Search search = searches[blockIdx.x];
    const unsigned rank = (count - 1 + blockIdx.x % 2) / 2;
    unsigned sum = 0;
    for (int i = 0; i < OWN; i++) sum += own[i];
    unsigned below = search.below + block.scan(sum, Add()).before;
    for (int i = 0; i < OWN; i++) {
        const unsigned long long digit = threadIdx.x * OWN + i;
        if (below <= rank && rank < below + own[i])
            searches[blockIdx.x] = {search.prefix | digit << shift, below};
        below += own[i];
        own[i] = 0;
    }
}

extern "C" __global__ void __launch_bounds__(THREADS)
    add_medians(const Search* searches, long long rows, REAL* noise) {
    const long long row = (long long)blockIdx.x * THREADS + threadIdx.x;
    if (row >= rows) return;
    noise[row] +=
        midpoint(searches[2 * row].prefix, searches[2 * row + 1].prefix) * REAL(SIGMAS_PER_DEVIATION);
}
