// One rule's trading, with one setting for each thread. It does what sweep_cpu.py does, and tape.py
// describes the records. Compile it without fused multiply-adds, so that both give the same bits.
//
// Every thread walks the same segments, so a warp reads the same candle at the same time.

#ifndef __CUDACC__  // tests compile it for the host too
#include <math.h>
#include <string.h>
#define __device__
#endif

constexpr double DAY = 86400, MAX_DISCOUNT = 0.1, NO_LIMIT = 1.7e308;
enum { COINS, GROSS, GROSS_SECONDS, AT_CLOSE, GRANTED, TALLY_WIDTH };
enum { PACE, DISCOUNT, DISCOUNT_SIGNAL, CONDITIONS, CLAUSE_WIDTH };
enum { SIGNAL, ABOVE, BELOW, CONDITION_WIDTH };

struct alignas(16) PastFill { double time, cash_before; };
struct Candle { double time, best, reach, move, close; };
struct Segment { double first, stop, slots, period, period_end; };
struct Terms {
    double amount, catch_up, bound, max_move, steps, reprice_after, reserve, reserve_per_slot;
    double total, max_order, order_gap, end, funds, per_day, per_month, long_window;
    double interval, in_coins, lot_size, lot_value, smallest, cash_factor, hold_factor, max_reserve;
};

// The oldest fill inside a limit's window. Holding it here keeps the ring out of most ticks.
struct Window {
    int tail = 0;
    PastFill oldest = {0, 0};
    double used = 0, peak = 0;
};

struct Trader {
    const Terms terms;
    const double* tilt;  // this thread's column of the tilts, and of the ring
    PastFill* ring;
    const long long stride;
    const int ring_mask;

    double budget = 0, reserve = terms.reserve, drawn_so_far = 0, spent = 0, minimum = 0, step = 1;
    double opens_at = -1e300, cash = 0, funds = terms.funds;
    double price = 0, lots = 0, stale_at = 0;  // the working order, while `lots` is not 0
    bool is_resting = true;
    int fills = 0;
    Window day, longer;
    double tally[TALLY_WIDTH] = {0, 0, 0, 0, terms.reserve};

    __device__ double tilt_at(int index) const { return tilt[index * stride]; }

    __device__ int clause(const double* values) const {
        for (int start = 0;;) {
            const int stop = start + CLAUSE_WIDTH + CONDITION_WIDTH * int(tilt_at(start + CONDITIONS));
            int at = start + CLAUSE_WIDTH;
            for (; at < stop; at += CONDITION_WIDTH) {
                const double value = values[int(tilt_at(at + SIGNAL))];
                if (!(tilt_at(at + ABOVE) < value && value < tilt_at(at + BELOW))) break;
            }
            if (at == stop) return start;
            start = stop;
        }
    }

    __device__ double discount_of(int start, const double* values) const {
        const int signal = int(tilt_at(start + DISCOUNT_SIGNAL));
        if (signal < 0) return tilt_at(start + DISCOUNT);
        return values[signal] > 0 ? fmin(rint(values[signal] * 1e8) / 1e8, MAX_DISCOUNT) : 0;
    }

    __device__ double ladder_price(double best, double discount, double at_step) const {
        if (at_step >= terms.steps || discount == 0) return best;
        return best - ceil(fabs(best) * discount / at_step - 1e-7);
    }

    __device__ double lot_cash(double at) const { return fabs(at) * terms.lot_value * terms.cash_factor; }
    __device__ double lot_cost(double at) const { return terms.in_coins ? terms.lot_size : lot_cash(at); }
    __device__ double lot_hold(double at) const {
        return terms.hold_factor ? fabs(at) * terms.lot_value * terms.hold_factor : terms.lot_size;
    }

    __device__ static double lots_for(double room, double cost) {
        return floor(fmax(room, 0.0) / cost * (1 + 1e-12) + 1e-6);
    }

    __device__ static double cut(double wanted, double room, double cost) {
        return wanted * cost > room ? fmin(wanted, lots_for(room, cost)) : wanted;
    }

    __device__ bool is_finished() const { return spent > 0 && terms.total - spent < minimum * (1 - 1e-9); }

