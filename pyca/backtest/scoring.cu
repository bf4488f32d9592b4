// Scoring and resampling. It follows scoring_cpu.py step by step, and scoring.py describes the arrays.
// Compile it without fused multiply-adds but for those written out, so that both give the same bits.

enum { COINS, GROSS, GROSS_SECONDS, AT_CLOSE, GRANTED, TALLY_WIDTH, EARLIER_COINS = TALLY_WIDTH, EARLIER_GROSS, INPUTS };
enum { WHOLE, TIMING, SCORED_GRANTS, GAINS, GRANTS, OUTPUTS };
constexpr int SCORES = 2, MOST_PERIODS = 60, PADDED_RESAMPLES = 2048;
constexpr int STANDARD_WIDTH = MOST_PERIODS + 1;  // a row of standard scores ends with its offset
constexpr double BASIS_POINTS = 10000, LEAST_SPREAD = 1e-9;
constexpr float LEAST_RESAMPLED_VARIANCE = 0.1f;

// A thread a setting, for one span.
extern "C" __global__ void score(const double* __restrict__ tallies, const long long* __restrict__ rows,
                                 long long settings, long long rules, long long all_periods, long long span,
                                 long long spans, const double* __restrict__ rates, long long periods,
                                 double least_score, double loser_ratio, float* standard, double* edges, double* means,
                                 double* spreads, double* sums, const bool* counts, bool* has_grants) {
    const long long setting = blockIdx.x * (long long)blockDim.x + threadIdx.x;
    if (setting >= settings) return;
    double outputs[MOST_PERIODS][OUTPUTS];
    for (long long rule = 0; rule < rules; ++rule) {
        const long long pair = 2 * (setting * rules + rule);
        double inputs[INPUTS] = {}, totals[2][TALLY_WIDTH] = {};
#pragma unroll 1
        for (int period = 0; period < periods; ++period) {
            for (int field = 0; field < TALLY_WIDTH; ++field) {
                const double ours = tallies[(rows[pair] * all_periods + period) * TALLY_WIDTH + field];
                const double twins = tallies[(rows[pair + 1] * all_periods + period) * TALLY_WIDTH + field];
                inputs[field] = field == GRANTED ? ours : ours - twins;
                totals[0][field] += ours, totals[1][field] += twins;
            }
            if (inputs[GRANTED] > 0 && counts[setting]) has_grants[period] = true;
            for (int output = 0; output < OUTPUTS; ++output) {
                const double* rate = rates + (((span * rules + rule) * all_periods + period) * OUTPUTS + output) * INPUTS;
                double value = rule ? outputs[period][output] : 0;
                for (int place = 0; place < INPUTS; ++place) value += rate[place] * inputs[place];
                outputs[period][output] = value;
            }
            inputs[EARLIER_COINS] += inputs[COINS], inputs[EARLIER_GROSS] += inputs[GROSS];
        }
        for (int i = 0; i < 2 * TALLY_WIDTH; ++i)
            if (periods == all_periods) sums[pair * TALLY_WIDTH + i] = totals[i / TALLY_WIDTH][i % TALLY_WIDTH];
    }

    double scored_grants = 0, gains = 0, grants = 0;
    for (int period = 0; period < periods; ++period)
        scored_grants += outputs[period][SCORED_GRANTS], gains += outputs[period][GAINS], grants += outputs[period][GRANTS];
    const long long at = setting * spans + span;
    edges[at] = grants > 0 ? gains * BASIS_POINTS / grants : 0;
    const double in_bps = scored_grants > 0 ? BASIS_POINTS / scored_grants : 0;
#pragma unroll 1
    for (int kind = 0; kind < SCORES; ++kind) {
        double mean = 0, squares = 0;
        for (int period = 0; period < periods; ++period) mean += outputs[period][kind] * in_bps;
        mean /= periods;
        for (int period = 0; period < periods; ++period) {
            const double offset = outputs[period][kind] * in_bps - mean;
            squares += offset * offset;
        }
        const double spread = fmax(sqrt(squares / periods), LEAST_SPREAD), ratio = (mean - least_score) / spread;
        means[at * SCORES + kind] = mean, spreads[at * SCORES + kind] = spread;
        float* row = standard + (setting * SCORES + kind) * STANDARD_WIDTH;
#pragma unroll 1
        for (int period = 0; period < MOST_PERIODS; ++period)
            row[period] = period < periods ? (outputs[period][kind] * in_bps - mean) / spread : 0;
        row[MOST_PERIODS] = ratio < loser_ratio ? ratio : 0;
    }
}

constexpr int SETTINGS_AT_ONCE = 64;

// The grid is (settings / SETTINGS_AT_ONCE, resamples / 256, scores). A thread keeps a resample's weights in
// registers. Those past the span's periods are 0, and change no sum.
extern "C" __global__ __launch_bounds__(256) void resample(const float* __restrict__ weights, long long span,
                                                           const float* __restrict__ standard, long long settings,
                                                           const bool* __restrict__ counts, float* best) {
    __shared__ __align__(16) float2 staged[SETTINGS_AT_ONCE][STANDARD_WIDTH + 1];
    const long long first = blockIdx.x * (long long)SETTINGS_AT_ONCE;
    const int count = min(settings - first, (long long)SETTINGS_AT_ONCE), resample = blockIdx.y * 256 + threadIdx.x;
    for (int i = threadIdx.x; i < count * STANDARD_WIDTH; i += 256) {
        const float value = standard[((first + i / STANDARD_WIDTH) * SCORES + blockIdx.z) * STANDARD_WIDTH + i % STANDARD_WIDTH];
        staged[i / STANDARD_WIDTH][i % STANDARD_WIDTH] = {value, value * value};
    }
    float own[MOST_PERIODS], highest = 0;
#pragma unroll
    for (int period = 0; period < MOST_PERIODS; ++period)
        own[period] = weights[(span * MOST_PERIODS + period) * PADDED_RESAMPLES + resample];
    __syncthreads();
#pragma unroll 1
    for (int row = 0; row < count; ++row) {
        if (!counts[first + row]) continue;
        float mean = 0, square = 0;
#pragma unroll
        for (int period = 0; period < MOST_PERIODS; ++period) {
            mean = fmaf(own[period], staged[row][period].x, mean);
            square = fmaf(own[period], staged[row][period].y, square);
        }
        const float ratio = (mean + staged[row][MOST_PERIODS].x) / sqrtf(fmaxf(square - mean * mean, LEAST_RESAMPLED_VARIANCE));
        highest = ratio > highest ? ratio : highest;
    }
    // Floats that are not negative are in the order of their bits.
    atomicMax(reinterpret_cast<int*>(best) + (span * SCORES + blockIdx.z) * PADDED_RESAMPLES + resample, __float_as_int(highest));
}
