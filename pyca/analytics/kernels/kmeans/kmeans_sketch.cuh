// A sketch is a point or a center less the mean, times the batch's `zoom`, in half precision. It takes half
// the bytes, and its error is bounded, so it can rule centers out. It never chooses between close ones.
//
// A center's score for a point is |c|^2 / 2 - x.c. The sketches give it to within the point's error plus the
// center's, and `center_starts` has the center's taken off already. So a center can be the nearest only if
// its score is within twice the point's error, and twice the rival's, of any rival's score.

// Half precision's usual relative error. The bounds hold for any value here, and are tightest for this.
constexpr float HALF_ERROR = 2.1e-4f;
constexpr float HALF_WORST_ERROR = 1.f / 2048;
constexpr float FAR_SCORE = 1e30f;  // of the centers that pad a tile

// On the tensor cores, a score's last INDEX_BITS bits name its center.
__device__ constexpr int bits_for(int count) { return count > 1 ? 1 + bits_for((count + 1) / 2) : 0; }
constexpr int INDEX_BITS = TENSOR ? bits_for(PADDED_K / 4) : 0;
// Times |x|^2 + 2 |c|^2, this covers the rounding of a score's sum, of its last bits, and of the exact formula.
constexpr float SCORE_ROUNDING = (1.1f * PADDED_D + (1 << INDEX_BITS) / 2 + 16) * 1.1920929e-7f;

__device__ inline unsigned short to_half(float value) {
    unsigned short half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
    return half;
}

__device__ inline float from_half(unsigned short half) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
    return value;
}

// Rounds a row's values, and measures what that loses.
struct Rounder {
    float squares = 0, losses = 0;

    __device__ unsigned short round(real value) {
        const unsigned short half = to_half(value);
        const float loss = value - from_half(half), larger = max(abs(float(value)), abs(from_half(half)));
        squares = fma(larger, larger, squares), losses = fma(loss, loss, losses);
        return half;
    }

    // x.c errs by at most |lost x| |c| + |x| |lost c|, and each product by half the sum of two weighted squares.
    __device__ float point_error() const {
        return 1.01f * (losses / (4 * HALF_ERROR) + (HALF_ERROR / 4 + SCORE_ROUNDING) * squares);
    }
    __device__ float center_error() const {
        return 1.01f * (losses / HALF_ERROR + (HALF_ERROR + 2 * SCORE_ROUNDING) * squares);
    }
};

// Without tensor cores only the points are rounded, and the error is this times |x|^2 + |c|^2.
constexpr float NARROW_ERROR = 1.01f * (HALF_WORST_ERROR / 2 + 2 * SCORE_ROUNDING);

// What underflow can add to a point's error: in half precision, and in the exact formula.
__device__ inline float underflow_error(double zoom) { return 1e-8 + 4 * double(UNDERFLOW_ERROR) * zoom * zoom; }

// Where a center's value lies, in halves: by stage of `screen`, 16 centers, 16 features, lane and register.
__device__ constexpr int center_sketch_index(int center, int feature) {
    const int stage = center / TILE * (PADDED_D / SLAB) + feature / SLAB;
    const int square = (stage * (TILE / 16) + center % TILE / 16) * (SLAB / 16) + feature % SLAB / 16;
    return square * 256 + center % 8 * 32 + feature % 16 / 4 * 8 + center % 16 / 8 * 4 + feature % 4;
}

// Each lane of a quad scores a quarter of the centers: two of every eight.
__device__ constexpr int center_in_quarter(int quarter, int index) { return index / 2 * 8 + quarter * 2 + index % 2; }

// A point's shortlist has two indices for each quarter, or these. With ONE_TILE it has a bit for each center.
constexpr unsigned NO_CENTER = 0xffff, WHOLE_QUARTER = 0xfffe;
constexpr int UNDECIDED = -1;  // the proposal of a point that has a shortlist