    __device__ void accrue(const Candle& candle, const double* values, double slots) {
        const int start = clause(values);
        const double first_price = ladder_price(candle.best, discount_of(start, values), 1);
        const double quoted = terms.smallest * lot_cost(fmax(fabs(candle.best), fabs(first_price)));
        minimum = minimum > 0 && quoted > terms.total - spent ? fmin(quoted, 2 * minimum) : quoted;
        if (is_finished()) return;
        if (candle.time < terms.end) {
            const double saved = reserve + slots * terms.reserve_per_slot;
            const double wanted = fmin(terms.amount * (tilt_at(start + PACE) - 1), saved);
            const double drawn = fmax(wanted, fmin(saved - terms.max_reserve, 0.0));
            const double carried = fmax(budget, 0.0);
            const double saved_up = terms.amount < 2 * minimum ? fmin(carried, 2 * minimum) : 0;
            const double allowance = terms.amount + drawn + terms.catch_up * terms.amount + saved_up;
            const double cap = fmax(fmin(fmax(allowance, minimum), terms.total - spent), lots * lot_cost(price));
            const double uncapped = budget + slots * terms.amount + drawn, drawn_before = fmin(drawn_so_far, carried);
            const double returned = fmin(fmax(uncapped - cap, 0.0), drawn_before);
            budget = fmin(uncapped, cap), drawn_so_far = drawn_before - returned + fmax(drawn, 0.0);
            reserve = saved - drawn + returned;
            is_resting = false;
        }
        tally[GRANTED] += slots * (terms.amount + terms.reserve_per_slot);
    }

    __device__ void slide(Window& window, double since) const {
        while (window.tail < fills && window.oldest.time <= since) {
            if (++window.tail < fills) window.oldest = ring[(window.tail & ring_mask) * stride];
        }
        window.used = window.tail < fills ? cash - window.oldest.cash_before : 0;
    }

    __device__ double guard(const Candle& candle, double at, double wanted) {
        if (at > terms.bound || candle.move >= terms.max_move) return 0;
        slide(day, candle.time - DAY);
        slide(longer, candle.time - terms.long_window);
        const double room = fmin(terms.per_day - day.used, terms.per_month - longer.used);
        wanted = cut(wanted, terms.max_order, lot_cost(at));
        wanted = cut(wanted, room, lot_cash(at));
        return cut(wanted, funds, lot_hold(at));
    }

    __device__ void act(const Candle& candle, const double* values) {
        const double discount = discount_of(clause(values), values);
        const double next_step = lots ? fmin(step + 1, terms.steps) : step;
        const double next_price = ladder_price(candle.best, discount, next_step);
        if (next_price == 0) return;
        double wanted = lots_for(fmin(budget, terms.total - spent), lot_cost(next_price));
        if (lots && (next_step >= terms.steps || discount == 0) && next_price <= price) {
            const double worthwhile = lots + terms.smallest;
            if (wanted < worthwhile || guard(candle, next_price, wanted) < worthwhile) return;
        }

        lots = 0, step = next_step;
        if (wanted < terms.smallest) {
            step = 1, is_resting = budget * 100 < terms.amount;
        } else if (candle.time >= opens_at) {
            wanted = guard(candle, next_price, wanted);
            if (wanted >= terms.smallest) {
                price = next_price, lots = wanted, stale_at = candle.time + terms.reprice_after;
                day.peak = fmax(day.peak, day.used + lots * lot_cash(price));
                longer.peak = fmax(longer.peak, longer.used + lots * lot_cash(price));
            }
        }
    }

    __device__ void fill(const Candle& candle, double period_end) {
        const double time = candle.time + terms.interval;
        const PastFill past = {time, cash};
        ring[(fills & ring_mask) * stride] = past;
        if (day.tail == fills) day.oldest = past;
        if (longer.tail == fills) longer.oldest = past;
        ++fills;
        const double cost = lots * lot_cost(price), paid = lots * lot_cash(price);
        const double coins = lots * terms.lot_size, gross = lots * fabs(price) * terms.lot_value;
        budget -= cost, spent += cost, cash += paid;
        funds -= terms.hold_factor ? paid : coins;
        lots = 0, step = 1, opens_at = time + terms.order_gap;
        tally[COINS] += coins;
        tally[GROSS] += gross;
        tally[GROSS_SECONDS] += gross * (period_end - time);
        tally[AT_CLOSE] += coins * candle.close;
    }

