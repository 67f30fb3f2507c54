// `c[i] = formula(a[i], b[i])`, in which `c` may be `a` or `b`. A load that the formula ignores is
// compiled away.
#pragma once

#include "pack.cuh"

template <class T> struct Add {
  __device__ T operator()(T a, T b) const { return a + b; }
};

template <class T> struct Triad {
  T scale;
  __device__ T operator()(T a, T b) const { return a + scale * b; }
};

template <class T> struct Blend {
  __device__ T operator()(T a, T b) const { return a * b + sqrt(a * a + b * b); }
};

template <class T> struct First {
  __device__ T operator()(T a, T) const { return a; }
};

// Each thread loads `U` packs of `V` elements before it stores any.
template <int V, int U, class T, class Formula> __global__ void map_packs(const T* a, const T* b, T* c, Cut<V> cut, Formula formula) {
  size_t first = size_t(blockIdx.x) * blockDim.x * U + threadIdx.x;
  Pack<T, V> x[U], y[U];
#pragma unroll
  for (int u = 0; u < U; u++) {
    size_t pack = first + u * blockDim.x;
    if (pack < cut.packs) x[u] = load<V>(a + cut.head + pack * V), y[u] = load<V>(b + cut.head + pack * V);
  }
#pragma unroll
  for (int u = 0; u < U; u++) {
    size_t pack = first + u * blockDim.x;
    if (pack >= cut.packs) break;
    Pack<T, V> result;
#pragma unroll
    for (int v = 0; v < V; v++) result.at[v] = formula(x[u].at[v], y[u].at[v]);
    reinterpret_cast<Pack<T, V>*>(c + cut.head)[pack] = result;
  }
  if (first < cut.loose) {
    size_t i = cut.loose_index(first);
    c[i] = formula(a[i], b[i]);
  }
}

template <int V, int U, unsigned THREADS> struct Map {
  template <class T, class Formula> void operator()(cudaStream_t stream, const T* a, const T* b, T* c, size_t n, Formula formula) const {
    Cut<V> cut(c, n);
    launch(stream, map_packs<V, U, T, Formula>, blocks(cut.packs, U * THREADS), THREADS, a, b, c, cut, formula);
  }

  std::string name(size_t width) const { return shape_name(V * width, U, THREADS); }
};

// For aligned arrays, where the choice hardly matters.
template <class T> constexpr Map<WIDE<T>, 1, BLOCK> map_wide;

// Offers `work(map)` for several shapes of the kernel.
template <class T, class Work> void offer_shapes(Call& call, Work work) {
  auto offer = [&](auto map) { call.offer(map.name(sizeof(T)), [&] { work(map); }); };
  offer(Map<1, 4, 256>());
  if (!are_in_step(call.in<T>(0), call.out<T>()) || !are_in_step(call.in<T>(1), call.out<T>())) return;
  offer(Map<WIDE<T>, 1, 128>());
  offer(Map<WIDE<T>, 1, 256>());
  offer(Map<WIDE<T>, 1, 1024>());
  offer(Map<WIDE<T>, 2, 256>());
  offer(Map<WIDE<T>, 4, 128>());
}

template <class T, class Formula> void offer_formula(Call& call, Formula formula) {
  offer_shapes<T>(call, [&](auto map) { map(call.stream, call.in<T>(0), call.in<T>(1), call.out<T>(), call.output.count, formula); });
}
