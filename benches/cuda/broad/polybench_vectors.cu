// PolyBench's products of matrices and vectors.
#include <cublas_v2.h>

#include "blas.cuh"
#include "direct.cuh"

// `y = alpha a x + beta y`, or the same with the transpose of `a`, which is `m` by `n`.
struct Gemv {
  bool transposed;
  const double *a, *x;
  double* y;
  int m, n;
  double alpha = 1, beta = 0;
};

template <bool BY_COLUMNS> __global__ void gemv(Gemv g) {
  const int i = across();
  if (i >= (BY_COLUMNS ? g.n : g.m)) return;
  double sum = 0;
  for (int k = 0; k < (BY_COLUMNS ? g.m : g.n); k++) sum += g.a[BY_COLUMNS ? k * g.n + i : i * g.n + k] * g.x[k];
  g.y[i] = g.beta == 0 ? g.alpha * sum : g.alpha * sum + g.beta * g.y[i];
}

template <class Before> static void offer_gemvs(Call& call, std::initializer_list<Gemv> products, Before before) {
  call.offer("direct", [&] {
    before();
    for (const Gemv& g : products) g.transposed ? for_line(call, g.n, gemv<true>, g) : for_line(call, g.m, gemv<false>, g);
  });
  offer_cublas(call, [&](auto handle) {
    before();
    for (const Gemv& g : products) require(cublasDgemv(handle, g.transposed ? AS_IS : TRANSPOSED, g.n, g.m, &g.alpha, g.a, g.n, g.x, 1, &g.beta, g.y, 1));
    return CUBLAS_STATUS_SUCCESS;
  });
}

static void offer_gemvs(Call& call, std::initializer_list<Gemv> products) {
  offer_gemvs(call, products, [] {});
}

__global__ void add_outer_products(Out a, In u1, In v1, In u2, In v2, int n) {
  const int i = down(), j = across();
  if (i < n && j < n) a[i * n + j] += u1[i] * v1[j] + u2[i] * v2[j];
}

PEER(gemver) {
  const int n = call.size(0);
  Scratch<double> x(n);
  double *a = call.out<double>(), *w = a + n * n;
  offer_gemvs(call, {{true, a, call.in<double>(4), x.data, n, n, BETA, 1}, {false, a, x.data, w, n, n, ALPHA}}, [&] {
    for_grid(call, n, n, add_outer_products, a, call.in<double>(0), call.in<double>(1), call.in<double>(2), call.in<double>(3), n);
    copy(call, x.data, call.in<double>(5), n);
  });
}

PEER(gesummv) {
  const int n = call.size(0);
  const double* x = call.in<double>(2);
  offer_gemvs(call, {{false, call.in<double>(0), x, call.out<double>(), n, n, ALPHA}, {false, call.in<double>(1), x, call.out<double>(), n, n, BETA, 1}});
}

PEER(atax) {
  const int m = call.size(0), n = call.size(1);
  Scratch<double> t(m);
  offer_gemvs(call, {{false, call.in<double>(0), call.in<double>(1), t.data, m, n}, {true, call.in<double>(0), t.data, call.out<double>(), m, n}});
}

PEER(bicg) {
  const int m = call.size(0), n = call.size(1);
  const double* a = call.in<double>(0);
  offer_gemvs(call, {{false, a, call.in<double>(1), call.out<double>(), m, n}, {true, a, call.in<double>(2), call.out<double>() + m, m, n}});
}

PEER(mvt) {
  const int n = call.size(0);
  const double* a = call.in<double>(0);
  offer_gemvs(call, {{false, a, call.in<double>(1), call.out<double>(), n, n, 1, 1}, {true, a, call.in<double>(2), call.out<double>() + n, n, n, 1, 1}});
}
