// Arrays of structs.
#include "peer.cuh"

constexpr int PARTICLE = 7;

// A block's particles pass through shared memory, so that all accesses to the array are wide.
__global__ void advance(float* particles) {
  constexpr float STEP = 0.01f;
  __shared__ __align__(16) float staged[BLOCK * PARTICLE];
  particles += size_t(blockIdx.x) * BLOCK * PARTICLE;
  copy_by_block(staged, particles, BLOCK * PARTICLE);
  __syncthreads();
  float *position = staged + threadIdx.x * PARTICLE, *velocity = position + 3, mass = position[6];
  for (int d = 0; d < 3; d++) {
    velocity[d] -= STEP * position[d] / mass;
    position[d] += STEP * velocity[d];
  }
  __syncthreads();
  copy_by_block(particles, staged, BLOCK * PARTICLE);
}

PEER(particles) {
  call.offer("CUDA", [&] { call.launch(advance, call.output.count / BLOCK, BLOCK, call.out<float>()); });
}

// A thread takes three words of `WORDS` times four bytes, which hold whole pixels.
template <int WORDS> __global__ void sepia(const unsigned* __restrict__ image, unsigned* __restrict__ out) {
  constexpr unsigned MATRIX[3][3] = {{101, 197, 48}, {89, 176, 43}, {70, 137, 34}};
  const size_t first = thread_number() * 3 * WORDS;
  Pack<unsigned, WORDS> from[3], to[3] = {};
#pragma unroll
  for (int p = 0; p < 3; p++) from[p] = load<WORDS>(image + first + p * WORDS);
#pragma unroll
  for (int byte = 0; byte < 12 * WORDS; byte++) {
    unsigned sum = 0;
#pragma unroll
    for (int channel = 0; channel < 3; channel++) {
      const int source = byte / 3 * 3 + channel;
      sum += MATRIX[byte % 3][channel] * (from[source / 4 / WORDS].at[source / 4 % WORDS] >> source % 4 * 8 & 255);
    }
    to[byte / 4 / WORDS].at[byte / 4 % WORDS] |= min(sum >> 8, 255u) << byte % 4 * 8;
  }
#pragma unroll
  for (int p = 0; p < 3; p++) store(out + first + p * WORDS, to[p]);
}

template <int WORDS> static void offer_sepia(Call& call) {
  call.offer("CUDA", [&] { call.launch(sepia<WORDS>, call.output.count / (4 * WORDS * BLOCK), BLOCK, call.in<unsigned>(0), call.out<unsigned>()); });
}

PEER(sepia) {
  offer_sepia<1>(call);
  offer_sepia<2>(call);
  offer_sepia<4>(call);
}

constexpr int MONTHS = 12, KEYS = 80 * MONTHS;

struct Sale {
  uint16_t shop, month;
  float amount;
};

// Each block has its own table. The number of sales is a multiple of 4.
__global__ void key_sums(const Sale* __restrict__ sales, size_t count, float* all_totals) {
  __shared__ float totals[KEYS];
  for (int key = threadIdx.x; key < KEYS; key += blockDim.x) totals[key] = 0;
  __syncthreads();
  for (size_t i = thread_number() * 4; i < count; i += thread_count() * 4) {
    const auto pack = load<4>(sales + i);
#pragma unroll
    for (int v = 0; v < 4; v++) atomicAdd(&totals[pack.at[v].shop * MONTHS + pack.at[v].month], pack.at[v].amount);
  }
  __syncthreads();
  for (int key = threadIdx.x; key < KEYS; key += blockDim.x) atomicAdd(&all_totals[key], totals[key]);
}

PEER(key_sums) {
  const unsigned grid = 4 * multiprocessors();
  call.offer("CUDA", [&] {
    require(cudaMemsetAsync(call.out<float>(), 0, KEYS * sizeof(float), call.stream));
    call.launch(key_sums, grid, 512, call.in<Sale>(0), call.inputs[0].count, call.out<float>());
  });
}

// A block takes a stretch of a row. It gathers through the cache, and writes through shared memory.
__global__ void lattice(const float* __restrict__ from, float* __restrict__ to, int width, int height) {
  constexpr int CX[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, CY[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
  __shared__ __align__(16) float staged[BLOCK * 9];
  const int x = blockIdx.x * BLOCK + threadIdx.x, y = blockIdx.y;
  const int columns[3] = {x + 1 == width ? 0 : x + 1, x, x == 0 ? width - 1 : x - 1};
  const int rows[3] = {y + 1 == height ? 0 : y + 1, y, y == 0 ? height - 1 : y - 1};
  float f[9], density = 0;
#pragma unroll
  for (int q = 0; q < 9; q++) density += f[q] = from[(rows[CY[q] + 1] * width + columns[CX[q] + 1]) * 9 + q];
  const float ux = (f[1] - f[3] + f[5] - f[6] - f[7] + f[8]) / density, uy = (f[2] - f[4] + f[5] + f[6] - f[7] - f[8]) / density;
  const float rest = 1 - 1.5f * (ux * ux + uy * uy);
#pragma unroll
  for (int q = 0; q < 9; q++) {
    const float weight = q == 0 ? 4.0f / 9 : q < 5 ? 1.0f / 9 : 1.0f / 36, along = CX[q] * ux + CY[q] * uy;
    staged[threadIdx.x * 9 + q] = f[q] + 1.2f * (weight * density * (rest + 3 * along + 4.5f * along * along) - f[q]);
  }
  __syncthreads();
  copy_by_block(to + (size_t(y) * width + blockIdx.x * BLOCK) * 9, staged, BLOCK * 9);
}

PEER(lattice) {
  const int width = call.size(0), height = call.size(1);
  call.offer("CUDA", [&] { call.launch(lattice, dim3(width / BLOCK, height), BLOCK, call.in<float>(0), call.out<float>(), width, height); });
}
