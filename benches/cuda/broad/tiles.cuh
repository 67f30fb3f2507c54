// A tiled matrix product, in which each cell takes its terms in the serial order.
#pragma once

#include "peer.cuh"

// One factor. Its element `(i, k)`, where `k` counts the terms, is at `i * stride + k` if
// `ALONG_K`, and otherwise at `k * stride + i`.
template <class T, bool ALONG_K> struct Factor {
  const T* data;
  int stride;

  // Where this thread's four elements start, in a slice of `TILE` by `DEPTH`.
  template <int TILE, int DEPTH> __device__ static int2 place() {
    const int t = threadIdx.x;
    return ALONG_K ? int2{t / (DEPTH / 4), t % (DEPTH / 4) * 4} : int2{t % (TILE / 4) * 4, t / (TILE / 4)};
  }

  template <int TILE, int DEPTH> __device__ Pack<T, 4> fetch(int first_i, int count, int first_k, int depth) const {
    const int i = first_i + place<TILE, DEPTH>().x, k = first_k + place<TILE, DEPTH>().y;
    return i < count && k < depth ? load<4>(data + (ALONG_K ? i * stride + k : k * stride + i)) : Pack<T, 4>{};
  }

  template <int TILE, int DEPTH> __device__ static void stage(T (*slice)[TILE + 4], Pack<T, 4> pack) {
    const auto [i, k] = place<TILE, DEPTH>();
    if constexpr (ALONG_K) {
#pragma unroll
      for (int v = 0; v < 4; v++) slice[k + v][i] = pack.at[v];
    } else {
      store(&slice[k][i], pack);
    }
  }
};

template <class T> using AlongK = Factor<T, true>;
template <class T> using AcrossK = Factor<T, false>;

// All extents are multiples of 4. With `lower`, only the lower triangle is written.
struct Extents {
  int rows, columns, depth;
  bool lower = false;
};

// What a cell starts as, how it takes a term, and what is stored at the end.
template <class T> struct Product {
  __device__ T start() const { return 0; }
  __device__ T step(T sum, T a, T b) const { return sum + a * b; }
  __device__ T finish(T sum, const T*) const { return sum; }
};

// A thread keeps `CELLS` by `CELLS` sums in registers. The next slices of the factors are fetched
// while the last are used.
template <int CELLS, class T, class A, class B, class Rule>
__global__ void __launch_bounds__(BLOCK, sizeof(T) * CELLS <= 32 ? 2 : 1) by_tiles(A a, B b, T* c, Extents size, Rule rule) {
  constexpr int TILE = 16 * CELLS, DEPTH = 64 / CELLS, V = WIDE<T>, PACKS = CELLS / V;
  __shared__ __align__(16) T of_a[2][DEPTH][TILE + 4], of_b[2][DEPTH][TILE + 4];
  const int top = blockIdx.y * TILE, left = blockIdx.x * TILE, x = threadIdx.x % 16 * V, y = threadIdx.x / 16 * V;
  if (size.lower && left > top) return;
  T sums[CELLS][CELLS];
#pragma unroll
  for (int cell = 0; cell < CELLS * CELLS; cell++) sums[cell / CELLS][cell % CELLS] = rule.start();
  Pack<T, 4> next_a, next_b;
  auto fetch = [&](int first) {
    next_a = a.template fetch<TILE, DEPTH>(top, size.rows, first, size.depth);
    next_b = b.template fetch<TILE, DEPTH>(left, size.columns, first, size.depth);
  };
  fetch(0);
  for (int first = 0, side = 0; first < size.depth; first += DEPTH, side ^= 1) {
    A::template stage<TILE, DEPTH>(of_a[side], next_a);
    B::template stage<TILE, DEPTH>(of_b[side], next_b);
    __syncthreads();
    fetch(first + DEPTH);
#pragma unroll
    for (int k = 0; k < DEPTH; k++) {
      Pack<T, V> from_a[PACKS], from_b[PACKS];
#pragma unroll
      for (int p = 0; p < PACKS; p++) from_a[p] = load<V>(&of_a[side][k][p * 16 * V + y]), from_b[p] = load<V>(&of_b[side][k][p * 16 * V + x]);
#pragma unroll
      for (int cell = 0; cell < CELLS * CELLS; cell++) {
        const int i = cell / CELLS, j = cell % CELLS;
        sums[i][j] = rule.step(sums[i][j], from_a[i / V].at[i % V], from_b[j / V].at[j % V]);
      }
    }
  }
#pragma unroll
  for (int piece = 0; piece < CELLS * PACKS; piece++) {
    const int i = piece / PACKS, p = piece % PACKS, row = top + i / V * 16 * V + y + i % V, column = left + p * 16 * V + x;
    if (row >= size.rows || column >= size.columns) continue;
    T* to = c + row * size.columns + column;
    Pack<T, V> pack;
#pragma unroll
    for (int v = 0; v < V; v++) pack.at[v] = rule.finish(sums[i][p * V + v], to + v);
    if (!size.lower || column + V - 1 <= row) {
      store(to, pack);
    } else {
#pragma unroll
      for (int v = 0; v < V; v++)
        if (column + v <= row) to[v] = pack.at[v];
    }
  }
}

template <int CELLS, class T, class A, class B, class Rule = Product<T>> void multiply(Call& call, A a, B b, T* c, Extents size, Rule rule = {}) {
  call.launch(by_tiles<CELLS, T, A, B, Rule>, dim3(blocks(size.columns, 16 * CELLS), blocks(size.rows, 16 * CELLS)), BLOCK, a, b, c, size, rule);
}

// Offers both sizes of tile. `work` gets the `CELLS` of its calls to `multiply` as a constant.
template <class Work> void offer_tiles(Call& call, Work work) {
  call.offer("tiles", [&] { work(std::integral_constant<int, 8>()); });
  call.offer("small tiles", [&] { work(std::integral_constant<int, 4>()); });
}

template <class T, class A, class B, class Rule = Product<T>> void offer_product(Call& call, A a, B b, Extents size, Rule rule = {}) {
  offer_tiles(call, [&](auto cells) { multiply<cells.value>(call, a, b, call.out<T>(), size, rule); });
}
