#include "baseline.cuh"

constexpr int ROWS_A_THREAD = 8;

// Each thread walks down one column, so a row is loaded once for its three uses. The number of
// inner rows is a multiple of `ROWS_A_THREAD`.
__global__ void five_points(const float* __restrict__ from, float* __restrict__ to, int columns) {
  int column = blockIdx.x * blockDim.x + threadIdx.x, first = blockIdx.y * ROWS_A_THREAD + 1;
  if (column < 1 || column >= columns - 1) return;
#pragma unroll
  for (int k = 0; k < ROWS_A_THREAD; k++) {
    size_t at = size_t(first + k) * columns + column;
    to[at] = 0.25f * (from[at - columns] + from[at + columns] + from[at - 1] + from[at + 1]);
  }
}

BASELINE(stencil_eight_rows) {
  return measure(call, [&](Inputs in, Array out) {
    int rows = call->numbers[0], columns = call->numbers[1];
    dim3 grid(blocks(columns), (rows - 2) / ROWS_A_THREAD);
    five_points<<<grid, BLOCK>>>(in[0].as<float>(), out.as<float>(), columns);
  });
}
