// The examples `molecular_dynamics` and `graph_search`, for the benchmark `applications`. Slots and
// frontiers come from plain atomics, so their order differs from run to run.
#include <cub/device/device_scan.cuh>

#include "peer.cuh"

constexpr float CUTOFF = 2.5f, TIME_STEP = 0.004f, DAMPING = 0.85f;
constexpr unsigned UNREACHED = 0xffffffff;
// A vertex with more edges is left to whole blocks.
constexpr unsigned HUB = 512;

struct Particle {
  float3 position, velocity, force;
};

struct Space {
  float side;
  int cells;

  __device__ int along(float at) const { return min(int(at * (cells / side)), cells - 1); }
  __device__ int number(float3 at) const { return (along(at.z) * cells + along(at.y)) * cells + along(at.x); }
  __device__ int turns(int cell) const { return (cell >= cells) - (cell < 0); }
  __device__ float wrap(float at) const { return at - floorf(at / side) * side; }
};

__global__ void count_cells(const Particle* particles, unsigned* counts, unsigned* ranks, Space space, int n) {
  const int i = thread_number();
  if (i < n) ranks[i] = atomicAdd(&counts[space.number(particles[i].position)], 1);
}

__global__ void fill_cells(const Particle* particles, const unsigned* starts, const unsigned* ranks, float4* sorted, Space space, int n) {
  const int i = thread_number();
  if (i >= n) return;
  const float3 at = particles[i].position;
  sorted[starts[space.number(at)] + ranks[i]] = {at.x, at.y, at.z, __int_as_float(i)};
}

// Threads that go through the particles `BY_CELLS` take the same branches and load the same neighbours as the rest of their warp.
template <bool BY_CELLS> __global__ void advance(Particle* particles, const unsigned* __restrict__ starts, const float4* __restrict__ sorted, Space space, int n) {
  const int slot = thread_number();
  if (slot >= n) return;
  const float3& listed = particles[slot].position;
  const float4 own = BY_CELLS ? sorted[slot] : float4{listed.x, listed.y, listed.z, __int_as_float(slot)};
  const int3 home = {space.along(own.x), space.along(own.y), space.along(own.z)};
  float3 force = {};
  for (int near = 0; near < 27; near++) {
    const int3 cell = {home.x + near % 3 - 1, home.y + near / 3 % 3 - 1, home.z + near / 9 - 1};
    const int3 turns = {space.turns(cell.x), space.turns(cell.y), space.turns(cell.z)};
    const int number = ((cell.z - turns.z * space.cells) * space.cells + cell.y - turns.y * space.cells) * space.cells + cell.x - turns.x * space.cells;
    const float3 at = {own.x - turns.x * space.side, own.y - turns.y * space.side, own.z - turns.z * space.side};
    for (unsigned k = starts[number], end = starts[number + 1]; k < end; k++) {
      const float4 other = sorted[k];
      const float3 offset = {at.x - other.x, at.y - other.y, at.z - other.z};
      const float squared = offset.x * offset.x + offset.y * offset.y + offset.z * offset.z;
      if (squared == 0 || squared >= CUTOFF * CUTOFF) continue;
      const float inverse = 1 / squared, sixth = inverse * inverse * inverse, size = 48 * inverse * sixth * (sixth - 0.5f);
      force = {force.x + offset.x * size, force.y + offset.y * size, force.z + offset.z * size};
    }
  }
  Particle& particle = particles[__float_as_int(own.w)];
  const float3 old = particle.velocity, velocity = {old.x + force.x * TIME_STEP, old.y + force.y * TIME_STEP, old.z + force.z * TIME_STEP};
  const float3 position = {space.wrap(own.x + velocity.x * TIME_STEP), space.wrap(own.y + velocity.y * TIME_STEP), space.wrap(own.z + velocity.z * TIME_STEP)};
  particle = {position, velocity, force};
}

// It takes one step in place.
PEER(molecular_dynamics) {
  const int n = call.output.count;
  const Space space = {float(call.numbers[1]), int(call.size(0))};
  const int cells = space.cells * space.cells * space.cells + 1;
  Particle* particles = call.out<Particle>();
  const Scratch<unsigned> counts(cells), starts(cells), ranks(n);
  const Scratch<float4> sorted(n);
  size_t bytes = 0;
  require(cub::DeviceScan::ExclusiveSum(nullptr, bytes, counts.data, starts.data, cells));
  const Scratch<char> room(bytes);
  const auto step = [&](auto forces) {
    require(cudaMemsetAsync(counts.data, 0, cells * sizeof(unsigned), call.stream));
    call.launch(count_cells, blocks(n), BLOCK, particles, counts.data, ranks.data, space, n);
    require(cub::DeviceScan::ExclusiveSum(room.data, bytes, counts.data, starts.data, cells, call.stream));
    call.launch(fill_cells, blocks(n), BLOCK, particles, starts.data, ranks.data, sorted.data, space, n);
    call.launch(forces, blocks(n), BLOCK, particles, starts.data, sorted.data, space, n);
  };
  call.offer("CUDA", [&] { step(advance<true>); });
  call.offer("CUDA in the example's order", [&] { step(advance<false>); });
}

struct Graph {
  const unsigned *starts, *targets;
  int count;
};

struct List {
  unsigned *items, *length;

  __device__ void push(unsigned item) const { items[atomicAdd(length, 1)] = item; }
};

__device__ void visit(Graph graph, unsigned edge, unsigned* distances, unsigned distance, List next) {
  const unsigned vertex = graph.targets[edge];
  if (distances[vertex] == UNREACHED && atomicCAS(&distances[vertex], UNREACHED, distance) == UNREACHED) next.push(vertex);
}

