"""Exact solvers on the CPU for min ½‖x - y‖² + lam·‖Dx‖₁, one series at a time.

Order 1 is dynamic programming, linear in time. Order 2 is an active-set method on the knots of the
broken line x. With Y and X the double running sums of y and x, x is optimal when |Y - X| ≤ lam
everywhere, and Y - X = lam·sign at each knot, with the sign of the bend there. Given knots and signs,
x comes from one tridiagonal system, which stays well conditioned at any length and any lam.
Each round adds a knot wherever the bound is broken, and drops the knots that bend the wrong way.
`denoise.cu` does the same on a GPU.
"""

import math

import numpy as np

from pyca.analytics.kernels.common.arrays import Array
from pyca.analytics.kernels.common.jit import jit, whole

SOLVED, NOT_FINITE, STALLED = 0, 1, 2

# The duality gap, relative to the objective, is at most the share by which |Y - X| exceeds lam.
_SLACK = 1e-7
_ROUNDING = 2e-15
_RESIDUAL_TOLERANCE = 1e-4
# A long series is first solved in overlapping blocks, if its knots are close enough to be a local matter.
_BLOCK, _MARGIN, _LONGEST_LOCAL_PIECE = 16_384, 512, 64

# Rows of the float workspace. Those from _VALUE on hold one entry for each knot.
_Y, _FIT, _SUM, _SUM_ERROR, _VALUE, _SLOPE, _FACTOR, _BEND, _STEP, _KEPT_BEND, _SPARE_BEND = range(11)

_kernel = jit(_nrt=False, fastmath={"contract"})
_helper = jit(_nrt=False, fastmath={"contract"}, no_cpython_wrapper=True)
# numba optimises a function again inside each caller, so a layer that only calls others is pasted in.
_layer = jit(inline="always")


