// Loads and stores of 16 bytes, on arrays that may start anywhere.
#pragma once

#include <type_traits>

#include "baseline.cuh"

template <class T> constexpr int WIDE = 16 / sizeof(T);

template <class T, int V> struct alignas(V * sizeof(T) < 16 ? V * sizeof(T) : 16) Pack {
  T at[V];
};

template <int V, class T> __device__ Pack<T, V> load(const T* from) { return *reinterpret_cast<const Pack<T, V>*>(from); }

template <int V, class T> __device__ void store(T* to, Pack<T, V> pack) { *reinterpret_cast<Pack<T, V>*>(to) = pack; }

// Whether packs fit both arrays from the same index on.
inline bool are_in_step(const void* a, const void* b) { return (uintptr_t(a) - uintptr_t(b)) % 16 == 0; }

// Cuts an array into packs, which start at a cache line, and the loose elements on both sides.
template <int V> struct Cut {
  size_t head, packs, loose;

  template <class T> __host__ __device__ Cut(const T* start, size_t n) {
    size_t to_line = -uintptr_t(start) % 128 / sizeof(T);
    head = to_line < n ? to_line : n;
    packs = (n - head) / V;
    loose = n - packs * V;
  }

  __device__ size_t loose_index(size_t k) const { return k < head ? k : k + packs * V; }
};

// Calls `visit(a[i], b[i])` for the share of thread `me` of `threads`, with `U` loads in flight.
template <int V, int U, class T, class Visit>
__device__ void visit_share(const T* __restrict__ a, const T* __restrict__ b, size_t n, size_t me, size_t threads, Visit visit) {
  Cut<V> cut(a, n);
  for (size_t k = me; k < cut.loose; k += threads) visit(a[cut.loose_index(k)], b[cut.loose_index(k)]);
  size_t pack = me;
  auto take = [&](auto count) {
    Pack<T, V> x[count.value], y[count.value];
#pragma unroll
    for (int u = 0; u < count.value; u++, pack += threads) x[u] = load<V>(a + cut.head + pack * V), y[u] = load<V>(b + cut.head + pack * V);
#pragma unroll
    for (int k = 0; k < count.value * V; k++) visit(x[k / V].at[k % V], y[k / V].at[k % V]);
  };
  while (pack + (U - 1) * threads < cut.packs) take(std::integral_constant<int, U>());
  while (pack < cut.packs) take(std::integral_constant<int, 1>());
}

// Such as "16 B x 4, 256 threads".
inline std::string shape_name(size_t bytes, int count, unsigned threads) {
  return std::to_string(bytes) + " B x " + std::to_string(count) + ", " + std::to_string(threads) + " threads";
}