// Eight threads take each vertex.
__global__ void expand(Graph graph, const unsigned* frontier, unsigned length, unsigned* distances, unsigned distance, List next, List hubs) {
  const size_t item = thread_number() / 8;
  if (item >= length) return;
  const unsigned vertex = frontier[item], start = graph.starts[vertex], end = graph.starts[vertex + 1];
  if (end - start <= HUB) {
    for (unsigned edge = start + threadIdx.x % 8; edge < end; edge += 8) visit(graph, edge, distances, distance, next);
  } else if (threadIdx.x % 8 == 0) {
    hubs.push(vertex);
  }
}

// A row of the grid's blocks takes each hub.
__global__ void expand_hubs(Graph graph, List hubs, unsigned* distances, unsigned distance, List next) {
  for (unsigned hub = blockIdx.y; hub < *hubs.length; hub += gridDim.y) {
    const unsigned vertex = hubs.items[hub], end = graph.starts[vertex + 1];
    for (unsigned edge = graph.starts[vertex] + thread_number(); edge < end; edge += thread_count()) visit(graph, edge, distances, distance, next);
  }
}

static Graph graph_of(const Call& call) { return {call.in<unsigned>(0), call.in<unsigned>(1), int(call.output.count)}; }

// It starts at vertex 0.
PEER(breadth_first_search) {
  const Graph graph = graph_of(call);
  unsigned* distances = call.out<unsigned>();
  const Scratch<unsigned> one(graph.count), other(graph.count), hubs(graph.count), lengths(2);
  unsigned* length = pinned<unsigned>(1);
  call.offer("CUDA", [&] {
    unsigned *frontier = one.data, *next = other.data;
    require(cudaMemsetAsync(distances, 0xff, graph.count * sizeof(unsigned), call.stream));
    for (unsigned* first : {distances, frontier}) require(cudaMemsetAsync(first, 0, sizeof(unsigned), call.stream));
    *length = 1;
    for (unsigned distance = 1; *length != 0; distance++) {
      require(cudaMemsetAsync(lengths.data, 0, 2 * sizeof(unsigned), call.stream));
      const List found = {next, lengths.data}, large = {hubs.data, lengths.data + 1};
      call.launch(expand, blocks(size_t(*length) * 8), BLOCK, graph, frontier, *length, distances, distance, found, large);
      call.launch(expand_hubs, dim3(8, 1024), BLOCK, graph, large, distances, distance, found);
      require(cudaMemcpyAsync(length, lengths.data, sizeof(unsigned), cudaMemcpyDeviceToHost, call.stream));
      call.wait();
      std::swap(frontier, next);
    }
  });
}

__global__ void start_ranks(Graph graph, float* ranks, List hubs) {
  const int vertex = thread_number();
  if (vertex >= graph.count) return;
  ranks[vertex] = 1.0f / graph.count;
  if (graph.starts[vertex + 1] - graph.starts[vertex] > HUB) hubs.push(vertex);
}

__global__ void share(Graph graph, const float* ranks, float* shares) {
  const int vertex = thread_number();
  if (vertex < graph.count) shares[vertex] = ranks[vertex] / max(graph.starts[vertex + 1] - graph.starts[vertex], 1u);
}

// Eight threads take each vertex. A hub gets only its base.
__global__ void gather(Graph graph, const float* __restrict__ shares, float* ranks) {
  const int vertex = min(int(thread_number() / 8), graph.count - 1);
  const unsigned start = graph.starts[vertex], end = graph.starts[vertex + 1];
  float sum = 0;
  if (end - start <= HUB) {
    for (unsigned edge = start + threadIdx.x % 8; edge < end; edge += 8) sum += shares[graph.targets[edge]];
  }
  for (int offset = 4; offset > 0; offset /= 2) sum += __shfl_xor_sync(ALL_LANES, sum, offset);
  if (threadIdx.x % 8 == 0) ranks[vertex] = (1 - DAMPING) / graph.count + DAMPING * sum;
}

__global__ void gather_hubs(Graph graph, List hubs, const float* __restrict__ shares, float* ranks) {
  for (unsigned hub = blockIdx.y; hub < *hubs.length; hub += gridDim.y) {
    const unsigned vertex = hubs.items[hub], end = graph.starts[vertex + 1];
    float sum = 0;
    for (unsigned edge = graph.starts[vertex] + thread_number(); edge < end; edge += thread_count()) sum += shares[graph.targets[edge]];
    sum = warp_sum(sum);
    if (threadIdx.x % WARP == 0 && sum != 0) atomicAdd(&ranks[vertex], DAMPING * sum);
  }
}

PEER(page_rank) {
  const Graph graph = graph_of(call);
  float* ranks = call.out<float>();
  const Scratch<float> shares(graph.count);
  const Scratch<unsigned> items(graph.count), length(1);
  const List hubs = {items.data, length.data};
  call.offer("CUDA", [&] {
    require(cudaMemsetAsync(hubs.length, 0, sizeof(unsigned), call.stream));
    call.launch(start_ranks, blocks(graph.count), BLOCK, graph, ranks, hubs);
    for (size_t step = 0; step < call.size(0); step++) {
      call.launch(share, blocks(graph.count), BLOCK, graph, ranks, shares.data);
      call.launch(gather, blocks(size_t(graph.count) * 8), BLOCK, graph, shares.data, ranks);
      call.launch(gather_hubs, dim3(4, 2048), BLOCK, graph, hubs, shares.data, ranks);
    }
  });
}
