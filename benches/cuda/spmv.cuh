// A matrix in compressed rows times a vector, with `LANES` threads for each row.
#pragma once

#include "reduce.cuh"

template <int LANES, class T>
__global__ void lanes_a_row(const unsigned* __restrict__ starts, const unsigned* __restrict__ columns, const T* __restrict__ values,
                            const T* __restrict__ x, T* __restrict__ y, size_t rows) {
  constexpr int IN_FLIGHT = 4;
  size_t row = thread_number() / LANES;
  unsigned lane = threadIdx.x % LANES;
  T sum = 0;
  if (row < rows) {
    for (unsigned first = starts[row] + lane, end = starts[row + 1]; first < end; first += IN_FLIGHT * LANES) {
      unsigned column[IN_FLIGHT];
      T value[IN_FLIGHT];
#pragma unroll
      for (int u = 0; u < IN_FLIGHT; u++) {
        unsigned k = first + u * LANES;
        column[u] = k < end ? columns[k] : 0, value[u] = k < end ? values[k] : 0;
      }
#pragma unroll
      for (int u = 0; u < IN_FLIGHT; u++) sum += first + u * LANES < end ? value[u] * x[column[u]] : 0;
    }
  }
  sum = join_lanes<LANES>(sum, Plus());
  if (row < rows && lane == 0) y[row] = sum;
}

// The matrix is the call's first three inputs.
template <int LANES, class T> void multiply(const Call& call, const T* x, T* y) {
  size_t rows = call.inputs[0].count - 1;
  call.launch(lanes_a_row<LANES, T>, blocks(rows * LANES), BLOCK, call.in<unsigned>(0), call.in<unsigned>(1), call.in<T>(2), x, y, rows);
}