    __device__ void close_period(double* into) {
        for (int field = 0; field < TALLY_WIDTH; ++field) into[field] = tally[field], tally[field] = 0;
    }
};

// encoding.py describes `table`. The `numbers` from `first_twin` on stand for their plain twins.
// `tilts` and `ring` have a column for each setting; `tallies`, which start at zero, and `peaks` have a row.
#define SWEEP_PARAMETERS                                                                                      \
    const Candle *__restrict__ candles, const double *__restrict__ signals, long long signal_count,           \
        const Segment *__restrict__ segments, long long segment_count, const double *table,                   \
        const long long *strides, const long long *lengths, long long width, long long slot_count,            \
        const long long *numbers, long long first_twin, long long settings, double *tilts, PastFill *ring,    \
        long long ring_size, double *tallies, long long period_count, double *peaks
#define SWEEP_ARGUMENTS                                                                                       \
    candles, signals, signal_count, segments, segment_count, table, strides, lengths, width, slot_count,      \
        numbers, first_twin, settings, tilts, ring, ring_size, tallies, period_count, peaks

// Returns a setting's terms, and writes its tilt.
__device__ inline Terms decode(long long setting, SWEEP_PARAMETERS) {
    constexpr int TERMS = sizeof(Terms) / sizeof(double);
    auto value = [&](int column) {
        return table[unsigned(numbers[setting]) / unsigned(strides[column]) % unsigned(lengths[column]) * width + column];
    };
    double values[TERMS];
    for (int column = 0; column < TERMS; ++column) values[column] = value(column);
    Terms terms;
    memcpy(&terms, values, sizeof terms);
    double* const tilt = tilts + setting;
    for (int column = TERMS; column < width; ++column) tilt[(column - TERMS) * settings] = value(column);
    if (setting >= first_twin) {
        terms.amount += terms.reserve_per_slot + terms.reserve / slot_count;
        terms.reserve = terms.reserve_per_slot = 0;
        terms.bound = terms.max_move = NO_LIMIT;
        tilt[PACE * settings] = 1, tilt[DISCOUNT_SIGNAL * settings] = -1;
        tilt[DISCOUNT * settings] = tilt[CONDITIONS * settings] = 0;
    }
    return terms;
}

__device__ inline void run_setting(long long setting, SWEEP_PARAMETERS) {
    Trader trader = {decode(setting, SWEEP_ARGUMENTS), tilts + setting, ring + setting, settings, int(ring_size - 1)};
    double* const row = tallies + setting * period_count * TALLY_WIDTH;
    int period = 0;
    for (int number = 0; number < segment_count; ++number) {
        const Segment segment = segments[number];
        const int first = int(segment.first), stop = int(segment.stop);
        if (int(segment.period) != period) {
            trader.close_period(row + period * TALLY_WIDTH);
            period = int(segment.period);
        }
        if (segment.slots) trader.accrue(candles[first], signals + first * signal_count, segment.slots);
        for (int at = first; at < stop; ++at) {
            const Candle candle = candles[at];
            if (candle.time >= trader.terms.end || (!trader.lots && trader.is_finished())) {
                trader.lots = 0, trader.is_resting = true;
            }
            if (trader.is_resting) break;
            if (!trader.lots || candle.time >= trader.stale_at) trader.act(candle, signals + at * signal_count);
            if (trader.lots && candle.reach < trader.price) trader.fill(candle, segment.period_end);
        }
    }
    trader.close_period(row + period * TALLY_WIDTH);
    peaks[2 * setting] = trader.day.peak;
    peaks[2 * setting + 1] = trader.longer.peak;
}

#ifdef __CUDACC__
extern "C" __global__ void sweep(SWEEP_PARAMETERS) {
    const long long setting = blockIdx.x * (long long)blockDim.x + threadIdx.x;
    if (setting < settings) run_setting(setting, SWEEP_ARGUMENTS);
}
#else
extern "C" void sweep(SWEEP_PARAMETERS) {
    for (long long setting = 0; setting < settings; ++setting) run_setting(setting, SWEEP_ARGUMENTS);
}
#endif
