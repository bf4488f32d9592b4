// Triangles of a raw edge list, with no sort. Each vertex has a list of its outgoing edges and a hash
// table of their targets, which also merges repeats. Two edges out of one vertex make a triangle if the
// table of the lower target holds the higher.

constexpr unsigned NO_SLOT = 0xffffffffu;

// Tables and lists name a vertex by its number plus one, so that zero is empty.
struct alignas(16) Edge {
    unsigned name, degree, slot, source;
};

// A table has at least two slots for each edge, in buckets of four that one load reads.
struct Table {
    unsigned first, buckets;

    __device__ Table(const unsigned* starts, unsigned vertex)
        : first(starts[vertex] / 2 + vertex), buckets(starts[vertex + 1] / 2 + vertex + 1 - first) {}
    __device__ unsigned home(unsigned name) const {
        const unsigned mixed = name * 0x9e3779b1u;
        return first + __umulhi((mixed ^ mixed >> 15) * 0x85ebca6bu, buckets);
    }
    __device__ unsigned after(unsigned bucket) const {
        return bucket + 1 == first + buckets ? first : bucket + 1;
    }
};

__device__ unsigned thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ unsigned long long rank(unsigned degree, unsigned vertex) {
    return (unsigned long long)degree << 32 | vertex;
}

extern "C" __global__ void count_degrees(const unsigned* __restrict__ ends, long long size,
                                         unsigned* degrees) {
    // Low numbers are often hubs, whose counters would queue in one cache line: count those per block.
    constexpr int NEAR = 1024;
    __shared__ unsigned near[NEAR];
    for (int i = threadIdx.x; i < NEAR; i += blockDim.x) near[i] = 0;
    __syncthreads();
    for (unsigned i = thread_number(); i < size; i += gridDim.x * blockDim.x) {
        const unsigned vertex = ends[i];
        if (vertex < NEAR) atomicAdd(&near[vertex], 1u);
        else atomicAdd(&degrees[vertex], 1u);
    }
    __syncthreads();
    for (int i = threadIdx.x; i < NEAR; i += blockDim.x)
        if (near[i]) atomicAdd(&degrees[i], near[i]);
}

extern "C" __global__ void count_outgoing(const unsigned* __restrict__ ends, long long edges,
                                          const unsigned* __restrict__ degrees, unsigned* sizes) {
    const unsigned i = thread_number();
    if (i >= edges) return;
    const unsigned a = ends[2 * i], b = ends[2 * i + 1];
    if (a != b) atomicAdd(&sizes[1 + (rank(degrees[a], a) < rank(degrees[b], b) ? a : b)], 1u);
}

extern "C" __global__ void insert_edges(const unsigned* __restrict__ ends, long long edges,
                                        const unsigned* __restrict__ degrees,
                                        const unsigned* __restrict__ starts, unsigned* names,
                                        unsigned* listed, Edge* lists, unsigned* slots) {
    const unsigned i = thread_number();
    if (i >= edges) return;
    const unsigned a = ends[2 * i], b = ends[2 * i + 1];
    if (a == b) {
        slots[i] = NO_SLOT;
        return;
    }
    const bool forward = rank(degrees[a], a) < rank(degrees[b], b);
    const unsigned source = forward ? a : b, target = forward ? b : a, name = target + 1;
    const Table table(starts, source);
    for (unsigned slot = 4 * table.home(name);; slot = slot % 4 == 3 ? 4 * table.after(slot / 4) : slot + 1) {
        // A slot is written once, so a stale read can only show it empty.
        const unsigned seen = names[slot] ? names[slot] : atomicCAS(&names[slot], 0u, name);
        if (!seen)
            lists[starts[source] + atomicAdd(&listed[source], 1u)] = {name, degrees[target], slot, source};
        if (!seen || seen == name) {
            slots[i] = slot;
            return;
        }
    }
}

__device__ unsigned find(const uint4* __restrict__ buckets, Table table, unsigned name) {
    for (unsigned bucket = table.home(name);; bucket = table.after(bucket)) {
        const uint4 held = buckets[bucket];
        if (held.x == name || held.y == name || held.z == name || held.w == name)
            return 4 * bucket + (held.y == name) + 2 * (held.z == name) + 3 * (held.w == name);
        if (!held.w) return NO_SLOT;
    }
}

// One thread for each listed edge. Neighbouring threads walk the same list, and each keeps to one table.
extern "C" __global__ void close_wedges(const Edge* __restrict__ lists, long long edges,
                                        const unsigned* __restrict__ starts,
                                        const unsigned* __restrict__ listed,
                                        const uint4* __restrict__ buckets, unsigned* counts,
                                        unsigned long long* total) {
    const Edge side = thread_number() < edges ? lists[thread_number()] : Edge{};
    unsigned found = 0;
    if (side.name) {
        const Table table(starts, side.name - 1);
        const unsigned begin = starts[side.source], end = begin + listed[side.source];
        for (unsigned i = begin; i < end; i++) {
            const Edge other = lists[i];
            if (rank(other.degree, other.name) <= rank(side.degree, side.name)) continue;
            const unsigned far = find(buckets, table, other.name);
            if (far == NO_SLOT) continue;
            atomicAdd(&counts[far], 1u);
            atomicAdd(&counts[other.slot], 1u);
            found++;
        }
        if (found) atomicAdd(&counts[side.slot], found);
    }
    for (int step = 16; step; step /= 2) found += __shfl_xor_sync(0xffffffffu, found, step);
    if (found && threadIdx.x % 32 == 0) atomicAdd(total, (unsigned long long)found);
}

extern "C" __global__ void gather_counts(const unsigned* __restrict__ slots, long long edges,
                                         const unsigned* __restrict__ counts, long long* per_edge) {
    const unsigned i = thread_number();
    if (i < edges) per_edge[i] = slots[i] == NO_SLOT ? 0 : counts[slots[i]];
}
