// Five- and seven-point stencils. A thread takes `V` cells of a row and `STEPS` layers along the
// outermost axis, so it loads a layer once for its three uses.
#pragma once

#include "pack.cuh"

template <class T> struct Grid {
  const T* __restrict__ from;
  T* __restrict__ to;
  // A flat grid has one row in each layer.
  int layers, rows, columns;

  bool fits_packs() const { return columns % WIDE<T> == 0 && are_in_step(from, to); }

  // The columns by which packs start before a row does.
  template <int V> __host__ __device__ int skew() const { return uintptr_t(to) / sizeof(T) % V; }

  template <int V, int STEPS> dim3 cover(dim3 block) const {
    return dim3(blocks(columns + skew<V>() - 1, V * block.x), blocks(layers - 2, STEPS), blocks(rows, block.y));
  }
};

// Returns the largest change, which costs nothing where it is ignored.
template <int V, int STEPS, bool IS_DEEP, class T> __device__ T relax(Grid<T> grid) {
  const int column = thread_number() * V - grid.template skew<V>(), layer = 1 + blockIdx.y * STEPS;
  const int row = IS_DEEP ? blockIdx.z * blockDim.y + threadIdx.y : 0;
  if (column >= grid.columns - 1 || (IS_DEEP && (row < 1 || row >= grid.rows - 1))) return 0;
  const ptrdiff_t stride = ptrdiff_t(grid.rows) * grid.columns, start = layer * stride + row * grid.columns + column;
  // A pack over a row's end reads the next or the last row, and those at the grid's ends stay within 16 aligned bytes.
  const T* __restrict__ from = grid.from + start;
  T* __restrict__ to = grid.to + start;
  const bool is_whole = column >= 1 && column + V < grid.columns;
  T change = 0;

  auto walk = [&](auto count, int first) {
    Pack<T, V> cells[count.value + 2], sides[count.value][2];
    T ends[count.value][2];
#pragma unroll
    for (int k = 0; k < count.value + 2; k++) cells[k] = load<V>(from + (first + k - 1) * stride);
#pragma unroll
    for (int k = 0; k < count.value; k++) {
      const T* at = from + (first + k) * stride;
      ends[k][0] = at[-1], ends[k][1] = at[V];
      if (IS_DEEP) sides[k][0] = load<V>(at - grid.columns), sides[k][1] = load<V>(at + grid.columns);
    }
#pragma unroll
    for (int k = 0; k < count.value; k++) {
      Pack<T, V> result, centre = cells[k + 1];
#pragma unroll
      for (int v = 0; v < V; v++) {
        T sum = cells[k].at[v] + cells[k + 2].at[v];
        if (IS_DEEP) sum = sum + sides[k][0].at[v] + sides[k][1].at[v];
        sum = sum + (v > 0 ? centre.at[(v + V - 1) % V] : ends[k][0]) + (v < V - 1 ? centre.at[(v + 1) % V] : ends[k][1]);
        result.at[v] = IS_DEEP ? T(1.0 / 7.0) * (sum + centre.at[v]) : T(0.25) * sum;
        if (column + v < 1 || column + v >= grid.columns - 1) continue;
        change = fmax(change, fabs(result.at[v] - centre.at[v]));
        if (!is_whole) to[(first + k) * stride + v] = result.at[v];
      }
      if (is_whole) store(to + (first + k) * stride, result);
    }
  };
  if (layer + STEPS < grid.layers) {
    walk(std::integral_constant<int, STEPS>(), 0);
  } else {
    for (int k = 0; layer + k < grid.layers - 1; k++) walk(std::integral_constant<int, 1>(), k);
  }
  return change;
}
