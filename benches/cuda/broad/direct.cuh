// What the direct ports of PolyBench share. A port has a thread for each iteration of the obvious
// parallel loops, with the last of them across a warp, and keeps its sums in registers.
#pragma once

#include "peer.cuh"

constexpr double ALPHA = 1.5, BETA = 1.2;

using In = const double* __restrict__;
using Out = double*;

__device__ inline int across() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ inline int down() { return blockIdx.y * blockDim.y + threadIdx.y; }

// Launches at least `count` threads `across`.
template <class Kernel, class... Arguments> void for_line(Call& call, int count, Kernel kernel, Arguments... arguments) {
  call.launch(kernel, blocks(count), BLOCK, arguments...);
}

// Launches at least `rows` threads `down` by `columns` threads `across`.
template <class Kernel, class... Arguments> void for_grid(Call& call, int rows, int columns, Kernel kernel, Arguments... arguments) {
  call.launch(kernel, dim3(blocks(columns, 32), blocks(rows, 8)), dim3(32, 8), arguments...);
}

inline void copy(Call& call, double* to, const double* from, size_t count) {
  require(cudaMemcpyAsync(to, from, count * sizeof(double), cudaMemcpyDeviceToDevice, call.stream));
}

// The sum of `term(0)` to `term(count - 1)`, by one block of 1,024 threads, all of which get it.
template <class Term> __device__ double block_sum(int count, Term term) {
  __shared__ double sums[1024];
  double sum = 0;
  for (int i = threadIdx.x; i < count; i += 1024) sum += term(i);
  sums[threadIdx.x] = sum;
  __syncthreads();
  for (int half = 512; half > 0; half /= 2) {
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    __syncthreads();
  }
  return sums[0];
}