def denoise_rows(
    start: int, stop: int, rows: Array, order: int, goals: Array, adapt: bool, out: Array, status: Array
) -> None:
    """Solve a range of rows. `goals` holds each row's lam or, with `adapt`, the residual size to reach."""
    length = rows.shape[1]
    work = np.empty((_SPARE_BEND + 1, length + 2))
    # numba compiles no branch that a None rules out, and so only the solver of this order.
    steps, knots = (work, None) if order == 1 else (None, np.empty((2, length + 2), np.uint32))
    digits = np.finfo(rows.dtype).nmant + 1
    step = max(1, 32_768 // length)
    for first in range(start, stop, step):
        part = slice(first, min(first + step, stop))
        # One compiled solver, in float64, serves every dtype and layout.
        values = np.array(rows[part], np.float64, order="C")
        guessed = 0
        if knots is not None and length > 3 * _BLOCK and not adapt:
            guessed = _guess_knots(values[0], goals[part], knots[0])
        _solve_rows(values, goals[part], adapt, digits, work, steps, knots, guessed, status[part])
        with np.errstate(over="ignore"):
            out[part] = values
        if not np.isfinite(out[part]).all():
            status[first] = NOT_FINITE


def _guess_knots(x: Array, lam: Array, knots: Array) -> int:
    """Write the inner knots that blocks of `x` have, and count them.

    Each block takes the rounds that it needs, in the cache. The whole series would take those of its worst place.
    """
    size = _BLOCK + 2 * _MARGIN
    work, found = np.empty((_SPARE_BEND + 1, size + 2)), np.empty((2, size + 2), np.uint32)
    count = 0
    for begin in range(0, len(x), _BLOCK):
        first = max(begin - _MARGIN, 0)
        block = x[None, first : begin + _BLOCK + _MARGIN].copy()
        pieces = max(_solve_rows(block, lam, False, 53, work, None, found, 0, np.zeros(1, np.int8)), 1)
        if begin == 0 and pieces * _LONGEST_LOCAL_PIECE < _BLOCK:
            break
        inner = found[0, 1:pieces] + np.uint32(4 * first)
        own = inner[(inner >= 4 * begin) & (inner < 4 * (begin + _BLOCK))]
        knots[1 + count : 1 + count + len(own)] = own
        count += len(own)
    return count


@_kernel
def _solve_rows(
    rows: Array,
    goals: Array,
    adapt: bool,
    digits: int,
    work: Array,
    steps: Array,
    knots: Array,
    guessed: int,
    status: Array,
) -> int:
    """Order 1 works in `steps`, and order 2 in `knots`, from `guessed` of them. Return the last row's pieces."""
    length, order, count = rows.shape[1], whole(1 if knots is None else 2), whole(0)
    for row in range(len(rows)):
        x, goal = rows[row], goals[row]
        largest, finite = 0.0, True
        for i in range(length):
            largest = max(largest, abs(x[i]))
            finite &= abs(x[i]) < np.inf
        if not (finite and goal < np.inf):
            status[row] = NOT_FINITE
            continue
        if length <= order or largest == 0 or goal <= 1e-17 * largest:
            continue
        # Scaling by a power of two is exact, and keeps every square in range.
        unit = math.ldexp(1.0, max(math.frexp(largest)[1] - 1, -1000))
        level, tilt, spread = _detrend(x, order, 1 / unit, work[_Y])
        flat_lam, size = _add_up(length, order, work)
        count, lam = whole(1), np.inf
        is_flat = goal / unit >= (size if adapt else flat_lam)
        if knots is not None:
            count += 0 if is_flat else guessed
            knots[0, 0], knots[0, count] = 1, 4 * (length - 1) + 1
            for j in range(count + 1):
                work[_VALUE, j] = work[_KEPT_BEND, j] = 0.0
        if not is_flat:
            count, lam = _search(
                length, order, goal / unit, adapt, spread, flat_lam, count, work, steps, knots
            )
        if count < 0:
            status[row] = STALLED
        elif knots is None:
            for i in range(length):
                x[i] = (work[_FIT, i] + level) * unit
        else:
            _draw(x, count, knots[0], work[_VALUE], level, tilt, unit, lam, digits)
    return count


@_helper
def _detrend(x: Array, order: int, scale: float, y: Array) -> tuple[float, float, float]:
    """Store in `y` the scaled `x` less its best level or line. Return that line, and the largest rest."""
    length = len(x)
    first, middle = x[0] * scale, (length - 1) / 2
    total = moment = spread = 0.0
    for i in range(length):
        y[i] = x[i] * scale - first
        total += y[i]
        moment += y[i] * (i - middle)
    tilt = 12 * moment / (length * (length * float(length) - 1)) if order == 2 else 0.0
    level = total / length - tilt * middle
    for i in range(length):
        y[i] -= level + tilt * i
        spread = max(spread, abs(y[i]))
    return first + level, tilt, spread


@_helper
def _add_up(length: int, order: int, work: Array) -> tuple[float, float]:
    """Store the double sums of the detrended series. Return the lam that flattens it, and its root mean square."""
    y = work[_Y]
    running = total = error = squares = flat_lam = 0.0
    for i in range(length):
        work[_SUM, i], work[_SUM_ERROR, i], work[_FIT, i] = total, error, 0.0
        flat_lam = max(flat_lam, abs(total if order == 2 else running))
        running += y[i]
        squares += y[i] * y[i]
        # A double sum outgrows its terms by length², so its rounding is carried along.
        grown = total + running
        added = grown - total
        error += (total - (grown - added)) + (running - added)
        total = grown
    return flat_lam, math.sqrt(squares / length)


@_helper
def _search(
    length: int,
    order: int,
    goal: float,
    adapt: bool,
    spread: float,
    flat_lam: float,
    count: int,
    work: Array,
    steps: Array,
    knots: Array,
) -> tuple[int, float]:
    """Fit the detrended series, adapting lam if asked. Return the count of pieces, or -1, and lam."""
    # The residual grows with lam, and no value of it exceeds 2^order·lam. Secant steps on logarithms.
    low, high = math.log(goal / (2 * order)), math.log(flat_lam)
    lam = min(goal, flat_lam / 2) if adapt else goal
    last_place = last_miss = 0.0
    for attempt in range(100):
        if steps is not None:
            _fit_steps(length, lam, steps)
        if knots is not None:
            count = _fit_lines(count, lam, spread, work, knots)
        if count < 0 or not adapt:
            break
        miss = math.log(_residual_size(length, count, work, knots) / goal)
        place = math.log(lam)
        low, high = (place, high) if miss < 0 else (low, place)
        if abs(miss) < _RESIDUAL_TOLERANCE or high - low < _RESIDUAL_TOLERANCE:
            break
        guess = place - miss / ((miss - last_miss) / (place - last_place) if attempt else 0.25)
        trusted = low < guess < high and (attempt < 10 or attempt % 2 == 0)
        lam, last_place, last_miss = math.exp(guess if trusted else (low + high) / 2), place, miss
    return count, lam


@_helper
def _residual_size(length: int, count: int, work: Array, knots: Array) -> float:
    y, value = work[_Y], work[_VALUE]
    squares = 0.0
    if knots is None:
        for i in range(length):
            squares += (y[i] - work[_FIT, i]) ** 2
    else:
        for j in range(count):
            left, width = _position(knots[0, j]), _position(knots[0, j + 1]) - _position(knots[0, j])
            rise = (value[j + 1] - value[j]) / width
            for i in range(width):
                squares += (y[np.uint64(left + i)] - value[j] - rise * i) ** 2
        squares += (y[length - 1] - value[count]) ** 2
    return math.sqrt(squares / length)


@_helper
def _fit_steps(length: int, lam: float, work: Array) -> None:
    """Order 1. The derivative of the best cost so far, in the newest value, is a rising broken line.

    Each step clips it to ±lam, which removes breaks from both ends of a queue and adds one to each.
    """
    y, lowest, highest = work[_Y], work[_FIT], work[_SUM]
    size = work.shape[1]
    queue = work.reshape(-1)
    # A break is three numbers: where it lies, and what it adds to the slope and to the intercept.
    head = tail = np.uint64((_VALUE + 3) * size)
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    for i in range(length):
        outer = lam if i else 0.0
        floor = -lam if i < length - 1 else 0.0
        slope, intercept = 1.0, -outer - y[i]
        while head < tail and slope * queue[head] + intercept < floor:
            slope += queue[head + one]
            intercept += queue[head + two]
            head += three
        lowest[i] = (floor - intercept) / slope
        right_slope, right_intercept = 1.0, outer - y[i]
        while head < tail and right_slope * queue[tail - three] + right_intercept > lam:
            right_slope -= queue[tail - two]
            right_intercept -= queue[tail - one]
            tail -= three
        highest[i] = (lam - right_intercept) / right_slope
        head -= three
        queue[head], queue[head + one], queue[head + two] = lowest[i], slope, intercept + lam
        queue[tail], queue[tail + one], queue[tail + two] = highest[i], -right_slope, lam - right_intercept
        tail += three
    value = lowest[length - 1]
    for i in range(length - 2, -1, -1):
        value = lowest[i] = min(max(value, lowest[i]), highest[i])


@_helper
def _position(knot: int) -> int:
    """A knot is 4·position + sign + 1. The two ends have sign 0."""
    return int(np.int64(knot) >> 2)


@_helper
def _sign(knot: int) -> float:
    return float((np.int64(knot) & 3) - 1)


@_layer
def _fit_lines(count: int, lam: float, spread: float, work: Array, knots: Array) -> int:
    """Order 2, starting from the knots at hand. Return the count of pieces, or -1 if it never settles."""
    for attempt in range(1000 + work.shape[1]):
        while not _solve_knots(count, lam, work, knots[0]):
            count = _drop_knots(count, 2 + attempt // 16, work, knots[0])
        grown = _add_knots(count, lam, spread, 1.0 + attempt, work, knots[0], knots[1])
        if grown == count:
            for j in range(count):
                work[_KEPT_BEND, j] = work[_BEND, j]
            return count
        count = grown
        for j in range(count + 1):
            knots[0, j], work[_KEPT_BEND, j] = knots[1, j], work[_SPARE_BEND, j]
    return -1


@_helper
def _solve_knots(count: int, lam: float, work: Array, knots: Array) -> bool:
    """Find the value and the bend at each knot, and say whether every bend has its knot's sign."""
    total, error, value, factor, bend = work[_SUM], work[_SUM_ERROR], work[_VALUE], work[_FACTOR], work[_BEND]
    last_diagonal, last_coupling, last_slope, last_factor, last_value = 0.5, 0.0, 0.0, 0.0, 0.0
    for j in range(count + 1):
        width, inverse, slope = 1.0, 1.0, 0.0
        if j < count:
            left, right = _position(knots[j]), _position(knots[j + 1])
            width = right - left
            inverse = 1 / width
            change = (total[right] - total[left]) + (error[right] - error[left])
            slope = (change - lam * (_sign(knots[j + 1]) - _sign(knots[j]))) * inverse
        diagonal, coupling = (2 * width + inverse) * (1 / 6), (width - inverse) * (1 / 6)
        pivot = 1 / (diagonal + last_diagonal - last_coupling * last_factor)
        last_value = value[j] = (slope - last_slope - last_coupling * last_value) * pivot
        last_factor = factor[j] = coupling * pivot
        last_diagonal, last_coupling, last_slope = diagonal, coupling, slope
        work[_SLOPE, j], bend[j] = slope, inverse
    consistent, next_rise = True, 0.0
    for back in range(count):
        k = np.uint64(count - 1 - back)
        after = k + np.uint64(1)
        next_value = last_value
        last_value = value[k] = value[k] - factor[k] * next_value
        rise = (next_value - last_value) * bend[k]
        bend[after] = _sign(knots[after]) * (next_rise - rise)
        consistent &= not bend[after] < 0
        next_rise = rise
    return consistent


@_helper
def _drop_knots(count: int, reach: int, work: Array, knots: Array) -> int:
    """Move from the kept bends towards the new ones, and drop each knot whose bend reaches zero first.

    Knots compete only within `reach`, so that distant ones drop together. As it grows, this becomes
    Lawson and Hanson's method, which cannot cycle.
    """
    bend, kept, step = work[_BEND], work[_KEPT_BEND], work[_STEP]
    for j in range(1, count):
        step[j] = kept[j] / (kept[j] - bend[j]) if bend[j] < 0 else 2.0
    size = 1
    for j in range(1, count):
        shortest = 1.0
        for near in range(max(1, j - reach), min(count, j + reach + 1)):
            shortest = min(shortest, step[np.uint64(near)])
        knots[size], kept[size] = knots[j], max(0.0, kept[j] + shortest * (bend[j] - kept[j]))
        size += step[j] > shortest
    knots[size] = knots[count]
    return size


@_helper
def _add_knots(
    count: int, lam: float, spread: float, leniency: float, work: Array, knots: Array, grown: Array
) -> int:
    """Copy the knots to `grown`, with a new one at the peak of each run where |Y - X| exceeds lam."""
    total, error, value, bends = work[_SUM], work[_SUM_ERROR], work[_VALUE], work[_SPARE_BEND]
    size = 0
    for j in range(count):
        grown[size], bends[size] = knots[j], work[_BEND, j]
        left, width = _position(knots[j]), _position(knots[j + 1]) - _position(knots[j])
        slope, start = work[_SLOPE, j], lam * _sign(knots[j]) - error[left]
        cubic = (value[j + 1] - value[j]) / (6 * width)
        square = value[j] / 2
        linear = slope - width * (square + width * cubic)
        rounding = _ROUNDING * width * (abs(slope) + width * spread)
        bound = lam * (1 + _SLACK * min(leniency, 1000.0)) + rounding * leniency
        base, run, peak = total[left], 0, 0.0
        for i in range(1, width):
            at = np.uint64(left + i)
            gap = (total[at] - base) + error[at] + start - i * (linear + i * (square + i * cubic))
            if abs(gap) <= bound:
                run = 0
                continue
            side = 1 if gap > 0 else -1
            if side != run:
                size, run, peak = size + 1, side, 0.0
            if abs(gap) > peak:
                grown[size], bends[size], peak = 4 * (left + i) + side + 1, 0.0, abs(gap)
        size += 1
    grown[size] = knots[count]
    return size


@_helper
def _draw(
    x: Array,
    count: int,
    knots: Array,
    value: Array,
    level: float,
    tilt: float,
    unit: float,
    lam: float,
    digits: int,
) -> None:
    """Write the broken line. Rounding each value would bend it everywhere, at a cost of lam each time.

    So a piece climbs in whole steps of its dtype, with one extra bend where the step grows by one,
    or with none if lam left no knot at all.
    """
    # No value moves by more than 4·lam. This bites only where lam is as small as the sums' rounding.
    farthest = 32 * lam * unit
    for j in range(count):
        left, right = _position(knots[j]), _position(knots[j + 1])
        width = right - left
        first, last = value[j] + level + tilt * left, value[j + 1] + level + tilt * right
        grain = math.ldexp(1.0, max(math.frexp(max(abs(first), abs(last)) * 1.01)[1] - digits, -1000))
        rise, longer = (last - first) / width, width
        if lam == np.inf:
            rise = np.rint(rise / grain) * grain
            first = np.rint((first + (last - first - rise * width) / 2) / grain) * grain
        elif width * grain * width < 30 * lam:
            first, last = np.rint(first / grain) * grain, np.rint(last / grain) * grain
            rise = np.floor((last - first) / width / grain) * grain
            longer = width - int((last - first - rise * width) / grain)
        for i in range(width + (j == count - 1)):
            at, smooth = np.uint64(left + i), (first + rise * i + grain * max(0, i - longer)) * unit
            x[at] = min(max(smooth, x[at] - farthest), x[at] + farthest)
