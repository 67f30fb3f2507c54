#include "baseline.cuh"

constexpr unsigned WARP = 32;

// A warp reads a row in 16-byte loads, and adds its lanes' sums by shuffles.
__global__ void warp_a_row(const float4* __restrict__ matrix, const float4* __restrict__ x, float* __restrict__ y, size_t rows, unsigned quads) {
  size_t row = thread_number() / WARP;
  unsigned lane = threadIdx.x % WARP;
  if (row >= rows) return;
  float sum = 0;
#pragma unroll 8
  for (unsigned k = lane; k < quads; k += WARP) {
    float4 m = matrix[row * quads + k], v = x[k];
    sum += (m.x * v.x + m.y * v.y) + (m.z * v.z + m.w * v.w);
  }
  for (unsigned distance = WARP / 2; distance > 0; distance /= 2) sum += __shfl_down_sync(~0u, sum, distance);
  if (lane == 0) y[row] = sum;
}

BASELINE(matvec_warp_a_row) {
  return measure(call, [](Inputs in, Array out) {
    size_t rows = out.count<float>();
    warp_a_row<<<blocks(rows * WARP), BLOCK>>>(in[0].as<float4>(), in[1].as<float4>(), out.as<float>(), rows, in[1].count<float4>());
  });
}
