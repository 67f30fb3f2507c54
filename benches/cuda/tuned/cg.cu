// `examples/conjugate_gradient/solver.rs`, with a tuned kernel for each of its loops.
#include <cmath>

#include "../map.cuh"
#include "../spmv.cuh"

constexpr int STEPS = 25;

template <class T> struct Line {
  T slope, height;
  __device__ T operator()(T a, T) const { return slope * a + height; }
};

template <class T> __global__ void start(const T* __restrict__ x, T* z, T* r, T* p, size_t n) {
  size_t i = thread_number();
  if (i < n) z[i] = 0, r[i] = p[i] = x[i];
}

template <int LANES, class T> static void offer(Call& call) {
  const size_t n = call.inputs[0].count - 1, spaced = blocks(n) * BLOCK;
  Scratch<T> vectors(5 * spaced);
  T *x = vectors.data, *z = x + spaced, *r = z + spaced, *p = r + spaced, *q = p + spaced;
  Totals<T> totals;
  auto dot = [&](const T* a, const T* b) {
    call.launch(sum_packs<1, true, T>, blocks(n, WIDE<T> * BLOCK), BLOCK, a, b, n, totals.total);
    return totals.wait(call);
  };
  auto map = [&](const T* a, const T* b, T* c, auto formula) { map_wide<T>(call.stream, a, b, c, n, formula); };

  call.offer(std::to_string(LANES) + " lanes a row", [&] {
    map(x, x, x, Line<T>{0, 1});
    for (size_t round = 0; round < call.size(0); round++) {
      call.launch(start<T>, blocks(n), BLOCK, x, z, r, p, n);
      T rho = dot(r, r);
      for (int step = 0; step < STEPS; step++) {
        multiply<LANES>(call, p, q);
        T alpha = rho / dot(p, q), previous = rho;
        map(z, p, z, Triad<T>{alpha});
        map(r, q, r, Triad<T>{-alpha});
        rho = dot(r, r);
        map(r, p, p, Triad<T>{rho / previous});
      }
      *call.out<T>() = 1 / dot(x, z);
      map(z, z, x, Line<T>{1 / std::sqrt(dot(z, z)), 0});
    }
  });
}

BASELINE(cg) {
  offer<8, T>(call);
  offer<16, T>(call);
  offer<32, T>(call);
}
