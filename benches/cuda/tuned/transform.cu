#include "../baseline.cuh"

// A thread interleaves `U` values, and one range reduction serves both functions.
template <int U, class T> __global__ void rounds(T* data, size_t n, T scale) {
  size_t first = thread_number() * U;
  T v[U];
#pragma unroll
  for (int u = 0; u < U; u++) v[u] = first + u < n ? data[first + u] : 0;
  for (int round = 0; round < 100; round++) {
#pragma unroll
    for (int u = 0; u < U; u++) {
      T sine, cosine;
      sincos(v[u], &sine, &cosine);
      v[u] = sine * scale + cosine;
    }
  }
#pragma unroll
  for (int u = 0; u < U; u++)
    if (first + u < n) data[first + u] = v[u];
}

template <int U, class T> static void offer(Call& call) {
  size_t n = call.output.count;
  call.offer("sincos x " + std::to_string(U), [&] { call.launch(rounds<U, T>, blocks(n, U * 128), 128, call.out<T>(), n, T(call.numbers[0])); });
}

BASELINE(transform) {
  offer<1, T>(call);
  offer<2, T>(call);
}
